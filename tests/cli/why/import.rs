//! Importing past conversations. `tests/agents` has those that the real agents write.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{function, functions};
use crate::hooks::{Agent, Chat, assert_lacks};
use crate::support::{Sandbox, wait_until};
use crate::turns::assert_has;

/// A transcript of Claude Code's, as it is being written.
#[derive(Clone)]
struct Transcript {
    dir: PathBuf,
    id: &'static str,
    rows: Vec<Value>,
}

impl Transcript {
    fn new(repo: &Sandbox, id: &'static str) -> Self {
        Self {
            dir: repo.path(""),
            id,
            rows: Vec::new(),
        }
    }

    fn row(&mut self, kind: &str, mut message: Value) -> &mut Value {
        let number = self.rows.len();
        let id = format!("{}-{number}", self.id);
        if kind == "assistant" {
            message["id"] = id.as_str().into();
            message["model"] = "claude-sonnet-4-5".into();
            message["usage"] = json!({ "input_tokens": 100, "output_tokens": 10 });
        }
        let at = jiff::Timestamp::from_second(1_780_000_000 + number as i64).unwrap();
        self.rows.push(json!({ "type": kind, "uuid": id, "cwd": self.dir, "gitBranch": "main", "timestamp": at, "message": message }));
        &mut self.rows[number]
    }

    fn ask(&mut self, text: &str) {
        self.row("user", json!({ "content": text }));
    }

    fn say(&mut self, text: &str) {
        self.row(
            "assistant",
            json!({ "content": [{ "type": "text", "text": text }] }),
        );
    }

    fn call(&mut self, name: &str, input: Value, result: &str) {
        let id = format!("call-{}", self.rows.len());
        self.row(
            "assistant",
            json!({ "content": [{ "type": "tool_use", "id": id, "name": name, "input": input }] }),
        );
        let result = json!({ "type": "tool_result", "tool_use_id": id, "content": result, "is_error": result == "refused" });
        self.row("user", json!({ "content": [result] }));
    }

    fn create(&mut self, path: &str, content: &str) {
        self.call(
            "Write",
            json!({ "file_path": self.dir.join(path), "content": content }),
            "File created successfully",
        );
    }

    fn replace(&mut self, path: &str, old: &str, new: &str, result: &str) {
        self.call(
            "Edit",
            json!({ "file_path": self.dir.join(path), "old_string": old, "new_string": new }),
            result,
        );
    }

    fn text(&self) -> String {
        self.rows.iter().map(|row| format!("{row}\n")).collect()
    }

    fn path(&self) -> String {
        format!(".claude/projects/work/{}.jsonl", self.id)
    }

    fn save(&self, repo: &Sandbox) {
        repo.at_home().write(self.path(), self.text());
    }
}

/// `code` has the person's function, then one of turn 1, and one of turn 2.
fn two_turns() -> (Sandbox, Transcript) {
    let repo = Sandbox::repo();
    let mut transcript = Transcript::new(&repo, "past");
    transcript.ask("Add one");
    transcript.create("code", &function("one"));
    transcript.say("I added one.");
    transcript.ask("Add two");
    transcript.replace("code", "", &function("own"), "refused");
    transcript.replace("code", &function("one"), &functions("one two"), "updated");
    transcript.say("I added two.");
    transcript.save(&repo);
    repo.write("code", functions("own one two"));
    repo.sh("git add .; git commit -qm code");
    (repo, transcript)
}

impl Sandbox {
    fn import_conversations(&self) -> Value {
        self.json("import --conversations --yes")
    }

    fn journal_size(&self) -> u32 {
        self.database()
            .query_row("SELECT count(*) FROM journal", [], |row| row.get(0))
            .unwrap()
    }
}

fn run_of(import: &Value) -> &str {
    import["runs"][0].as_str().unwrap()
}

#[test]
fn a_past_conversation_becomes_a_run_whose_edits_why_finds() {
    let (repo, _) = two_turns();
    repo.error("import --conversations", "confirmation_required");
    assert!(!repo.exists(".git/belay"));
    let import = repo.import_conversations();
    let run = run_of(&import);
    assert_eq!(
        [&import["turns"], &import["steps"], &import["problems"]],
        [&json!(2), &json!(2), &json!([])]
    );

    assert_eq!(repo.writers("code"), "----11112222");
    let turn = &repo.json("why code:10")["turns"][0];
    assert_eq!(
        [&turn["prompt"], &turn["reply"], &turn["model"]],
        ["Add two", "I added two.", "claude-sonnet-4-5"]
    );
    let turns = repo.json(&format!("--run {run} log --turns"));
    assert_eq!(
        (&turns[1]["usage"]["input"], turns[1]["costUsd"].is_f64()),
        (&json!(300), true)
    );
    assert_has(&repo.belay("search 'added two'"), run);
    assert_has(&repo.belay("log -- code"), "Add two");
    assert_eq!(repo.json("log --turns"), turns);

    let chat = repo.hooked().chat(Agent::Codex).asked("Rename it");
    chat.shell("git mv code moved; echo more >> moved");
    assert_eq!(chat.place.writers("moved"), "----111122221");
}

#[test]
fn its_steps_say_that_they_have_no_snapshot_and_harm_nothing() {
    let (repo, _) = two_turns();
    let import = repo.import_conversations();
    let run = run_of(&import);
    let listed = &repo.json("list")[0];
    assert_eq!(
        [&listed["origin"], &listed["state"]],
        ["imported", "parked"]
    );
    for shown in ["show t2", "show 2"] {
        assert_has(&repo.belay(&format!("--run {run} {shown}")), "no snapshot");
    }
    let remote = format!(
        "[remotes.origin]\nurl = 'file://{}'\n",
        repo.path("../remote").display()
    );
    repo.at_home().write(".config/belay/config.toml", remote);
    repo.sh("mkdir ../remote");
    let files = repo.files();
    for command in [
        "rewind 2 --yes",
        "undo t2 --yes",
        "diff t1",
        "show 2:code",
        "fork 2 ../fork",
        "push",
        "resume",
        "status",
    ] {
        assert_has(
            &repo.error(&format!("--run {run} {command}"), "content_missing"),
            "no snapshot",
        );
    }
    assert!(repo.files().differences(&files).is_empty() && repo.sh("ls ../remote").is_empty());
    repo.belay("gc");
    repo.belay("next");
    assert_eq!(repo.json("doctor --salvage --yes")["salvaged"], Value::Null);
    repo.sh("belay export checkpoints | belay validate");
}

#[test]
fn a_second_import_adds_only_what_is_new() {
    let (repo, mut transcript) = two_turns();
    let first = repo.import_conversations();
    let size = repo.journal_size();
    assert_eq!(
        (
            &repo.json("import --conversations")["known"],
            repo.journal_size()
        ),
        (&json!(1), size)
    );

    transcript.create("late", &function("late"));
    transcript.ask("Thanks");
    transcript.save(&repo);
    let mut fork = Transcript {
        id: "fork",
        ..transcript.clone()
    };
    fork.ask("Go another way");
    fork.save(&repo);
    let second = repo.import_conversations();
    assert_eq!([&second["turns"], &second["steps"]], [2, 1]);
    let turns = repo.json(&format!("--run {} log --turns", run_of(&first)));
    assert_eq!(
        [
            &turns[1]["reply"],
            &turns[1]["usage"]["input"],
            &turns[2]["prompt"]
        ],
        [&json!("I added two."), &json!(400), &json!("Thanks")]
    );
}

#[test]
fn what_hooks_recorded_or_another_repository_had_is_not_imported() {
    let (repo, _) = two_turns();
    let repo = repo.hooked();
    Chat::new(&repo, Agent::ClaudeCode, "past").asked("Add one");
    repo.sh("git init -q inner; mkdir ../work-two");
    for (id, dir) in [("inner", "inner"), ("beside", "../work-two")] {
        let mut other = Transcript::new(&repo, id);
        other.dir = repo.path(dir).canonicalize().unwrap();
        other.ask("Elsewhere");
        other.save(&repo);
    }
    let size = repo.journal_size();
    assert_eq!(
        (&repo.import_conversations()["runs"], repo.journal_size()),
        (&json!([]), size)
    );
}

#[test]
fn a_subagents_edit_belongs_to_the_turn_that_started_it() {
    let (repo, transcript) = two_turns();
    let mut subagent = Transcript::new(&repo, "past/subagents/agent-1");
    subagent.rows = transcript.rows[..5].to_vec();
    subagent.create("helper", &function("helper"));
    subagent.rows.drain(..5);
    subagent.save(&repo);
    repo.write("helper", function("helper"));
    repo.import_conversations();
    assert_eq!(repo.writers("helper"), "2222");
}

#[test]
fn a_torn_line_and_an_unknown_record_are_named_and_the_rest_is_used() {
    let (repo, transcript) = two_turns();
    let text = transcript
        .text()
        .replacen('\n', "\n{\"type\":\"us\n\n{\"type\":\"novelty\"}\n", 1);
    repo.at_home().write(
        transcript.path(),
        format!("\u{feff}{}{{\"type", text.replace('\n', "\r\n")),
    );
    let printed = repo.belay("import --conversations --yes");
    assert_has(
        &printed,
        "past.jsonl:2: a record is torn, or is no JSON object, and 1 more",
    );
    assert_has(
        &printed,
        "past.jsonl:4: a record is of the unknown kind `novelty`",
    );
    assert_eq!(repo.writers("code"), "----11112222");
}

#[test]
fn no_secret_and_no_line_of_code_is_stored() {
    let repo = Sandbox::repo();
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    repo.write(".env", "DB_PASSWORD=swordfish-4711\n");
    let mut transcript = Transcript::new(&repo, "past");
    transcript.ask(&format!("Use {token}"));
    transcript.create("code", &function("one"));
    transcript.say("The password is swordfish-4711.");
    transcript.save(&repo);
    repo.import_conversations();
    repo.belay("search password");
    let stored = repo.sh("cat .git/belay/*.sqlite* | tr -cd '[:print:]'");
    assert_has(&stored, "The password is");
    for text in [&token, "swordfish", "compute_the"] {
        assert_lacks(&stored, text);
    }
}

#[test]
fn an_import_that_is_killed_goes_on_to_the_same_result() {
    const TURNS: usize = 1500;
    let repo = Sandbox::repo();
    let mut transcript = Transcript::new(&repo, "long");
    for number in 0..TURNS {
        transcript.ask(&format!("Add {number}"));
        transcript.create(&format!("file{number}"), &function(&format!("f{number}")));
        transcript.say("Done.");
    }
    transcript.save(&repo);
    repo.step();
    let before = repo.journal_size();
    let mut import = repo
        .belay_command("import --conversations --yes")
        .spawn()
        .unwrap();
    wait_until("the first batch", || repo.journal_size() > before);
    import.kill().unwrap();
    import.wait().unwrap();
    repo.import_conversations();

    let run = repo.json("list")[1].clone();
    assert_eq!(run["step"], TURNS + 1);
    let turns = repo.json(&format!(
        "--run {} log --turns",
        run["run"].as_str().unwrap()
    ));
    let turns = turns.as_array().unwrap();
    let whole = turns
        .iter()
        .filter(|turn| turn["reply"] == "Done." && turn["usage"]["input"] == 200);
    assert_eq!([turns.len(), whole.count()], [TURNS; 2]);
}

#[test]
fn init_names_the_import_only_where_there_is_something_to_import() {
    let init = |repo: Sandbox| {
        repo.without_agents()
            .belay("init --agent claude-code --yes")
    };
    assert_has(
        &init(two_turns().0),
        "`belay import --conversations` adds 1 past conversation",
    );
    assert_lacks(&init(Sandbox::repo()), "import");
}

#[test]
fn the_turns_from_before_the_hooks_are_imported_once() {
    let (repo, mut transcript) = two_turns();
    let chat = Chat::new(&repo.hooked(), Agent::ClaudeCode, "past").asked("Add two");
    let import = chat.place.import_conversations();
    assert_eq!([&import["turns"], &import["steps"]], [1, 1]);
    transcript.ask("Go on");
    transcript.save(&chat.place);
    assert_eq!(chat.place.import_conversations()["runs"], json!([]));
}

#[test]
fn an_image_and_an_answered_command_are_prompts() {
    let (repo, mut transcript) = two_turns();
    transcript.ask("<command-name>/model</command-name>");
    transcript.ask("<local-command-stdout>Set</local-command-stdout>");
    transcript.row("user", json!({ "content": [{ "type": "image" }] }));
    transcript.say("I see.");
    transcript.ask("<command-name>/fix</command-name><command-args>12</command-args>");
    transcript.say("Fixed.");
    transcript.save(&repo);
    repo.import_conversations();
    let said = Vec::from_iter(
        repo.turns()[2..]
            .iter()
            .map(|turn| format!("{} {}", turn["prompt"], turn["reply"])),
    );
    assert_eq!(said, [r#""[image]" "I see.""#, r#""/fix 12" "Fixed.""#]);
}

#[test]
fn an_edit_does_not_get_a_line_that_was_committed_before_it() {
    let (repo, _) = two_turns();
    repo.sh("GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -q --amend --no-edit");
    repo.import_conversations();
    assert_eq!(repo.writers("code"), "------------");
}

#[test]
fn its_page_links_to_nothing_that_needs_a_snapshot() {
    let (repo, _) = two_turns();
    let import = repo.import_conversations();
    let ui = repo.ui();
    let page = ui.page(&format!("run?run={}", run_of(&import)));
    assert_has(&page, "I added two.");
    assert_lacks(&page, "diff?");
    assert_lacks(&page, "report?");
    assert_has(
        &ui.page(&format!("step?run={}&step=2", run_of(&import))),
        "no snapshot",
    );
}
