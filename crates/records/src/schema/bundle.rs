use serde_json::{Value, json};

use crate::internal::shape::{
    at_least, both, closed, exactly, list, matching, non_empty_text, of_type, one_of, open,
    or_null, text, time, when,
};
use crate::{Artifact, ArtifactType, Bundle, Role, RunState, Stage};

pub fn bundle() -> Value {
    closed(
        &[
            ("meta", profiles(strict_meta(), legacy_meta())),
            ("index", profiles(strict_index(), legacy_index())),
        ],
        &[
            ("working_notes", text()),
            ("review_history", list(review())),
        ],
    )
}

fn profiles(strict: Value, legacy: Value) -> Value {
    both(
        when("schema_version", Bundle::STRICT, strict),
        json!({ "else": legacy, "title": "an object" }),
    )
}

fn slug() -> (&'static str, Value) {
    (
        "slug",
        matching(
            "^[a-z0-9][a-z0-9-]*$",
            "lower-case letters, digits and hyphens, as in add-retry",
        ),
    )
}

fn commit() -> Value {
    matching(
        "^([0-9a-f]{40}|[0-9a-f]{64})$",
        "a whole commit id, of 40 or 64 lower-case hex digits",
    )
}

fn ticket() -> (&'static str, Value) {
    (
        "ticket",
        or_null(closed(
            &[
                ("owner", non_empty_text()),
                ("repo", non_empty_text()),
                ("number", at_least(1)),
            ],
            &[],
        )),
    )
}

fn epic() -> (&'static str, Value) {
    (
        "parent_epic",
        or_null(closed(&[("number", at_least(1))], &[])),
    )
}

fn strict_meta() -> Value {
    let fields = closed(
        &[
            ("schema_version", exactly(Bundle::STRICT)),
            slug(),
            ("state", one_of(RunState::NAMES)),
            ("created_at", time()),
            ("updated_at", time()),
            ticket(),
        ],
        &[
            ("branch", non_empty_text()),
            ("worktree", or_null(text())),
            ("closed_at", or_null(time())),
            ("close_commit_sha", or_null(commit())),
            epic(),
            ("context", of_type("object")),
        ],
    );
    let ending = open(
        &[("closed_at", time()), ("close_commit_sha", commit())],
        &[],
    );
    both(fields, when("state", RunState::Archived.as_str(), ending))
}

fn legacy_meta() -> Value {
    let date = || {
        let title = "a date, as in 2026-01-31, or a time with its zone, as in 2026-01-31T09:30:00Z";
        json!({ "type": "string", "anyOf": [{ "format": "date-time" }, { "format": "date" }], "title": title })
    };
    open(
        &[
            slug(),
            ("state", one_of(RunState::NAMES)),
            ("created_at", date()),
        ],
        &[
            ("schema_version", at_least(1)),
            ("branch", text()),
            ("worktree", or_null(text())),
            ("updated_at", date()),
            ("closed_at", or_null(date())),
            ("close_commit_sha", or_null(commit())),
            ticket(),
            epic(),
        ],
    )
}

fn strict_index() -> Value {
    let uri = json!({ "type": "string", "format": "uri", "title": "a URI with its scheme, as in https://example.com/plan.json" });
    let artifact = closed(
        &[
            ("path", non_empty_text()),
            ("type", one_of(ArtifactType::NAMES)),
            ("tier", exactly(Artifact::TIER)),
        ],
        &[
            ("schema", or_null(uri)),
            ("stage", or_null(one_of(Stage::NAMES))),
            ("produced_by", or_null(one_of(Role::NAMES))),
            (
                "sha",
                or_null(matching("^[0-9a-f]{64}$", "64 lower-case hex digits")),
            ),
            ("tier2_ref", or_null(text())),
        ],
    );
    closed(
        &[
            ("schema_version", exactly(Bundle::STRICT)),
            slug(),
            ("artifacts", list(artifact)),
        ],
        &[],
    )
}

fn legacy_index() -> Value {
    let digest = or_null(matching(
        "^[0-9a-f]{12,64}$",
        "12 to 64 lower-case hex digits",
    ));
    let artifact = open(&[("path", non_empty_text())], &[("sha", digest)]);
    open(
        &[("artifacts", list(artifact))],
        &[("schema_version", at_least(1)), slug()],
    )
}

fn review() -> Value {
    let verdict = || one_of(crate::Verdict::NAMES);
    let round = closed(
        &[
            ("round", at_least(1)),
            ("overall_verdict", verdict()),
            ("blockers", at_least(0)),
            ("majors", at_least(0)),
        ],
        &[("minors", at_least(0))],
    );
    closed(
        &[
            ("stage", non_empty_text()),
            ("rounds", at_least(1)),
            ("final_verdict", verdict()),
        ],
        &[("per_round", list(round))],
    )
}
