//! One conversation in several repositories.

use serde_json::json;

use crate::checks::{assert_has, declaring};
use crate::hooks::{Agent, Chat, Event, assert_lacks};
use crate::support::Sandbox;

const PROMPT: &str = "Rename the endpoint everywhere";

/// The plain folder `code`, with the enabled repositories `api`, `web` and `docs`, each with a check.
fn side_by_side() -> Sandbox {
    let repo = declaring("true", "").without_agents();
    repo.sh("mkdir ../code; for name in api web docs; do git clone -q . ../code/$name; done");
    let code = repo.at_home().at("code");
    assert_eq!(
        code.json("init --yes --agent claude-code")["repositories"],
        json!(["api", "docs", "web"])
    );
    code
}

/// Checks that `api` and `web` have the step, the prompt and the gate, and `docs` has nothing.
#[track_caller]
fn assert_both_recorded(code: &Sandbox, chat: &Chat) {
    let objection = chat.stop().unwrap();
    assert_eq!(objection.matches("never").count(), 2, "{objection}");
    assert_has(
        &objection,
        &format!("-C {} check", code.path("web").display()),
    );
    for name in ["api", "web"] {
        let step = code.at(name).json("show last");
        assert_eq!(
            (&step["prompt"], &step["byAgent"]),
            (&json!(PROMPT), &json!(true)),
            "{name}"
        );
        code.at(name).belay("undo last --yes");
        assert_eq!(code.at(name).sh("git status -s"), "");
    }
    assert_eq!(code.at("docs").json("status")["run"], json!(null));
    chat.send(Event::Stop { is_retry: true });
    assert_eq!(code.sh("ls ~/.local/state/belay/turns"), "");
}

#[test]
fn a_command_is_recorded_in_each_repository_that_it_names() {
    for (place, command) in [
        (".", "rm api/a web/a; cat docs/a"),
        (
            ".",
            "cd api && rm a && cd ../web && git rm -q a && git reset -q",
        ),
        (".", "sed -i.bak s/a/x/ [aw]*/a && rm [aw]*/a.bak"),
        (
            "api",
            "rm a; git -C ../web apply ~/patch; git -C ../docs log",
        ),
        ("api", "rm a ~/code/web/a"),
    ] {
        let code = side_by_side();
        code.sh("cd web; rm a; git diff > ~/patch; git checkout -q a");
        let chat = code.at(place).chat(Agent::ClaudeCode).asked(PROMPT);
        chat.shell(command);
        assert_both_recorded(&code, &chat);
    }
}

#[test]
fn so_is_an_edit_in_an_added_folder_wherever_the_agent_stands() {
    for place in ["api", "../work"] {
        let code = side_by_side();
        let chat = code.at(place).chat(Agent::ClaudeCode).asked(PROMPT);
        for file in ["api/a", "web/a"] {
            chat.edit(code.path(file).to_str().unwrap(), "new");
        }
        assert_both_recorded(&code, &chat);
    }
}

#[test]
fn so_is_one_patch_over_two_repositories() {
    let code = side_by_side();
    let chat = code.chat(Agent::Codex).asked(PROMPT);
    let patch = "*** Begin Patch\n*** Delete File: api/a\n*** Delete File: web/a\n*** End Patch";
    let call = chat.call(("apply_patch", json!({ "command": patch })));
    chat.send(Event::Before(&call));
    code.sh("rm api/a web/a");
    chat.finish(&call);
    assert_both_recorded(&code, &chat);
}

#[test]
fn a_prompt_reaches_another_repository_without_the_secrets_of_the_first() {
    let code = side_by_side();
    code.write("api/.env", "DB_PASSWORD=Zq7xV7mK2pLw9RtB4nY\n");
    let chat = code
        .at("api")
        .chat(Agent::ClaudeCode)
        .asked("Log in with Zq7xV7mK2pLw9RtB4nY please");
    code.sh("fails grep -rq Zq7xV7 ~/.local/state/belay/turns");
    chat.shell("rm ../web/a");
    let log = code.at("web").belay("log");
    assert_has(&log, "Log in with");
    assert_lacks(&log, "Zq7xV7");
}

#[test]
fn a_command_that_was_refused_there_does_not_take_the_persons_edit() {
    let code = side_by_side();
    let chat = code.chat(Agent::ClaudeCode).asked(PROMPT);
    let call = chat.begin("rm web/a");
    chat.send(Event::Asked(&call));
    chat.prompt("Do not");
    code.write("web/b", "mine");
    code.at("web").step();
    assert_eq!(code.at("web").json("show last")["byAgent"], false);
    assert_lacks(&code.at("web").belay("log"), "Do not");
}

#[test]
fn the_plan_of_init_lists_the_repositories() {
    let repo = Sandbox::repo().without_agents();
    repo.sh("git clone -q . ../code/team/api; git clone -q . ../code/node_modules/dep");
    let code = repo.at("../code");
    let plan = code.sh("fails belay init --agent codex 2>&1");
    assert_has(&plan, "\n  team/api\n");
    assert_lacks(&plan, "dep");
    assert!(!code.exists(".belay") && !code.exists("team/api/.git/belay"));
}
