//! A person's reply to the feed.

use std::time::Duration;

use belay_records::internal::control::{Choice, ItemState, Reason};
use belay_records::{Digest, Slug, Trigger};
use belay_runs::{NewCheckpoint, RECORDING_VARIABLE, Workspace};
use belay_store::Kind;

use crate::history::{Approval, Entry};
use crate::item::{OpenItem, claim_name, present};
use crate::pause::set_paused;
use crate::{Controller, Error, Result, Row};

/// For work under way to notice that it is no longer wanted, and to take its last step.
const STOPPING: Duration = Duration::from_secs(60);

impl Row {
    /// A digest of the changed files as this row saw them.
    pub fn content(&self) -> Option<Digest> {
        self.seen.as_ref().map(|seen| seen.content)
    }

    /// Those of its question, then those that are open to a person at any time.
    pub fn choices(&self) -> Vec<Choice> {
        let mut choices = self
            .view
            .decision_required
            .as_ref()
            .map(|asked| asked.choices.clone())
            .unwrap_or_default();
        let hold = if self.facts.is_held {
            Choice::EndHold
        } else {
            Choice::Hold
        };
        let admit = self.facts.author.is_none().then_some(Choice::Admit);
        for choice in [hold, Choice::Close].into_iter().chain(admit) {
            if !choices.contains(&choice) {
                choices.push(choice);
            }
        }
        choices
    }
}

/// An agent must not renew its own allowance, or approve its own change.
fn require_a_person(workspace: &Workspace) -> Result<()> {
    match std::env::var_os(RECORDING_VARIABLE).is_some() || workspace.has_agent_as_caller()? {
        true => Err(belay_runs::Error::NotAPerson.into()),
        false => Ok(()),
    }
}

/// It needs no settings, so it works while they are broken.
pub fn pause(workspace: &Workspace, wanted: bool) -> Result<()> {
    require_a_person(workspace)?;
    set_paused(workspace, wanted)
}

impl Controller {
    /// The row that `choice` would answer.
    pub fn asking(&self, slug: &Slug, choice: Choice) -> Result<Row> {
        require_a_person(&self.workspace)?;
        let (row, _) = self.row(slug, None)?;
        if row.facts.state != ItemState::Open {
            return Err(Error::NotOpen(slug.clone()));
        }
        match row.choices().contains(&choice) {
            true => Ok(row),
            false => Err(Error::NotAsked {
                item: slug.clone(),
                choice,
                offered: row.choices(),
            }),
        }
    }

    /// An approval holds for the content that `row` saw.
    pub fn answer(&self, row: &Row, choice: Choice) -> Result<()> {
        let approval =
            row.seen
                .as_ref()
                .filter(|_| choice == Choice::Approve)
                .map(|seen| match row.decision.reason {
                    Reason::ProtectedPath => Approval::ProtectedPaths(seen.protected),
                    Reason::TooLarge => Approval::Size(seen.change.diff.lines),
                    _ => Approval::Review(
                        seen.change
                            .reviews
                            .iter()
                            .filter_map(|review| review.id.clone())
                            .collect(),
                    ),
                });
        if choice == Choice::ResolveGate {
            let root = row
                .root
                .as_ref()
                .ok_or_else(|| belay_runs::Error::RunElsewhere(row.slug.clone()))?;
            let resolution = NewCheckpoint {
                trigger: Some(Trigger::GateResolution),
                ..NewCheckpoint::default()
            };
            OpenItem::open(root, row.run.clone(), &self.settings)?
                .workspace
                .checkpoint(resolution)?;
        }
        self.workspace.append(
            &row.run,
            Kind::Control,
            &Entry::Answered {
                choice,
                approval,
                at: present(),
            },
        )?;
        if choice == Choice::Close {
            // Any step after this would open it again.
            let _claim = self
                .workspace
                .store()
                .lock(&claim_name(&row.run), STOPPING)?;
            self.workspace.park(&row.run)?;
        }
        Ok(())
    }
}
