//! Carrying one Decision out, on an item that has been claimed for it.

mod author;
mod review;

use belay_records::Digest;
use belay_records::internal::control::{
    self as kinds, Act, Effect, Evidence, Fault, Item, Outcome, Release, RoleResult, Tag, Task,
};
use belay_runs::{Imprint, TextScreen, Which};
use belay_store::{Durability, Kind};

use crate::facts::Reader;
use crate::history::{End, Entry, History, Start, Submission};
use crate::item::{OpenItem, present};
use crate::leash::Leash;
use crate::role::{Means, Returned, Role};
use crate::secrets::commit_screened;
use crate::{Error, Result};

pub(crate) struct Work<'a> {
    pub item: &'a OpenItem<'a>,
    /// As it was when the work began, with its start in it.
    pub history: &'a History,
    pub leash: &'a Leash<'a>,
}

/// What the pass that admitted a Run knew.
pub(crate) struct Admitted {
    pub start: Start,
    pub name: Item,
    pub money_left_usd: f64,
    pub may_use_found_models: bool,
}

impl Work<'_> {
    /// `None` if its Result has to wait for the end of a hold or a pause.
    pub fn run(&self, admitted: &Admitted) -> Result<Option<End>> {
        let (item, run) = (self.item, admitted.start.run.clone());
        let done = item.settings.role(&admitted.start.role).and_then(|role| {
            match admitted.start.intent.edits() {
                true => self.author(role, admitted),
                false => self.review(role, admitted),
            }
        });
        let (returned, seen) = done.unwrap_or_else(|error| {
            (
                Returned::fault(Fault::ControllerFailed, error.in_full()),
                None,
            )
        });
        let (cost_usd, detail) = (returned.cost_usd, item.detail(&returned.detail)?);
        let is_program = item
            .settings
            .role(&admitted.start.role)
            .is_ok_and(|role| matches!(role.means, Means::Program(_)));
        if let Some(amount) = cost_usd
            .filter(|_| is_program)
            .and_then(|cost| cost.try_into().ok())
        {
            item.workspace.add_cost(&item.run, amount)?;
        }
        let (mut effects, (imprint, is_idle)) = match (returned.effects, seen) {
            (Ok(effects), Some(seen)) => (effects, seen),
            (effects, _) => {
                let outcome =
                    Outcome::new(run, Some(effects.err().unwrap_or(Fault::ControllerFailed)));
                let end = End {
                    outcome,
                    applied: None,
                    cost_usd,
                    detail,
                    at: present(),
                };
                item.record(&Entry::Ended(end.clone()))?;
                return Ok(Some(end));
            }
        };
        let screen = TextScreen::new(&item.workspace)?;
        for effect in &mut effects {
            redact(&screen, effect);
        }
        let result = RoleResult {
            schema: Tag,
            run,
            release: Release::own(),
            effects,
            cost_usd,
        };
        let store = item.workspace.store();
        store.write(Durability::PowerLoss, || {
            store.append(
                item.run.id,
                Kind::Result,
                &Submission {
                    result,
                    imprint,
                    is_idle,
                },
            )?;
            store.append(
                item.run.id,
                Kind::Control,
                &Entry::Returned { cost_usd, detail },
            )
        })?;
        item.apply()
    }

    /// Returns what came of it, in words.
    pub fn act(&self, act: Act, before: Digest) -> Result<String> {
        let (item, mut leash) = (self.item, self.leash);
        let workspace = &item.workspace;
        let said: Result<String> = match act {
            Act::Apply => item.apply().map(|end| {
                if end.is_some() {
                    "applied"
                } else {
                    "not applied"
                }
                .to_owned()
            }),
            Act::Commit => {
                let message = "Commit what was left uncommitted";
                commit_screened(workspace, &item.run, self.history, message)
                    .map(|_| "committed".to_owned())
            }
            Act::RunChecks
                if self.needs_setting_up()
                    && let Some(why) = self.set_up()? =>
            {
                Ok(why)
            }
            Act::CheckOut | Act::Publish | Act::Seal | Act::Merge => Err(Error::NoForge),
            Act::RunChecks => {
                let checked = workspace.check(
                    &Which::Declared {
                        names: Vec::new(),
                        if_stale: true,
                    },
                    &mut leash,
                );
                let states = |checked: Vec<belay_runs::Checked>| {
                    let states = checked.into_iter().filter_map(|check| check.freshness);
                    Vec::from_iter(states.map(|state| format!("{}: {}", state.name, state.summary)))
                        .join("; ")
                };
                checked.map(states).map_err(Into::into)
            }
        };
        let seen = Reader {
            workspace,
            run: &item.run,
            history: self.history,
            settings: item.settings,
        }
        .read(None)
        .ok();
        let has_worked = seen.as_ref().is_some_and(|seen| {
            let mut checks = seen.change.checks.iter().chain(&seen.change.acceptance);
            match act {
                Act::Commit => seen.change.is_committed,
                Act::RunChecks => checks.all(|check| check.state != Evidence::Missing),
                _ => said.is_ok(),
            }
        });
        let content = seen.map_or(before, |seen| seen.content);
        let is_done = has_worked && content == before || self.leash.is_pulled();
        let said = item.detail(&said.unwrap_or_else(|error| error.to_string()))?;
        let detail = if has_worked {
            String::new()
        } else {
            said.clone()
        };
        item.record(&Entry::Acted {
            content: Some(content),
            is_done,
            detail,
        })?;
        Ok(said)
    }

    fn needs_setting_up(&self) -> bool {
        self.history.is_task() && !self.history.is_set_up
    }

    /// Returns why it failed, if it did.
    fn set_up(&self) -> Result<Option<String>> {
        let why = self.item.workspace.set_up(&mut { self.leash })?;
        if why.is_none() {
            self.item.record(&Entry::SetUp)?;
        }
        Ok(why)
    }

    fn task(&self, role: &Role, admitted: &Admitted) -> Task {
        let continues = self
            .history
            .continued()
            .last()
            .map(|run| run.start.run.clone());
        let task = task_for(
            role,
            &admitted.start,
            admitted.name.clone(),
            self.item
                .settings
                .budget(role, admitted.start.intent, admitted.money_left_usd),
        );
        Task { continues, ..task }
    }

    /// A task's own, which its author cannot rewrite.
    fn goal(&self) -> Option<String> {
        self.history.terms.as_ref().map(|terms| terms.goal.clone())
    }
}

/// Its text becomes a commit message, a note, or a post on a forge.
fn redact(screen: &TextScreen, effect: &mut Effect) {
    let (Effect::Commit { body, .. }
    | Effect::Comment { body, .. }
    | Effect::SubmitReview { body, .. }) = effect;
    *body = screen.redact(body);
    if let Effect::SubmitReview { findings, .. } = effect {
        for text in findings
            .iter_mut()
            .flat_map(|finding| [&mut finding.claim, &mut finding.rationale])
        {
            *text = screen.redact(text);
        }
    }
}

/// What a Role returned; and unless it failed, the change that this is about, and whether an author
/// left it as it was.
type Done = (Returned, Option<(Imprint, bool)>);

/// Its paths are yet to be filled in.
pub(crate) fn task_for(role: &Role, start: &Start, item: Item, max_cost_usd: f64) -> Task {
    Task {
        schema: Tag,
        run: start.run.clone(),
        release: Release::own(),
        item,
        role: start.role.clone(),
        intent: start.intent,
        tier: role
            .manifest
            .intent(start.intent)
            .map_or(kinds::Tier::Standard, |spec| spec.tier),
        content_id: start.content_id.clone(),
        permitted_effects: role.permits(start.intent).to_vec(),
        max_cost_usd,
        continues: None,
        prompt: kinds::Path::from_text(""),
        diff: None,
    }
}
