//! Handles an agent's hook: reads one payload, gives one answer, and never stops the agent.
//!
//! Internal to Belay: this interface can change in any release.

mod delivery;
mod guard;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use belay_agents::event::{ConversationId, EventKind, Reply};
use belay_agents::hooks::{DEADLINE, Hooks, Payload, Report};
use belay_history::repo::Repo;
use belay_history::spare_copy;
use belay_history::worktree_hooks::WorktreeHooks;
use belay_records::Slug;
use belay_records::internal::{Agent, text};
use belay_runs::hook::losses;
use belay_runs::hook::other_repositories::SharedTurn;
use belay_store::time_waiting_for_locks;
use serde_json::{Value, json};

use self::delivery::Delivery;

const PAYLOAD_LIMIT: u64 = 128 << 20;
const REPOSITORY_LOST: &str = "recording has stopped here: .git was deleted, and there is no spare copy of it. `belay init` starts again.";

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

/// What the binary does for a hook.
#[derive(Clone, Copy)]
pub struct Services {
    /// Starts whatever upkeep is due.
    pub upkeep: fn(&Repo),
    /// Gives an error's cause and the next step.
    pub describe: fn(&belay_runs::Error) -> String,
}

/// The outcome of [`Hook::answer_quickly`].
pub enum QuickAnswer {
    Given(Value),
    /// Nothing was recorded. This payload is for [`Hook::answer`].
    NeedsBelay {
        payload: Vec<u8>,
    },
}

/// Whether a recorded repository's `.git` was deleted, and cannot be recovered. It is checked only
/// between turns, when the user reads what a hook says.
fn is_repository_lost(report: &Report) -> bool {
    matches!(report.kind, EventKind::Start | EventKind::Stop { .. })
        && report
            .dirs
            .iter()
            .any(|dir| WorktreeHooks::is_lost(dir) && spare_copy::lost_around(dir).is_empty())
}

/// What is known of the event so far, for the report of a failure.
#[derive(Default)]
struct Progress {
    sender: OnceLock<Agent>,
    worktree: OnceLock<Option<WorktreeHooks>>,
}

impl Progress {
    /// The format of the agent that sent `payload` to a hook of `hook_of`.
    fn format_of(&self, payload: &Payload<'_>, hook_of: Agent) -> &'static dyn Hooks {
        belay_agents::hooks_of(
            *self
                .sender
                .get_or_init(|| belay_agents::sender_of(payload, hook_of)),
        )
    }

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

    /// Handles the payload on standard input, and gives the answer, even after a failure.
    pub fn answer(self, services: Services) -> Value {
        self.guarded(move |hook, progress| hook.handle(progress, services))
            .unwrap_or_else(|warning| warning)
    }

    /// Like [`Self::answer`], where that needs neither git nor the store in this process.
    pub fn answer_quickly(self) -> QuickAnswer {
        let answer = self.guarded(|hook, progress| {
            let payload = read_payload()?;
            let answer = hook.handle_quickly(&payload, progress);
            Ok(answer.map_or(QuickAnswer::NeedsBelay { payload }, QuickAnswer::Given))
        });
        answer.unwrap_or_else(QuickAnswer::Given)
    }

    /// Runs `work` within the deadline. The error is the answer that warns of its failure.
    fn guarded<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self, &Progress) -> Result<T, String> + Send + 'static,
    ) -> Result<T, Value> {
        let progress = Arc::new(Progress::default());
        let hook = self.clone();
        let shared = Arc::clone(&progress);
        guard::run_with_deadline(
            DEADLINE,
            move || work(&hook, &shared),
            || progress.explain_delay(),
        )
        .map_err(|failure| self.fail(&progress, &failure))
    }

    fn handle_quickly(&self, bytes: &[u8], progress: &Progress) -> Option<Value> {
        let payload = Payload::parse(str::from_utf8(bytes).ok()?).ok()?;
        let format = progress.format_of(&payload, self.agent);
        let Some(report) = format.read(&payload).ok()? else {
            return Some(format.answer(&payload, Reply::Nothing));
        };
        let conversation = ConversationId::new(&report.conversation);
        let turn = SharedTurn::load(format.profile().agent, &conversation);
        if !report.kind.is_about_tools()
            || losses::lost_projects(&report.dirs, &turn).next().is_some()
        {
            return None;
        }
        let worktree = progress
            .worktree
            .get_or_init(|| self.find_worktree(&report.dirs));
        let mut notices = Vec::new();
        let delivery = Delivery::new(self, format, &payload, turn, &mut notices);
        let reply = delivery.deliver_to_watcher(report, conversation, worktree.as_ref())?;
        Some(with_notices(
            format,
            format.answer(&payload, reply),
            &notices,
        ))
    }

    fn handle(&self, progress: &Progress, services: Services) -> Result<Value, String> {
        let began = Instant::now();
        let bytes = read_payload()?;
        let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
        let payload = Payload::parse(&text)?;
        let format = progress.format_of(&payload, self.agent);
        let report = format.read(&payload).map_err(|missing| {
            progress
                .worktree
                .get_or_init(|| self.find_worktree(&Vec::from_iter(payload.path("cwd"))));
            format!("the payload has no {missing}")
        })?;
        let Some(report) = report else {
            return Ok(format.answer(&payload, Reply::Nothing));
        };
        let conversation = ConversationId::new(&report.conversation);
        let turn = SharedTurn::load(format.profile().agent, &conversation);
        let losses = losses::look_for_losses(&report.dirs, &turn, &report.kind);
        let mut notices = Vec::from_iter(losses.iter().map(ToString::to_string));
        let worktree = progress
            .worktree
            .get_or_init(|| self.find_worktree(&report.dirs));
        if worktree.is_none() && is_repository_lost(&report) {
            notices.push(REPOSITORY_LOST.to_owned());
        }
        let delivery = Delivery {
            began,
            usage: report.usage.clone(),
            upkeep: services.upkeep,
            ..Delivery::new(self, format, &payload, turn, &mut notices)
        };
        let reply = delivery.deliver(report, conversation, worktree.clone());
        let reply = reply.map_err(|error| {
            [(services.describe)(&error), notices.join(" ")]
                .join(" ")
                .trim_end()
                .to_owned()
        })?;
        Ok(with_notices(
            format,
            format.answer(&payload, reply),
            &notices,
        ))
    }

    /// The first enabled worktree among `dirs`. If none of `dirs` exists, the current folder is
    /// tried.
    fn find_worktree(&self, dirs: &[PathBuf]) -> Option<WorktreeHooks> {
        let here = || {
            dirs.iter()
                .all(|dir| !dir.exists())
                .then(|| PathBuf::from("."))
        };
        let mut dirs = self
            .dir
            .iter()
            .chain(dirs)
            .cloned()
            .chain(std::iter::once_with(here).flatten());
        dirs.find_map(|dir| self.recorded_around(&dir))
    }

    /// The enabled worktree that records `path`: its own, or else one that holds that.
    fn recorded_around(&self, path: &Path) -> Option<WorktreeHooks> {
        let nearest = WorktreeHooks::around(path)?;
        if self.records(&nearest) {
            Some(nearest)
        } else {
            nearest.enclosing(&|outer| self.records(outer))
        }
    }

    fn records(&self, worktree: &WorktreeHooks) -> bool {
        worktree.is_enabled() || self.is_shared && worktree.has_config()
    }

    /// Notes the failure for `belay status`, and returns an answer that warns the user.
    fn fail(&self, progress: &Progress, failure: &str) -> Value {
        let format = belay_agents::hooks_of(*progress.sender.get().unwrap_or(&self.agent));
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

/// `answer`, with what the person must be told.
fn with_notices(format: &dyn Hooks, mut answer: Value, notices: &[String]) -> Value {
    if !notices.is_empty()
        && let Value::Object(warning) =
            format.warn(&format!("Belay: {}", notices.join("\nBelay: ")))
        && let Some(answer) = answer.as_object_mut()
    {
        answer.extend(warning);
    }
    answer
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
