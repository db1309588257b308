//! The controller's own acts on a forge. Each looks before it writes, so any can be done again.

use std::collections::BTreeMap;
use std::time::Duration;

use belay_forge::Since;
use belay_history::repo::Repo;
use belay_history::{lifecycle, steps};
use belay_records::internal::control::{Act, ActCount, Choice, Facts, ForgeFacts, Gap, ItemState};
use belay_store::Run;
use jiff::Timestamp;

use super::item::ForgeItem;
use super::ledger::{Event, NotedJob};
use super::posts::attention_label;
use super::write::Write;
use super::{Problem, check_out, comment_text, facts, publish, worktree, write};
use crate::history::{Entry, ItemHistory, JobStart};
use crate::item::{OpenItem, present};
use crate::pause::is_paused;
use crate::settings::Settings;
use crate::{Controller, Error, Result, Row, Survey};

const CHANGED: &str = "nothing was written, since it has changed on the forge";

/// What one controller remembers between its passes.
#[derive(Default)]
pub(crate) struct ForgeCache {
    /// For how long a reply of the forge is used again.
    pub(crate) patience: Duration,
    /// When each item was last written to.
    touched: BTreeMap<u64, Timestamp>,
    /// A token or a permission does not mend itself, so each controller tries once.
    refusals: BTreeMap<u64, Problem>,
    /// Why the default branch could not be fetched.
    pub(super) stale_base: Option<Problem>,
    /// Acts, with the facts that they were begun on.
    tried: Vec<(Facts, Act)>,
}

/// How old what a pass reads may be.
pub(super) struct MaxAges<'a> {
    usual: Timestamp,
    touched: &'a BTreeMap<u64, Timestamp>,
}

/// Held for as long as a controller acts on the item, which may have no run yet.
pub(crate) fn claim_name(remote: &ForgeItem) -> String {
    claim_of_number(remote.source.number)
}

pub(crate) fn claim_of_number(number: impl std::fmt::Display) -> String {
    format!("forge {number}")
}

impl ForgeCache {
    pub(super) fn ages(&self) -> MaxAges<'_> {
        let now = Timestamp::now();
        MaxAges {
            usual: now.saturating_sub(self.patience).unwrap_or(now),
            touched: &self.touched,
        }
    }

    pub(super) fn refusal(&self, remote: &ForgeItem) -> Option<Problem> {
        let stale_base = self.stale_base.as_ref().filter(|_| remote.is_served);
        self.refusals
            .get(&remote.source.number)
            .or(stale_base)
            .cloned()
    }

    /// Those that have left the item as it was.
    pub(super) fn repeats(&self, facts: &Facts) -> Vec<ActCount> {
        let now = comparable_facts(facts);
        let count = |act| {
            self.tried
                .iter()
                .filter(|(then, tried)| *tried == act && *then == now)
                .count() as u32
        };
        Act::ALL
            .iter()
            .map(|&act| ActCount {
                act,
                count: count(act),
            })
            .filter(|repeated| repeated.count > 0)
            .collect()
    }

    pub(crate) fn touch(&mut self, remote: &ForgeItem) {
        self.touched.insert(remote.source.number, Timestamp::now());
    }

    /// A job is progress, whatever it changes.
    fn forget_tries(&mut self, facts: &Facts) {
        self.tried.retain(|(then, _)| then.item != facts.item);
    }
}

/// Without what changes merely by time passing, or by trying.
fn comparable_facts(facts: &Facts) -> Facts {
    let forge = facts.forge.clone().map(|forge| ForgeFacts {
        reads: Vec::new(),
        ..forge
    });
    Facts {
        forge,
        acts: Vec::new(),
        updated_at: Default::default(),
        ..facts.clone()
    }
}

impl MaxAges<'_> {
    pub fn lists(&self) -> Since {
        Since(
            self.touched
                .values()
                .copied()
                .fold(self.usual, Timestamp::max),
        )
    }

    pub fn of(&self, remote: &ForgeItem) -> Since {
        Since(
            self.touched
                .get(&remote.source.number)
                .map_or(self.usual, |touched| self.usual.max(*touched)),
        )
    }
}

impl Row {
    /// An act that the controller does between passes, instead of in the item's worktree.
    pub(crate) fn forge_action(&self) -> Option<Act> {
        self.decision
            .act
            .filter(|act| matches!(act, Act::CheckOut | Act::Publish | Act::Seal | Act::Merge))
    }

    pub(crate) fn forge_claim(&self) -> Option<String> {
        self.on_forge().map(claim_name)
    }
}

/// Returns what came of it, in words. A failure defers the item, and stops no other.
pub(crate) fn run_forge_action(controller: &mut Controller, row: &Row, act: Act) -> String {
    let Some(remote) = row.on_forge() else {
        return String::new();
    };
    controller
        .forge_cache
        .tried
        .push((comparable_facts(&row.facts), act));
    let said = reread_if_unchanged(controller, remote).and_then(|fresh| match (fresh, act) {
        (None, _) => Ok(CHANGED.to_owned()),
        (Some(fresh), Act::CheckOut) => check_out::check_out(controller, row, &fresh),
        (Some(fresh), Act::Merge) => merge(controller, row, &fresh),
        (Some(_), Act::Seal) => {
            let item = open_item(&controller.settings, row)?;
            // Closing goes by the approvals in the journal.
            append_forge_entries(&controller.repo, row, &item.run)?;
            Ok(format!("committed {}", worktree::seal(&item.repo)?.path))
        }
        (Some(fresh), _) => publish::publish(controller, row, &fresh),
    });
    if let (Err(Error::Forge(problem)), Act::Publish | Act::Merge) = (&said, act) {
        // The refusal is what `drive` reports, whether or not the forge takes this.
        _ = publish::post_refusal(controller, row, remote, act, problem);
    }
    note_outcome(controller, remote, said).unwrap_or_else(|words| words)
}

/// Notes a job on the forge before it begins. The error says why it must not.
pub(crate) fn reserve(
    controller: &mut Controller,
    row: &Row,
    start: &JobStart,
) -> std::result::Result<(), String> {
    let Some(remote) = row.on_forge() else {
        return Ok(());
    };
    let noted = reread_if_unchanged(controller, remote).and_then(|fresh| {
        let note = |fresh: ForgeItem| {
            let mut ledger = fresh.ledger.clone();
            ledger.events.push(Event::Run(NotedJob {
                start: start.clone(),
                ended_at: None,
                fault: None,
                cost_usd: None,
            }));
            let words = comment_text::ledger_comment(&controller.settings, row, &ledger);
            write::write_all(
                controller,
                &fresh,
                vec![Write::Ledger {
                    number: fresh.item.number,
                    ledger,
                    words,
                }],
                &|_| Ok(()),
            )
        };
        fresh.map(note).transpose()
    });
    note_outcome(controller, remote, noted)?.ok_or(CHANGED)?;
    controller.forge_cache.forget_tries(&row.facts);
    Ok(())
}

fn note_outcome<T>(
    controller: &mut Controller,
    remote: &ForgeItem,
    result: Result<T>,
) -> std::result::Result<T, String> {
    controller.forge_cache.touch(remote);
    result.map_err(|error| {
        if matches!(error, Error::LeaseLost(_)) {
            return error.to_string();
        }
        let problem = Problem::from(error);
        controller
            .forge_cache
            .refusals
            .insert(remote.source.number, problem.clone());
        problem.words
    })
}

/// The item as it is now, unless it was held, paused, closed or changed since `decided`.
fn reread_if_unchanged(controller: &Controller, decided: &ForgeItem) -> Result<Option<ForgeItem>> {
    let fresh = controller.reader()?.again(decided)?;
    Ok(Some(fresh)
        .filter(|fresh| fresh.stands_as(decided) && is_paused(&controller.repo) == Some(false)))
}

pub(super) fn open_item<'a>(settings: &'a Settings, row: &Row) -> Result<OpenItem<'a>> {
    let (root, run) = row
        .root
        .as_ref()
        .zip(row.run.clone())
        .ok_or(Error::History(belay_history::Error::NoRun))?;
    OpenItem::open(root, run, settings)
}

fn merge(controller: &Controller, row: &Row, fresh: &ForgeItem) -> Result<String> {
    let reader = controller.reader()?;
    let number = fresh.item.number;
    let is_as_decided =
        row.facts.forge.as_ref().is_some_and(|decided| {
            decided.statuses == facts::statuses_of(&controller.settings, fresh)
        });
    let is_draft = fresh.pull.as_ref().is_none_or(|pull| pull.is_draft);
    let Some(head) = fresh
        .head
        .as_ref()
        .filter(|_| is_as_decided && !is_draft && !fresh.are_changes_requested())
    else {
        return Ok(CHANGED.to_owned());
    };
    let forge = &reader.link.forge;

    controller.confirm_lease(fresh)?;
    let merged = forge.merge(number, head, reader.settings.merge_method);
    // A reply can be lost after the merge was made.
    match (forge.pull(number, Since::NOW)?.value.issue.state, merged) {
        (ItemState::Merged, _) => {
            // It is merged whatever comes of this.
            _ = forge.set_label(number, &attention_label(reader.settings), false);
            Ok(format!("merged {head:.7}"))
        }
        (_, Err(belay_forge::Error::HeadMoved)) => {
            Ok("not merged, since its head has moved".to_owned())
        }
        (_, Err(error)) => Err(error.into()),
        (_, Ok(())) => Err(Problem::new(
            Gap::Incomplete,
            "the forge accepted the merge, and does not show it",
        )
        .into()),
    }
}

/// Puts what the forge has said into the journal of a run that has just been claimed.
pub(crate) fn append_forge_entries(repo: &Repo, row: &Row, run: &Run) -> Result<()> {
    row.forge_entries
        .iter()
        .try_for_each(|entry| Ok(steps::append(repo, run, entry)?))
}

/// Stops work that the forge no longer wants, and parks its run.
pub(crate) fn apply_forge_state(repo: &Repo, survey: &Survey) -> Result<()> {
    let append = |run, entry: &Entry| steps::append(repo, run, entry);
    for row in &survey.rows {
        for (run, entry) in row
            .run
            .iter()
            .flat_map(|run| row.forge_entries.iter().map(move |entry| (run, entry)))
        {
            if matches!(entry, Entry::Answered { .. })
                && row.decision.act.is_none()
                && row.decision.admit.is_none()
            {
                append(run, entry)?;
            }
        }
    }
    for run in &survey.abandoned {
        let history = ItemHistory::of(repo, run)?;
        if repo.store().is_locked(&crate::item::claim_name(run)) || history.author.is_some() {
            append(
                run,
                &Entry::Answered {
                    choice: Choice::Close,
                    approval: None,
                    question: None,
                    at: present(),
                },
            )?;
        }
        lifecycle::park(repo, run)?;
    }
    Ok(())
}
