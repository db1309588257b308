//! How an agent is started as an author, and what is made of its output. A script stands in for it.

use serde_json::{Value, json};

use super::{Factory, SOLVE, assert_has, assert_lacks};

/// `args` are the user's own for Claude Code. Each job first adds its input to `inputs`, in HOME.
fn with_claude(args: &str, script: &str) -> Factory {
    let factory = Factory::new("");
    let role = format!(
        "[roles.claude-code]\ncommand = ['sh', '-c', 'exec sh -e $HOME/claude \"$@\"', 'claude']\nargs = [{args}]\n"
    );
    factory.configure("", &role);
    factory.write("../claude", format!("cat >> $HOME/inputs\n{script}\n"));
    factory
}

fn prints(result: &Value) -> String {
    format!("echo '{{\"type\":\"system\"}}'; echo '{result}'")
}

#[test]
fn the_prompt_is_marked_as_composed_so_that_nothing_in_it_is_expanded() {
    let done = json!({ "type": "result", "result": "Done.", "total_cost_usd": 0.5 });
    let factory = with_claude(
        "",
        &format!("echo \"$*\" > $HOME/flags; {SOLVE}; {}", prints(&done)),
    );

    let driven = factory.drive("--author claude-code --task @~/notes.txt");

    assert_eq!(driven.ending(), (0, "converged"));
    assert!(driven.feed["items"][0]["cost_usd"].as_f64().unwrap() > 0.5);
    let input: Value = factory.read("../inputs").parse().unwrap();
    assert_eq!(input["client_composed"], true);
    assert_has(&input["message"]["content"].to_string(), "@~/notes.txt");
    assert_has(&factory.read("../flags"), "--input-format stream-json");
}

#[test]
fn a_limit_is_waited_out_whether_its_status_or_its_words_tell() {
    for (status, words, reason) in [
        (json!(429), "Back at 3pm", "rate_limited"),
        (json!(529), "Busy", "rate_limited"),
        (
            json!(null),
            "You have hit your 5-hour limit",
            "rate_limited",
        ),
        (json!(400), "The model is retired", "role_failed"),
    ] {
        let result = json!({ "type": "result", "subtype": "success", "is_error": true, "api_error_status": status, "result": words });
        let factory = with_claude("", &format!("{}; exit 1", prints(&result)));
        factory.drive("--author claude-code --task go --once");
        assert_eq!(factory.endings("go"), reason, "{words}");
    }
}

#[test]
fn an_author_is_told_to_run_belay_only_if_it_may_run_commands() {
    let script = r#"
        hook() { echo "{\"hook_event_name\":\"$1\",\"session_id\":\"$$\",\"cwd\":\"$PWD\"$2}" | belay hook claude-code >> $HOME/inputs; }
        edit=',"tool_name":"Write","tool_use_id":"1","tool_input":{"file_path":"answer"}'
        hook SessionStart ',"source":"startup"'
        hook PreToolUse "$edit"
        if [ -e $HOME/tried ]; then echo 42; else echo 41; fi > answer; touch $HOME/tried
        hook PostToolUse "$edit"
        hook Stop ',"stop_hook_active":false'"#;
    let told = |args| {
        let factory = with_claude(args, script);
        factory.sh(
            "belay init --yes --agent claude-code; git add -A; git commit -qm init --allow-empty",
        );
        let driven = factory.drive("--author claude-code --task go");
        assert_eq!(driven.ending(), (0, "converged"));
        factory.read("../inputs")
    };

    let confined = told("");
    assert_has(&confined, "the answer is 41");
    assert_has(&confined, "a command may be refused");
    assert_lacks(&confined, "belay check");
    assert_lacks(&confined, "`belay ");

    let free = told("'--permission-mode=bypassPermissions'");
    assert_has(&free, "belay check test` before you finish");
    assert_lacks(&free, "a command may be refused");
}
