use serde_json::Value;

use crate::internal::shape::{
    at_least, closed, exactly, list, map, matching, non_empty_text, of_type, one_of, open, or_null,
    text,
};
use crate::{CaptureState, IndicatorName, IndicatorState, ReceiptSchema, RouteKind};

pub fn receipt() -> Value {
    let digest = matching(
        "^sha256:[0-9a-f]{64}$",
        "sha256: and 64 lower-case hex digits",
    );
    let result = [
        ("resultHash", or_null(text())),
        ("results", list(open(&[("address", text())], &[]))),
        ("score", or_null(of_type("object"))),
    ];
    let indicator = closed(
        &[("state", one_of(IndicatorState::NAMES)), ("note", text())],
        &[("engine", of_type("object"))],
    );
    let indicators: Vec<_> = IndicatorName::NAMES
        .iter()
        .map(|name| (*name, indicator.clone()))
        .collect();
    closed(
        &[
            ("schema", exactly(ReceiptSchema::V0_1.as_str())),
            (
                "runId",
                matching("^run:[0-9a-f]{32}$", "run: and 32 lower-case hex digits"),
            ),
            ("producer", open(&[("name", non_empty_text())], &[])),
            ("event", non_empty_text()),
            ("route", open(&[("kind", one_of(RouteKind::NAMES))], &[])),
            (
                "artifacts",
                map(closed(&[("digest", digest), ("size", at_least(0))], &[])),
            ),
            ("result", closed(&[], &result)),
            (
                "capture",
                closed(
                    &[
                        ("state", one_of(CaptureState::NAMES)),
                        ("missing", list(text())),
                    ],
                    &[],
                ),
            ),
            ("checks", closed(&indicators, &[])),
            ("links", of_type("object")),
            ("savedAt", text()),
        ],
        &[("note", text())],
    )
}
