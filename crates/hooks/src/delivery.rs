//! Records one event in each worktree that it concerns.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::time::Instant;

use belay_agents::event::{ConversationId, Event, EventKind, PendingToolOutcome, Reply};
use belay_agents::hooks::{Hooks, Payload, Report, ShellCall};
use belay_agents::process::Ticks;
use belay_agents::usage::UsageSource;
use belay_history::repo::Repo;
use belay_records::Slug;
use belay_runs::executable;
use belay_runs::watcher;

use belay_history::command::RECORDING_VARIABLE;
use belay_history::open;

use belay_history::usage::meter::Meter;
use belay_history::worktree_hooks::{self, WorktreeHooks};
use belay_runs::Result;
use belay_runs::hook::other_repositories::{self, SharedTurn};
use belay_runs::hook::{self, messages};

use super::Hook;

/// The delivery of one event.
pub struct Delivery<'a> {
    pub hook: &'a Hook,
    pub format: &'a dyn Hooks,
    pub payload: &'a Payload<'a>,
    /// When the hook began.
    pub began: Instant,
    pub turn: SharedTurn,
    pub usage: Option<UsageSource>,
    /// True if the event is a prompt of the person's.
    pub is_new_prompt: bool,
    /// Starts whatever upkeep is due.
    pub upkeep: fn(&Repo),
    /// What the person must be told.
    pub notices: &'a mut Vec<String>,
}

impl<'a> Delivery<'a> {
    pub fn new(
        hook: &'a Hook,
        format: &'a dyn Hooks,
        payload: &'a Payload<'a>,
        turn: SharedTurn,
        notices: &'a mut Vec<String>,
    ) -> Self {
        Self {
            hook,
            format,
            payload,
            began: Instant::now(),
            turn,
            usage: None,
            is_new_prompt: false,
            upkeep: |_| {},
            notices,
        }
    }

    /// Has a watcher record an event about tools, if it concerns `own` alone. `None` if that was not done.
    pub fn deliver_to_watcher(
        mut self,
        report: Report,
        conversation: ConversationId,
        own: Option<&WorktreeHooks>,
    ) -> Option<Reply> {
        if !self.others(&report.kind, own).is_empty() {
            return None;
        }
        let Some(own) = own else {
            return Some(Reply::Nothing);
        };
        let mut event = self.event(report.kind, conversation);
        self.adapt_to(own, &mut event, &report.dirs);
        self.ask_watcher(own, &event)
    }

    /// Records the event in `own`, the worktree that it is mainly about, and in any other that the
    /// turn has reached. A failure in another is noted there, and is no error here.
    pub fn deliver(
        mut self,
        report: Report,
        conversation: ConversationId,
        own: Option<WorktreeHooks>,
    ) -> Result<Reply> {
        let others = self.others(&report.kind, own.as_ref());
        let prompt = match &report.kind {
            EventKind::Prompt { text, .. } if SharedTurn::is_begun_by(text) => Some(text.clone()),
            _ => None,
        };
        if own.is_none()
            && let Some((text, dir)) = prompt.as_ref().zip(report.dirs.first())
        {
            self.turn.begin(text, dir, None);
            if worktree_hooks::turns_dir().is_some_and(|dir| dir.exists()) {
                self.begin_metering(&conversation);
            }
        }
        self.is_new_prompt = prompt.is_some();
        let is_last = ends_turn(&report.kind);
        let mut objections = Vec::new();
        let mut reply = Ok(Reply::Nothing);
        if own.is_some() || !others.is_empty() {
            let mut event = self.event(report.kind, conversation);
            for other in &others {
                if let Some(Reply::Hold(objection)) = self.record_elsewhere(other, &event) {
                    objections.push(objection);
                }
            }
            if let Some(own) = &own {
                self.adapt_to(own, &mut event, &report.dirs);
                reply = self.record(own, &event, prompt.as_deref());
            }
        }
        if let Ok(Reply::Hold(objection)) = &reply {
            objections.insert(0, objection.clone());
        }
        if !objections.is_empty() {
            return Ok(Reply::Hold(objections.join("\n")));
        }
        if is_last {
            self.turn.end();
        }
        reply
    }

    /// Notes when the turn began. If that fails, its tokens stay unknown, and nothing else is lost.
    fn begin_metering(&self, conversation: &ConversationId) {
        if let Some(meter) = Meter::open(self.format.profile().agent, conversation) {
            let _ = meter.begin_turn(self.usage.as_ref(), belay_history::clock::now());
        }
    }

    fn event(&self, kind: EventKind, conversation: ConversationId) -> Event {
        Event {
            agent: self.format.profile().agent,
            conversation,
            kind,
            route: format!("{} {}", self.hook.agent, self.hook.is_shared),
            process: self.format.process(self.payload),
            hook_started: Ticks::of_this_process(),
            is_under_recorder: std::env::var_os(RECORDING_VARIABLE).is_some(),
            edits_only: std::env::var_os(messages::EDITS_ONLY_VARIABLE).is_some(),
            is_from_elsewhere: false,
            belay: executable::name_in_shell(),
        }
    }

    /// The worktrees besides `own` that the event concerns.
    fn others(&self, kind: &EventKind, own: Option<&WorktreeHooks>) -> Vec<WorktreeHooks> {
        let find = |path: &Path| self.hook.recorded_around(path);
        let mut others = Vec::new();
        if let Some(tool) = kind.tool() {
            others = other_repositories::reached_by(tool, own.map(WorktreeHooks::root), &find);
            if let Some(own) = own {
                others.extend(
                    tool.shell
                        .iter()
                        .flat_map(|shell| own.others_reached_by(shell)),
                );
                others.extend(
                    tool.is_editor
                        .then(|| own.enclosing(&|outer| self.hook.records(outer)))
                        .flatten(),
                );
            }
        }
        // A command may write to any repository that the turn has been to. The worktrees of one
        // repository share their conversations through its store.
        let is_for_all = match kind {
            EventKind::Start | EventKind::Compacted { .. } | EventKind::Scheduled { .. } => false,
            EventKind::Prompt { text, .. } => SharedTurn::is_begun_by(text),
            _ => kind.tool().is_none_or(|tool| !tool.is_editor),
        };
        let is_elsewhere =
            |root: &&PathBuf| is_for_all && own.is_none_or(|own| own.root() != *root);
        for reached in self
            .turn
            .roots
            .iter()
            .filter(is_elsewhere)
            .filter_map(|root| find(root))
        {
            if !others
                .iter()
                .chain(own)
                .any(|known| known.shares_store_with(&reached))
            {
                others.push(reached);
            }
        }
        others.retain(|other| own.is_none_or(|own| own.root() != other.root()));
        others.sort_by(|a, b| a.root().cmp(b.root()));
        others.dedup_by(|a, b| a.root() == b.root());
        others
    }

    /// Completes `event` for the worktree that it is mainly about. `dirs` are where the agent works.
    fn adapt_to(&self, own: &WorktreeHooks, event: &mut Event, dirs: &[PathBuf]) {
        let is_there = |dir: &PathBuf| {
            dir.starts_with(own.root())
                || self
                    .hook
                    .recorded_around(dir)
                    .is_some_and(|there| there.shares_store_with(own))
        };
        if !dirs.last().is_none_or(is_there) {
            event.belay = at_root(&event.belay, own.root());
        }
        self.allow_wrapping(event, own);
    }

    /// Whether the turn has recorded in `worktree` before.
    fn has_reached(&self, worktree: &WorktreeHooks) -> bool {
        self.turn.roots.iter().any(|root| root == worktree.root())
    }

    /// The run that `--run` names, if it applies to `event`.
    fn named_run(&self, event: &Event) -> Option<Slug> {
        self.hook.run.clone().filter(|_| !event.is_from_elsewhere)
    }

    /// The reply of the worktree's watcher, if that has recorded `event`.
    fn ask_watcher(&mut self, worktree: &WorktreeHooks, event: &Event) -> Option<Reply> {
        if !self.has_reached(worktree) || self.named_run(event).is_some() {
            return None;
        }
        watcher::client::record(worktree.root(), event, self.notices)
    }

    /// Lets the event's shell command be rewritten to run a check, where its agent allows that.
    fn allow_wrapping(&self, event: &mut Event, worktree: &WorktreeHooks) {
        if let EventKind::BeforeTool(tool) = &mut event.kind
            && let Some(shell) = &mut tool.shell
            && self.format.can_wrap(&ShellCall {
                payload: self.payload,
                command: &shell.command,
                root: worktree.root(),
                agent_process: event.process.as_ref(),
            })
        {
            shell.wrapper = executable::path()
                .ok()
                .and_then(|path| executable::as_word(&path));
        }
    }

    /// Records `event` in a worktree that the agent only reaches into. `None` if that fails.
    fn record_elsewhere(&mut self, worktree: &WorktreeHooks, event: &Event) -> Option<Reply> {
        let kind = match &event.kind {
            // A new prompt ends the turn there. It is stored only if its work goes there too.
            EventKind::Prompt { .. } => EventKind::Interrupt(PendingToolOutcome::Refused),
            kind => kind.clone(),
        };
        let event = Event {
            kind,
            is_from_elsewhere: true,
            belay: at_root(&event.belay, worktree.root()),
            ..event.clone()
        };
        let recorded = self.record(worktree, &event, None);
        recorded
            .inspect_err(|error| worktree.note_failure(event.agent, &error.to_string()))
            .ok()
    }

    /// Records `event` in one worktree. `new_prompt` is set if the event begins a turn there.
    fn record(
        &mut self,
        worktree: &WorktreeHooks,
        event: &Event,
        new_prompt: Option<&str>,
    ) -> Result<Reply> {
        let is_reached = self.has_reached(worktree);
        if let Some(reply) = self.ask_watcher(worktree, event) {
            return Ok(reply);
        }
        watcher::client::make_way(worktree.root());
        belay_runs::recover::require_finished(worktree.store_dir())?;
        // Git cannot be read from a deleted folder, and the agent may have deleted its own.
        let _ = std::env::set_current_dir(worktree.root());
        // Skip the destructors: the process is about to end, which frees everything faster.
        let repo = ManuallyDrop::new(open::for_hook(worktree, self.named_run(event))?);
        if self.hook.is_shared && !worktree.is_enabled() {
            worktree_hooks::enable_hooks(&repo)?;
        }
        if let Some(text) = new_prompt {
            self.turn.begin(text, worktree.root(), Some(&repo));
            self.begin_metering(&event.conversation);
            self.turn.add(worktree.root());
        } else if event.tool().is_some() && !is_reached {
            let has_had_prompt = |root: &PathBuf| {
                WorktreeHooks::around(root).is_some_and(|other| other.shares_store_with(worktree))
            };
            if let Some(text) = self
                .turn
                .prompt
                .clone()
                .filter(|_| !self.turn.roots.iter().any(has_had_prompt))
            {
                let kind = EventKind::Prompt {
                    text,
                    takes_context: false,
                };
                // The tool's own event updates the spare copy.
                let _ = hook::record(
                    &repo,
                    worktree,
                    &Event {
                        kind,
                        ..event.clone()
                    },
                    self.notices,
                )?;
            }
            self.turn.add(worktree.root());
        }
        let reply = hook::record(&repo, worktree, event, self.notices)
            .map(|recorded| recorded.copied(&repo, self.began, self.notices));
        let is_turn_boundary = new_prompt.is_some()
            || ends_turn(&event.kind) && !(event.is_from_elsewhere && self.is_new_prompt);
        if is_turn_boundary && let Some(meter) = Meter::open(event.agent, &event.conversation) {
            // Calls that are not stored now are read again at the next turn's end.
            let _ = meter.collect(&repo, self.usage.as_ref());
        }
        if matches!(
            event.kind,
            EventKind::Start | EventKind::AfterTool { .. } | EventKind::Stop { .. }
        ) {
            (self.upkeep)(&repo);
        }
        if self.hook.run.is_none() && !matches!(event.kind, EventKind::End(_)) {
            watcher::client::notify_or_start(&repo, event);
        }
        reply
    }
}

fn ends_turn(kind: &EventKind) -> bool {
    matches!(
        kind,
        EventKind::Stop { .. } | EventKind::Interrupt(_) | EventKind::End(_)
    )
}

/// The command line `belay`, for the worktree at `root`.
fn at_root(belay: &str, root: &Path) -> String {
    format!(
        "{belay} -C {}",
        executable::as_word(root).unwrap_or_default()
    )
}
