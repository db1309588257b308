//! A temporary repository in which the demo's commands run, cut off from the user's settings.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use belay_platform::{TempFolder, symlink};
use belay_runs::watcher::WATCH_VARIABLE;
use serde::Serialize;

use crate::advice::ErrorCode;
use crate::commands::App;
use crate::failure::{Failure, Outcome};
use crate::ui::Tone;

/// The demo's temporary home folder and repository, and the transcript of the commands shown.
pub struct Stage<'a> {
    app: &'a mut App,
    home: TempFolder,
    transcript: Vec<Played>,
}

/// A command that the demo ran, with its exit status and output.
#[derive(Serialize)]
pub struct Played {
    command: String,
    /// The exit code, or `None` if a signal ended the command.
    exit: Option<i32>,
    output: String,
}

impl<'a> Stage<'a> {
    pub fn new(app: &'a mut App) -> Outcome<Self> {
        // Ctrl-C ends the command that is playing; the folder is then removed as after any failure.
        belay_platform::signals::outlive_interrupts()?;
        let home = TempFolder::new("demo")?;
        fs::create_dir(home.path().join("bin"))?;
        fs::create_dir(home.path().join("client"))?;
        symlink(std::env::current_exe()?, home.path().join("bin/belay"))?;
        let identity = "[user]\nname = Belay demo\nemail = demo@belay.invalid\n";
        fs::write(home.path().join(".gitconfig"), identity)?;
        let transcript = Vec::new();
        Ok(Self {
            app,
            home,
            transcript,
        })
    }

    pub fn into_transcript(self) -> Vec<Played> {
        self.transcript
    }

    /// Keeps the temporary folder after the demo, and returns the path of the repository.
    pub fn keep(&mut self) -> PathBuf {
        self.home.keep().join("client")
    }

    fn path(&self, file: &str) -> PathBuf {
        self.home.path().join("client").join(file)
    }

    /// Writes a file in the repository.
    pub fn write(&self, file: &str, text: &str) -> io::Result<()> {
        fs::write(self.path(file), text)
    }

    /// Puts a script on the demo's PATH.
    pub fn install(&self, name: &str, script: &str) -> io::Result<()> {
        let path = self.home.path().join("bin").join(name);
        fs::write(&path, script)?;
        fs::set_permissions(path, belay_platform::permissions(0o755))
    }

    /// Stops the demo unless `file` has this text, or with `None` is gone.
    pub fn expect(&self, file: &str, text: Option<&str>) -> Outcome<()> {
        if fs::read_to_string(self.path(file)).ok().as_deref() == text {
            Ok(())
        } else {
            Err(stopped(format!("{file} is not what the story needs")))
        }
    }

    /// Shows a line of narration.
    pub fn say(&mut self, line: &str) -> Outcome<()> {
        let gap = if self.transcript.is_empty() { "" } else { "\n" };
        let line = self.app.paint.tone(Tone::Strong, format!("# {line}"));
        self.show(&format!("{gap}{line}\n"))
    }

    /// Runs a command without showing it.
    pub fn prepare(&mut self, command: &str) -> Outcome<()> {
        let played = self.execute(command)?;
        succeeded(&played)
    }

    /// Shows and runs a command that must succeed. Returns its output, without colours.
    pub fn play(&mut self, command: &str) -> Outcome<String> {
        let played = self.perform(command)?;
        succeeded(played)?;
        Ok(anstream::adapter::strip_str(&played.output).to_string())
    }

    fn perform(&mut self, command: &str) -> Outcome<&Played> {
        let prompt = self.app.paint.tone(Tone::Accent, format!("$ {command}"));
        self.show(&format!("{prompt}\n"))?;
        let played = self.execute(command)?;
        self.show(&played.output)?;
        Ok(self.transcript.push_mut(played))
    }

    fn show(&mut self, text: &str) -> Outcome<()> {
        if !self.app.json {
            self.app.out.write_all(text.as_bytes())?;
            self.app.out.flush()?;
        }
        Ok(())
    }

    fn execute(&self, script: &str) -> Outcome<Played> {
        let home = self.home.path();
        let outer_path = std::env::var_os("PATH").unwrap_or_default();
        let folders = [home.join("bin")]
            .into_iter()
            .chain(std::env::split_paths(&outer_path));
        let path = std::env::join_paths(folders).map_err(io::Error::other)?;
        let ended = Command::new("sh")
            .args(["-c", script])
            // One scene has no project.
            .current_dir(if self.path("").exists() {
                self.path("")
            } else {
                home.to_owned()
            })
            .env_clear()
            .envs([("PATH", path.as_os_str()), ("HOME", home.as_os_str())])
            .envs(std::env::var_os("TZ").map(|zone| ("TZ", zone)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env(WATCH_VARIABLE, "off")
            .envs(
                (self.app.paint.has_colour() && !self.app.json).then_some(("CLICOLOR_FORCE", "1")),
            )
            .stdin(Stdio::null())
            .output()?;
        // Where all goes well, the standard error only has progress.
        let errors = if ended.status.success() {
            &[][..]
        } else {
            &ended.stderr
        };
        Ok(Played {
            command: script.to_owned(),
            exit: ended.status.code(),
            output: String::from_utf8_lossy(&[&ended.stdout, errors].concat()).into_owned(),
        })
    }
}

fn succeeded(played: &Played) -> Outcome<()> {
    match played.exit {
        Some(0) => Ok(()),
        _ => Err(stopped(format!(
            "`{}` failed: {}",
            played.command,
            played.output.trim()
        ))),
    }
}

fn stopped(why: String) -> Failure {
    let hint =
        "The demo needs git and sh on PATH, and a temporary folder that allows running programs.";
    Failure::new(
        ErrorCode::CommandFailed,
        format!("the demo stopped: {why}"),
        hint,
    )
}
