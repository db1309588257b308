//! Reviewing Roles besides the built-in council.

use super::*;

fn objecting(category: &str) -> String {
    let finding = json!({ "schema": "finding/1", "category": category, "severity": "major", "claim": "It is not kind.",
        "location": { "path": "answer", "start_line": 1, "end_line": 1 } });
    let review = |verdict, findings| json!({ "id": "a", "type": "submit_review", "verdict": verdict, "findings": findings });
    format!(
        "touch scribble; if grep -q '^+.*please'; then result '{}'; else result '{}'; fi",
        review("PASS", json!([])),
        review("WARN", json!([finding]))
    )
}

const POLITE_WHEN_TOLD: &str =
    "if [ $BELAY_INTENT = implement ]; then echo 42; else echo 42 please; fi > answer";

#[test]
fn a_reviewers_findings_go_to_the_author_and_it_works_on_a_copy() {
    let factory = Factory::new(POLITE_WHEN_TOLD);
    factory.add_lens(
        "owner",
        &["submit_review"],
        json!({}),
        &objecting("functional"),
    );
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
    assert_eq!(factory.intents(), "implement fix-findings");
    assert_has(&factory.read("../prompts"), "It is not kind.");
    assert!(!factory.task().exists("scribble"));
}

#[test]
fn a_shadow_and_an_advisor_are_heard_once_and_stop_nothing() {
    for (kind, effects, state) in [
        ("shadow", &[][..], "refused"),
        ("advisor", &["submit_review"], "applied"),
    ] {
        let factory = Factory::new(POLITE_WHEN_TOLD);
        factory.add_lens(kind, effects, json!({}), &objecting("functional"));
        assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
        factory.drive("");
        assert_eq!(
            (factory.endings("go"), factory.lines_of("lens-runs").len()),
            ("success success success".to_owned(), 1)
        );
        let run = &factory.runs("go")[2];
        assert_eq!(run["applied"]["effects"][0]["state"], state);
        assert_has(
            &factory.belay(&format!("show {:.8}", text(&run["record"]["run"]))),
            "answer:1 It is not kind.",
        );
    }
}

#[test]
fn a_reviewer_sees_only_changes_in_its_paths_and_raises_only_its_categories() {
    let factory = Factory::new(POLITE_WHEN_TOLD);
    factory.add_lens(
        "reviewer",
        &["submit_review"],
        json!({ "scope": { "paths": ["infra/**"] } }),
        &objecting("functional"),
    );
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
    assert!(factory.lines_of("lens-runs").is_empty());

    factory.add_lens(
        "reviewer",
        &["submit_review"],
        json!({ "raises": ["delivery"] }),
        &objecting("functional"),
    );
    assert_eq!(
        factory.drive("--run go").ending(),
        (1, "attempts_exhausted")
    );
    assert_has(
        &factory.endings("go"),
        "effect_refused effect_refused effect_refused",
    );
}

#[test]
fn a_reviewer_that_says_nothing_has_not_passed_the_change() {
    let factory = Factory::new(SOLVE);
    factory.add_lens(
        "reviewer",
        &["submit_review"],
        json!({}),
        "echo Looks good to me.",
    );
    assert_eq!(
        factory.drive("--task go").ending(),
        (1, "attempts_exhausted")
    );
    assert_has(&factory.belay("next"), "it wrote nothing to $BELAY_RESULT");
}

#[test]
fn a_finding_for_a_person_waits_for_one() {
    let factory = Factory::new(SOLVE);
    factory.add_lens(
        "reviewer",
        &["submit_review"],
        json!({}),
        &objecting("human"),
    );
    assert_eq!(factory.drive("--task go").ending(), (1, "human_finding"));
    assert_eq!(
        factory.json("answer go approve")["item"]["reason"],
        "converged"
    );
}

#[test]
fn a_second_council_sits_with_its_own_pack_and_its_scripts_are_protected() {
    let factory = Factory::new(SOLVE);
    factory.commit_settings("[packs.pair]\nmodels = ['b', 'z']\n[roles.pair]\npack = 'pair'\n");
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
    assert_eq!(factory.models.calls_in("review").len(), 3 + 2);

    let factory = Factory::new(&format!("{SOLVE}; echo : > roles/lens.sh"));
    factory.add_lens("reviewer", &["submit_review"], json!({}), "exit 1");
    assert_eq!(factory.drive("--task go").ending(), (1, "protected_path"));
}
