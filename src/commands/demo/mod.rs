//! The story that `belay demo` plays.

mod stage;

use serde_json::json;

use self::stage::Stage;
use super::App;
use crate::failure::Outcome;

const CLIENT: &str = "fetch() {\n  request \"$1\"\n}\n";
const RETRY: &str =
    "retry() {\n  for attempt in 1 2 3; do\n    \"$@\" && return\n  done\n  return 1\n}\n";

/// Play the whole loop for real, in a temporary repository
///
/// It touches nothing outside that folder, and removes it afterwards.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay demo")]
pub struct Args {}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let mut stage = Stage::new(app)?;
        play(&mut stage)?;
        let document = json!({ "commands": stage.into_transcript() });
        app.print(&document, |_, _| Ok(()))
    }
}

fn play(stage: &mut Stage<'_>) -> Outcome<()> {
    stage.write("client.sh", CLIENT)?;
    stage.write("README.md", "# A tiny client\n")?;
    stage.install("agent", include_str!("agent.sh"))?;
    stage.prepare("git init --quiet && git symbolic-ref HEAD refs/heads/main")?;
    stage.prepare(
        "git add . && git commit --quiet -m 'Add a client' && git checkout --quiet -b add-retry",
    )?;

    stage
        .say("An agent adds retries. Then it wrecks its own work, and Belay is killed with it.")?;
    stage.play_crash("belay run -- agent")?;
    stage.expect("retry.sh", None)?;

    stage.say("Whoever comes next learns the goal, what was interrupted, and what moved.")?;
    stage.play("belay resume")?;
    stage.play("belay log")?;

    stage.say("Git never saw retry.sh. Belay did.")?;
    stage.play("belay rewind last --yes")?;
    stage.expect("retry.sh", Some(RETRY))?;
    stage.play("belay diff")?;

    stage.say("Commit the work, and close the run into one file.")?;
    stage.play("belay checkpoint --goal 'Retry failed requests' --next 'Commit and close'")?;
    stage.play("git add . && git commit --quiet -m 'Retry failed requests'")?;
    stage.play("belay close --yes")?;
    stage.play("git log --oneline")?;
    stage.play("cat runs/archive/add-retry.json")?;

    stage.say("That was all real. In a repository of your own: belay run -- YOUR-AGENT")
}
