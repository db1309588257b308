//! Documents from the system that defined these kinds.

use std::path::Path;

use belay_records::{DocumentKind as Kind, ProblemCode, validate};
use serde_json::{Value, json};

use crate::examples::edited;

fn sample(kind: Kind) -> Value {
    let shared = std::env::var("BELAY_SHARED");
    let shared = shared
        .as_deref()
        .unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared"));
    let file = Path::new(shared).join(format!("samples/control/{kind}.json"));
    serde_json::from_slice(&std::fs::read(file).expect("the samples are in ../shared")).unwrap()
}

#[track_caller]
fn assert_only_the_envelope_is_judged(mut pass: Value) {
    let codes = |pass: &Value| {
        Vec::from_iter(
            validate(Kind::Pass, pass)
                .iter()
                .map(|problem| problem.code),
        )
    };
    assert_eq!(codes(&pass), []);
    let mut numbered = pass.clone();
    numbered["pass"] = json!(7);
    assert_eq!(codes(&numbered), [ProblemCode::WrongValue]);
    pass.as_object_mut().unwrap().remove("release");
    assert_eq!(codes(&pass), [ProblemCode::MissingKey]);
}

#[test]
fn another_products_pass_may_hold_other_facts() {
    assert_only_the_envelope_is_judged(edited(
        Kind::Pass,
        &[r#"/release="other/2.0""#, "/items", "/tickets=[]"],
    ));
}

#[test]
#[ignore = "needs ../shared"]
fn the_samples_are_recognised_and_valid() {
    for kind in [
        Kind::Role,
        Kind::Feed,
        Kind::Applied,
        Kind::Outcome,
        Kind::ViewItems,
        Kind::Pass,
    ] {
        let document = sample(kind);
        assert_eq!(Kind::of(&document), Some(kind));
        assert_eq!(validate(kind, &document), [], "{kind}");
    }
    assert_only_the_envelope_is_judged(sample(Kind::Pass));
}
