//! One valid document of each kind.

use belay_records::internal::control::*;
use belay_records::{DocumentKind as Kind, validate};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn kinds() -> Vec<(Kind, Class)> {
    let all = Kind::NAMES.iter().map(|name| name.parse().unwrap());
    all.filter_map(|kind| Some((kind, Class::of(kind)?)))
        .collect()
}

pub fn example(kind: Kind) -> Value {
    let path = format!(
        "{}/tests/control/examples/{kind}.json",
        env!("CARGO_MANIFEST_DIR")
    );
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Each edit is `POINTER=JSON`, which sets or appends, or `POINTER` alone, which removes.
pub fn edited(kind: Kind, edits: &[&str]) -> Value {
    let mut document = example(kind);
    for edit in edits {
        let (pointer, value) = match edit.split_once('=') {
            Some((pointer, json)) => (pointer, Some(json.parse().unwrap())),
            None => (*edit, None),
        };
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match (document.pointer_mut(parent).unwrap(), value) {
            (Value::Array(list), Some(value)) => list.insert(key.parse().unwrap(), value),
            (Value::Array(list), None) => drop(list.remove(key.parse().unwrap())),
            (object, Some(value)) => object[key] = value,
            (object, None) => drop(object.as_object_mut().unwrap().remove(key).unwrap()),
        }
    }
    document
}

pub fn through_its_type(kind: Kind, document: &Value) -> serde_json::Result<Value> {
    fn through<T: Serialize + DeserializeOwned>(document: &Value) -> serde_json::Result<Value> {
        serde_json::to_value(T::deserialize(document)?)
    }
    (match kind {
        Kind::Task => through::<Task>,
        Kind::Result => through::<RoleResult>,
        Kind::Applied => through::<Applied>,
        Kind::Outcome => through::<Outcome>,
        Kind::Pass => through::<Pass>,
        Kind::ViewMeta => through::<ViewMeta>,
        Kind::ViewItems => through::<ViewItems>,
        Kind::Facts => through::<Facts>,
        Kind::Decision => through::<Decision>,
        Kind::Finding => through::<Finding>,
        Kind::Role => through::<Role>,
        Kind::Feed => through::<Feed>,
        Kind::Lifecycle => through::<Lifecycle>,
        _ => panic!("{kind} is not a control kind"),
    })(document)
}

#[test]
fn each_example_is_valid_and_recognised_and_survives_its_type() {
    assert_eq!(kinds().len(), 13);
    for (kind, class) in kinds() {
        let document = example(kind);
        assert_eq!(validate(kind, &document), [], "{kind}");
        assert_eq!(Kind::of(&document), Some(kind));
        let kept = edited(
            kind,
            if class == Class::Data {
                &["/schema"]
            } else {
                &[]
            },
        );
        assert_eq!(through_its_type(kind, &document).unwrap(), kept);
    }
}

#[test]
fn what_has_a_default_may_be_left_out_by_people_and_roles() {
    let role = edited(
        Kind::Role,
        &["/owns", "/shadows", "/lens", "/intents/0/evals"],
    );
    assert_eq!(validate(Kind::Role, &role), []);
    let result = edited(
        Kind::Result,
        &[
            "/cost_usd",
            "/effects/0/body",
            "/effects/0/findings/0/location",
        ],
    );
    assert_eq!(validate(Kind::Result, &result), []);
}

#[test]
fn a_cycle_is_allowed_with_a_bound_in_it() {
    let edits = [
        r#"/transitions/3/by="author""#,
        r#"/transitions/3/does="fix-checks""#,
        r#"/transitions/3/bounds=["rounds"]"#,
    ];
    assert_eq!(
        validate(Kind::Lifecycle, &edited(Kind::Lifecycle, &edits)),
        []
    );
}

#[test]
fn every_outcome_that_belay_writes_is_valid() {
    for fault in Fault::ALL.iter().copied().map(Some).chain([None]) {
        let outcome = serde_json::to_value(Outcome::new(7.into(), fault)).unwrap();
        assert_eq!(validate(Kind::Outcome, &outcome), []);
    }
}
