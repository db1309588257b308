//! Manifests, lifecycles and feed tables on the base branch.

use super::*;

fn table(name: &str) -> Value {
    let path = format!(
        "{}/crates/kernel/tables/{name}.json",
        env!("CARGO_MANIFEST_DIR")
    );
    std::fs::read_to_string(path).unwrap().parse().unwrap()
}

fn edited(mut table: Value, pointer: &str, value: Value) -> String {
    *table.pointer_mut(pointer).unwrap() = value;
    table.to_string()
}

#[test]
fn a_table_that_breaks_a_rule_is_refused_with_its_file_and_the_rule() {
    let intent = json!({ "name": "implement", "tier": "standard", "permitted_effects": [], "budget_class": "x" });
    let role = json!({ "name": "x", "kind": "author", "owns": [], "intents": [intent] });
    let (as_role, as_feed, as_lifecycle) = (
        "[roles.x]\ncommand = ['sh']\nmanifest = 't.json'",
        "[drive]\nfeed = 't.json'",
        "[drive]\nlifecycle = 't.json'",
    );
    for (setting, text, rule) in [
        (
            as_role,
            edited(role.clone(), "/owns", json!(["security"])),
            "an author owns no category",
        ),
        (
            as_role,
            edited(
                role.clone(),
                "/intents/0/permitted_effects",
                json!(["merge"]),
            ),
            "merge",
        ),
        (as_role, "{".to_owned(), ""),
        (
            as_feed,
            edited(
                table("feed"),
                "/decision_required/0/reason",
                json!("converged"),
            ),
            "never does",
        ),
        (
            as_feed,
            edited(table("feed"), "/next_actor/by_attention", json!([])),
            "needs a rule",
        ),
        (
            as_lifecycle,
            edited(table("change"), "/transitions/6/bounds", json!([])),
            "must name a bound",
        ),
    ] {
        let factory = Factory::new(SOLVE);
        factory.write("t.json", text);
        factory.commit_settings(setting);
        for command in ["next", "drive --task go"] {
            let message = factory.error(command, "invalid_config");
            assert!(
                message.starts_with("t.json at main:1:") && message.contains(rule),
                "{message}"
            );
        }
        // Recording, and the way to stop everything, do not depend on it.
        assert_has(
            &factory.sh("belay checkpoint; belay answer all pause; belay status"),
            "unknown: t.json at main",
        );
    }
}

#[test]
fn a_role_or_a_bound_that_cannot_work_is_refused() {
    for (setting, words) in [
        ("[drive]\nrounds = 0", "line 4"),
        ("[drive]\nmax_cost = 0", "ceiling of 0"),
        (
            "[drive]\nfeed = 'nowhere.json'",
            "there is no nowhere.json at main",
        ),
        (
            "[roles.council]\ncommand = ['sh']",
            "the council is a reviewer",
        ),
        (
            "[roles.x]\ncommand = ['sh']\npack = 'p'",
            "`pack` is for a council",
        ),
        ("[roles.x]\nargs = ['-v']", "`args` needs"),
    ] {
        let factory = Factory::new(SOLVE);
        factory.commit_settings(setting);
        assert_has(&factory.error("next", "invalid_config"), words);
    }
}

#[test]
fn a_step_that_the_lifecycle_gives_to_a_person_is_not_started() {
    let factory = Factory::new("echo 41 > answer");
    let saved_on_windows = format!(
        "\u{feff}\r\n{}\r\n",
        edited(table("change"), "/transitions/6/by", json!("maintainer"))
    );
    factory.write("flow.json", saved_on_windows);
    factory.commit_settings("[drive]\nlifecycle = 'flow.json'\n");
    assert_eq!(
        factory.drive("--task go").ending(),
        (1, "intent_undeclared")
    );
    assert_eq!(factory.intents(), "implement");
}

#[test]
fn a_feed_table_says_who_acts_and_is_itself_protected() {
    let factory = Factory::new(SOLVE);
    factory.write(
        "feed.json",
        edited(
            table("feed"),
            "/next_actor/by_attention/1/actor",
            json!("maintainer"),
        ),
    );
    factory.commit_settings("[drive]\nfeed = 'feed.json'\nprotected = ['/b', '!belay.toml']\n");
    factory.sh("belay start x; echo 1 > answer; belay check || :");
    assert_eq!(
        factory.json("next --mine")["items"][0]["reason"],
        "check_failed"
    );
    factory.sh("echo ' ' >> feed.json; echo >> belay.toml; rm b");
    assert_has(
        &factory.belay("next"),
        "protected: b, belay.toml, feed.json",
    );
}
