use serde_json::Value;

use crate::internal::shape::{
    closed, exactly, list, map, maybe, of_type, one_of, open, or_null, text,
};

type Field = (&'static str, Value);

fn plain(name: &'static str) -> Field {
    (name, text())
}

fn texts(name: &'static str) -> Field {
    (name, list(text()))
}

fn bag(name: &'static str) -> Field {
    (name, of_type("object"))
}

pub fn manifest() -> Value {
    let stage = open(
        &["name", "status"].map(plain),
        &[
            maybe("startedAt"),
            maybe("completedAt"),
            plain("waveId"),
            texts("waveIds"),
            texts("taskIds"),
        ],
    );
    let seat = open(
        &[
            plain("id"),
            plain("alias"),
            plain("role"),
            ("position", of_type("integer")),
        ],
        &[maybe("lens")],
    );
    let server = open(
        &[("acquired", exactly(true))],
        &[
            plain("at"),
            ("goPid", or_null(of_type("number"))),
            ("models", of_type("number")),
        ],
    );
    let degrade = open(
        &[
            ("kind", one_of(&["degrade", "heal"])),
            plain("channel"),
            plain("what"),
            plain("why"),
            plain("effect"),
        ],
        &[plain("remedy"), bag("data")],
    );
    let outcome = one_of(&["completed", "error", "timeout", "no-output"]);
    let attempt = open(
        &[plain("waveId"), plain("model"), ("outcome", outcome)],
        &[maybe("reason")],
    );
    open(
        &[
            ("schemaVersion", exactly(2)),
            ("type", exactly("council-run")),
            plain("runId"),
            plain("status"),
            ("stages", list(stage)),
            texts("bench"),
            plain("chair"),
        ],
        &[
            maybe("critic"),
            maybe("criticSeat"),
            ("lenses", or_null(list(text()))),
            ("seats", or_null(list(seat))),
            ("labelMap", or_null(map(text()))),
            (
                "droppedMembers",
                list(open(&["member", "reason"].map(plain), &[])),
            ),
            bag("options"),
            bag("pack"),
            bag("template"),
            plain("tag"),
            bag("usage"),
            ("exitCode", or_null(of_type("number"))),
            (
                "budgetRefusals",
                list(open(
                    &[maybe("waveId"), texts("models")],
                    &["reason", "at"].map(plain),
                )),
            ),
            ("sharedServer", server),
            (
                "sharedServerUnavailable",
                open(&[plain("error")], &[plain("at")]),
            ),
            ("degrades", list(degrade)),
            ("chairAttempts", list(attempt)),
            ("debate", debate()),
        ],
    )
}

fn debate() -> Value {
    let counts = "contested disputed defended amended withdrawn noResponse revoteJudges revoteApplied verdictChanges";
    let outcome = (
        "outcome",
        one_of(&["ran", "nothing-to-debate", "skipped-cost-ceiling"]),
    );
    let counts = counts.split(' ').map(|name| (name, of_type("integer")));
    closed(
        &[("enabled", of_type("boolean"))],
        &Vec::from_iter([outcome].into_iter().chain(counts)),
    )
}
