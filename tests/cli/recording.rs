//! `belay run`.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::{Sandbox, Terminal, wait_until};

/// A recorded shell that runs what it is told, and ends with its input.
struct Agent(Child);

impl Agent {
    fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.belay_command("run -- sh");
        command.stdin(Stdio::piped()).stderr(Stdio::null());
        let mut agent = Self(command.process_group(0).spawn().unwrap());
        agent.run(sandbox, "true");
        agent
    }

    fn tell(&mut self, script: &str) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{script}").unwrap();
    }

    fn run(&mut self, sandbox: &Sandbox, script: &str) {
        self.tell(&format!("{script}; : > ~/done"));
        wait_until(script, || {
            std::fs::remove_file(sandbox.path("../done")).is_ok()
        });
    }

    /// Runs `script`, then waits for a step in which `path` holds `text`.
    fn edit(&mut self, sandbox: &Sandbox, script: &str, path: &str, text: &str) {
        self.run(sandbox, script);
        let show = format!("belay show last:{path} 2>&1 || true");
        wait_until(script, || sandbox.sh(&show) == text);
    }

    fn finish(mut self) -> Option<i32> {
        self.0.wait().unwrap().code()
    }
}

#[test]
fn the_exit_status_is_the_programs() {
    let repo = Sandbox::repo();
    for (program, status) in [
        ("sh -c 'exit 7'", 7),
        ("sh -c 'kill -9 $$'", 137),
        ("./a", 126),
        ("./no-such-program", 127),
    ] {
        let output = repo.belay_command(&format!("run -- {program}")).output();
        assert_eq!(output.unwrap().status.code(), Some(status), "{program}");
    }
    assert!(
        repo.belay("resume")
            .contains("`./no-such-program` ended with exit 127")
    );
}

#[test]
fn standard_output_is_the_programs_or_one_document() {
    let repo = Sandbox::repo();
    assert_eq!(repo.belay("run -- echo --json"), "--json\n");
    let recording = repo.json("run --name x -- sh -c 'echo noise; rm a'");
    assert_eq!(
        (&recording["run"], &recording["changed"]),
        (&json!("x"), &json!([{ "path": "a", "change": "deleted" }]))
    );
}

#[test]
fn edits_and_commits_become_steps_while_the_program_runs() {
    let repo = Sandbox::repo();
    let mut agent = Agent::start(&repo);
    agent.edit(&repo, "mkdir -p d/e; echo 1 > d/e/f", "d/e/f", "1");
    agent.edit(&repo, "echo 2 > d/e/f", "d/e/f", "2");
    agent.edit(&repo, "rm -r d; mkdir -p d/e; echo 3 > d/e/f", "d/e/f", "3");
    agent.run(&repo, "git add .; git commit -qm work");
    wait_until("the commit is a step", || {
        repo.json("resume")["drift"] == "clean"
    });
    assert_eq!(agent.finish(), Some(0));
    assert!(!repo.belay("log").contains("upstream"));
}

#[test]
fn a_signal_to_belay_reaches_the_program_once() {
    for signal in ["TERM", "HUP", "USR1"] {
        let repo = Sandbox::repo();
        let mut agent = Agent::start(&repo);
        agent.tell(&format!(
            "trap 'echo got >> seen' {signal}; trap 'exit 3' USR2; kill -0 $$; : > ~/ready
             while kill -0 $PPID; do sleep 0.05; done"
        ));
        wait_until("the traps are set", || repo.exists("../ready"));
        repo.sh(&format!("kill -{signal} {}", agent.0.id()));
        wait_until("the signal arrives", || repo.exists("seen"));
        repo.sh(&format!("kill -USR2 {}", agent.0.id()));
        assert_eq!(agent.finish(), Some(3));
        assert_eq!(repo.belay("show last:seen"), "got\n");
    }
}

#[test]
fn after_sigkill_resume_names_the_command_and_what_no_step_has() {
    let repo = Sandbox::repo();
    let mut agent = Agent::start(&repo);
    agent.edit(&repo, "echo 1 > a", "a", "1");
    assert!(repo.belay("resume").contains("`sh` is being recorded"));
    agent.0.kill().unwrap();
    assert_eq!(agent.finish(), None);
    repo.write("b", "later");
    assert_eq!(repo.json("resume")["changed"], json!(["b"]));
    repo.step();
    assert!(repo.belay("resume").contains("`sh` was interrupted"));
    repo.belay("checkpoint --goal g --next n");
    assert!(!repo.belay("resume").contains("interrupted"));
}

#[test]
fn two_programs_at_once_give_mixed_steps_that_undo_needs_paths_for() {
    let repo = Sandbox::repo();
    let (mut one, mut two) = (Agent::start(&repo), Agent::start(&repo));
    one.edit(&repo, "echo 1 > ../a; mv ../a a", "a", "1");
    let shown = repo.json("show last");
    assert_eq!(shown["mixed"], true);
    two.edit(&repo, "echo 2 > b", "b", "2");
    assert_eq!((one.finish(), two.finish()), (Some(0), Some(0)));
    repo.error(&format!("undo {} --yes", shown["step"]), "needs_paths");
    repo.belay(&format!("undo {} --yes -- a", shown["step"]));
    assert_eq!(repo.sh("cat a b"), "a\n2");
}

#[test]
fn steps_taken_outside_a_repository_outlive_git_init() {
    let folder = Sandbox::plain();
    let mut agent = Agent::start(&folder);
    agent.edit(&folder, "echo 1 > ../f; mv ../f f", "f", "1");
    let commit = "git init -q; echo 2 > f; git add -A; git commit -qm first";
    agent.edit(&folder, commit, "f", "2");
    assert_eq!(agent.finish(), Some(0));
    assert_eq!(folder.sh("git ls-files; belay show 2:f"), "f\n1");
    assert_eq!(folder.json("resume")["drift"], "clean");
}

#[test]
fn recording_outlives_a_broken_configuration_and_a_deleted_store() {
    let repo = Sandbox::repo();
    let mut agent = Agent::start(&repo);
    agent.edit(&repo, "echo '[oops' > belay.toml; echo 1 > a", "a", "1");
    agent.edit(&repo, "mv .git ../gone; echo 2 > a", "a", "2");
    assert_eq!(agent.finish(), Some(0));
}

#[test]
fn recording_follows_the_program_to_another_branch() {
    let repo = Sandbox::repo();
    repo.sh("git checkout -qb other; belay start other; git checkout -q main");
    let mut agent = Agent::start(&repo);
    agent.edit(&repo, "git checkout -q other; echo 1 > a", "a", "1");
    assert_eq!(agent.finish(), Some(0));
    assert_eq!(repo.json("status")["run"], "other");
    assert_eq!(repo.json("--run main status")["commands"], json!([]));
}

#[test]
#[ignore = "needs tmux"]
fn a_program_keeps_its_terminal_and_job_control() {
    let repo = Sandbox::repo();
    let script = "trap 'echo int >> seen' INT; test -t 0 && test -t 1 && echo ready
        until test \"$line\" = end; do read line && echo \"$line\" >> seen; done; exit 5";
    repo.write("../agent", script);
    let terminal = Terminal::open(&repo);
    let has_seen = |text| wait_until(text, || repo.sh("cat seen 2>&1 || true") == text);
    terminal.enter("belay run -- sh ../agent");
    terminal.wait_for("ready");
    terminal.enter("one");
    has_seen("one");
    terminal.press("C-c");
    has_seen("one\nint");
    terminal.press("C-z");
    terminal.wait_for("Stopped");
    terminal.enter("echo shell=$((1+1)); fg; echo status=$?");
    terminal.wait_for("shell=2");
    terminal.enter("end");
    terminal.wait_for("status=5");
    assert_eq!(repo.belay("show last:seen"), "one\nint\nend\n");
}

#[test]
#[ignore = "needs tmux"]
fn a_terminal_is_asked_and_the_default_is_no() {
    let repo = Sandbox::repo();
    repo.sh("belay checkpoint; echo 1 > a");
    for (answer, status, content) in [("", "status=1", "1\n"), ("y", "status=0", "a\n")] {
        let terminal = Terminal::open(&repo);
        terminal.enter("belay rewind 1; echo status=$?");
        terminal.wait_for("[y/N]");
        terminal.enter(answer);
        terminal.wait_for(status);
        assert_eq!(repo.read("a"), content);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_close_that_waited_for_its_answer_leaves_out_no_note() {
    let repo = Sandbox::repo();
    repo.step();
    let terminal = Terminal::open(&repo);
    terminal.enter("belay close; echo status=$?");
    terminal.wait_for("[y/N]");
    repo.belay("note late");
    terminal.enter("y");
    terminal.wait_for("status=1");
    assert_eq!(repo.json("status")["state"], "open");
}

#[test]
#[ignore = "needs tmux"]
fn long_output_is_paged_and_coloured_unless_no_color_is_set() {
    let repo = Sandbox::repo();
    repo.sh("belay checkpoint; yes | head -200 > a");
    let terminal = Terminal::open(&repo);
    terminal.enter("PAGER='cp /dev/stdin ../short' belay status");
    terminal.enter("PAGER='dd of=../colour' belay diff");
    terminal.enter("NO_COLOR=1 PAGER='dd of=../plain' belay diff; echo status=$?");
    terminal.wait_for("status=0");
    assert!(!repo.exists("../short"));
    assert!(repo.read("../colour").contains("\x1b[32m"));
    assert_eq!(repo.read("../plain"), repo.belay("diff"));
}

#[test]
fn the_program_may_delete_the_folder_it_started_in() {
    let repo = Sandbox::repo();
    repo.sh("mkdir -p d/e; cd d; belay -C e run -- sh -ec 'cd ../..; rm -r d; echo 1 > a'");
    assert_eq!(repo.belay("show last:a"), "1\n");
}

#[test]
fn a_last_step_that_fails_is_no_success() {
    let repo = Sandbox::repo();
    let mut agent = Agent::start(&repo);
    agent.run(&repo, "cp .git/index ..; echo x > .git/index; echo 1 > a");
    assert_eq!(agent.finish(), Some(1));
    repo.sh("cp ../index .git");
    assert_eq!(repo.json("resume")["changed"], json!(["a"]));
}

#[test]
#[ignore = "needs tmux"]
fn closing_the_terminal_still_gives_the_last_step() {
    let repo = Sandbox::repo();
    let terminal = Terminal::open(&repo);
    terminal.enter("exec belay run -- sh -c 'echo 1 > a; echo ready=$?; exec cat'");
    terminal.wait_for("ready=0");
    drop(terminal);
    wait_until("the last step", || repo.belay("log").contains("after sh"));
    assert_eq!(repo.belay("show last:a"), "1\n");
}
