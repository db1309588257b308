//! Running a role that is a program: a headless agent, or any command.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use belay_agents::HeadlessAgent;
use belay_agents::headless::{AuthorJob, StartupEdit, UserArguments, read_output};
use belay_council::{Usd, last_lines};
use belay_documents::source::Source;
use belay_evidence::check::process::{Ending, Listener, supervise};
use belay_history::command::RECORDING_VARIABLE;
use belay_history::config::UserConfig;
use belay_history::step::Exit;
use belay_platform::find_program;
use belay_records::DocumentKind;
use belay_records::internal::control::{Effect, Fault, RoleResult, Task};
use belay_records::internal::{FORGE_TOKEN_VARIABLES, GIT_LOCATION_VARIABLES, control as kinds};
use belay_runs::hook::messages::{EDITS_ONLY_VARIABLE, mark_as_belay_text};

use super::prompt::PublicText;
use super::{Program, RoleOutput};

/// The environment variable that holds the role's name in a role's process.
pub const ROLE_VARIABLE: &str = "BELAY_ROLE";
/// `EX_TEMPFAIL`, by which a command says that it should be tried later.
const TRY_LATER: i32 = 75;
const EDITS_ONLY: &str = include_str!("../../prompts/edits-only.md");
const RESULT_LIMIT: u64 = 1 << 20;
const BODY_LIMIT: usize = 60 << 10;
const STDOUT_LIMIT: u64 = 8 << 20;
const STDERR_LIMIT: usize = 64 << 10;

/// Everything that a program gets for one job.
pub(crate) struct Assignment<'a> {
    /// The task document. Its paths are filled in when the program is started.
    pub task: Task,
    pub prompt: &'a str,
    pub diff: Option<&'a str>,
    pub dir: &'a Path,
    pub timeout: Duration,
}

impl Program {
    /// Finds the executable. A relative name with a slash is a file of the checkout in `dir`.
    pub fn locate(&self, dir: &Path) -> Option<PathBuf> {
        let in_checkout =
            || Some(dir.join(&self.name)).filter(|path| self.name.contains('/') && path.is_file());
        if self.name.starts_with(['/', '~']) || !self.name.contains('/') {
            find_program(&self.name)
        } else {
            in_checkout()
        }
    }

    /// Makes the paths of its scripts under `root` absolute, so that it can run elsewhere.
    pub fn with_absolute_paths(&self, root: &Path) -> Self {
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

    /// Runs the program to its end. An author that writes no result has no effects.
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
        // A private folder, since other users of the machine must not read the prompt.
        let folder = belay_platform::TempFolder::new("role")?;
        let mut command = self.command(&mut assignment, folder.path())?;
        let (stdout, (pipe, writer)) = (folder.path().join("stdout"), io::pipe()?);
        command.stdout(File::create(&stdout)?).stderr(writer);
        let mut stderr = Vec::new();
        let mut keep = |bytes: &[u8]| {
            stderr.extend_from_slice(bytes);
            stderr.drain(..stderr.len().saturating_sub(STDERR_LIMIT));
        };
        let agent = self.agent.map(HeadlessAgent::headless);
        let startup_edits =
            agent.map_or_else(Vec::new, |agent| agent.startup_edits(assignment.dir));
        let ending = supervise(command, pipe, Some(assignment.timeout), listener, &mut keep)?;
        startup_edits.iter().for_each(StartupEdit::take_back);
        let stdout = end_of_file(&stdout)?;
        let stderr = String::from_utf8_lossy(&stderr);
        let output = agent.map(|agent| read_output(agent, &stdout, &stderr));
        let text = match &output {
            Some(output) => output
                .complaint
                .clone()
                .map_or_else(|| output.reply.clone(), Err),
            None => Ok(last_lines(stdout.as_bytes())),
        };
        let public = PublicText::of(if output.is_some() {
            text.as_deref().unwrap_or_default()
        } else {
            &stdout
        });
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
            (Ending::Exited(exit @ Exit::Code(0)), Ok(message)) => (
                exit,
                read_result(
                    &folder.path().join("result.json"),
                    &assignment.task,
                    message,
                ),
            ),
            (Ending::Exited(exit), text) => {
                let message = text.err().unwrap_or_else(|| {
                    last_lines(if stderr.trim().is_empty() {
                        stdout.as_bytes()
                    } else {
                        stderr.as_bytes()
                    })
                });
                let is_throttled = output
                    .as_ref()
                    .is_some_and(|output| output.is_throttled(&message));
                let fault = fault_of(exit, is_throttled);
                (exit, RoleOutput::fault(fault, format!("{exit}: {message}")))
            }
        };
        let cost = output.and_then(|output| {
            let estimate = || UserConfig::load().ok()?.prices.estimate_all(&output.calls);
            Usd::try_from(output.cost_usd.or_else(estimate)?).ok()
        });
        let cost_usd = returned.cost_usd.or(cost.map(f64::from));
        Ok((
            exit,
            RoleOutput {
                cost_usd,
                public,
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
        let arguments = UserArguments(&self.last_args);
        let edits_only = self
            .agent
            .is_some_and(|agent| !agent.headless().can_run_commands(arguments));
        let prompt = if edits_only {
            mark_as_belay_text(&format!("{}\n\n{EDITS_ONLY}", prompt.trim_end()))
        } else {
            mark_as_belay_text(prompt)
        };
        let program = self.locate(dir);
        let mut command =
            Command::new(program.ok_or_else(|| io::Error::other("it is not on PATH"))?);
        command
            .args(&self.first_args)
            .current_dir(&dir)
            .env("PWD", &dir);
        for name in GIT_LOCATION_VARIABLES.iter().chain(&FORGE_TOKEN_VARIABLES) {
            command.env_remove(name);
        }
        command
            .env(ROLE_VARIABLE, task.role.as_str())
            .env(RECORDING_VARIABLE, "1")
            .envs(edits_only.then_some((EDITS_ONLY_VARIABLE, "1")));
        if let Some(agent) = self.agent {
            let job = AuthorJob {
                prompt: &prompt,
                start_message: &mark_as_belay_text("Begin now."),
                arguments,
                scratch: folder,
            };
            let input = agent.headless().as_author(&mut command, &job)?;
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

fn fault_of(exit: Exit, is_throttled: bool) -> Fault {
    match exit {
        Exit::Code(TRY_LATER) => Fault::RateLimited,
        Exit::Code(126 | 127) => Fault::NotStarted,
        _ if is_throttled => Fault::RateLimited,
        _ => Fault::RoleFailed,
    }
}

fn read_result(path: &Path, task: &Task, message: String) -> RoleOutput {
    let invalid =
        |why: &dyn std::fmt::Display| RoleOutput::fault(Fault::ResultInvalid, why.to_string());
    let result = match path.symlink_metadata() {
        Err(_) if task.intent.edits() => {
            return RoleOutput::effects(Vec::new(), message);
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
        Err(diagnostic) => return invalid(&format!("{diagnostic}. {}", diagnostic.hint)),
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
        RoleOutput::effects(result.effects, message)
    };
    RoleOutput {
        cost_usd: result.cost_usd,
        ..returned
    }
}

fn end_of_file(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(STDOUT_LIMIT),
    ))?;
    file.take(STDOUT_LIMIT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
