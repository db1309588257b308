//! Owners of categories, shadows, and what a manifest may name.

use super::*;
use crate::review::b_objects;

fn declare(factory: &Factory, name: &str, mut manifest: Value, script: &str) -> String {
    let effects = if manifest["kind"] == "shadow" {
        json!([])
    } else {
        json!(["submit_review"])
    };
    let intent = |name| json!({ "name": name, "tier": "standard", "permitted_effects": effects, "budget_class": "owner" });
    manifest["name"] = name.into();
    manifest["intents"] = json!([intent("review-change"), intent("adjudicate-findings")]);
    factory.write(format!("roles/{name}.json"), manifest.to_string());
    factory.write(
        format!("roles/{name}.sh"),
        format!("cat >> $HOME/{name}-prompts\n{RESULT}\n{script}\n"),
    );
    format!("[roles.{name}]\ncommand = ['sh', 'roles/{name}.sh']\nmanifest = 'roles/{name}.json'\n")
}

fn gives(verdict: &str) -> String {
    format!(r#"result '{{"id":"a","type":"submit_review","verdict":"{verdict}"}}'"#)
}

/// A council in which one judge agrees with a major finding, and one disputes it.
fn contested(ruling: &str) -> Factory {
    let factory = Factory::with_council(
        r"echo 42 > answer; printf 'fn last() {\n    items[items.len()]\n}\n' > lib.rs",
        b_objects,
    );
    let script = format!(
        "if test $BELAY_INTENT = review-change; then {}; else {}; fi",
        gives("PASS"),
        gives(ruling)
    );
    factory.commit_settings(&declare(
        &factory,
        "owner",
        json!({ "kind": "owner", "owns": ["functional"] }),
        &script,
    ));
    factory
}

#[test]
fn a_contested_finding_that_its_owner_dismisses_troubles_nobody() {
    let factory = contested("PASS");
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
    assert_eq!(factory.intents(), "implement");
    assert_has(&factory.read("../owner-prompts"), "<<<BEGIN contested");
    // Settling it was not the owner's own review of the change.
    let jobs = Vec::from_iter(
        factory
            .runs("go")
            .iter()
            .map(|job| text(&job["record"]["intent"]).to_owned()),
    );
    assert_eq!(jobs[2..], ["adjudicate-findings", "review-change"]);
    assert_eq!(factory.land("").0, 0);
}

#[test]
fn one_that_it_upholds_goes_to_the_author() {
    let factory = contested("FAIL");
    assert_eq!(factory.drive("--task go").exit, 1);
    assert!(factory.intents().starts_with("implement fix-findings"));
}

#[test]
fn a_manifest_is_refused_for_a_second_owner_a_missing_eval_set_or_an_unknown_budget_class() {
    let factory = Factory::new(SOLVE);
    let owner = |name| {
        declare(
            &factory,
            name,
            json!({ "kind": "owner", "owns": ["security"] }),
            "",
        )
    };
    factory.commit_settings(&(owner("one") + &owner("two")));
    assert_has(
        &factory.error("next", "invalid_config"),
        "one owns security too",
    );

    let settings = owner("one");
    let manifest = factory.read("roles/one.json");
    for (class, complaint) in [
        (r#""dear""#, "budget class dear"),
        (r#""owner","evals":"gone""#, "roles/gone/cases.toml"),
    ] {
        factory.write(
            "roles/one.json",
            manifest.replace(r#"class":"owner""#, &format!(r#"class":{class}"#)),
        );
        factory.commit_settings(&settings);
        assert_has(&factory.error("next", "invalid_config"), complaint);
    }
    factory.write(
        "roles/one.json",
        manifest.replace(r#"class":"owner""#, r#"class":"dear""#),
    );
    factory.commit_settings(&(settings + "[drive.budgets]\ndear = 2\n"));
    factory.belay("next");
}

#[test]
fn eval_says_how_often_a_shadow_agreed() {
    let factory = Factory::new("echo 42 ${PWD##*/} > answer");
    let script = format!(
        "if grep -q two answer; then {}; else {}; fi",
        gives("FAIL"),
        gives("PASS")
    );
    factory.commit_settings(&declare(
        &factory,
        "understudy",
        json!({ "kind": "shadow" }),
        &script,
    ));
    assert_eq!(factory.drive("--task one --task two --task three").exit, 0);
    assert_has(
        &factory.belay("eval understudy"),
        "agreed with council on 2 of 3 changes",
    );
}
