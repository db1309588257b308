//! Generates `docs/json.md` from what the commands print with `--json`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::page::assert_committed;
use super::shape::{Shape, Shapes};
use super::uploader::Uploader;
use crate::checks::text;
use crate::hooks::{Agent, Chat};
use crate::support::Sandbox;

const INTRODUCTION: &str = "# JSON shapes

Generated from what each command prints with `--json`. [JSON, errors and limits](commands.md) says what the fields mean.

| Notation | Meaning |
|---|---|
| `name?` | A field that may be absent |
| `[T]`, `{*: T}` | An array of T; an object with any keys, and values of T |
| `Check` | One of the [shared objects](#shared-objects) |
| `<checkpoint>` | A document in a published format. `belay schema checkpoint` prints its schema |
| `…` | A value that no sample had. Most are strings, and [the other page](commands.md#what-the-samples-lack) has the objects |

The samples do not cover every case, so allow for null wherever a value can be unknown.
";

#[derive(Default)]
struct Samples {
    commands: BTreeMap<String, Shape>,
    shared: Shapes,
}

impl Samples {
    /// Runs a command, whatever its exit status, and files its document under `heading`.
    #[track_caller]
    fn take(&mut self, place: &Sandbox, heading: &str, arguments: &str) -> Value {
        let mut command = place.belay_command(&format!("--json --yes {arguments}"));
        let output = command.output().unwrap();
        let document: Value = serde_json::from_slice(&output.stdout).expect(arguments);
        assert!(document["error"].is_null(), "{arguments}: {document}");
        let shape = self.commands.entry(heading.to_owned()).or_default();
        shape.add(&document, &mut self.shared);
        document
    }

    /// Each command is filed under its first word, or under the heading before `: `.
    #[track_caller]
    fn take_all(&mut self, place: &Sandbox, commands: &[&str]) {
        for command in commands {
            let first_word = command.split(' ').next().unwrap();
            let (heading, arguments) = command.split_once(": ").unwrap_or((first_word, command));
            self.take(place, heading, arguments);
        }
    }

    fn page(&self) -> String {
        let mut page = INTRODUCTION.to_owned();
        for (heading, shape) in &self.commands {
            page += &format!("\n## {heading}\n\n```text\n{}\n```\n", shape.describe(0));
        }
        let shared = self.shared.iter();
        let shared = shared.map(|(name, shape)| format!("{name} = {}\n", shape.describe(0)));
        format!(
            "{page}\n## Shared objects\n\n```text\n{}```\n",
            String::from_iter(shared)
        )
    }
}

#[test]
fn the_page_of_shapes_is_current() {
    let mut samples = Samples::default();
    setting_up(&mut samples);
    looking_and_going_back(&mut samples);
    losing_things(&mut samples);
    closing_and_sharing(&mut samples);
    driving(&mut samples);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/json.md");
    assert_committed(&path, &samples.page());
}

fn setting_up(samples: &mut Samples) {
    let repo = Uploader::new();
    samples.take_all(
        &repo,
        &[
            "status, with no run: status",
            "status --line: status --line",
            "init --agent codex",
            "start limits --goal Limits --ticket team/app#7 --epic 3",
            "run -- touch limits.sh",
            "run -- sh -c 'kill $$'",
            "checkpoint --goal Limits --next Test --risk None",
            "resume",
            "status",
            "show STEP: show 1",
            "list",
            "note Thirty",
            "attach README.md --type plan --stage design --by Planner --ref https://example.com/plan",
            "doctor",
            "gc",
            "key",
            "completions fish",
            "uninstall --delete-spare",
            "demo",
        ],
    );
}

fn looking_and_going_back(samples: &mut Samples) {
    let repo = Uploader::after_two_turns().with_models();
    let receipt = samples.take(&repo, "status", "status")["checks"][0]["receipt"].take();
    samples.take_all(
        &repo,
        &[
            "check --baseline",
            "check",
            "bisect",
            "log",
            "log --turns: log --turns",
            "log --turns: log --everywhere",
            "show TURN: show t2",
            "show STEP: show 2",
            "show STEP:PATH: show 2:upload.sh",
            "show TEST: show survives_a_restart",
            &format!("show RECEIPT: show {}", text(&receipt)),
            "status --line: status --line",
            "search loop",
            "search survives",
            "why upload.sh",
            "why upload.sh:1-2",
            "diff",
            "diff 1 2",
            "verify",
            "rewind, undo: undo",
            "review, show REVIEW: review",
            "review --stats: review --stats",
            "why upload.sh:2",
            "status",
            "resume",
            "fork 2 ../second",
        ],
    );
    repo.sh(
        "belay check; git add .; git commit -qm retry; rm tests/survives_a_restart; belay check",
    );
    samples.take(&repo, "status", "status");
    repo.sh("git mv upload.sh send.sh; mkfifo pipe; echo torn | belay hook codex");
    let chat = Chat::new(&repo, Agent::ClaudeCode, "two").asked("Loosen the check");
    chat.shell("sh test.sh | tail");
    samples.take(&repo, "status", "status");
    chat.edit("belay.toml", "[checks.test]\nrun = 'true'\n");
    repo.write("README.md", "# Unrecorded\n");
    samples.take_all(
        &repo,
        &[
            "status",
            "resume",
            "diff 2",
            "log --turns: log --turns",
            "approve",
            "run -- rm .env",
            "show STEP: show last",
            "rewind, undo: rewind 1",
            "rewind, undo: rewind last",
        ],
    );
}

fn losing_things(samples: &mut Samples) {
    let repo = Uploader::after_one_turn();
    let home = repo.at_home();
    home.sh("rm -rf uploader");
    samples.take(&home, "recover", "recover uploader");
    repo.sh("belay checkpoint; rm -rf .git");
    samples.take(&repo, "recover --discard", "recover --discard");

    let repo = Uploader::after_one_turn();
    repo.database()
        .execute("UPDATE journal SET sum = 0 WHERE rowid = 1", [])
        .unwrap();
    samples.take(&repo, "doctor", "doctor --salvage");
}

fn closing_and_sharing(samples: &mut Samples) {
    let repo = Uploader::after_one_turn().with_models();
    repo.sh("git add .; git commit -qm retry; belay review --yes; mkdir ~/runs");
    repo.sh("git clone -q . ~/clone; git remote add origin ~/uploader");
    samples.take_all(
        &repo,
        &[
            "export git-ai: export git-ai",
            "export git-ai: export git-ai",
            "close",
            "show SLUG: show add-retry",
            "verify runs/archive/add-retry.json",
            "verify DIR, verify --since: verify runs/archive",
            "verify DIR, verify --since: verify --since HEAD",
            "report",
            "report --out ../report.html",
            "push --remote ../runs",
        ],
    );
    repo.sh("belay export checkpoints > ~/steps.jsonl; sed 's/\"archived\"/\"archive\"/' runs/archive/*.json > ~/bad.json");
    let mut legacy: Value = repo.read("runs/archive/add-retry.json").parse().unwrap();
    legacy["meta"]["schema_version"] = 1.into();
    repo.write("../legacy.json", legacy.to_string());
    let row = json!({ "type": "user", "uuid": "1", "cwd": repo.dir, "timestamp": "2026-01-31T12:00:00Z", "message": { "content": "Explain it" } });
    let folder = repo.dir.to_string_lossy();
    let folder = folder.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    repo.write(
        format!("../.claude/projects/{folder}/past.jsonl"),
        format!("{row}\ntorn\n"),
    );
    samples.take_all(
        &repo,
        &[
            "validate ../bad.json",
            "repair ../legacy.json ../bad.json",
            "import ../steps.jsonl ../bad.json",
            "import --conversations: import --conversations",
        ],
    );
    let clone = repo.at("../clone");
    samples.take_all(&clone, &["import ../steps.jsonl", "pull --remote ../runs"]);
}

fn driving(samples: &mut Samples) {
    let repo = Uploader::new().with_author().with_models();
    let feed = samples.take(
        &repo,
        "drive, next",
        "drive --task 'Time out slow uploads' --name time-out",
    );
    let job = text(&feed["items"][0]["sources"][0]);
    samples.take_all(
        &repo,
        &[
            &format!("show JOB: show {job}"),
            "drive, next: next --record ../pass.json",
            "drive --dry-run: drive --dry-run",
            "replay ../pass.json",
            "eval council",
            "answer time-out hold",
            "land time-out",
            "answer time-out end_hold",
            "land",
            "answer all pause",
        ],
    );
}
