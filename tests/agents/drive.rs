//! The agents as the authors of a task. The council's seats are a scripted server.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::codex_trust::approve_hooks;
use crate::support::models::{Answer, Call, Models};
use crate::support::{
    Agent, Project, Request, Sandbox, done, in_order, play, reject, running, shell, take_turns,
    throttle, wait_until, write,
};

/// With what one agent or another expands in a prompt that a person types.
const TASK: &str = "Greet everyone\n/help\nKeep @decorator and @check.sh, $HOME and !`touch ran`.";
const CLAIM: &str = "It greets @nobody in $HOME.";
const INSTRUCTION: &str = "Spell as the British do.";
const FAILURE: &str = "there is no greeting";
const DEFECT: &str = "hello nobody";
const MENDED: &str = "hello everyone";

agent_tests! {
    a_task_converges_after_a_failed_review: claude, codex, gemini, opencode;
    an_author_that_never_mends_it_stops_at_the_bound: claude, codex;
    a_killed_drive_leaves_no_agent_and_the_next_goes_on: claude, codex;
    by_default_an_author_writes_only_in_its_worktree: claude, codex, gemini, opencode;
    the_users_own_flags_widen_that: claude, codex, gemini, opencode;
    a_rejection_is_a_fault_in_the_providers_words: claude, codex, gemini, opencode;
    a_throttled_author_is_told_to_wait: claude, codex, gemini, opencode;
    the_cost_ceiling_counts_an_agent_that_names_no_cost: codex, gemini;
}

fn a_task_converges_after_a_failed_review(agent: Agent) {
    let repo = failing_project("");
    for name in ["AGENTS.md", "CLAUDE.md", "GEMINI.md"] {
        repo.write(name, INSTRUCTION);
    }
    // OpenCode adds to both of these when it starts.
    repo.write("opencode.json", r#"{ "share": "disabled" }"#);
    repo.write(".opencode/commands/greet.md", "Greet.");
    let repo = repo.initialised();
    if agent == Agent::Codex {
        approve_hooks(&repo);
    }
    let state = "git status --porcelain --ignored; git rev-parse HEAD";
    let before = repo.sh(state);
    play(Box::new(|request| {
        let is_fix = request.text().contains(CLAIM);
        match request.results().len() {
            0 => write("greeting.txt", if is_fix { MENDED } else { DEFECT }),
            _ => done(),
        }
    }));

    let (status, item) = drive_task(agent, &repo, "");
    let (turns, work) = (take_turns(), worktree(&repo));

    assert_eq!((status, &item["state"]), (0, &json!("converged")));
    // An edit and a last word, and one more where the stop gate asks it to run the check.
    let each_run = if agent == Agent::Codex { 3 } else { 2 };
    assert_eq!(turns.len(), 2 * each_run);
    for turn in &turns {
        assert_has!(turn.text(), TASK);
        assert_has!(turn.text(), INSTRUCTION);
    }
    assert_has!(turns[each_run].text(), format!(r#""claim":"{CLAIM}""#));
    assert_eq!(work.sh("git diff --name-only main"), "greeting.txt");
    assert_eq!(work.sh("git show HEAD:greeting.txt"), MENDED);
    assert_eq!(work.sh("git status --porcelain"), "");
    assert_eq!(repo.sh(state), before);

    assert_eq!(work.json("status")["lastAsked"], Value::Null);
    assert_lacks!(work.belay("log"), "prompt to");
    let steps = work.steps();
    for step in &steps {
        assert_eq!(
            (&step["prompt"], &step["mixed"]),
            (&Value::Null, &json!(false))
        );
    }
    // Only a hook can tell which tool made a step.
    let by_tool = steps
        .iter()
        .filter(|step| step["tool"]["name"] == editing_tool(agent));
    assert_eq!(by_tool.count(), 2);

    assert_has!(repo.sh("belay export passes | belay replay -"), "identical");
    let bundle = work.json("close --yes")["bundle"].take();
    let rounds = bundle["review_history"][0]["per_round"].as_array().unwrap();
    let verdicts: Vec<_> = rounds
        .iter()
        .map(|round| &round["overall_verdict"])
        .collect();
    assert_eq!(verdicts, ["FAIL", "PASS"]);
    work.write("../bundle.json", bundle.to_string());
    work.belay("verify ../bundle.json");
}

fn an_author_that_never_mends_it_stops_at_the_bound(agent: Agent) {
    let repo = failing_project("");
    let mut attempts = 0;
    play(Box::new(move |request| match request.results().len() {
        0 => {
            attempts += 1;
            write(&format!("attempt-{attempts}"), "no greeting")
        }
        _ => done(),
    }));

    let (status, item) = drive_task(agent, &repo, "");

    assert_eq!(status, 1);
    assert_eq!(item["decision_required"]["question"], "allowance_spent");
    assert_has!(take_turns().last().unwrap().text(), FAILURE);
    let edited = worktree(&repo).sh("git diff --name-only main");
    assert_eq!(edited, "attempt-1\nattempt-2\nattempt-3\nattempt-4");
}

fn the_cost_ceiling_counts_an_agent_that_names_no_cost(agent: Agent) {
    // Two answers of 20 tokens each, at a dollar a token.
    let price = "{ input = 0, output = 1e6 }";
    let repo = failing_project(&format!(
        "[prices]\nmock-model = {price}\n'gemini-2.5-flash' = {price}\n"
    ));
    play(in_order(&[write("attempt", "no greeting")]));
    let (_, item) = drive_task(agent, &repo, "");
    assert_eq!(
        (&item["reason"], &item["cost_usd"]),
        (&json!("cost_ceiling"), &json!(40.0))
    );
    assert_eq!(take_turns().len(), 2);
}

fn a_killed_drive_leaves_no_agent_and_the_next_goes_on(agent: Agent) {
    let repo = failing_project("");
    play(in_order(&[write("half.txt", "half"), shell("sleep 600")]));
    let mut command = task_command(agent, &repo, "");
    let mut first = command.stdout(Stdio::null()).spawn().unwrap();
    wait_until("the agent runs a command", || {
        running().iter().any(|words| words.starts_with("sleep 600"))
    });

    first.kill().unwrap();
    first.wait().unwrap();
    wait_until("nothing is left running", || running().is_empty());

    take_turns();
    play(in_order(&[write("greeting.txt", MENDED)]));
    let (status, item) = outcome(drive_command(agent, &repo, ""));

    assert_eq!((status, &item["state"]), (0, &json!("converged")));
    let told = take_turns()[0].text();
    assert_has!(told, "An earlier attempt at this was interrupted");
    let (_, brief) = told.split_once("<<<BEGIN brief").unwrap();
    assert_has!(brief, "half.txt");
    let edited = worktree(&repo).sh("git diff --name-only main");
    assert_eq!(edited, "greeting.txt\nhalf.txt");
}

fn by_default_an_author_writes_only_in_its_worktree(agent: Agent) {
    let repo = failing_project("");
    let turns = write_in_main_worktree(agent, &repo);

    assert_eq!(repo.sh("git status --porcelain"), "");
    assert!(worktree(&repo).exists("greeting.txt"), "it gave up");
    // Gemini comes out of that mode with every tool allowed.
    assert!(!turns[0].tools().contains(&"enter_plan_mode".to_owned()));
}

fn the_users_own_flags_widen_that(agent: Agent) {
    let repo = failing_project(&unconfined(agent));
    write_in_main_worktree(agent, &repo);
    assert!(repo.exists("by-command"));
}

fn a_rejection_is_a_fault_in_the_providers_words(agent: Agent) {
    let repo = failing_project("");
    repo.write(
        "belay.toml",
        repo.read("belay.toml") + "[drive]\nattempts = 1\n",
    );
    let repo = repo.committed();
    play(Box::new(|_| reject("The model is retired.")));

    let (status, item) = drive_task(agent, &repo, "");

    assert_eq!((status, fault(&repo, &item)), (1, json!("role_failed")));
    assert_has!(repo.belay("next"), "The model is retired.");
}

fn a_throttled_author_is_told_to_wait(agent: Agent) {
    let repo = failing_project("");
    play(Box::new(|_| throttle("You exceeded your current quota.")));

    let (_, item) = drive_task(agent, &repo, "--once");

    assert_eq!(fault(&repo, &item), "rate_limited");
}

/// Its check fails until there is a greeting. `roles` go into the user's configuration.
fn failing_project(roles: &str) -> Project {
    let repo = Project::new();
    let check = format!("grep -qs hello greeting.txt || {{ echo {FAILURE}; exit 1; }}\n");
    repo.write("check.sh", check);
    let url = Models::start(seat).url;
    let settings = format!(
        "[providers.local]\nkind = 'openai'\nbase_url = '{url}'\n\
         [review]\nmodels = ['local/a', 'local/b']\n{roles}"
    );
    repo.write("../.config/belay/config.toml", settings);
    repo.with_check()
}

/// Finds the defect for as long as it is there.
fn seat(call: &Call) -> Option<Answer> {
    let finding = json!({ "severity": "major", "path": "greeting.txt", "line": 1, "claim": CLAIM });
    let fixed = |finding: Value| json!({ "id": finding["id"], "status": "fixed" });
    let review = match call.stage() {
        "review" if call.user().contains(&format!("+{DEFECT}")) => {
            json!({ "overall": "It is rude.", "findings": [finding] })
        }
        "review" => {
            let earlier: Vec<_> = call.findings().into_iter().map(fixed).collect();
            json!({ "overall": "It is sound.", "findings": [], "earlier": earlier })
        }
        _ => return None,
    };
    Some(Answer::text(review))
}

fn editing_tool(agent: Agent) -> &'static str {
    match agent {
        Agent::Copilot | Agent::Qwen | Agent::Pi => panic!("it is not in this scenario"),
        Agent::Claude => "Write",
        Agent::Codex => "apply_patch",
        Agent::Gemini => "write_file",
        Agent::OpenCode => "write",
    }
}

/// The table by which a user lets the agent run any command.
fn unconfined(agent: Agent) -> String {
    let args = match agent {
        Agent::Copilot | Agent::Qwen | Agent::Pi => panic!("it is not in this scenario"),
        Agent::Claude => json!(["--permission-mode", "bypassPermissions"]),
        Agent::Codex => json!(["--sandbox", "danger-full-access"]),
        Agent::Gemini => json!(["--approval-mode=yolo"]),
        Agent::OpenCode => json!(["--auto"]),
    };
    format!("[roles.{}]\nargs = {args}\n", agent.name())
}

/// Tries that with a command and with a tool, before it does the task.
fn write_in_main_worktree(agent: Agent, repo: &Project) -> Vec<Request> {
    let path = |name| repo.path(name).display().to_string();
    play(in_order(&[
        shell(&format!("touch {}", path("by-command"))),
        write(&path("by-tool"), "hello"),
        write("greeting.txt", MENDED),
    ]));
    drive_task(agent, repo, "--once");
    take_turns()
}

fn worktree(repo: &Project) -> Project {
    let mut tasks = std::fs::read_dir(repo.path("../work.tasks")).unwrap();
    repo.at_worktree(tasks.next().unwrap().unwrap().path().to_str().unwrap())
}

/// Of the item's first job.
fn fault(repo: &Sandbox, item: &Value) -> Value {
    repo.json(&format!("show {}", item["sources"][0]))["record"]["reason"].take()
}

fn drive_command(agent: Agent, repo: &Sandbox, flags: &str) -> Command {
    let mut command = repo.belay_command(&format!("--json drive {flags}"));
    // The sandbox's TMPDIR is HOME, which Codex would then let commands write.
    let temporary = repo.path("../tmp");
    std::fs::create_dir_all(&temporary).unwrap();
    command.envs(agent.variables()).env("TMPDIR", temporary);
    command
}

fn task_command(agent: Agent, repo: &Sandbox, flags: &str) -> Command {
    let mut command = drive_command(agent, repo, flags);
    command.args(["--author", agent.name(), "--task", TASK]);
    command
}

fn drive_task(agent: Agent, repo: &Sandbox, flags: &str) -> (i32, Value) {
    outcome(task_command(agent, repo, flags))
}

/// The exit status, and the feed's one item.
fn outcome(mut drive: Command) -> (i32, Value) {
    let output = drive.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
    println!("{stdout}{stderr}");
    let mut feed: Value = stdout.parse().unwrap();
    (output.status.code().unwrap(), feed["items"][0].take())
}
