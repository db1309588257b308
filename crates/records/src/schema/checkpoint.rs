use serde_json::{Value, json};

use crate::Trigger;
use crate::internal::shape::{closed, list, maybe, of_type, one_of, or_null, text, time};

pub fn checkpoint() -> Value {
    let narrative = closed(
        &[("goal", text()), ("nextStep", text())],
        &[("risks", list(text()))],
    );
    let confidence =
        json!({ "type": "number", "minimum": 0, "maximum": 1, "title": "a number from 0 to 1" });
    closed(
        &[
            ("id", text()),
            ("featureCode", text()),
            ("phase", text()),
            ("createdAt", time()),
            ("trigger", one_of(Trigger::NAMES)),
            ("fingerprint", fingerprint()),
        ],
        &[
            ("soft", or_null(narrative)),
            ("artifactIds", list(text())),
            ("confidence", confidence),
        ],
    )
}

fn fingerprint() -> Value {
    let git = closed(
        &[
            maybe("head"),
            maybe("branch"),
            ("dirty", of_type("boolean")),
            maybe("dirtyHash"),
        ],
        &[],
    );
    let artifacts = [
        maybe("design"),
        maybe("blueprint"),
        maybe("plan"),
        ("implementFiles", list(text())),
        ("contracts", list(text())),
    ];
    closed(
        &[("capturedAt", time()), ("git", git)],
        &[
            ("phaseArtifacts", closed(&[], &artifacts)),
            maybe("testRef"),
            ("buildStreamSeq", or_null(of_type("integer"))),
            maybe("flowId"),
        ],
    )
}
