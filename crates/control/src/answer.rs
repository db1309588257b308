//! A person's reply to the feed.

use std::time::Duration;

use belay_records::internal::control::{Choice, ItemState, Reason};
use belay_records::{Digest, Slug, Trigger};
use belay_runs::{NewCheckpoint, RECORDING_VARIABLE, Workspace};
use belay_store::Kind;

use crate::facts::Seen;
use crate::forge::Remote;
use crate::history::{Approval, Entry};
use crate::item::{OpenItem, claim_name, present};
use crate::pause::set_paused;
use crate::{Controller, Error, ItemName, Result, Row, Survey};

/// For work under way to notice that it is no longer wanted, and to take its last step.
const STOPPING: Duration = Duration::from_secs(60);

impl Row {
    /// A digest of the changed files as this row saw them.
    pub fn content(&self) -> Option<Digest> {
        self.seen.as_ref().map(|seen| seen.content)
    }

    /// What `approve` would accept.
    pub(crate) fn approval(&self) -> Option<Approval> {
        let Seen {
            change, protected, ..
        } = self.seen.as_ref()?;
        Some(match self.decision.reason {
            Reason::ProtectedPath => Approval::ProtectedPaths(*protected),
            Reason::TooLarge => Approval::Size(change.diff.lines),
            _ => Approval::Review(
                change
                    .reviews
                    .iter()
                    .filter_map(|review| review.id.clone())
                    .collect(),
            ),
        })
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
        let of_run = || [hold, Choice::Close].into_iter().chain(admit).collect();
        for choice in self
            .on_forge()
            .map_or_else(of_run, Remote::standing_choices)
        {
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
    /// The row that `choice` would answer. With `mark`, only if that is still what it is about.
    pub fn asking(&self, name: &ItemName, choice: Choice, mark: Option<&str>) -> Result<Row> {
        require_a_person(&self.workspace)?;
        let row = match name {
            ItemName::Run(slug) => self.own_row(slug)?,
            ItemName::Number(number) => {
                let Survey {
                    mut rows, problem, ..
                } = self.survey(std::slice::from_ref(name))?;
                let row = rows.pop();
                let problem = problem.or_else(|| {
                    row.as_ref()?
                        .remote
                        .as_ref()?
                        .problem
                        .clone()
                        .filter(|_| choice != Choice::Close)
                });
                problem.map_or(row.ok_or(Error::UnknownItem(*number)), |problem| {
                    Err(problem.into())
                })?
            }
        };
        if !row.choices().contains(&choice) {
            return Err(Error::NotAsked {
                item: name.clone(),
                choice,
                offered: row.choices(),
            });
        }
        match mark.is_none_or(|mark| {
            row.mark(choice)
                .is_some_and(|present| present.starts_with(mark))
        }) {
            true => Ok(row),
            false => Err(Error::Moved(name.clone())),
        }
    }

    fn own_row(&self, slug: &Slug) -> Result<Row> {
        let (row, _) = self.row(slug, None)?;
        match (row.history.origin(), row.facts.state) {
            (Some(origin), _) => Err(Error::OfForge(origin.clone())),
            (None, ItemState::Open) => Ok(row),
            (None, _) => Err(Error::NotOpen(slug.clone())),
        }
    }

    /// An approval holds for the content that `row` saw.
    pub fn answer(&self, row: &Row, choice: Choice) -> Result<()> {
        if let Some(remote) = row.on_forge().filter(|_| choice != Choice::ResolveGate) {
            return self.answer_on_forge(row, remote, choice);
        }
        let run = row.run.as_ref().ok_or(belay_runs::Error::NoRun)?;
        if choice == Choice::ResolveGate {
            let root = row
                .root
                .as_ref()
                .ok_or_else(|| belay_runs::Error::RunElsewhere(run.slug.clone()))?;
            let resolution = NewCheckpoint {
                trigger: Some(Trigger::GateResolution),
                ..NewCheckpoint::default()
            };
            OpenItem::open(root, run.clone(), &self.settings)?
                .workspace
                .checkpoint(resolution)?;
        }
        let approval = row.approval().filter(|_| choice == Choice::Approve);
        self.workspace.append(
            run,
            Kind::Control,
            &Entry::Answered {
                choice,
                approval,
                at: present(),
            },
        )?;
        if choice == Choice::Close {
            // Any step after this would open it again.
            let _claim = self.workspace.store().lock(&claim_name(run), STOPPING)?;
            self.workspace.park(run)?;
        }
        Ok(())
    }
}
