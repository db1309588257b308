//! What Belay does about each event.

use std::collections::BTreeSet;
use std::mem::ManuallyDrop;

use belay_store::{Durability, Run};
use belay_worktree::{Change, RepoPath};
use jiff::{SignedDuration, Timestamp};

use super::conversation::{Call, Conversation};
use super::reach::{NamedFiles, was_written};
use super::{
    Agent, Company, Event, Fate, Happening, HookSite, Reply, Tool, ToolUse, found, injected, split,
};
use crate::observe::{Observation, Purpose};
use crate::record::Draft;
use crate::screen::redact_for_journal;
use crate::target::Target;
use crate::workspace::{Turn, now};
use crate::{Cause, Result, Workspace, text};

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
struct Hearing<'a> {
    workspace: &'a Workspace,
    event: &'a Event,
    turn: &'a Turn,
    company: Company,
    /// Where `company` has the event's conversation.
    speaker: usize,
    is_new: bool,
}

/// The step that holds the worktree as it is now.
struct Anchor {
    run: Run,
    step: u32,
    /// The process is about to end, which frees it sooner.
    seen: ManuallyDrop<Observation>,
}

impl Workspace {
    /// Takes a step if anything changed, and says what the agent is to be told. For a process
    /// that hears one event.
    pub fn hear(&self, event: &Event) -> Result<Reply> {
        let turn = self.take_turn()?;
        let newcomer = Conversation::begun_by(event);
        let mut company = self.company_with(&newcomer.name())?;
        let known = company
            .members
            .iter()
            .position(|member| member.name() == newcomer.name());
        company.members.extend(known.is_none().then_some(newcomer));
        let mut hearing = Hearing {
            workspace: self,
            event,
            turn: &turn,
            speaker: known.unwrap_or(company.members.len() - 1),
            is_new: known.is_none(),
            company,
        };
        self.catch_up(hearing.speaker())?;
        match &event.happening {
            Happening::Start => hearing.start(),
            Happening::Compacted { summary } => hearing.compacted(*summary),
            Happening::Prompt {
                text,
                takes_context,
            } => hearing.prompt(text, *takes_context),
            Happening::Scheduled { prompt } => hearing.scheduled(prompt),
            Happening::BeforeTool(tool) => hearing.before_tool(tool),
            Happening::ApprovalAsked(tool) => hearing.approval_asked(tool),
            Happening::NotRun(tools) => hearing.not_run(tools),
            Happening::AfterTool {
                tool,
                exit,
                takes_context,
            } => hearing.after_tool(tool, *exit, *takes_context && !event.is_from_elsewhere),
            Happening::Stop { can_hold } => hearing.stop(*can_hold && !event.edits_only),
            Happening::Interrupt(fate) => hearing.interrupt(*fate),
            Happening::End(fate) => hearing.end(*fate),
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

    fn call_of(&self, tool: &Tool) -> Call {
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
        Call {
            id: tool.id.as_ref().map(short),
            helper: tool.helper.as_ref().map(short),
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
    workspace: &Workspace,
    call: &Call,
    running_since: Option<Timestamp>,
    changes: &[Change],
) -> BTreeSet<RepoPath> {
    let mut paths = call.changes_made(workspace.root(), changes);
    let delay = call.asked_at.map_or(LONGEST_HOOK_DELAY, |_| HOOK_DELAY);
    let waited_until = running_since.and_then(|since| since.checked_sub(delay).ok());
    if let Some(until) = waited_until.filter(|until| *until > call.started_at && !call.is_edit()) {
        paths.retain(|path| !was_written(workspace.root(), path, call.started_at..until));
    }
    paths
}

impl Hearing<'_> {
    fn speaker(&mut self) -> &mut Conversation {
        &mut self.company.members[self.speaker]
    }

    fn start(&mut self) -> Result<Reply> {
        let route = &self.event.route;
        let given = self.speaker().briefing.given.as_ref();
        if given.is_some_and(|(at, by)| by != route && now().duration_since(*at) < ECHO) {
            return Ok(Reply::Nothing);
        }
        // Before the anchor, which absorbs what has moved. The anchor is taken even if this fails.
        let target = self.target()?;
        let brief = self.brief(&target);
        let mut anchor = self.anchor(target, Cause::Arrival, None)?;
        self.save(&mut anchor)?;
        brief
    }

    fn compacted(&mut self, summary: Option<belay_records::Digest>) -> Result<Reply> {
        let briefing = &mut self.speaker().briefing;
        if summary.is_none() || briefing.summary != summary {
            (briefing.is_owed, briefing.summary) = (true, summary);
            self.save_without_step()?;
        }
        Ok(Reply::Nothing)
    }

    fn prompt(&mut self, text: &str, takes_context: bool) -> Result<Reply> {
        if self.speaker().has_scheduled(text) {
            return Ok(Reply::Nothing);
        }
        let (workspace, said) = (self.workspace, injected::said_by_person(text));
        // The stop gate's words come back as a prompt, perhaps with those of other hooks.
        let is_objection = self.speaker().turn.was_held && injected::has_objection(text);
        let said = workspace.storable_prompt(&said);
        if said.is_empty() || is_objection || self.speaker().has_heard(&said) {
            return Ok(Reply::Nothing);
        }
        let target = self.target()?;
        let brief = self.owed_brief(takes_context, &target);
        self.speaker().choose_run_name();
        self.speaker().drop_edits(None);
        // Gemini reports the end of every tool that ran, even of one that was cancelled.
        let reports_every_end = self.event.agent == Agent::Gemini;
        self.speaker()
            .drop_refused(|call| reports_every_end || call.is_given_up_by(None));
        let mut anchor = self.anchor(target, Cause::Prompt, None)?;
        self.speaker().end_turn();
        self.save_with(&mut anchor, |speaker, Anchor { run, step, seen }| {
            workspace.rename_hidden(run, &seen.head, speaker.topic.as_ref())?;
            workspace.store_prompt(speaker, (run, *step), said)
        })?;
        brief
    }

    fn scheduled(&mut self, prompt: &str) -> Result<Reply> {
        self.speaker().schedule(prompt);
        self.save_without_step()?;
        Ok(Reply::Nothing)
    }

    fn before_tool(&mut self, tool: &Tool) -> Result<Reply> {
        let workspace = self.workspace;
        let mut call = workspace.call_of(tool);
        let speaker = self.speaker();
        speaker.take(&call);
        speaker
            .calls
            .retain(|call| call.id.is_none() || call.id != tool.replaces);
        let helper = call.helper.as_deref();
        speaker.drop_refused(|open| open.is_edit() && open.is_given_up_by(helper));
        speaker.turn.has_ended = false;
        speaker.turn.has_begun = true;
        let mut anchor = self.anchor(self.target()?, Cause::BeforeTool, Some(&call.tool))?;
        let reply = tool.shell.as_ref().and_then(|shell| workspace.wrap(shell));
        if let Some(Reply::Wrap { check, .. }) = &reply {
            call.wraps = Some(check.clone());
        }
        call.run.clone_from(&anchor.run.uid);
        // Only now, since a command that was approved may be running beside this one.
        self.speaker()
            .drop_refused(|open| open.is_given_up_by(helper));
        if !call.is_edit() {
            self.speaker().drop_edits(helper);
        }
        self.speaker().open(call);
        self.save(&mut anchor)?;
        Ok(reply.unwrap_or_default())
    }

    fn approval_asked(&mut self, tool: &Tool) -> Result<Reply> {
        let asking = self.workspace.call_of(tool);
        self.speaker().await_approval(&asking);
        self.save_without_step()?;
        Ok(Reply::Nothing)
    }

    /// It takes no step: whatever changed meanwhile is the person's, and the next step has it.
    fn not_run(&mut self, tools: &[Tool]) -> Result<Reply> {
        if self.speaker().calls.is_empty() {
            return Ok(Reply::Nothing);
        }
        let (workspace, agent) = (self.workspace, self.event.agent);
        let over: Vec<_> = tools.iter().map(|tool| workspace.call_of(tool)).collect();
        // The hook that failed may have been reporting the tool's end.
        let reports = HookSite::around(workspace.root()).map(|site| site.reports());
        let own = reports.into_iter().flatten().find(|it| it.agent == agent);
        let failed_at = own.and_then(|report| Some(report.last_failure?.at));
        self.speaker().drop_refused(|call| {
            over.iter().any(|over| call.is_same_as(over)) && failed_at < Some(call.started_at)
        });
        self.save_without_step()?;
        Ok(Reply::Nothing)
    }

    fn after_tool(&mut self, tool: &Tool, exit: Option<i32>, takes_context: bool) -> Result<Reply> {
        let (workspace, agent) = (self.workspace, self.event.agent);
        let ending = workspace.call_of(tool);
        let is_last_to_hear = !self.event.is_from_elsewhere;
        let speaker = self.speaker();
        let begun = speaker.take(&ending);
        let is_unannounced = begun.is_none();
        if is_last_to_hear {
            workspace.end_elsewhere(speaker, &ending)?;
        }
        // Even if its start was never reported, it was running until now.
        let mut call = begun.unwrap_or_else(|| ending.clone());
        if let (Some(files), Some(now_named)) = (&mut call.files, ending.files) {
            files.extend(now_named);
        }
        for open in &mut speaker.calls {
            open.is_overtaken |= open.helper == call.helper && open.started_at <= call.started_at;
        }
        speaker.turn.has_begun = true;

        let mut target = workspace.target_unless_idle()?;
        let mut seen = workspace.observe(target.run(), Purpose::recording(self.turn))?;
        let own = changes_made(workspace, &call, tool.running_since, &seen.look.changes);
        let draft = self.draft_between_tools(
            &mut target,
            &mut seen,
            &own,
            Cause::BeforeTool,
            Some(&call.tool),
        )?;
        split::store_all_but(
            workspace,
            &mut self.company,
            &mut target,
            &mut seen,
            &own,
            draft,
        )?;
        if let Some(bytes) = &tool.found {
            let draft = self.draft(Cause::BeforeTool, Some(&call.tool));
            let company = &mut self.company;
            found::store_as_found(workspace, company, &mut target, &mut seen, bytes, draft)?;
        }
        call.asked_at = None;
        self.speaker().calls.push(call.clone());
        let draft = self.draft(Cause::AfterTool, Some(&call.tool));
        let mut anchor = self.store(target, seen, draft)?;
        self.speaker().take(&call);
        let brief = self.owed_brief(takes_context, &Target::Existing(anchor.run.clone()));
        let shell = tool.shell.as_ref().filter(|_| call.wraps.is_none());
        self.save_with(&mut anchor, |_, Anchor { run, step, .. }| {
            shell.map_or(Ok(()), |shell| {
                workspace.note_observed((run, *step), agent, (shell, exit), is_unannounced)
            })
        })?;
        brief
    }

    /// What the stop gate has to say of each worktree that the agent has edited.
    fn objection(&mut self, anchor: &mut Anchor, has_edits_here: bool) -> Result<Option<String>> {
        let (workspace, event) = (self.workspace, self.event);
        let mut objections = Vec::new();
        if has_edits_here {
            let checks = workspace.check_states(Some(&anchor.run), &mut anchor.seen.look)?;
            objections.extend(injected::objection(&checks, &event.belay));
        }
        for (root, checks) in workspace.take_edits_elsewhere(self.speaker())? {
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
        let workspace = self.workspace;
        self.speaker()
            .drop_refused(|call| call.is_given_up_by(None));
        let mut anchor = self.anchor(workspace.target_unless_idle()?, Cause::Stop, None)?;
        let speaker = self.speaker();
        speaker.end_turn();
        let turn = &mut speaker.turn;
        let asked_at = turn.prompt.as_ref().map(|prompt| prompt.at);
        let has_edits = std::mem::take(&mut turn.has_edits)
            || asked_at.is_some_and(|at| workspace.has_ignored_edits_since(at));
        let may_hold = can_hold && !turn.was_held && workspace.settings().stop_gate;
        turn.has_begun = true;
        turn.was_held &= can_hold;
        // A whole turn has passed since, so whoever took it has dealt with them.
        let began = turn.prompt.as_ref().map_or_else(now, |prompt| prompt.at);
        for member in &mut self.company.members {
            member
                .interrupted
                .retain(|call| call.started_at > began || call.run != anchor.run.uid);
        }
        let objection = if may_hold {
            self.objection(&mut anchor, has_edits)
        } else {
            Ok(None)
        };
        let (is_held, turn) = (matches!(objection, Ok(Some(_))), &mut self.speaker().turn);
        turn.was_held |= is_held;
        turn.has_ended = !is_held;
        self.save(&mut anchor)?;
        match objection? {
            Some(objection) => Ok(Reply::Hold(objection)),
            // Once a turn is often enough to say that text is being left out.
            None => workspace
                .require_config()
                .and(workspace.redactor())
                .map(|_| Reply::Nothing),
        }
    }

    fn interrupt(&mut self, fate: Fate) -> Result<Reply> {
        // Not every question that the person can refuse is reported.
        self.speaker()
            .drop_refused(|call| fate == Fate::Refused && call.helper.is_none());
        self.end(fate)
    }

    fn end(&mut self, fate: Fate) -> Result<Reply> {
        self.speaker().drop_edits(None);
        self.speaker().decide_asked(fate);
        let mut anchor = self.anchor(self.workspace.target_unless_idle()?, Cause::Stop, None)?;
        let speaker = self.speaker();
        let calls = std::mem::take(&mut speaker.calls);
        // The person was back at the prompt. A call that left no change is no news then.
        if fate != Fate::Refused || !anchor.seen.look.changes.is_empty() {
            speaker.interrupt(calls);
        }
        speaker.turn.has_ended = true;
        self.save(&mut anchor)?;
        Ok(Reply::Nothing)
    }

    fn target(&self) -> Result<Target> {
        match self.is_new {
            true => self.workspace.target_for_new_work(),
            false => self.workspace.target(),
        }
    }

    fn owed_brief(&mut self, takes_context: bool, target: &Target) -> Result<Reply> {
        match takes_context && self.speaker().briefing.is_owed {
            true => self.brief(target),
            false => Ok(Reply::Nothing),
        }
    }

    fn brief(&mut self, target: &Target) -> Result<Reply> {
        let (workspace, event) = (self.workspace, self.event);
        let briefing = &mut self.speaker().briefing;
        (briefing.is_owed, briefing.given) = (false, Some((now(), event.route.clone())));
        let brief = workspace.brief_for_agent(target)?;
        if event.edits_only {
            let text = injected::briefing_without_commands(brief.as_ref());
            return Ok(text.map_or(Reply::Nothing, Reply::Context));
        }
        let checks = workspace.declared_checks();
        Ok(Reply::Context(injected::briefing(
            brief.as_ref(),
            &checks,
            &event.belay,
        )))
    }

    /// Changes go to a running tool that can have made them, whoever's it is. The others are the
    /// person's.
    fn anchor(
        &mut self,
        mut target: Target,
        cause: Cause,
        tool: Option<&ToolUse>,
    ) -> Result<Anchor> {
        let mut seen = self
            .workspace
            .observe(target.run(), Purpose::recording(self.turn))?;
        let draft =
            self.draft_between_tools(&mut target, &mut seen, &BTreeSet::new(), cause, tool)?;
        self.store(target, seen, draft)
    }

    /// Drafts the step for the changes of `seen` that are not in `later`. If running tools made
    /// only some of those, it first stores the person's.
    fn draft_between_tools(
        &mut self,
        target: &mut Target,
        seen: &mut Observation,
        later: &BTreeSet<RepoPath>,
        cause: Cause,
        tool: Option<&ToolUse>,
    ) -> Result<Draft> {
        let mut changes = seen.look.changes.clone();
        changes.retain(|change| !later.contains(&change.path));
        let running = self.company.at_work(&cause, &changes);
        let persons = self.draft(cause, tool);
        if running.is_none() || seen.previous.is_none() {
            return Ok(persons);
        }
        let tools = Draft {
            cause: Cause::DuringTool,
            author: running,
            ..persons.clone()
        };
        let mut by_tools = self.company.changes_made(&changes);
        by_tools.extend(later.iter().cloned());
        split::store_all_but(
            self.workspace,
            &mut self.company,
            target,
            seen,
            &by_tools,
            persons,
        )?;
        Ok(tools)
    }

    fn draft(&mut self, cause: Cause, tool: Option<&ToolUse>) -> Draft {
        let takes_up_work = cause == Cause::Arrival || self.is_new && cause == Cause::Prompt;
        let speaker = self.speaker();
        Draft {
            takes_up_work,
            topic: speaker.topic.clone(),
            author: Some(speaker.as_author(tool)),
            ..cause.into()
        }
    }

    /// Stores `seen` as a step, unless the previous one has it all.
    fn store(&mut self, target: Target, seen: Observation, draft: Draft) -> Result<Anchor> {
        let workspace = self.workspace;
        let (run, step) = match (target.run(), &seen.previous) {
            (Some(run), Some((last, _))) if seen.is_recorded() => {
                self.company.account_for(&draft.cause, &[], false);
                (run.clone(), last.number)
            }
            _ => {
                let recorded =
                    workspace.store_step_among(&mut self.company, target, &seen, draft)?;
                (recorded.run, recorded.step.number)
            }
        };
        // Only now: calls left by an earlier process of this conversation had to be found lost.
        let event = self.event;
        let speaker = self.speaker();
        (speaker.process, speaker.is_under_recorder) =
            (event.process.clone(), event.is_under_recorder);
        // A result that cannot be taken in is a gap, and no reason to lose this event too.
        if let Err(error) = workspace.take_in_spool(&run)
            && let Some(site) = HookSite::around(workspace.root())
        {
            site.note_failure(
                event.agent,
                &format!("a check's result was not taken in: {error}"),
            );
        }
        let seen = ManuallyDrop::new(seen);
        Ok(Anchor { run, step, seen })
    }

    fn save_without_step(&mut self) -> Result<()> {
        let (workspace, store) = (self.workspace, self.workspace.store());
        store.write(Durability::Crash, || {
            workspace.save_company(&mut self.company)
        })
    }

    fn save(&mut self, anchor: &mut Anchor) -> Result<()> {
        self.save_with(anchor, |_, _| Ok(()))
    }

    /// Stores the conversation, and whatever `also` adds, in one transaction.
    fn save_with(
        &mut self,
        anchor: &mut Anchor,
        also: impl FnOnce(&mut Conversation, &mut Anchor) -> Result<()>,
    ) -> Result<()> {
        let (workspace, store) = (self.workspace, self.workspace.store());
        self.speaker().heard_at = now();
        // Between turns it is the person who moves to another run.
        let is_at_work = matches!(
            self.event.happening,
            Happening::BeforeTool(_) | Happening::AfterTool { .. }
        );
        // This syncs the steps of the whole turn.
        let durability = match self.event.happening {
            Happening::Stop { .. } | Happening::Interrupt(_) | Happening::End(_) => {
                Durability::PowerLoss
            }
            _ => Durability::Crash,
        };
        store.write(durability, || {
            also(self.speaker(), anchor)?;
            if is_at_work {
                workspace.carry_prompt(self.speaker(), (&anchor.run, anchor.step))?;
            } else {
                workspace.drop_calls_elsewhere(self.speaker())?;
            }
            if anchor.seen.is_recorded() {
                workspace.store_seen(&anchor.seen)?;
            }
            if self.is_new {
                store.forget_conversations(now() - CONVERSATIONS_KEPT)?;
            }
            workspace.save_company(&mut self.company)
        })
    }
}
