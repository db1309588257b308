//! The project of the manual's examples, and the scripts that play its agent, its author and its reviewers.

use std::ops::Deref;

use jiff::Timestamp;
use serde_json::json;

use crate::hooks::{Agent, Chat, Event};
use crate::review::{Answer, Call, Models, finds};
use crate::support::Sandbox;

const RUNNER: &str = r#"n=0 status=0
for test in tests/*; do
  n=$((n + 1))
  if said=$(sh "$test"); then echo "ok $n - ${test#*/}"; continue; fi
  printf 'not ok %s - %s\n  ---\n  message: %s\n  ...\n' $n "${test#*/}" "$said"
  status=1
done
echo 1..$n
exit $status
"#;
const PLAIN: &str = "upload() {\n  send \"$1\"\n}\n";
const RETRYING: &str =
    "upload() {\n  for attempt in 1 2 3; do\n    send \"$1\" && return\n  done\n  return 1\n}\n";
const SIMPLIFIED: &str = "upload() {\n  send \"$1\" || send \"$1\"\n}\n";
const SENDS: &str = ". ./upload.sh\nsend() { :; }\nupload file\n";
const SURVIVES: &str = r#". ./upload.sh
calls=0
sleep() { :; }
send() { calls=$((calls + 1)); [ $calls -gt 2 ]; }
upload file || { echo "gave up after $calls attempts"; exit 1; }
"#;
const AUTHOR: &str = r#"case $BELAY_INTENT:$(cat) in
implement:*"Time out"*) echo TIMEOUT=30 > limits.sh; subject="Time out slow uploads";;
implement:*"Speed up"*) echo : faster >> test.sh; subject="Speed up the tests";;
implement:*) cp ~/retrying upload.sh; subject="Retry a failed upload";;
*) rewrite 's/&& return$/\&\& return; sleep 1/' upload.sh; subject="Wait between attempts";;
esac
echo "<commit>$subject</commit>"
"#;
const SETTINGS: &str = "../.config/belay/config.toml";

/// `~/uploader`, on `main`. Its check `test` passes.
pub struct Uploader(Sandbox);

impl Uploader {
    pub fn new() -> Self {
        let repo = Sandbox::plain().without_agents().at_home().at("uploader");
        repo.set_variable("BELAY_WATCH", "off");
        for (path, text) in [
            (".env", "UPLOAD_KEY=k3Jx9QmT7vLp2WzR8bNc\n"),
            (".gitignore", ".env\n*.db\n"),
            ("README.md", "# Uploader\n"),
            ("belay.toml", "[checks.test]\nrun = \"sh test.sh\"\n"),
            ("test.sh", RUNNER),
            ("tests/sends_the_file", SENDS),
            ("upload.sh", PLAIN),
            (SETTINGS, "machine = 'laptop'\n"),
        ] {
            repo.write(path, text);
        }
        repo.sh("git init -q; git add .; git commit -qm 'Add an uploader'");
        Self(repo)
    }

    /// On the branch `add-retry`, with hooks on.
    pub fn on_a_branch() -> Self {
        let repo = Self::new();
        repo.sh("git switch -qc add-retry; belay init --agent claude-code --yes");
        repo
    }

    /// An agent has added retries, and a test of them.
    pub fn after_one_turn() -> Self {
        let repo = Self::on_a_branch();
        repo.turn(
            "Retry a failed upload",
            &[
                ("upload.sh", RETRYING),
                ("tests/survives_a_restart", SURVIVES),
            ],
            "It tries three times, which outlasts a restart of the server.",
        );
        repo
    }

    /// Then the person has edited the README, and the agent has broken that test.
    pub fn after_two_turns() -> Self {
        let repo = Self::after_one_turn();
        repo.sh("echo 'It retries.' >> README.md");
        repo.turn(
            "Simplify the loop",
            &[("upload.sh", SIMPLIFIED)],
            "I replaced the loop with one line.",
        );
        repo
    }

    /// Claude Code writes `files`, runs the check and replies.
    fn turn(&self, prompt: &str, files: &[(&str, &str)], reply: &str) {
        let chat = Chat::new(self, Agent::ClaudeCode, "one");
        let transcript = self.at_home().path("transcript.jsonl");
        let send = |event| {
            let mut payload = chat.payload(event);
            payload["transcript_path"] = json!(transcript);
            payload["last_assistant_message"] = reply.into();
            chat.through(chat.hook(), &payload);
        };
        send(Event::Prompt(prompt));
        for (path, content) in files {
            chat.edit(path, content);
        }
        chat.shell("belay check");
        let usage = json!({ "input_tokens": 20_000 * files.len(), "output_tokens": 1_000 });
        let message = json!({ "id": prompt, "model": "claude-sonnet-5-5", "usage": usage });
        let row = json!({ "type": "assistant", "timestamp": Timestamp::now(), "message": message });
        let earlier = std::fs::read_to_string(&transcript).unwrap_or_default();
        self.write(&transcript, format!("{earlier}{row}\n"));
        send(Event::Stop { is_retry: true });
    }

    /// Adds to the user's own settings.
    pub fn configure(&self, more: &str) {
        self.write(SETTINGS, self.read(SETTINGS) + more);
    }

    /// With the author `bot`.
    pub fn with_author(self) -> Self {
        self.write("../retrying", RETRYING);
        self.write("../bot.sh", AUTHOR);
        self.configure(
            "[drive]\nauthor = 'bot'\n[roles.bot]\ncommand = ['sh', '-c', 'exec sh -e ~/bot.sh']\n",
        );
        self
    }

    /// With the models `large`, `medium` and `small`.
    pub fn with_models(self) -> Self {
        let url = Models::start(wants_a_pause).url;
        self.configure(&format!(
            "[providers.local]\nkind = 'openai'\nbase_url = '{url}'\n"
        ));
        for name in ["large", "medium", "small"] {
            self.configure(&format!(
                "[models.{name}]\nprovider = 'local'\nid = '{name}'\ninput_price = 3\noutput_price = 15\n"
            ));
        }
        self
    }
}

impl Deref for Uploader {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

/// `large` objects to retries without a pause, and the others agree with it.
fn wants_a_pause(call: &Call) -> Option<Answer> {
    if !call.user().contains("for attempt") || call.user().contains("sleep 1") {
        return None;
    }
    match (call.stage(), call.model()) {
        ("review", "large") => finds(&[json!({
            "severity": "major", "category": "correctness", "path": "upload.sh", "line": 3,
            "claim": "It does not wait between attempts.", "rationale": "All three fail within one restart.",
        })]),
        ("chair", _) => Some(Answer::text(
            json!({ "synthesis": "Add a pause between attempts.", "questions": [], "verdict": "FAIL" }),
        )),
        _ => None,
    }
}
