//! What Belay does about each event.

use std::collections::BTreeSet;
use std::mem::ManuallyDrop;

use belay_store::{Durability, Run};
use belay_worktree::{Change, RepoPath};
use jiff::{SignedDuration, Timestamp};

use super::conversation::{Conversation, ToolCall};
use super::reach::{NamedFiles, was_written};
use super::{
    ActiveConversations, Agent, Event, EventKind, HookSite, PendingToolOutcome, Reply, Tool,
    ToolUse, found, injected, split,
};
use crate::observe::{ScanPurpose, ScanSinceStep};
use crate::record::StepDraft;
use crate::screen::redact_for_journal;
use crate::target::TargetRun;
use crate::workspace::{StepLock, now};
use crate::{Cause, Repo, Result, text};

const NOT_STORED: &str = "(not stored: the configuration was invalid)";
const TOOL_NAME_LIMIT: usize = 80;
const TOOL_INPUT_LIMIT: usize = 500;
/// Within this time, a start that arrives through another hook is the same start.
const ECHO: SignedDuration = SignedDuration::from_secs(10);
/// How long after a tool's end its hook may start. The tool may have begun that much earlier than
/// its duration says.
const HOOK_DELAY: SignedDuration = SignedDuration::from_secs(1);
/// The same, where nothing says that the tool waited: a slow hook must not pass for a wait.
const LONGEST_HOOK_DELAY: SignedDuration = SignedDuration::from_secs(4);
const CONVERSATIONS_KEPT: SignedDuration = SignedDuration::from_hours(30 * 24);

/// One event being dealt with.
struct HookHandler<'a> {
    repo: &'a Repo,
    event: &'a Event,
    lock: &'a StepLock,
    conversations: ActiveConversations,
    /// Where `company` has the event's conversation.
    conversation: usize,
    is_new: bool,
}

/// The step that holds the worktree as it is now.
struct CurrentStep {
    run: Run,
    step: u32,
    /// The process is about to end, which frees it sooner.
    since_step: ManuallyDrop<ScanSinceStep>,
}

impl Repo {
    /// Takes a step if anything changed, and says what the agent is to be told. For a process
    /// that hears one event.
    pub fn hear(&self, event: &Event) -> Result<Reply> {
        let lock = self.lock_for_step()?;
        let newcomer = Conversation::begun_by(event);
        let mut conversations = self.company_with(&newcomer.name())?;
        let known = conversations
            .members
            .iter()
            .position(|member| member.name() == newcomer.name());
        conversations
            .members
            .extend(known.is_none().then_some(newcomer));
        let mut handler = HookHandler {
            repo: self,
            event,
            lock: &lock,
            conversation: known.unwrap_or(conversations.members.len() - 1),
            is_new: known.is_none(),
            conversations,
        };
        self.catch_up(handler.conversation())?;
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
            } => handler.after_tool(tool, *exit, *takes_context && !event.is_from_elsewhere),
            EventKind::Stop { can_hold } => handler.stop(*can_hold && !event.edits_only),
            EventKind::Interrupt(fate) => handler.interrupt(*fate),
            EventKind::End(fate) => handler.end(*fate),
        }
    }

    /// Redacted and cut to `limit` bytes. A step must not fail over its text, so that is left out
    /// while the rules for redacting it cannot be read.
    pub(super) fn storable(&self, text: &str, limit: usize) -> String {
        // Room for a secret that lies across the cut.
        let start = &text[..text.floor_char_boundary(limit + (16 << 10))];
        match self
            .require_config()
            .and_then(|()| redact_for_journal(self, start))
        {
            Ok(clean) if clean.len() > limit || start.len() < text.len() => {
                format!("{}…", &clean[..clean.floor_char_boundary(limit)])
            }
            Ok(clean) => clean,
            Err(_) => NOT_STORED.to_owned(),
        }
    }

    fn call_of(&self, tool: &Tool) -> ToolCall {
        let relative = |path: &std::path::PathBuf| {
            path.strip_prefix(self.root())
                .unwrap_or(path)
                .to_string_lossy()
                .into_owned()
        };
        let input = match &tool.shell {
            Some(shell) => self.storable(&shell.command, TOOL_INPUT_LIMIT),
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
            started_at: now(),
            lost_at: None,
            run: String::new(),
            wraps: None,
            // A call that replaces a shell command is in whichever folder that went to.
            files: tool
                .is_editor
                .then(|| NamedFiles::new(self.root(), &tool.paths, tool.replaces.is_some())),
            asked_at: None,
            is_overtaken: false,
        }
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
        let given = self.conversation().briefing.given.as_ref();
        if given.is_some_and(|(at, by)| by != route && now().duration_since(*at) < ECHO) {
            return Ok(Reply::Nothing);
        }
        // Before the anchor, which absorbs what has moved. The anchor is taken even if this fails.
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
        let (repo, said) = (self.repo, injected::said_by_person(text));
        // The stop gate's words come back as a prompt, perhaps with those of other hooks.
        let is_objection = self.conversation().turn.was_held && injected::has_objection(text);
        let said = repo.storable_prompt(&said);
        if said.is_empty() || is_objection || self.conversation().has_heard(&said) {
            return Ok(Reply::Nothing);
        }
        let target = self.target()?;
        let brief = self.owed_brief(takes_context, &target);
        self.conversation().choose_run_name();
        self.conversation().drop_edits(None);
        // Gemini reports the end of every tool that ran, even of one that was cancelled.
        let reports_every_end = self.event.agent == Agent::Gemini;
        self.conversation()
            .drop_refused(|call| reports_every_end || call.is_given_up_by(None));
        let mut current = self.current(target, Cause::Prompt, None)?;
        self.conversation().end_turn();
        self.save_with(
            &mut current,
            |conversation,
             CurrentStep {
                 run,
                 step,
                 since_step,
             }| {
                repo.rename_hidden(run, &since_step.head, conversation.topic.as_ref())?;
                repo.store_prompt(conversation, (run, *step), said)
            },
        )?;
        brief
    }

    fn scheduled(&mut self, prompt: &str) -> Result<Reply> {
        self.conversation().schedule(prompt);
        self.save_without_step()?;
        Ok(Reply::Nothing)
    }

    fn before_tool(&mut self, tool: &Tool) -> Result<Reply> {
        let repo = self.repo;
        let mut call = repo.call_of(tool);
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
        let reply = tool.shell.as_ref().and_then(|shell| repo.wrap(shell));
        if let Some(Reply::Wrap { check, .. }) = &reply {
            call.wraps = Some(check.clone());
        }
        call.run.clone_from(&current.run.uid);
        // Only now, since a command that was approved may be running beside this one.
        self.conversation()
            .drop_refused(|open| open.is_given_up_by(subagent));
        if !call.is_edit() {
            self.conversation().drop_edits(subagent);
        }
        self.conversation().open(call);
        self.save(&mut current)?;
        Ok(reply.unwrap_or_default())
    }

    fn approval_asked(&mut self, tool: &Tool) -> Result<Reply> {
        let asking = self.repo.call_of(tool);
        self.conversation().await_approval(&asking);
        self.save_without_step()?;
        Ok(Reply::Nothing)
    }

    /// It takes no step: whatever changed meanwhile is the person's, and the next step has it.
    fn not_run(&mut self, tools: &[Tool]) -> Result<Reply> {
        if self.conversation().calls.is_empty() {
            return Ok(Reply::Nothing);
        }
        let (repo, agent) = (self.repo, self.event.agent);
        let over: Vec<_> = tools.iter().map(|tool| repo.call_of(tool)).collect();
        // The hook that failed may have been reporting the tool's end.
        let reports = HookSite::around(repo.root()).map(|site| site.reports());
        let own = reports.into_iter().flatten().find(|it| it.agent == agent);
        let failed_at = own.and_then(|report| Some(report.last_failure?.at));
        self.conversation().drop_refused(|call| {
            over.iter().any(|over| call.is_same_as(over)) && failed_at < Some(call.started_at)
        });
        self.save_without_step()?;
        Ok(Reply::Nothing)
    }

    fn after_tool(&mut self, tool: &Tool, exit: Option<i32>, takes_context: bool) -> Result<Reply> {
        let (repo, agent) = (self.repo, self.event.agent);
        let ending = repo.call_of(tool);
        let is_last_to_hear = !self.event.is_from_elsewhere;
        let conversation = self.conversation();
        let begun = conversation.take(&ending);
        let is_unannounced = begun.is_none();
        if is_last_to_hear {
            repo.end_elsewhere(conversation, &ending)?;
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

        let mut target = repo.target_unless_idle()?;
        let mut since_step = repo.observe(target.run(), ScanPurpose::recording(self.lock))?;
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
            found::store_as_found(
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
        let draft = self.draft(Cause::AfterTool, Some(&call.tool));
        let mut current = self.store(target, since_step, draft)?;
        self.conversation().take(&call);
        let brief = self.owed_brief(takes_context, &TargetRun::Existing(current.run.clone()));
        let shell = tool.shell.as_ref().filter(|_| call.wraps.is_none());
        self.save_with(&mut current, |_, CurrentStep { run, step, .. }| {
            shell.map_or(Ok(()), |shell| {
                repo.note_observed((run, *step), agent, (shell, exit), is_unannounced)
            })
        })?;
        brief
    }

    /// What the stop gate has to say of each worktree that the agent has edited.
    fn objection(
        &mut self,
        current: &mut CurrentStep,
        has_edits_here: bool,
    ) -> Result<Option<String>> {
        let (repo, event) = (self.repo, self.event);
        let mut objections = Vec::new();
        if has_edits_here {
            let checks = repo.check_states(Some(&current.run), &mut current.since_step.scan)?;
            objections.extend(injected::objection(&checks, &event.belay));
        }
        for (root, checks) in repo.take_edits_elsewhere(self.conversation())? {
            let root = root.to_string_lossy();
            let belay = format!(
                "{} -C {}",
                event.belay,
                shlex::try_quote(&root).unwrap_or_default()
            );
            objections.extend(injected::objection(&checks, &belay));
        }
        Ok((!objections.is_empty()).then(|| objections.join("\n")))
    }

    fn stop(&mut self, can_hold: bool) -> Result<Reply> {
        let repo = self.repo;
        self.conversation()
            .drop_refused(|call| call.is_given_up_by(None));
        let mut current = self.current(repo.target_unless_idle()?, Cause::Stop, None)?;
        let conversation = self.conversation();
        conversation.end_turn();
        let turn = &mut conversation.turn;
        let asked_at = turn.prompt.as_ref().map(|prompt| prompt.at);
        let has_edits = std::mem::take(&mut turn.has_edits)
            || asked_at.is_some_and(|at| repo.has_ignored_edits_since(at));
        let may_hold = can_hold && !turn.was_held && repo.settings().stop_gate;
        turn.has_begun = true;
        turn.was_held &= can_hold;
        // A whole turn has passed since, so whoever took it has dealt with them.
        let began = turn.prompt.as_ref().map_or_else(now, |prompt| prompt.at);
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
        let (is_held, turn) = (
            matches!(objection, Ok(Some(_))),
            &mut self.conversation().turn,
        );
        turn.was_held |= is_held;
        turn.has_ended = !is_held;
        self.save(&mut current)?;
        match objection? {
            Some(objection) => Ok(Reply::Hold(objection)),
            // Once a turn is often enough to say that text is being left out.
            None => repo
                .require_config()
                .and(repo.redactor())
                .map(|_| Reply::Nothing),
        }
    }

    fn interrupt(&mut self, fate: PendingToolOutcome) -> Result<Reply> {
        // Not every question that the person can refuse is reported.
        self.conversation()
            .drop_refused(|call| fate == PendingToolOutcome::Refused && call.subagent.is_none());
        self.end(fate)
    }

    fn end(&mut self, fate: PendingToolOutcome) -> Result<Reply> {
        self.conversation().drop_edits(None);
        self.conversation().decide_asked(fate);
        let mut current = self.current(self.repo.target_unless_idle()?, Cause::Stop, None)?;
        let conversation = self.conversation();
        let calls = std::mem::take(&mut conversation.calls);
        // The person was back at the prompt. A call that left no change is no news then.
        if fate != PendingToolOutcome::Refused || !current.since_step.scan.changes.is_empty() {
            conversation.interrupt(calls);
        }
        conversation.turn.has_ended = true;
        self.save(&mut current)?;
        Ok(Reply::Nothing)
    }

    fn target(&self) -> Result<TargetRun> {
        match self.is_new {
            true => self.repo.target_for_new_work(),
            false => self.repo.target(),
        }
    }

    fn owed_brief(&mut self, takes_context: bool, target: &TargetRun) -> Result<Reply> {
        match takes_context && self.conversation().briefing.is_owed {
            true => self.brief(target),
            false => Ok(Reply::Nothing),
        }
    }

    fn brief(&mut self, target: &TargetRun) -> Result<Reply> {
        let (repo, event) = (self.repo, self.event);
        let briefing = &mut self.conversation().briefing;
        (briefing.is_owed, briefing.given) = (false, Some((now(), event.route.clone())));
        let brief = repo.brief_for_agent(target)?;
        if event.edits_only {
            let text = injected::briefing_without_commands(brief.as_ref());
            return Ok(text.map_or(Reply::Nothing, Reply::Context));
        }
        let checks = repo.declared_checks();
        Ok(Reply::Context(injected::briefing(
            brief.as_ref(),
            &checks,
            &event.belay,
        )))
    }

    /// Changes go to a running tool that can have made them, whoever's it is. The others are the
    /// person's.
    fn current(
        &mut self,
        mut target: TargetRun,
        cause: Cause,
        tool: Option<&ToolUse>,
    ) -> Result<CurrentStep> {
        let mut since_step = self
            .repo
            .observe(target.run(), ScanPurpose::recording(self.lock))?;
        let draft =
            self.draft_between_tools(&mut target, &mut since_step, &BTreeSet::new(), cause, tool)?;
        self.store(target, since_step, draft)
    }

    /// Drafts the step for the changes of `seen` that are not in `later`. If running tools made
    /// only some of those, it first stores the person's.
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
        let takes_up_work = cause == Cause::Arrival || self.is_new && cause == Cause::Prompt;
        let conversation = self.conversation();
        StepDraft {
            takes_up_work,
            topic: conversation.topic.clone(),
            author: Some(conversation.as_author(tool)),
            ..cause.into()
        }
    }

    /// Stores `seen` as a step, unless the previous one has it all.
    fn store(
        &mut self,
        target: TargetRun,
        since_step: ScanSinceStep,
        draft: StepDraft,
    ) -> Result<CurrentStep> {
        let repo = self.repo;
        let (run, step) = match (target.run(), &since_step.previous) {
            (Some(run), Some((last, _))) if since_step.is_recorded() => {
                self.conversations.account_for(&draft.cause, &[], false);
                (run.clone(), last.number)
            }
            _ => {
                let recorded =
                    repo.store_step_among(&mut self.conversations, target, &since_step, draft)?;
                (recorded.run, recorded.step.number)
            }
        };
        // Only now: calls left by an earlier process of this conversation had to be found lost.
        let event = self.event;
        let conversation = self.conversation();
        (conversation.process, conversation.is_under_recorder) =
            (event.process.clone(), event.is_under_recorder);
        // A result that cannot be taken in is a gap, and no reason to lose this event too.
        if let Err(error) = repo.import_spool(&run)
            && let Some(site) = HookSite::around(repo.root())
        {
            site.note_failure(
                event.agent,
                &format!("a check's result was not taken in: {error}"),
            );
        }
        let since_step = ManuallyDrop::new(since_step);
        Ok(CurrentStep {
            run,
            step,
            since_step,
        })
    }

    fn save_without_step(&mut self) -> Result<()> {
        let (repo, store) = (self.repo, self.repo.store());
        store.write(Durability::Crash, || {
            repo.save_company(&mut self.conversations)
        })
    }

    fn save(&mut self, current: &mut CurrentStep) -> Result<()> {
        self.save_with(current, |_, _| Ok(()))
    }

    /// Stores the conversation, and whatever `also` adds, in one transaction.
    fn save_with(
        &mut self,
        current: &mut CurrentStep,
        also: impl FnOnce(&mut Conversation, &mut CurrentStep) -> Result<()>,
    ) -> Result<()> {
        let (repo, store) = (self.repo, self.repo.store());
        self.conversation().heard_at = now();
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
        store.write(durability, || {
            also(self.conversation(), current)?;
            if is_at_work {
                repo.carry_prompt(self.conversation(), (&current.run, current.step))?;
            } else {
                repo.drop_calls_elsewhere(self.conversation())?;
            }
            if current.since_step.is_recorded() {
                repo.store_seen(&current.since_step)?;
            }
            if self.is_new {
                store.forget_conversations(now() - CONVERSATIONS_KEPT)?;
            }
            repo.save_company(&mut self.conversations)
        })
    }
}
