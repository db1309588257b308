//! `belay demo`: runs a scripted tour of Belay in a temporary repository.

mod stage;

use std::io::Write;

use serde_json::json;

use self::stage::Stage;
use super::App;
use crate::failure::Outcome;
use crate::ui::feed::quoted;

const CLIENT: &str = "fetch() {\n  request \"$1\"\n}\n";
const RETRY: &str =
    "retry() {\n  for attempt in 1 2 3; do\n    \"$@\" && return\n  done\n  return 1\n}\n";

const TEST: &str = r#". ./client.sh
request() { [ $((calls += 1)) -gt "$failures" ]; }
expect() {
  calls=0 failures=$2
  if fetch /status; then echo "ok $1 - $3"; return; fi
  printf 'not ok %s - %s\n  ---\n  message: gave up after %s attempts\n  ...\n' "$1" "$3" "$calls"
  status=1
}
status=0
printf 'TAP version 13\n1..2\n'
expect 1 0 fetches_at_once
expect 2 2 survives_a_restart
exit $status
"#;

/// See what Belay does, for real, in a temporary repository
///
/// It undoes a turn, names a new failure, recovers a deleted project and explains a line. It touches
/// nothing outside its folder, and removes that afterwards.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay demo
  belay demo --keep")]
pub struct Args {
    /// Leave the repository there, to look at with `belay ui`
    #[arg(long)]
    keep: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let mut stage = Stage::new(app)?;
        play(&mut stage)?;
        let kept = self
            .keep
            .then(|| stage.keep().to_string_lossy().into_owned());
        let document = json!({ "commands": stage.into_transcript(), "kept": kept });
        app.print(&document, |out, paint| match &kept {
            Some(dir) => writeln!(
                out,
                "\n{}",
                paint.prose(format!(
                    "`belay -C {} ui` shows it in a browser.",
                    quoted(dir)
                ))
            ),
            None => Ok(()),
        })
    }
}

fn play(stage: &mut Stage<'_>) -> Outcome<()> {
    set_up(stage)?;
    undo_a_turn(stage)?;
    name_a_new_failure(stage)?;
    recover_the_project(stage)?;
    explain_a_line(stage)?;
    stage.say(
        "A script played the agent, and the rest was real. In a repository of your own: belay init",
    )
}

fn set_up(stage: &mut Stage<'_>) -> Outcome<()> {
    stage.write("client.sh", CLIENT)?;
    stage.write("README.md", "# A tiny client\n")?;
    stage.write("test.sh", TEST)?;
    stage.write(".gitignore", ".env\n")?;
    stage.write(".env", "REGION=north\n")?;
    stage.write("belay.toml", "[checks.test]\nrun = \"sh test.sh\"\n")?;
    stage.install("agent", include_str!("agent.sh"))?;
    stage.prepare("git init --quiet && git symbolic-ref HEAD refs/heads/add-retry")?;
    stage.prepare("git add . && git commit --quiet -m 'Add a client'")?;
    // With only the demo's own programs on PATH, it finds no agent to set up.
    stage.prepare("PATH=~/bin belay init --yes")?;
    stage.prepare("belay check || true")
}

fn undo_a_turn(stage: &mut Stage<'_>) -> Outcome<()> {
    stage.say("1. Take back a prompt. Your own edit stays.")?;
    stage.play("agent 'Retry failed requests'")?;
    stage.play("agent 'Simplify the client'")?;
    stage.play("echo 'It retries.' >> README.md")?;
    stage.play("belay undo --yes")?;
    stage.expect("retry.sh", Some(RETRY))?;
    stage.expect("README.md", Some("# A tiny client\nIt retries.\n"))
}

fn name_a_new_failure(stage: &mut Stage<'_>) -> Outcome<()> {
    stage.say("2. What an agent says about the tests is no evidence.")?;
    stage.play("agent 'Speed up failures'")?;
    stage.play("belay check | tail -n 3")?;
    let found = stage.play("belay bisect")?;
    let guilty = found
        .split_whitespace()
        .find_map(|word| word.parse::<u32>().ok());
    stage.play(&format!("belay undo {} --yes", guilty.unwrap_or_default()))?;
    stage.expect("retry.sh", Some(RETRY))
}

fn recover_the_project(stage: &mut Stage<'_>) -> Outcome<()> {
    stage.say(
        "3. The project is deleted, with its .git, its .env and work that was never committed.",
    )?;
    stage.play("agent 'Clean up'")?;
    stage.expect("retry.sh", None)?;
    stage.play("belay recover client --yes")?;
    stage.expect("retry.sh", Some(RETRY))?;
    stage.expect(".env", Some("REGION=north\n"))
}

fn explain_a_line(stage: &mut Stage<'_>) -> Outcome<()> {
    stage.say("4. Later, somebody asks why there are three attempts.")?;
    stage.play("git add . && git commit --quiet -m 'Update the client'")?;
    stage.play("belay why retry.sh:2").map(drop)
}
