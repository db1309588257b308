//! A declared check that the agent runs by its own command yields a receipt.

use serde_json::json;

use crate::support::{
    Agent, CHECK, CHECK_SCRIPT, Conversation, Project, Request, call, done, in_order, shell, write,
};

agent_tests! {
    a_pass_counts: claude, codex, gemini, opencode, copilot, qwen, pi;
    a_failure_counts_through_a_pipe: claude, codex, gemini, opencode, copilot;
    another_folder_does_not_count: claude, codex, gemini, opencode, copilot, qwen, pi;
    one_that_outlasts_its_call_counts: codex;
    one_in_the_background_counts: claude;
    its_own_run_counts_unwrapped: claude, codex, gemini, opencode, copilot, qwen, pi;
    it_is_told_what_it_broke_and_finishes_beside_an_old_failure: claude;
    it_hears_of_a_test_that_it_never_ran: claude, codex;
}

fn a_pass_counts(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    let script = [write("c", "hello"), shell(CHECK), done()];
    let turns = agent.run(&repo, "Add a greeting", &script);

    assert_has!(turns[2].result(), "all is well");
    assert_eq!(repo.check_state(), "passed");
    assert_eq!(repo.times_checked(), 1);
    assert_eq!(
        turns.len(),
        script.len(),
        "the stop gate has nothing to say"
    );
}

fn a_failure_counts_through_a_pipe(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    let piped = shell(&format!("{CHECK} 2>&1 | tail -5"));
    let turns = agent.run(&repo, "Break it", &[write("broken", "yes"), piped, done()]);

    assert_has!(turns[2].result(), "something is broken");
    assert_eq!(repo.check_state(), "failed");
    assert_eq!(repo.times_checked(), 1);
}

fn another_folder_does_not_count(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    repo.write("sub/check.sh", CHECK_SCRIPT);
    let in_sub = match agent {
        Agent::Claude | Agent::Copilot | Agent::Pi => shell(&format!("cd sub && {CHECK}")),
        Agent::Qwen => call(
            "run_shell_command",
            json!({ "command": CHECK, "directory": repo.path("sub") }),
        ),
        Agent::Codex => call("exec_command", json!({ "cmd": CHECK, "workdir": "sub" })),
        Agent::Gemini => call(
            "run_shell_command",
            json!({ "command": CHECK, "dir_path": "sub" }),
        ),
        Agent::OpenCode => call("bash", json!({ "command": CHECK, "workdir": "sub" })),
    };
    let turns = agent.run(
        &repo,
        "Run the tests in sub",
        &[write("c", "hello"), in_sub, done()],
    );

    assert_has!(turns[2].result(), "all is well");
    assert!(repo.exists("sub/executions"));
    assert_eq!(repo.times_checked(), 0);
    assert_eq!(repo.check_state(), "never_run");
}

/// Codex returns from a slow command early, and the model polls it.
fn one_that_outlasts_its_call_counts(agent: Agent) {
    let repo = Project::new().with_check();
    let wait = "until [ -e ../go ]; do sleep 0.1; done";
    repo.write("check.sh", format!("{wait}\n{CHECK_SCRIPT}"));
    let repo = repo.initialised();
    let go = repo.path("../go");
    let slow = call(
        "exec_command",
        json!({ "cmd": CHECK, "yield_time_ms": 250 }),
    );
    let mut opening = [write("c", "hello"), slow].into_iter();
    let model = move |request: &Request| {
        opening.next().unwrap_or_else(|| {
            let result = request.result();
            let running = "Process running with session ID ";
            let Some(id) = result.lines().find_map(|line| line.strip_prefix(running)) else {
                return done();
            };
            std::fs::write(&go, "").unwrap();
            call(
                "write_stdin",
                json!({ "session_id": id.parse::<u32>().unwrap() }),
            )
        })
    };
    let turns = agent
        .start_with(&repo, "Add a greeting", Box::new(model))
        .finish();

    assert_has!(turns.last().unwrap().text(), "all is well");
    assert_eq!(repo.check_state(), "passed");
    let [.., before, last] = &turns[..] else {
        panic!("too few turns")
    };
    assert_eq!(
        last.injected(),
        before.injected(),
        "the stop gate has nothing to say"
    );
}

/// Claude Code returns from a background command at once, and is prompted when that has ended.
fn one_in_the_background_counts(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    let script = [
        write("c", "hello"),
        call(
            "Bash",
            json!({ "command": CHECK, "run_in_background": true }),
        ),
        shell("until belay status | grep -q passed; do sleep 0.1; done"),
        done(),
    ];
    let turns = agent.run(&repo, "Add a greeting", &script);

    assert_eq!(repo.check_state(), "passed");
    assert_eq!(
        turns.last().unwrap().injected().len(),
        1,
        "the stop gate has nothing to say"
    );
    assert_lacks!(repo.belay("log"), "task-notification");
}

fn its_own_run_counts_unwrapped(agent: Agent) {
    let repo = Project::new().with_check();
    repo.write(
        "belay.toml",
        repo.read("belay.toml") + "\n[hooks]\nwrap_checks = false\n",
    );
    let repo = repo.initialised();
    let script = [
        write("broken", "yes"),
        shell(CHECK),
        shell("rm broken; echo hello > c"),
        shell(CHECK),
        done(),
    ];
    let turns = agent.run(&repo, "Break it and mend it", &script);

    assert_eq!(
        turns.len(),
        script.len(),
        "the stop gate has nothing to say"
    );
    assert_eq!(repo.times_checked(), 2);
    assert_eq!(repo.check_state(), "passed");
    assert_has!(repo.belay("log --steps"), "failed");
    assert_has!(repo.belay("show test"), "all is well");
}

fn it_is_told_what_it_broke_and_finishes_beside_an_old_failure(agent: Agent) {
    let repo = Project::new();
    let pytest = std::env::var("BELAY_TEST_PYTHON")
        .unwrap()
        .replace("bin/python", "bin/pytest");
    repo.write(".gitignore", "__pycache__\n");
    repo.write("belay.toml", format!("[checks.test]\nrun = '{pytest}'\n"));
    repo.write(
        "conftest.py",
        "import os\nopen(os.path.expanduser('~/suites'), 'a').write('x')\n",
    );
    repo.write("calc.py", "TWO = 2\n");
    repo.write("test_calc.py", "import calc\ndef test_old(): assert False\ndef test_two(): assert calc.TWO == 2\ndef test_other(): pass\n");
    let repo = repo.initialised();
    let test = shell(&format!("{pytest} -q"));
    let script = [
        shell("echo 'TWO = 22' > calc.py"),
        test.clone(),
        done(),
        shell("belay check --baseline"),
        shell("echo 'TWO = 1 + 1' > calc.py"),
        test,
        done(),
    ];
    agent.edit_settings(&repo, |settings| {
        settings["permissions"]["allow"] = json!(["Bash"])
    });
    let turns = Conversation::start(agent.command(&repo, "Tidy up"), in_order(&script)).finish();

    assert_eq!(turns.len(), script.len());
    assert_has!(turns[4].result(), "new     test_calc::test_two");
    assert_eq!(
        repo.json("status")["checks"][0]["tests"]["known"],
        json!(["test_calc::test_old"])
    );
    assert_eq!(repo.read("../suites"), "xxx");
}

fn it_hears_of_a_test_that_it_never_ran(agent: Agent) {
    let repo = Project::new();
    let python = std::env::var("BELAY_TEST_PYTHON").unwrap();
    repo.write(".gitignore", "__pycache__\n");
    repo.write(
        "belay.toml",
        format!("[checks.test]\nrun = '{python} -m pytest'\nauto = true\n"),
    );
    repo.write("calc.py", "TWO = 2\n");
    repo.write(
        "test_calc.py",
        "import calc\ndef test_two(): assert calc.TWO == 2\n",
    );
    let repo = repo.initialised();
    repo.belay("check");
    let mut opening = [write("c", "hello"), shell("echo 'TWO = 22' > calc.py")].into_iter();
    let model = move |request: &Request| {
        let has_heard = request.text().contains("test_two");
        opening.next().unwrap_or_else(|| {
            if has_heard {
                done()
            } else {
                shell("sleep 0.5")
            }
        })
    };
    let turns = agent.start_with(&repo, "Tidy up", Box::new(model)).finish();

    let mut injected = turns.iter().flat_map(Request::injected);
    let news = injected.find(|text| text.contains("test_two")).unwrap();
    assert_has!(news, "test_calc::test_two: test_calc.py:2: assert 22 == 2");
    assert_has!(
        news,
        format!("Step {} broke it", repo.step_of("calc.py")["step"])
    );
}
