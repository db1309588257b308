//! A Role that is a program: a headless agent, or any command.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use belay_council::{AgentReply, can_run_commands, last_lines, on_path, set_editing};
use belay_documents::source::Source;
use belay_evidence::check::process::{Ending, Listener, supervise};
use belay_history::command::RECORDING_VARIABLE;
use belay_history::step::Exit;
use belay_records::DocumentKind;
use belay_records::internal::control::{Effect, Fault, RoleResult, Task};
use belay_records::internal::{Agent, FORGE_TOKENS, GIT_LOCATION, control as kinds};
use belay_runs::hook::messages::{EDITS_ONLY_VARIABLE, as_belays_words};

use super::{Program, RoleOutput};

/// Set for a Role's process, to the Role's name.
pub const ROLE_VARIABLE: &str = "BELAY_ROLE";
/// `EX_TEMPFAIL`, by which a command says that it should be tried later.
const TRY_LATER: i32 = 75;
const EDITS_ONLY: &str = include_str!("../../prompts/edits-only.md");
const RESULT_LIMIT: u64 = 1 << 20;
const BODY_LIMIT: usize = 60 << 10;
const OUTPUT_READ: u64 = 8 << 20;
const COMPLAINT_KEPT: usize = 64 << 10;

pub(crate) struct Assignment<'a> {
    /// Its paths are filled in here.
    pub task: Task,
    pub prompt: &'a str,
    pub diff: Option<&'a str>,
    pub dir: &'a Path,
    pub timeout: Duration,
}

impl Program {
    /// One with a slash is a file of the checkout in `dir`.
    pub fn locate(&self, dir: &Path) -> Option<PathBuf> {
        let in_checkout =
            || Some(dir.join(&self.name)).filter(|path| self.name.contains('/') && path.is_file());
        match self.name.starts_with(['/', '~']) || !self.name.contains('/') {
            true => on_path(&self.name),
            false => in_checkout(),
        }
    }

    /// For running it away from the checkout at `root`, which has its scripts.
    pub fn seen_from(&self, root: &Path) -> Self {
        let place = |word: &String| match root.join(word) {
            path if word.contains(['/', '.']) && path.is_file() => {
                path.to_string_lossy().into_owned()
            }
            _ => word.clone(),
        };
        Self {
            name: place(&self.name),
            first_args: self.first_args.iter().map(place).collect(),
            last_args: self.last_args.iter().map(place).collect(),
            agent: self.agent,
        }
    }

    /// With how its process ended. An author that writes no Result gets one with no effects.
    pub fn run(
        &self,
        assignment: Assignment<'_>,
        listener: &mut dyn Listener,
    ) -> (Exit, RoleOutput) {
        let not_started = |error| {
            RoleOutput::fault(
                Fault::NotStarted,
                format!("cannot start {}: {error}", self.name),
            )
        };
        self.try_run(assignment, listener)
            .unwrap_or_else(|error: io::Error| (Exit::Code(127), not_started(error)))
    }

    fn try_run(
        &self,
        mut assignment: Assignment<'_>,
        listener: &mut dyn Listener,
    ) -> io::Result<(Exit, RoleOutput)> {
        // It holds the prompt, which is not for the machine's other users.
        let folder = belay_platform::TempFolder::new("role")?;
        let mut command = self.command(&mut assignment, folder.path())?;
        let (stdout, (pipe, writer)) = (folder.path().join("stdout"), io::pipe()?);
        command.stdout(File::create(&stdout)?).stderr(writer);
        let mut stderr = Vec::new();
        let mut keep = |bytes: &[u8]| {
            stderr.extend_from_slice(bytes);
            stderr.drain(..stderr.len().saturating_sub(COMPLAINT_KEPT));
        };
        let settings = (self.agent == Some(Agent::Opencode))
            .then(|| OpencodeSettings::in_folder(assignment.dir));
        let ending = supervise(command, pipe, Some(assignment.timeout), listener, &mut keep)?;
        settings.iter().for_each(OpencodeSettings::take_stamp_back);
        let (stdout, stderr) = (end_of_file(&stdout)?, String::from_utf8_lossy(&stderr));
        let reply = self
            .agent
            .map(|agent| AgentReply::of(agent, &stdout, &stderr));
        let text = match &reply {
            Some(reply) => reply.text.clone(),
            None => Ok(last_lines(stdout.as_bytes())),
        };
        let killed = Exit::Signal(15);
        let (exit, returned) = match (ending, text) {
            (Ending::Interrupted, _) => (killed, RoleOutput::fault(Fault::Interrupted, "")),
            (Ending::TimedOut, _) => {
                let why = format!(
                    "it was stopped after {} s; `timeout` in [drive] allows more",
                    assignment.timeout.as_secs()
                );
                (killed, RoleOutput::fault(Fault::TimedOut, why))
            }
            (Ending::Exited(exit @ Exit::Code(0)), Ok(words)) => (
                exit,
                read_result(&folder.path().join("result.json"), &assignment.task, words),
            ),
            (Ending::Exited(exit), text) => {
                let said = text.err().unwrap_or_else(|| {
                    last_lines(if stderr.trim().is_empty() {
                        stdout.as_bytes()
                    } else {
                        stderr.as_bytes()
                    })
                });
                let is_throttled = reply
                    .as_ref()
                    .is_some_and(|reply| reply.is_throttled(&said));
                let fault = fault_of(exit, is_throttled);
                (exit, RoleOutput::fault(fault, format!("{exit}: {said}")))
            }
        };
        let cost = reply.and_then(|reply| reply.cost);
        let cost_usd = returned.cost_usd.or(cost.map(f64::from));
        Ok((
            exit,
            RoleOutput {
                cost_usd,
                ..returned
            },
        ))
    }

    fn command(&self, assignment: &mut Assignment<'_>, folder: &Path) -> io::Result<Command> {
        let write =
            |name: &str, text: &str| fs::write(folder.join(name), text).map(|()| folder.join(name));
        let named = |path: &Path| kinds::Path::from_text(&path.to_string_lossy());
        let Assignment {
            task,
            prompt,
            diff,
            dir,
            ..
        } = assignment;
        let edits_only = self
            .agent
            .is_some_and(|agent| !can_run_commands(agent, &self.last_args));
        let prompt = if edits_only {
            as_belays_words(&format!("{}\n\n{EDITS_ONLY}", prompt.trim_end()))
        } else {
            as_belays_words(prompt)
        };
        let program = self.locate(dir);
        let mut command =
            Command::new(program.ok_or_else(|| io::Error::other("it is not on PATH"))?);
        command
            .args(&self.first_args)
            .current_dir(&dir)
            .env("PWD", &dir);
        for name in GIT_LOCATION.iter().chain(&FORGE_TOKENS) {
            command.env_remove(name);
        }
        command
            .env(ROLE_VARIABLE, task.role.as_str())
            .env(RECORDING_VARIABLE, "1")
            .envs(edits_only.then_some((EDITS_ONLY_VARIABLE, "1")));
        if let Some(agent) = self.agent {
            let input = set_editing(
                agent,
                &mut command,
                &self.last_args,
                [&prompt, &as_belays_words("Begin now.")],
                folder,
            )?;
            command.stdin(File::open(write("input", &input)?)?);
            return Ok(command);
        }
        let prompt = write("prompt.md", &prompt)?;
        task.prompt = named(&prompt);
        task.diff = diff
            .map(|diff| write("change.diff", diff))
            .transpose()?
            .as_deref()
            .map(named);
        command
            .args(&self.last_args)
            .env("BELAY_RUN", task.run.as_str())
            .env("BELAY_INTENT", task.intent.as_str())
            .env(
                "BELAY_TASK",
                write("task.json", &serde_json::to_string_pretty(task)?)?,
            )
            .env("BELAY_RESULT", folder.join("result.json"))
            .stdin(File::open(&prompt)?);
        Ok(command)
    }
}

/// OpenCode stamps a project's settings with a `$schema` when it starts. That is no part of the
/// task, and would hold the change for a person, since the files are protected.
struct OpencodeSettings(Vec<(PathBuf, String)>);

impl OpencodeSettings {
    const STAMP: &str = "{\n  \"$schema\": \"https://opencode.ai/config.json\",";

    fn in_folder(dir: &Path) -> Self {
        let paths = [dir, &dir.join(".opencode")]
            .map(|dir| ["opencode.json", "opencode.jsonc"].map(|name| dir.join(name)));
        let with_text = |path: PathBuf| plain_text(&path).map(|text| (path, text));
        Self(paths.into_iter().flatten().filter_map(with_text).collect())
    }

    /// Only where nothing else has changed. If that fails, the person is asked as for any edit.
    fn take_stamp_back(&self) {
        for (path, before) in &self.0 {
            let stamped = before.trim_start().replacen('{', Self::STAMP, 1);
            if stamped != *before && plain_text(path) == Some(stamped) {
                let _ = fs::write(path, before);
            }
        }
    }
}

fn plain_text(path: &Path) -> Option<String> {
    const SETTINGS_LIMIT: u64 = 1 << 20;
    let meta = path.symlink_metadata().ok()?;
    (meta.is_file() && meta.len() <= SETTINGS_LIMIT).then(|| fs::read_to_string(path).ok())?
}

fn fault_of(exit: Exit, is_throttled: bool) -> Fault {
    match exit {
        Exit::Code(TRY_LATER) => Fault::RateLimited,
        Exit::Code(126 | 127) => Fault::NotStarted,
        _ if is_throttled => Fault::RateLimited,
        _ => Fault::RoleFailed,
    }
}

fn read_result(path: &Path, task: &Task, words: String) -> RoleOutput {
    let invalid =
        |why: &dyn std::fmt::Display| RoleOutput::fault(Fault::ResultInvalid, why.to_string());
    let result = match path.symlink_metadata() {
        Err(_) if task.intent.edits() => {
            return RoleOutput {
                effects: Ok(Vec::new()),
                cost_usd: None,
                detail: words,
            };
        }
        Err(_) => return invalid(&"it wrote nothing to $BELAY_RESULT"),
        Ok(meta) if !meta.is_file() || meta.len() > RESULT_LIMIT => {
            return invalid(&"its Result is not a file of at most 1 MiB");
        }
        Ok(_) => Source::file(path.parent().unwrap_or(path), "result.json".as_ref())
            .only::<RoleResult>(DocumentKind::Result),
    };
    let result = match result {
        Ok(result) => result,
        Err(flaw) => return invalid(&format!("{flaw}. {}", flaw.hint)),
    };
    let is_review = |effect: &Effect| matches!(effect, Effect::SubmitReview { .. });
    let is_unfit = |effect: &Effect| {
        let body = effect.requested().body;
        body.len() > BODY_LIMIT
            || body.contains('\0')
            || !is_review(effect) && body.trim().is_empty()
    };
    let returned = if result.run != task.run {
        invalid(&format!(
            "its Result is for {}, and this job is {}",
            result.run, task.run
        ))
    } else if result.effects.iter().any(is_unfit) {
        invalid(&"a `body` in its Result is empty, is over 60 KiB or has a NUL")
    } else if !task.intent.edits() && !result.effects.iter().any(is_review) {
        invalid(&"its Result has no submit_review")
    } else {
        RoleOutput {
            effects: Ok(result.effects),
            cost_usd: None,
            detail: words,
        }
    };
    RoleOutput {
        cost_usd: result.cost_usd,
        ..returned
    }
}

fn end_of_file(path: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(OUTPUT_READ),
    ))?;
    file.take(OUTPUT_READ).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
