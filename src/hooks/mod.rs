//! Handles an agent's hook: reads one payload, prints one answer, and never stops the agent.

mod guard;

use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use belay_agents::event::{ConversationId, Event, EventKind, Reply};
use belay_agents::hooks::{DEADLINE, Hooks, Payload, Report, ShellCall};
use belay_agents::process::Process;
use belay_evidence::check;
use belay_history::command::RECORDING_VARIABLE;
use belay_history::open;
use belay_history::restore::unfinished;
use belay_history::worktree_hooks::{self, WorktreeHooks};
use belay_records::Slug;
use belay_records::internal::{Agent, text};
use belay_runs::hook::{self, messages};
use belay_store::time_waiting_for_locks;
use serde_json::{Value, json};

use crate::advice::Advice;
use crate::executable;

const PAYLOAD_LIMIT: u64 = 128 << 20;
const REPOSITORY_LOST: &str = "Belay has stopped recording here: .git was deleted, and its steps with it. See `belay resume`; `belay init` starts again.";

/// One call of `belay hook`, with its options.
#[derive(Debug, Clone)]
pub struct Hook {
    pub agent: Agent,
    /// True if the hook is in the project's files. A repository with `belay.toml` then counts as
    /// enabled.
    pub is_shared: bool,
    /// The value of `-C`, which is tried before the payload's folders.
    pub dir: Option<PathBuf>,
    pub run: Option<Slug>,
}

/// Whether a recorded repository's `.git` was deleted. It is checked only between turns, when the
/// user reads what a hook says.
fn is_repository_lost(report: &Report) -> bool {
    matches!(report.kind, EventKind::Start | EventKind::Stop { .. })
        && report.dirs.iter().any(|dir| WorktreeHooks::is_lost(dir))
}

/// What is known of the event so far, for the report of a failure.
#[derive(Default)]
struct Progress {
    sender: OnceLock<Agent>,
    worktree: OnceLock<Option<WorktreeHooks>>,
}

impl Progress {
    /// Explains why the hook missed its deadline.
    fn explain_delay(&self) -> &'static str {
        if self.sender.get().is_none() {
            "it was still reading the payload."
        } else if time_waiting_for_locks() > DEADLINE / 2 {
            "another process had the store locked."
        } else {
            "reading and storing the files took too long. `belay checkpoint` has no deadline."
        }
    }
}

impl Hook {
    /// Recognises the command lines that `init` installs, without clap. Parsing with clap costs as
    /// much as all else that a hook does for a read-only tool.
    pub fn from_installed_command() -> Option<Self> {
        let args: Vec<_> = std::env::args_os().skip(1).take(4).collect();
        let args: Vec<_> = args
            .iter()
            .map(|word| word.to_str())
            .collect::<Option<_>>()?;
        let (["hook", agent] | ["hook", agent, "--shared"]) = args[..] else {
            return None;
        };
        Some(Self {
            agent: agent.parse().ok()?,
            is_shared: args.len() == 3,
            dir: None,
            run: None,
        })
    }

    /// Handles the payload on standard input and prints the answer, even after a failure.
    pub fn run(self) {
        let progress = Arc::new(Progress::default());
        let hook = self.clone();
        let shared = Arc::clone(&progress);
        let answer = guard::run_with_deadline(
            DEADLINE,
            move || hook.handle(&shared),
            || progress.explain_delay(),
        );
        let answer = answer.unwrap_or_else(|failure| self.fail(&progress, &failure));
        // An agent that has stopped listening needs no answer.
        let _ = writeln!(io::stdout(), "{answer}");
    }

    fn handle(&self, progress: &Progress) -> Result<Value, String> {
        let bytes = read_payload()?;
        let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
        let payload = Payload::parse(&text)?;
        let sender = progress
            .sender
            .get_or_init(|| belay_agents::sender_of(&payload, self.agent));
        let format = belay_agents::definition(*sender);
        let report = format.read(&payload).map_err(|missing| {
            progress
                .worktree
                .get_or_init(|| self.find_worktree(&Vec::from_iter(payload.path("cwd"))));
            format!("the payload has no {missing}")
        })?;
        let mut notice = None;
        let reply = match report {
            Some(report) => match progress
                .worktree
                .get_or_init(|| self.find_worktree(&report.dirs))
            {
                Some(worktree) => self
                    .deliver(format, &payload, report, worktree, &mut notice)
                    .map_err(|error| format!("{error}. {}", error.hint()))?,
                None if is_repository_lost(&report) => return Ok(format.warn(REPOSITORY_LOST)),
                None => Reply::Nothing,
            },
            None => Reply::Nothing,
        };
        let mut answer = format.answer(&payload, reply);
        if let (Some(Value::Object(warning)), Some(answer)) = (
            notice.map(|notice| format.warn(&notice)),
            answer.as_object_mut(),
        ) {
            answer.extend(warning);
        }
        Ok(answer)
    }

    /// The first enabled worktree among `dirs`. If none of `dirs` exists, the current folder is
    /// tried.
    fn find_worktree(&self, dirs: &[PathBuf]) -> Option<WorktreeHooks> {
        let here = || {
            dirs.iter()
                .all(|dir| !dir.exists())
                .then(|| PathBuf::from("."))
        };
        let dirs = self
            .dir
            .iter()
            .chain(dirs)
            .cloned()
            .chain(std::iter::once_with(here).flatten());
        let mut worktrees = dirs.filter_map(|dir| WorktreeHooks::around(&dir));
        worktrees.find(|worktree| worktree.is_enabled() || self.is_shared && worktree.has_config())
    }

    /// Records the event in `worktree`, and in any other worktree that its shell command reaches.
    fn deliver(
        &self,
        format: &dyn Hooks,
        payload: &Payload<'_>,
        report: Report,
        worktree: &WorktreeHooks,
        notice: &mut Option<String>,
    ) -> belay_runs::Result<Reply> {
        let mut event = Event {
            agent: format.profile().agent,
            conversation: ConversationId::new(&report.conversation),
            kind: report.kind,
            route: format!("{} {}", self.agent, self.is_shared),
            process: Process::of_agent(),
            is_under_recorder: std::env::var_os(RECORDING_VARIABLE).is_some(),
            edits_only: std::env::var_os(messages::EDITS_ONLY_VARIABLE).is_some(),
            is_from_elsewhere: false,
            belay: executable::name_in_shell(),
        };
        for other in event
            .shell()
            .map_or_else(Vec::new, |shell| worktree.others_reached_by(shell))
        {
            let event = Event {
                is_from_elsewhere: true,
                ..event.clone()
            };
            if let Err(error) = self.record(&other, None, &event, notice) {
                other.note_failure(event.agent, &error.to_string());
            }
        }
        if let EventKind::BeforeTool(tool) = &mut event.kind
            && let Some(shell) = &mut tool.shell
            && format.can_wrap(&ShellCall {
                payload,
                command: &shell.command,
                root: worktree.root(),
                agent_process: event.process.as_ref(),
            })
        {
            shell.wrapper = executable::path()
                .ok()
                .and_then(|path| executable::as_word(&path));
        }
        self.record(worktree, self.run.clone(), &event, notice)
    }

    /// Records `event` in one worktree. `notice` gets what the person must be told.
    fn record(
        &self,
        worktree: &WorktreeHooks,
        run: Option<Slug>,
        event: &Event,
        notice: &mut Option<String>,
    ) -> belay_runs::Result<Reply> {
        // Git cannot be read from a deleted folder, and the agent may have deleted its own.
        let _ = std::env::set_current_dir(worktree.root());
        // Skip the destructors: the process is about to end, which frees everything faster.
        let repo = ManuallyDrop::new(open::for_hook(worktree, run)?);
        if self.is_shared && !worktree.is_enabled() {
            worktree_hooks::enable_hooks(&repo)?;
        }
        worktree.note_hook_ran(event.agent);
        // A failure here is noted for `belay status`, and the event is still recorded.
        match unfinished::finish_in(&repo) {
            Ok(Some(finished)) => *notice = Some(format!("Belay: {finished}")),
            Ok(None) => {}
            Err(error) => worktree.note_failure(event.agent, &error.to_string()),
        }
        if let Err(error) = check::note_for_checks(&repo, &event.kind) {
            worktree.note_failure(event.agent, &error.to_string());
        }
        hook::handle(&repo, event)
    }

    /// Notes the failure for `belay status`, and returns an answer that warns the user.
    fn fail(&self, progress: &Progress, failure: &str) -> Value {
        let format = belay_agents::definition(*progress.sender.get().unwrap_or(&self.agent));
        match progress
            .worktree
            .get()
            .cloned()
            .unwrap_or_else(|| self.find_worktree(&[]))
        {
            Some(worktree) => {
                worktree.note_failure(format.profile().agent, failure);
                format.warn(&format!(
                    "Belay could not record this: {}",
                    text::one_line(failure, 500)
                ))
            }
            None => json!({}),
        }
    }
}

fn read_payload() -> Result<Vec<u8>, String> {
    let mut stdin = io::stdin().lock();
    let mut bytes = Vec::new();
    let read = (&mut stdin).take(PAYLOAD_LIMIT + 1).read_to_end(&mut bytes);
    if read.map_err(|error| format!("the payload cannot be read: {error}"))? as u64 > PAYLOAD_LIMIT
    {
        Err("the payload is over 128 MiB".to_owned())
    } else {
        Ok(bytes)
    }
}
