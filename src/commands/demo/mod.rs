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
sleep() { :; }

calls=0
request() { [ $((calls += 1)) -eq 3 ]; }
fetch /status || { echo "gave up after $calls attempts"; exit 1; }
"#;

const MODELS: &str = r#"[providers.script]
kind = "command"
command = ["model"]
[models]
scripted-1 = { provider = "script", id = "strict" }
scripted-2 = { provider = "script" }
"#;

/// Play the whole loop for real, in a temporary repository
///
/// It touches nothing outside that folder, and removes it afterwards.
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
    stage.write("client.sh", CLIENT)?;
    stage.write("README.md", "# A tiny client\n")?;
    stage.write("test.sh", TEST)?;
    stage.write("belay.toml", "[checks.test]\nrun = \"sh test.sh\"\n")?;
    stage.install("agent", include_str!("agent.sh"))?;
    stage.install("model", include_str!("model.sh"))?;
    stage.write("../models.toml", MODELS)?;
    stage.prepare("mkdir -p ~/.config/belay && mv ~/models.toml ~/.config/belay/config.toml")?;
    stage.prepare("git init --quiet && git symbolic-ref HEAD refs/heads/main")?;
    stage.prepare(
        "git add . && git commit --quiet -m 'Add a client' && git checkout --quiet -b add-retry",
    )?;

    stage
        .say("An agent adds retries. Then it wrecks its own work, and Belay is killed with it.")?;
    stage.play_crash("belay run -- agent add-retries")?;
    stage.expect("retry.sh", None)?;

    stage.say("Whoever comes next learns the goal, what was interrupted, and what moved.")?;
    stage.play("belay resume")?;

    stage.say("Git never saw retry.sh. Belay did.")?;
    stage.play("belay rewind last --yes")?;
    stage.expect("retry.sh", Some(RETRY))?;
    stage.play("belay check")?;

    stage.say("With hooks, agents need no wrapper, and each step knows its prompt and tool.")?;
    stage.play_isolated("belay init --agent claude-code --yes")?;

    stage.say("A script plays Claude Code. What it says about the tests is no evidence.")?;
    stage.play("agent tidy-up")?;
    stage.play("belay status")?;
    stage.play_failure("belay check")?;

    stage.say("Find the uncommitted step that broke it, and reverse that step alone.")?;
    let found = stage.play("belay bisect test")?;
    let guilty = found
        .split_whitespace()
        .find_map(|word| word.parse::<u32>().ok());
    stage.play(&format!("belay undo {} --yes", guilty.unwrap_or_default()))?;
    stage.expect("retry.sh", Some(RETRY))?;
    stage.play("belay check")?;

    stage.say("Models review the change, and vote on each other's findings. Here their replies are scripted.")?;
    stage.play_failure("belay review --gate")?;
    stage.say("After a fix, the next round must account for what the last one found.")?;
    stage.write("retry.sh", &RETRY.replace("  done", "    sleep 1\n  done"))?;
    stage.play("belay check")?;
    stage.play("belay review --gate")?;
    stage.play("belay log")?;

    stage.say("Commit the work, and close the run into one signed file.")?;
    stage.play("git add . && git commit --quiet -m 'Retry failed requests'")?;
    stage.play("belay close --yes")?;
    stage.play("git log --oneline")?;

    stage.say("Any clone can verify that file, and run the tests again to be sure.")?;
    stage.play("git clone --quiet . ../clone")?;
    stage.play("belay -C ../clone verify runs/archive/add-retry.json --replay")?;

    stage
        .say("The records are in published formats, so you can bring yours and leave with them.")?;
    stage.play("belay export checkpoints | belay validate - runs/archive")?;

    stage.say("All but the agent and the models was real. In a repository of your own: belay init")
}
