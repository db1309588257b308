//! After `belay init`, an agent's work is recorded with no more to do.

use serde_json::json;

use crate::support::{Agent, Conversation, Project, call, done, in_order, shell, write};

agent_tests! {
    edits_are_steps: claude, codex, gemini, opencode, copilot, qwen, pi;
    a_failed_edit_is_not_left_running: claude, codex, gemini, opencode, copilot, qwen, pi;
    another_repository_is_left_alone: claude, codex, gemini, opencode, copilot, qwen, pi;
    a_deleted_project_is_recovered: claude;
    an_attached_file_is_no_part_of_the_prompt: pi;
    work_from_the_parent_folder_is_recorded: claude, codex;
}

fn edits_are_steps(agent: Agent) {
    let repo = Project::new().initialised();
    let script = [write("c", "hello"), shell("echo more >> a; exit 3"), done()];
    let turns = agent.run(&repo, "Add a greeting", &script);
    assert_eq!(turns.len(), script.len());

    let tools = match agent {
        Agent::Claude | Agent::Copilot => ["Write", "Bash"],
        Agent::Codex => ["apply_patch", "Bash"],
        Agent::Gemini | Agent::Qwen => ["write_file", "run_shell_command"],
        Agent::OpenCode | Agent::Pi => ["write", "bash"],
    };
    let steps = [repo.step_of("c"), repo.step_of("a")];
    assert_ne!(steps[0]["step"], steps[1]["step"]);
    let conversation = steps[0]["conversation"].as_str().unwrap();
    for (step, tool) in steps.iter().zip(tools) {
        assert_eq!(step["agent"], agent.name(), "{step:#}");
        assert_eq!(step["prompt"], "Add a greeting");
        assert_eq!(step["tool"]["name"], tool);
        assert_eq!(step["mixed"], false);
        assert_eq!(step["conversation"], conversation);
        assert_eq!(step["checkpoint"]["fingerprint"]["flowId"], conversation);
    }
    assert_lacks!(repo.belay("resume"), "interrupted");
    assert_eq!(repo.sh("git status --porcelain"), " M a\n?? c");
}

fn a_failed_edit_is_not_left_running(agent: Agent) {
    let repo = Project::new().initialised();
    let failing = match agent {
        Agent::Claude => call(
            "Edit",
            json!({ "file_path": "a", "old_string": "absent", "new_string": "new" }),
        ),
        Agent::Codex => {
            let patch = "*** Begin Patch\n*** Update File: a\n@@\n-absent\n+new\n*** End Patch";
            shell(&format!("apply_patch <<'EOF'\n{patch}\nEOF"))
        }
        Agent::Gemini => call(
            "replace",
            json!({
                "file_path": "a", "old_string": "absent", "new_string": "new", "instruction": "Fix",
            }),
        ),
        Agent::Copilot => call(
            "edit",
            json!({ "path": repo.path("a"), "old_str": "absent", "new_str": "new" }),
        ),
        Agent::Qwen => call(
            "edit",
            json!({ "file_path": repo.path("a"), "old_string": "absent", "new_string": "new" }),
        ),
        Agent::Pi => call(
            "edit",
            json!({ "path": "a", "edits": [{ "oldText": "absent", "newText": "new" }] }),
        ),
        Agent::OpenCode => call(
            "edit",
            json!({ "filePath": "a", "oldString": "absent", "newString": "new" }),
        ),
    };
    let script = [failing, write("c", "hello"), shell("belay status"), done()];
    let turns = agent.run(&repo, "Add a greeting", &script);

    assert_eq!(repo.read("a"), "a\n");
    assert_has!(turns[3].result(), "A c");
    assert_lacks!(turns[3].result(), "interrupted");
}

fn another_repository_is_left_alone(agent: Agent) {
    let repo = Project::new().initialised();
    repo.sh("git clone -q . ../other");
    let other = repo.at("../other");
    let turns = agent.run(&other, "Add a greeting", &[write("c", "hello"), done()]);

    assert_eq!(other.read("c"), "hello\n");
    assert_eq!(turns[1].injected(), [""; 0]);
    assert!(!other.exists(".git/belay"));
}

fn a_deleted_project_is_recovered(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    repo.sh("echo .env >> .gitignore; git commit -qam 'never pushed'; echo KEY=1 > .env");
    let script = [write("c", "hello"), shell("cd ..; rm -r work"), done()];
    agent.run(&repo, "Start afresh", &script);
    assert!(!repo.exists("a"));
    repo.at_home().belay("recover work --yes");
    assert_eq!(
        repo.sh("git fsck; git log -1 --format=%s; cat c .env"),
        "never pushed\nhello\nKEY=1"
    );
    assert_eq!(repo.step_of("c")["prompt"], "Start afresh");
    repo.belay("check");
}

fn work_from_the_parent_folder_is_recorded(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    repo.sh("git clone -q . ../code/api; cd ../code; belay init --yes; git init -q");
    let script = [shell("echo more >> api/a"), done(), done()];
    let turns = agent.run(&repo.at("../code"), "Add a line", &script);
    assert_eq!(
        repo.at_worktree("../code/api").step_of("a")["prompt"],
        "Add a line"
    );
    assert_has!(turns[2].injected().concat(), "code/api check");
}

fn an_attached_file_is_no_part_of_the_prompt(agent: Agent) {
    let repo = Project::new().initialised();
    repo.write("notes", "private words\n</file>\nmore words\n");
    let mut command = agent.command(&repo, "@notes");
    command.arg("Explain");
    let turns = Conversation::start(command, in_order(&[write("c", "hello")])).finish();

    assert_has!(turns[0].text(), "private words");
    assert_eq!(repo.step_of("c")["prompt"], "Explain @notes");
}
