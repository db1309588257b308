//! Handling the events that agents' hooks report.

mod as_found;
mod direct_checks;
mod gate;
pub mod losses;
pub mod messages;
pub mod other_repositories;
mod other_worktrees;
mod split;
mod tool_paths;

use std::collections::BTreeSet;
use std::time::Instant;

use belay_agents::event::{Event, EventKind, PendingToolOutcome, Reply, Tool, ToolUse};
use belay_evidence::check::agent_run::Recorded;
use belay_evidence::check::auto::{breakage, priority};
use belay_evidence::check::{self, spool};
use belay_evidence::freshness;
use belay_history::conversation::active::{self, ActiveConversations};
use belay_history::conversation::named_files::{NamedFiles, was_written};
use belay_history::conversation::{Conversation, ToolCall};
use belay_history::draft::StepDraft;
use belay_history::record::{self, CurrentStep};
use belay_history::repo::{Repo, StepLock};
use belay_history::restore::unfinished;
use belay_history::scan::{self, ScanPurpose, ScanSinceStep};
use belay_history::spare_copy::{self, TimeLimit};
use belay_history::step::Cause;
use belay_history::target::{self, TargetRun};
use belay_history::worktree_hooks::WorktreeHooks;
use belay_history::{health, hidden_runs, prompts, redaction, step_lock};
use belay_history::{projects, replies};
use belay_records::internal::text;
use belay_spare::ignored::{Attribution, NamedPath};
use belay_store::{Durability, Transaction};
use belay_worktree::{Change, InnerRepository, RepoPath};
use jiff::{SignedDuration, Timestamp};

use self::losses::Notice;
use crate::{Result, resume};

const TOOL_NAME_LIMIT: usize = 80;
const TOOL_INPUT_LIMIT: usize = 500;
/// Within this time, a start that arrives through another hook is the same start.
const DUPLICATE_WINDOW: SignedDuration = SignedDuration::from_secs(10);
/// How long after a tool's end its hook may start. The tool may have begun that much earlier than
/// its duration says.
const HOOK_DELAY: SignedDuration = SignedDuration::from_secs(1);
/// The same delay for a call with no approval request: a slow hook must not pass for a wait.
const LONGEST_HOOK_DELAY: SignedDuration = SignedDuration::from_secs(4);
const CONVERSATIONS_KEPT: SignedDuration = SignedDuration::from_hours(30 * 24);

/// The state for handling one event.
struct HookHandler<'a> {
    repo: &'a Repo,
    event: &'a Event,

    lock: &'a StepLock,
    conversations: ActiveConversations,
    /// The index of the event's conversation in `conversations.members`.
    conversation: usize,
    is_new: bool,
    /// The paths that the event's tool names.
    named: Vec<NamedPath>,
    notices: &'a mut Vec<Notice>,
    /// The inner repositories that the scan found, once a step is saved.
    to_copy: &'a mut Option<Vec<InnerRepository>>,
}

/// An event that is in the store, and not yet in the spare copy.
#[must_use]
pub struct RecordedEvent {
    pub reply: Reply,
    to_copy: Option<Vec<InnerRepository>>,
}

impl RecordedEvent {
    /// Updates the spare copy for a hook that `began` at that time, so that it is current before the next tool runs.
    pub fn copied(self, repo: &Repo, began: Instant, notices: &mut Vec<String>) -> Reply {
        let problem = self
            .to_copy
            .and_then(|inner| spare_copy::update(repo, &inner, TimeLimit::Hook(began)));
        notices.extend(
            problem
                .and_then(Notice::about_spare)
                .as_ref()
                .map(Notice::to_string),
        );
        self.reply
    }

    /// Updates the spare copy after the reply was given. The next event tells of any problem.
    pub fn copy_late(self, repo: &Repo) {
        self.to_copy
            .inspect(|inner| spare_copy::update_quietly(repo, inner));
    }
}

/// Records a hook's event. It first
/// finishes a rewind that was killed. `notices` gets what the person must be told.
pub fn record(
    repo: &Repo,
    worktree: &WorktreeHooks,
    event: &Event,
    notices: &mut Vec<String>,
) -> Result<RecordedEvent> {
    worktree.note_hook_ran(event.agent);
    // A failure of these two is noted for `belay status`, and the event is still recorded.
    match unfinished::finish_in(repo) {
        Ok(finished) => notices.extend(finished.map(|finished| finished.to_string())),
        Err(error) => worktree.note_failure(event.agent, &error.to_string()),
    }
    if let Err(error) = check::note_for_checks(repo, &event.kind) {
        worktree.note_failure(event.agent, &error.to_string());
    }
    let mut found = Vec::new();
    let mut to_copy = None;
    let reply = handle(repo, event, &mut found, &mut to_copy);
    notices.extend(found.iter().map(ToString::to_string));
    Ok(RecordedEvent {
        reply: reply?,
        to_copy,
    })
}

/// Takes a step if anything has changed, and returns the reply for the agent.
fn handle(
    repo: &Repo,
    event: &Event,
    notices: &mut Vec<Notice>,
    to_copy: &mut Option<Vec<InnerRepository>>,
) -> Result<Reply> {
    let lock = step_lock::lock_for_step(repo)?;
    let newcomer = Conversation::begun_by(event, repo.now());
    let mut conversations = active::load_with(repo, &newcomer.name())?;
    let known = conversations
        .members
        .iter()
        .position(|member| member.name() == newcomer.name());
    conversations
        .members
        .extend(known.is_none().then_some(newcomer));
    let mut handler = HookHandler {
        repo,
        event,
        to_copy,
        lock: &lock,
        conversation: known.unwrap_or(conversations.members.len() - 1),
        is_new: known.is_none(),
        named: event
            .tool()
            .map_or_else(Vec::new, |tool| tool_paths::named_in(repo.root(), tool)),
        notices,
        conversations,
    };
    other_worktrees::catch_up(repo, handler.conversation())?;
    match &event.kind {
        EventKind::Start => handler.start(),
        EventKind::Compacted { summary } => handler.compacted(*summary),
        EventKind::Prompt {
            text,
            takes_context,
        } => handler.prompt(text, *takes_context),
        EventKind::Scheduled { prompt } => handler.scheduled(prompt),
        EventKind::BeforeTool(tool) => handler.before_tool(tool),
        EventKind::ApprovalAsked(tool) => handler.approval_asked(tool),
        EventKind::NotRun(tools) => handler.not_run(tools),
        EventKind::AfterTool {
            tool,
            exit,
            takes_context,
        } => handler.after_tool(
            tool,
            *exit,
            *takes_context && !event.is_from_elsewhere && tool.subagent.is_none(),
        ),
        EventKind::Stop { can_hold, answer } => {
            handler.stop(*can_hold && !event.edits_only, answer.as_deref())
        }
        EventKind::Answered(answer) => handler.answered(answer),
        EventKind::Interrupt(outcome) => handler.interrupt(*outcome),
        EventKind::End(outcome) => handler.end(*outcome),
    }
}

fn call_of(repo: &Repo, tool: &Tool) -> ToolCall {
    let relative = |path: &std::path::PathBuf| {
        path.strip_prefix(repo.root())
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    };
    let input = match &tool.shell {
        Some(shell) => redaction::storable(repo, &shell.command, TOOL_INPUT_LIMIT),
        None => text::list_within(&Vec::from_iter(tool.paths.iter().map(relative)), 3, 150),
    };
    let short = |id: &String| text::one_line(id, 200);
    ToolCall {
        id: tool.id.as_ref().map(short),
        subagent: tool.subagent.as_ref().map(short),
        tool: ToolUse {
            name: text::one_line(&tool.name, TOOL_NAME_LIMIT),
            input: text::one_line(&input, TOOL_INPUT_LIMIT),
        },
        is_shell: tool.shell.is_some(),
        started_at: repo.now(),
        lost_at: None,
        run: String::new(),
        step: None,
        wraps: None,
        // A call that replaces a shell command is in whichever folder that went to.
        files: tool
            .is_editor
            .then(|| NamedFiles::new(repo.root(), &tool.paths, tool.replaces.is_some())),
        asked_at: None,
        is_overtaken: false,
        runs_tests: false,
    }
}

/// The paths among `changes` that a call which has ended wrote. What was written while it waited
/// for approval is not among them.
fn changes_made(
    repo: &Repo,
    call: &ToolCall,
    running_since: Option<Timestamp>,
    changes: &[Change],
) -> BTreeSet<RepoPath> {
    let mut paths = call.changes_made(repo.root(), changes);
    let delay = call.asked_at.map_or(LONGEST_HOOK_DELAY, |_| HOOK_DELAY);
    let waited_until = running_since.and_then(|since| since.checked_sub(delay).ok());
    if let Some(until) = waited_until.filter(|until| *until > call.started_at && !call.is_edit()) {
        paths.retain(|path| !was_written(repo.root(), path, call.started_at..until));
    }
    paths
}

impl HookHandler<'_> {
    fn conversation(&mut self) -> &mut Conversation {
        &mut self.conversations.members[self.conversation]
    }

    fn start(&mut self) -> Result<Reply> {
        let route = &self.event.route;
        let now = self.repo.now();
        let given = self.conversation().briefing.given.as_ref();
        if given.is_some_and(|(at, by)| by != route && now.duration_since(*at) < DUPLICATE_WINDOW) {
            return Ok(Reply::Nothing);
        }
        // Build the brief before the step, which absorbs the drift. Take the step even if it fails.
        let target = self.target()?;
        let brief = self.brief(&target);
        let mut current = self.current(target, Cause::Arrival, None)?;
        self.save(&mut current)?;
        brief
    }

    fn compacted(&mut self, summary: Option<belay_records::Digest>) -> Result<Reply> {
        let briefing = &mut self.conversation().briefing;
        if summary.is_none() || briefing.summary != summary {
            (briefing.is_owed, briefing.summary) = (true, summary);
            self.save_without_step()?;
        }
        Ok(Reply::Nothing)
    }

    fn prompt(&mut self, text: &str, takes_context: bool) -> Result<Reply> {
        if self.conversation().has_scheduled(text) {
            return Ok(Reply::Nothing);
        }
        let repo = self.repo;
        let own_text = messages::strip_belay_text(text);
        // The stop gate's message comes back as a prompt, perhaps with those of other hooks.
        let is_objection = self.conversation().turn.was_held && messages::has_objection(text);
        let own_text = prompts::storable_prompt(repo, &own_text);
        if own_text.is_empty() || is_objection || self.conversation().is_repeated_prompt(&own_text)
        {
            return Ok(Reply::Nothing);
        }
        let target = self.target()?;
        let context = self.owed_context(takes_context, &target);
        projects::register(repo);
        self.conversation().choose_run_name(repo.now());
        self.conversation().drop_edits(None);
        let reports_every_end = belay_agents::hooks_of(self.event.agent).reports_every_tool_end();
        self.conversation()
            .drop_refused(|call| reports_every_end || call.is_given_up_by(None));
        let mut current = self.current(target, Cause::Prompt, None)?;
        self.conversation().end_turn();
        self.save_with(
            &mut current,
            |tx,
             conversation,
             CurrentStep {
                 run,
                 number: step,
                 since_step,
                 ..
             }| {
                hidden_runs::rename_hidden(
                    tx,
                    repo,
                    run,
                    &since_step.head,
                    conversation.topic.as_ref(),
                )?;
                Ok(prompts::store_prompt(
                    tx,
                    repo,
                    conversation,
                    (run, *step),
                    own_text,
                )?)
            },
        )?;
        context
    }

    fn scheduled(&mut self, prompt: &str) -> Result<Reply> {
        self.conversation().schedule(prompt);
        self.save_without_step()?;
        Ok(Reply::Nothing)
    }

    fn before_tool(&mut self, tool: &Tool) -> Result<Reply> {
        let repo = self.repo;
        let mut call = call_of(repo, tool);
        let conversation = self.conversation();
        conversation.take(&call);
        conversation
            .calls
            .retain(|call| call.id.is_none() || call.id != tool.replaces);
        let subagent = call.subagent.as_deref();
        conversation.drop_refused(|open| open.is_edit() && open.is_given_up_by(subagent));
        conversation.turn.has_ended = false;
        conversation.turn.has_begun = true;
        let mut current = self.current(self.target()?, Cause::BeforeTool, Some(&call.tool))?;
        let wrapped = tool
            .shell
            .as_ref()
            .and_then(|shell| direct_checks::wrap(repo, shell));
        let (check, command) = wrapped.unzip();
        call.wraps = check;
        call.run.clone_from(&current.run.uid);
        call.step = Some(current.number);
        if let Some(run) = tool
            .shell
            .as_ref()
            .and_then(|shell| direct_checks::agent_run(repo, shell))
        {
            call.runs_tests = true;
            priority::make_way(repo);
            run.prepare(repo, &current)?;
        }
        // Only now, since a command that was approved may be running beside this one.
        self.conversation()
            .drop_refused(|open| open.is_given_up_by(subagent));
        if !call.is_edit() {
            self.conversation().drop_edits(subagent);
        }
        self.conversation().open(call);
        self.save(&mut current)?;
        Ok(command.map_or(Reply::Nothing, |command| Reply::Wrap { command }))
    }

    fn approval_asked(&mut self, tool: &Tool) -> Result<Reply> {
        let asking = call_of(self.repo, tool);
        let at = self.event.hook_started;
        self.conversation().await_approval(&asking, at);
        self.save_without_step()?;
        Ok(Reply::Nothing)
    }

    /// Forgets calls that never ran. It takes no step: the next one has the person's changes.
    fn not_run(&mut self, tools: &[Tool]) -> Result<Reply> {
        if self.conversation().calls.is_empty() {
            return Ok(Reply::Nothing);
        }
        let repo = self.repo;
        let agent = self.event.agent;
        let not_run_calls: Vec<_> = tools.iter().map(|tool| call_of(repo, tool)).collect();
        // The hook that failed may have been reporting the tool's end.
        let reports = WorktreeHooks::around(repo.root()).map(|site| site.reports());
        let own = reports.into_iter().flatten().find(|it| it.agent == agent);
        let failed_at = own.and_then(|report| Some(report.last_failure?.at));
        self.conversation().drop_refused(|call| {
            not_run_calls.iter().any(|other| call.is_same_as(other))
                && failed_at < Some(call.started_at)
        });
        self.save_without_step()?;
        Ok(Reply::Nothing)
    }

    fn after_tool(&mut self, tool: &Tool, exit: Option<i32>, takes_context: bool) -> Result<Reply> {
        let repo = self.repo;
        let agent = self.event.agent;
        let ending = call_of(repo, tool);
        let is_last_handler = !self.event.is_from_elsewhere;
        let conversation = self.conversation();
        let begun = conversation.take(&ending);
        let is_unannounced = begun.is_none();
        if is_last_handler {
            other_worktrees::end_elsewhere(repo, conversation, &ending)?;
        }
        // Even if its start was never reported, it was running until now.
        let mut call = begun.unwrap_or_else(|| ending.clone());
        if let (Some(files), Some(now_named)) = (&mut call.files, ending.files) {
            files.extend(now_named);
        }
        for open in &mut conversation.calls {
            open.is_overtaken |=
                open.subagent == call.subagent && open.started_at <= call.started_at;
        }
        conversation.turn.has_begun = true;

        let mut target = target::target_unless_idle(repo)?;
        let mut since_step = self.scan(&target, Some(tool))?;
        let own = changes_made(repo, &call, tool.running_since, &since_step.scan.changes);
        let draft = self.draft_between_tools(
            &mut target,
            &mut since_step,
            &own,
            Cause::BeforeTool,
            Some(&call.tool),
        )?;
        split::store_all_but(
            repo,
            &mut self.conversations,
            &mut target,
            &mut since_step,
            &own,
            draft,
        )?;
        if let Some(bytes) = &tool.found {
            let draft = self.draft(Cause::BeforeTool, Some(&call.tool));
            let conversations = &mut self.conversations;
            as_found::store_as_found(
                repo,
                conversations,
                &mut target,
                &mut since_step,
                bytes,
                draft,
            )?;
        }
        call.asked_at = None;
        self.conversation().calls.push(call.clone());
        let draft = StepDraft {
            author: Some(self.conversation().as_author_of(&call)),
            ..self.draft(Cause::AfterTool, None)
        };
        let mut current = self.store(target, since_step, draft)?;
        self.conversation().take(&call);
        let context = self.owed_context(takes_context, &TargetRun::Existing(current.run.clone()));
        let shell = tool.shell.as_ref().filter(|_| call.wraps.is_none());
        let recorded = shell.map(|shell| {
            direct_checks::record(repo, &mut current, &call, shell, tool.running_since, exit)
        });
        let shell =
            shell.filter(|_| !matches!(recorded, Some(Ok(Recorded::Check(_) | Recorded::Part))));
        self.save_with(&mut current, |tx, _, current| {
            shell.map_or(Ok(()), |shell| {
                direct_checks::note_observed(tx, repo, current, agent, shell, exit, is_unannounced)
            })
        })?;
        let news = match recorded.transpose()? {
            Some(Recorded::Check(state)) if takes_context => {
                gate::about_own_run(repo, &current.run, &state)?
            }
            _ => None,
        };
        Ok(match (context?, news) {
            (Reply::Context(owed), Some(news)) => Reply::Context(format!("{owed}\n{news}")),
            (owed, news) => news.map_or(owed, Reply::Context),
        })
    }

    /// The stop gate's message about the checks of every worktree that the agent has edited.
    fn objection(
        &mut self,
        current: &mut CurrentStep,
        has_edits_here: bool,
    ) -> Result<Option<String>> {
        let repo = self.repo;
        let event = self.event;
        let mut objections = Vec::new();
        if has_edits_here {
            let checks =
                freshness::check_states(repo, Some(&current.run), &mut current.since_step.scan)?;
            objections.extend(gate::objection(repo, &current.run, &checks, &event.belay)?);
        }
        for other in other_worktrees::take_edits_elsewhere(repo, self.conversation())? {
            let root = other.root().to_string_lossy();
            let belay = format!(
                "{} -C {}",
                event.belay,
                shlex::try_quote(&root).unwrap_or_default()
            );
            if let Some(run) = belay_history::current::find_run(&other, &other.worktree.head()?)? {
                objections.extend(gate::objection(
                    &other,
                    &run,
                    &freshness::present_states(&other)?,
                    &belay,
                )?);
            }
        }
        Ok((!objections.is_empty()).then(|| objections.join("\n")))
    }

    fn answered(&mut self, answer: &str) -> Result<Reply> {
        let repo = self.repo;
        let answer = prompts::storable_prompt(repo, answer);
        let conversation = self.conversation();
        repo.store().write(Durability::Crash, |tx| {
            replies::store_reply(tx, repo, conversation, &answer)
        })?;
        Ok(Reply::Nothing)
    }

    fn stop(&mut self, can_hold: bool, answer: Option<&str>) -> Result<Reply> {
        let repo = self.repo;
        self.conversation()
            .drop_refused(|call| call.is_given_up_by(None));
        let mut current = self.current(target::target_unless_idle(repo)?, Cause::Stop, None)?;
        let conversation = self.conversation();
        conversation.end_turn();
        let turn = &mut conversation.turn;
        let asked_at = turn.prompt.as_ref().map(|prompt| prompt.at);
        let has_edits = std::mem::take(&mut turn.has_edits)
            || asked_at.is_some_and(|at| check::has_ignored_edits_since(repo, at));
        let may_hold = can_hold && !turn.was_held && direct_checks::hook_settings(repo).stop_gate;
        turn.has_begun = true;
        turn.was_held &= can_hold;
        // Forget the calls that were interrupted before this turn, which has dealt with them.
        let began = turn
            .prompt
            .as_ref()
            .map_or_else(|| repo.now(), |prompt| prompt.at);
        for member in &mut self.conversations.members {
            member
                .interrupted
                .retain(|call| call.started_at > began || call.run != current.run.uid);
        }
        let objection = if may_hold {
            self.objection(&mut current, has_edits)
        } else {
            Ok(None)
        };
        let is_held = matches!(objection, Ok(Some(_)));
        if is_held {
            // The gate names the same failures.
            breakage::take(repo, &current.run, &self.event.conversation)?;
        }
        let turn = &mut self.conversation().turn;
        turn.was_held |= is_held;
        turn.has_ended = !is_held;
        answer.map(|answer| self.answered(answer)).transpose()?;
        self.save(&mut current)?;
        match objection? {
            Some(objection) => Ok(Reply::Hold(objection)),
            // A broken configuration keeps text from being stored. Report that once a turn.
            None => Ok(repo
                .require_config()
                .and(redaction::redactor(repo))
                .map(|_| Reply::Nothing)?),
        }
    }

    fn interrupt(&mut self, outcome: PendingToolOutcome) -> Result<Reply> {
        // Agents do not report every approval request that the person can refuse.
        self.conversation()
            .drop_refused(|call| outcome == PendingToolOutcome::Refused && call.subagent.is_none());
        self.end(outcome)
    }

    fn end(&mut self, outcome: PendingToolOutcome) -> Result<Reply> {
        self.conversation().drop_edits(None);
        self.conversation().resolve_pending_approvals(outcome);
        let now = self.repo.now();
        let mut current =
            self.current(target::target_unless_idle(self.repo)?, Cause::Stop, None)?;
        let conversation = self.conversation();
        let calls = std::mem::take(&mut conversation.calls);
        // After a refusal, a call counts as interrupted only if something changed.
        if outcome != PendingToolOutcome::Refused || !current.since_step.scan.changes.is_empty() {
            conversation.interrupt(calls, now);
        }
        conversation.turn.has_ended = true;
        self.save(&mut current)?;
        Ok(Reply::Nothing)
    }

    fn target(&self) -> Result<TargetRun> {
        if self.is_new {
            Ok(target::target_for_new_work(self.repo)?)
        } else {
            Ok(target::target(self.repo)?)
        }
    }

    /// What the agent has yet to be told: its brief, and which files were changed under it.
    fn owed_context(&mut self, takes_context: bool, target: &TargetRun) -> Result<Reply> {
        if !takes_context {
            return Ok(Reply::Nothing);
        }
        let mut texts = Vec::new();
        if self.conversation().briefing.is_owed
            && let Reply::Context(brief) = self.brief(target)?
        {
            texts.push(brief);
        }
        texts.extend(messages::about_restores(&std::mem::take(
            &mut self.conversation().untold,
        )));
        if let Some(run) = target.run() {
            let breakages = breakage::take(self.repo, run, &self.event.conversation)?;
            texts.extend(gate::about_breakages(&breakages));
        }
        Ok(if texts.is_empty() {
            Reply::Nothing
        } else {
            Reply::Context(texts.join("\n"))
        })
    }

    fn brief(&mut self, target: &TargetRun) -> Result<Reply> {
        let repo = self.repo;
        let event = self.event;
        let briefing = &mut self.conversation().briefing;
        (briefing.is_owed, briefing.given) = (false, Some((repo.now(), event.route.clone())));
        let brief = resume::brief_for_agent(repo, target)?;
        if event.edits_only {
            let text = messages::briefing_without_commands(brief.as_ref());
            return Ok(text.map_or(Reply::Nothing, Reply::Context));
        }
        let checks = health::declared_checks(repo);
        Ok(Reply::Context(messages::briefing(
            brief.as_ref(),
            &checks,
            &event.belay,
        )))
    }

    /// Scans the worktree, and takes a step if it has changed. A change is credited to any running
    /// tool that can have made it, in any conversation, and otherwise to the person.
    fn current(
        &mut self,
        mut target: TargetRun,
        cause: Cause,
        tool: Option<&ToolUse>,
    ) -> Result<CurrentStep> {
        let mut since_step = self.scan(&target, None)?;
        let draft =
            self.draft_between_tools(&mut target, &mut since_step, &BTreeSet::new(), cause, tool)?;
        self.store(target, since_step, draft)
    }

    /// Scans the worktree. `ended` is the tool whose end is being reported.
    fn scan(&mut self, target: &TargetRun, ended: Option<&Tool>) -> Result<ScanSinceStep> {
        let is_command_running = self
            .conversations
            .at_work(&Cause::DuringTool, &[])
            .is_some();
        let attribution = match ended {
            _ if is_command_running => Attribution::Anything,
            Some(tool) if tool.is_editor => Attribution::NamedFiles,
            Some(_) => Attribution::Anything,
            None => Attribution::Nobody,
        };
        let since_step = scan::since_last_step(
            self.repo,
            target.run(),
            ScanPurpose::attributing(self.lock, attribution, &self.named),
        )?;
        self.notices.extend(Notice::about_scan(&since_step));
        Ok(since_step)
    }

    /// Drafts the step for the changes of `since_step` that are not in `later`. If running tools
    /// made only some of those, it first stores the person's.
    fn draft_between_tools(
        &mut self,
        target: &mut TargetRun,
        since_step: &mut ScanSinceStep,
        later: &BTreeSet<RepoPath>,
        cause: Cause,
        tool: Option<&ToolUse>,
    ) -> Result<StepDraft> {
        let mut changes = since_step.scan.changes.clone();
        changes.retain(|change| !later.contains(&change.path));
        let running = self.conversations.at_work(&cause, &changes);
        let persons = self.draft(cause, tool);
        if running.is_none() || since_step.previous.is_none() {
            return Ok(persons);
        }
        let tools = StepDraft {
            cause: Cause::DuringTool,
            author: running,
            ..persons.clone()
        };
        let mut by_tools = self.conversations.changes_made(&changes);
        by_tools.extend(later.iter().cloned());
        split::store_all_but(
            self.repo,
            &mut self.conversations,
            target,
            since_step,
            &by_tools,
            persons,
        )?;
        Ok(tools)
    }

    fn draft(&mut self, cause: Cause, tool: Option<&ToolUse>) -> StepDraft {
        let resumes_work = cause == Cause::Arrival || self.is_new && cause == Cause::Prompt;
        let conversation = self.conversation();
        StepDraft {
            resumes_work,
            topic: conversation.topic.clone(),
            author: Some(conversation.as_author(tool)),
            ..cause.into()
        }
    }

    /// Stores `since_step` as a step, unless the previous one has it all. Imports spooled results.
    fn store(
        &mut self,
        target: TargetRun,
        since_step: ScanSinceStep,
        draft: StepDraft,
    ) -> Result<CurrentStep> {
        let repo = self.repo;
        let current =
            record::ensure_step(repo, &mut self.conversations, target, since_step, draft)?;
        // Set only after the step, which needs the old process to detect its lost calls.
        let event = self.event;
        let conversation = self.conversation();
        (conversation.process, conversation.is_under_recorder) =
            (event.process.clone(), event.is_under_recorder);
        // A failed import is noted, and is no reason to lose this event too.
        if let Err(error) = spool::import_spool(repo, &current.run)
            && let Some(site) = WorktreeHooks::around(repo.root())
        {
            site.note_failure(
                event.agent,
                &format!("a check's result was not taken in: {error}"),
            );
        }
        Ok(current)
    }

    fn save_without_step(&mut self) -> Result<()> {
        let repo = self.repo;
        let store = self.repo.store();
        Ok(store.write(Durability::Crash, |tx| {
            active::save(tx, repo, &mut self.conversations)
        })?)
    }

    fn save(&mut self, current: &mut CurrentStep) -> Result<()> {
        self.save_with(current, |_, _, _| Ok(()))
    }

    /// Stores the conversation, and whatever `also` adds, in one transaction.
    fn save_with(
        &mut self,
        current: &mut CurrentStep,
        also: impl FnOnce(&Transaction<'_>, &mut Conversation, &mut CurrentStep) -> Result<()>,
    ) -> Result<()> {
        let repo = self.repo;
        let store = self.repo.store();
        self.conversation().heard_at = repo.now();
        // Between turns it is the person who moves to another run.
        let is_at_work = matches!(
            self.event.kind,
            EventKind::BeforeTool(_) | EventKind::AfterTool { .. }
        );
        // This syncs the steps of the whole turn.
        let durability = match self.event.kind {
            EventKind::Stop { .. } | EventKind::Interrupt(_) | EventKind::End(_) => {
                Durability::PowerLoss
            }
            _ => Durability::Crash,
        };
        store.write(durability, |tx| {
            also(tx, self.conversation(), current)?;
            if is_at_work {
                prompts::carry_prompt(
                    tx,
                    repo,
                    self.conversation(),
                    (&current.run, current.number),
                )?;
            } else {
                other_worktrees::drop_calls_elsewhere(tx, repo, self.conversation())?;
            }
            current.store_rescan(tx, repo)?;
            if self.is_new {
                tx.forget_conversations(repo.now() - CONVERSATIONS_KEPT)?;
            }
            Ok::<_, crate::Error>(active::save(tx, repo, &mut self.conversations)?)
        })?;
        *self.to_copy = Some(current.since_step.scan.repositories.clone());
        Ok(())
    }
}
