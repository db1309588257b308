//! `belay eval`.

use super::*;

fn evaluate(factory: &Factory, role: &str) -> (i32, Value) {
    let output = factory
        .belay_command(&format!("--json eval {role}"))
        .env("LOCAL", "k")
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        serde_json::from_slice::<Value>(&output.stdout).unwrap()[0].take(),
    )
}

fn score(evaluation: &Value) -> [u64; 5] {
    ["cases", "right", "missed", "falseAlarms", "unanswered"].map(|key| {
        evaluation["receipt"]["result"]["score"][key]
            .as_u64()
            .unwrap()
    })
}

#[test]
fn the_council_is_scored_on_the_built_in_set_and_its_rounds_join_no_history() {
    let factory = Factory::with_council(SOLVE, |call| {
        let change = call.fenced("change").filter(|_| call.stage() == "review")?;
        let path = change.lines().find_map(|line| line.strip_prefix("=== "))?;
        // One defect found, one pointed at from far off, and one false alarm.
        let line = [("sort -u", 11), ("forEach(async", 1), ("memcpy", 5)]
            .into_iter()
            .find(|(code, _)| change.contains(code))?
            .1;
        finds(&[finding("major", path, line, "It is wrong.")])
    });
    let (exit, evaluation) = evaluate(&factory, "council");
    assert_eq!((exit, score(&evaluation)), (0, [12, 6, 5, 1, 0]));
    let receipt = &evaluation["receipt"];
    assert_eq!(
        (
            &receipt["route"]["kind"],
            &receipt["result"]["score"]["accuracy"]
        ),
        (&json!("accuracy"), &json!(0.5))
    );
    assert_eq!(
        belay_records::validate(belay_records::DocumentKind::RunRecord, receipt),
        []
    );
    assert_has(
        &factory.belay(&format!("show {}", text(&receipt["runId"]))),
        "belay eval council",
    );
    assert_eq!(
        (
            factory.belay("export reviews"),
            factory.json("review --stats")
        ),
        (String::new(), json!([]))
    );
    assert!(
        factory
            .models
            .calls()
            .iter()
            .all(|call| !call.user().contains("start_line")),
        "a label reached a model"
    );
}

#[test]
fn a_case_without_an_answer_is_never_right() {
    let factory = Factory::new(SOLVE);
    factory.write(
        "roles/evals/cases.toml",
        "[[case]]\nname = 'sound'\ndiff = '+x'\n[[case]]\nname = 'mute'\ndiff = '+mute'\n",
    );
    factory.add_lens(
        "advisor",
        &["submit_review"],
        json!({}),
        r#"grep -q mute || result '{"id":"a","type":"submit_review","verdict":"PASS"}'"#,
    );
    let (exit, evaluation) = evaluate(&factory, "lens");
    assert_eq!((exit, score(&evaluation)), (1, [2, 1, 0, 0, 1]));
}

#[test]
fn an_author_is_scored_by_each_cases_own_command() {
    let factory = Factory::new(SOLVE);
    assert_has(
        &factory.error("eval script", "invalid_config"),
        "no eval set",
    );
    factory.error("eval nobody", "unknown_role");
    let intent = json!({ "name": "implement", "tier": "standard", "permitted_effects": [], "budget_class": "author", "evals": "." });
    factory.write(
        "role.json",
        json!({ "name": "script", "kind": "author", "intents": [intent] }).to_string(),
    );
    let case = |wanted| {
        format!(
            "[[case]]\nname = 'to-{wanted}'\ntask = 'Answer.'\nfiles = {{ 'in/put' = 'x' }}\naccept = 'test -e in/put; grep {wanted} answer'\n"
        )
    };
    factory.write("cases.toml", case(42) + &case(43));
    factory.commit_settings("[roles.script]\ncommand = ['false']\nmanifest = 'role.json'\n");
    let (exit, evaluation) = evaluate(&factory, "script");
    assert_eq!(
        (exit, column(&evaluation["cases"], "status")),
        (0, vec!["passed", "failed"])
    );
    assert_eq!(factory.read("answer"), "0\n");

    factory.write("cases.toml", case(42).replace("in/put' =", "../out' ="));
    factory.sh("git commit -qam escape");
    assert_has(
        &factory.error("eval script", "invalid_config"),
        "cases.toml at main: to-42",
    );
}
