//! What Belay does about each event.

use std::mem::ManuallyDrop;

use belay_store::{Durability, Run};
use jiff::SignedDuration;

use super::conversation::{Call, Conversation};
use super::{Company, Event, Happening, HookSite, Reply, Tool, ToolUse, injected};
use crate::observe::{Observation, Purpose};
use crate::record::Draft;
use crate::target::Target;
use crate::workspace::{Turn, now};
use crate::{Cause, Result, Workspace, text};

pub(super) const NOT_STORED: &str = "(not stored: the configuration was invalid)";
const TOOL_NAME_LIMIT: usize = 80;
const TOOL_INPUT_LIMIT: usize = 500;
/// Within this time, a start that arrives through another hook is the same start.
const ECHO: SignedDuration = SignedDuration::from_secs(10);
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
            Happening::BeforeTool(tool) => hearing.before_tool(tool),
            Happening::AfterTool {
                tool,
                exit,
                takes_context,
            } => hearing.after_tool(tool, *exit, *takes_context),
            Happening::Stop { can_hold } => hearing.stop(*can_hold),
            Happening::End => hearing.end(),
        }
    }

    /// Redacted and cut to `limit` bytes. A step must not fail over its text, so that is left out
    /// while the rules for redacting it cannot be read.
    pub(super) fn storable(&self, text: &str, limit: usize) -> String {
        // Room for a secret that lies across the cut.
        let start = &text[..text.floor_char_boundary(limit + (16 << 10))];
        match self.require_config().and_then(|()| self.redact(start)) {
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
        }
    }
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
        let (workspace, briefing) = (self.workspace, &mut self.speaker().briefing);
        if summary.is_none() || briefing.summary != summary {
            (briefing.is_owed, briefing.summary) = (true, summary);
            workspace.store().write(Durability::Crash, || {
                workspace.save_company(&mut self.company)
            })?;
        }
        Ok(Reply::Nothing)
    }

    fn prompt(&mut self, text: &str, takes_context: bool) -> Result<Reply> {
        let (workspace, said) = (self.workspace, injected::said_by_person(text));
        // The stop gate's words come back as a prompt, perhaps with those of other hooks.
        let is_objection = self.speaker().turn.was_held && injected::has_objection(text);
        let said = workspace.storable_prompt(&said);
        if said.is_empty() || is_objection || self.speaker().has_heard(&said) {
            return Ok(Reply::Nothing);
        }
        let target = self.target()?;
        let brief = self.owed_brief(takes_context, &target);
        self.speaker().take_topic_from(&said);
        self.speaker().drop_edits(None);
        let mut anchor = self.anchor(target, Cause::Prompt, None)?;
        // A tool that was refused or cancelled reports no end.
        self.speaker().calls.clear();
        self.save_with(&mut anchor, |speaker, Anchor { run, step, seen }| {
            workspace.rename_hidden(run, &seen.head, speaker.topic.as_ref())?;
            workspace.store_prompt(speaker, (run, *step), said)
        })?;
        brief
    }

    fn before_tool(&mut self, tool: &Tool) -> Result<Reply> {
        let workspace = self.workspace;
        let mut call = workspace.call_of(tool);
        let speaker = self.speaker();
        speaker.take(&call);
        speaker
            .calls
            .retain(|call| call.id.is_none() || call.id != tool.replaces);
        speaker.turn.has_ended = false;
        speaker.turn.has_begun = true;
        let mut anchor = self.anchor(self.target()?, Cause::BeforeTool, Some(&call.tool))?;
        let reply = tool.shell.as_ref().and_then(|shell| workspace.wrap(shell));
        if let Some(Reply::Wrap { check, .. }) = &reply {
            call.wraps = Some(check.clone());
        }
        call.run.clone_from(&anchor.run.uid);
        self.speaker().drop_edits(call.helper.as_deref());
        self.speaker().open(call);
        self.save(&mut anchor)?;
        Ok(reply.unwrap_or_default())
    }

    fn after_tool(&mut self, tool: &Tool, exit: Option<i32>, takes_context: bool) -> Result<Reply> {
        let (workspace, agent) = (self.workspace, self.event.agent);
        let ending = workspace.call_of(tool);
        let speaker = self.speaker();
        let begun = speaker.take(&ending);
        let is_unannounced = begun.is_none();
        if is_unannounced {
            workspace.end_elsewhere(speaker, &ending)?;
        }
        // Even if its start was never reported, it was running until now.
        let call = Call {
            started_at: now(),
            ..begun.unwrap_or(ending)
        };
        speaker.calls.push(call.clone());
        speaker.turn.has_begun = true;
        let mut anchor = self.anchor(
            workspace.target_unless_idle()?,
            Cause::AfterTool,
            Some(&call.tool),
        )?;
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

    fn stop(&mut self, can_hold: bool) -> Result<Reply> {
        let workspace = self.workspace;
        let mut anchor = self.anchor(workspace.target_unless_idle()?, Cause::Stop, None)?;
        let speaker = self.speaker();
        speaker.calls.clear();
        let turn = &mut speaker.turn;
        let is_due = std::mem::take(&mut turn.has_edits) && can_hold && !turn.was_held;
        turn.has_begun = true;
        turn.was_held &= can_hold;
        // A whole turn has passed since, so whoever took it has dealt with them.
        let began = turn.prompt.as_ref().map_or_else(now, |prompt| prompt.at);
        for member in &mut self.company.members {
            member
                .interrupted
                .retain(|call| call.started_at > began || call.run != anchor.run.uid);
        }
        let objection = match is_due && workspace.settings().stop_gate {
            true => workspace.check_states(Some(&anchor.run), &mut anchor.seen.look),
            false => Ok(Vec::new()),
        };
        let objection = objection.map(|checks| injected::objection(&checks, &self.event.belay));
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

    fn end(&mut self) -> Result<Reply> {
        self.speaker().drop_edits(None);
        let mut anchor = self.anchor(self.workspace.target_unless_idle()?, Cause::Stop, None)?;
        let speaker = self.speaker();
        let calls = std::mem::take(&mut speaker.calls);
        speaker.interrupt(calls);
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
        let checks = workspace.declared_checks();
        Ok(Reply::Context(injected::briefing(
            brief.as_ref(),
            &checks,
            &event.belay,
        )))
    }

    /// Changes go to a tool that is running, whoever's it is. With none, they are the person's.
    fn anchor(&mut self, target: Target, cause: Cause, tool: Option<&ToolUse>) -> Result<Anchor> {
        let workspace = self.workspace;
        let seen = workspace.observe(target.run(), Purpose::recording(self.turn))?;
        if matches!(cause, Cause::BeforeTool | Cause::Stop) && !seen.look.changes.is_empty() {
            self.speaker().drop_edits_outside(&seen.look.changes);
        }
        let (run, step) = match (target.run(), &seen.previous) {
            (Some(run), Some((last, _))) if seen.is_recorded() => {
                self.company.account_for(&cause, false);
                (run.clone(), last.number)
            }
            _ => {
                let takes_up_work =
                    cause == Cause::Arrival || self.is_new && cause == Cause::Prompt;
                let running = self
                    .company
                    .at_work(&cause)
                    .filter(|_| cause != Cause::AfterTool && seen.previous.is_some());
                let speaker = self.speaker();
                let draft = Draft {
                    takes_up_work,
                    topic: speaker.topic.clone(),
                    cause: if running.is_some() {
                        Cause::DuringTool
                    } else {
                        cause.clone()
                    },
                    author: running.or(Some(speaker.as_author(tool))),
                    ..cause.into()
                };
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
        store.write(Durability::Crash, || {
            also(self.speaker(), anchor)?;
            if is_at_work {
                workspace.carry_prompt(self.speaker(), (&anchor.run, anchor.step))?;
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
