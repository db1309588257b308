//! One item, opened in its own worktree with the base branch's settings.

use std::time::Duration;

use belay_history::clock::now;
use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::{Location, Repo};
use belay_history::{base_config, current, open, steps};
use belay_records::Slug;
use belay_records::internal::control::Time;
use belay_records::internal::text::one_line;
use belay_review::base::Baseline;
use belay_store::Run;

use crate::Result;
use crate::history::{Entry, ItemHistory};
use crate::settings::Settings;
use crate::team_worker::lease::Lease;

const DETAIL_LIMIT: usize = 2000;
/// How long to wait for a claim. A reader holds one for an instant to test whether it is held.
pub(crate) const CLAIM_TIMEOUT: Duration = Duration::from_millis(200);

pub(crate) struct OpenItem<'a> {
    pub repo: Repo,
    pub run: Run,
    pub settings: &'a Settings,
    pub baseline: Baseline,
    /// The item's lease, if the controller is a team worker.
    pub lease: Option<&'a Lease>,
}

/// The name of the lock (the *claim*) that a controller holds while it works on `run`.
pub(crate) fn claim_name(run: &Run) -> String {
    format!("drive {}", run.uid)
}

pub(crate) fn current_time() -> Time {
    now().into()
}

pub(crate) fn random() -> u64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    high ^ low
}

impl<'a> OpenItem<'a> {
    pub fn open(root: &std::path::Path, run: Run, settings: &'a Settings) -> Result<Self> {
        let location = Location {
            dir: root.to_owned(),
            run: Some(run.slug.clone()),
        };
        let mut repo = open::existing(&location, std::rc::Rc::new(()))?;
        let history = ItemHistory::of(&repo, &run)?;
        if let Some(branch) = history.task_branch() {
            repo = open::for_task(&location, branch)?;
        }
        base_config::adopt(&mut repo, &settings.base, history.criteria());
        Ok(Self {
            repo,
            run,
            settings,
            lease: None,
            baseline: history.baseline(),
        })
    }

    pub fn slug(&self) -> &Slug {
        &self.run.slug
    }

    pub fn history(&self) -> Result<ItemHistory> {
        ItemHistory::of(&self.repo, &self.run)
    }

    pub fn record(&self, entry: &Entry) -> Result<()> {
        Ok(steps::append(&self.repo, &self.run, entry)?)
    }

    /// Pushes what was recorded to the team, if any. It fails if this worker has lost the lease.
    pub fn publish(&self) -> Result<()> {
        self.lease.map_or(Ok(()), |lease| lease.publish(&self.repo))
    }

    /// Redacts untrusted text and cuts it to one line, so that it can be stored.
    pub fn detail(&self, text: &str) -> Result<String> {
        if text.is_empty() {
            return Ok(String::new());
        }
        let screen = TextScreen::new(&self.repo)?;
        Ok(one_line(&screen.redact(text), DETAIL_LIMIT))
    }
}

/// Fails while a controller works on a run in this worktree. Otherwise an author could start a
/// review and choose its own reviewers.
pub fn refuse_while_driven(repo: &Repo) -> Result<()> {
    match current::runs_here(repo)?
        .into_iter()
        .find(|run| repo.store().is_locked(&claim_name(run)))
    {
        Some(run) => Err(crate::Error::BeingDriven(run.slug)),
        None => Ok(()),
    }
}
