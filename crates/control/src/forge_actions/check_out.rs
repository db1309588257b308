//! Fetching from a forge, and checking an admitted item's head out into a worktree of its own.

use std::path::Path;

use belay_forge::Since;
use belay_history::checkpoint::Start;
use belay_history::repo::Repo;
use belay_history::{lifecycle, steps};
use belay_records::Ticket;
use belay_records::internal::text::one_line;
use belay_worktree::GitId;

use crate::error::forge_problem::Problem;
use crate::forge::item::ForgeItem;
use crate::forge::link::Link;
use crate::forge::worktree;
use crate::history::Entry;
use crate::item::OpenItem;
use crate::{Controller, Error, Result, Row};

const TITLE_LIMIT: usize = 300;

impl Link {
    fn follow_default_branch(&self, repo: &Repo, since: Since) -> Result<()> {
        let has_moved = |name: &String| {
            Ok::<_, Error>(
                self.forge.branch(name, since)?.value
                    != lifecycle::origin_tip(repo).map(|tip| tip.id.to_string()),
            )
        };
        let origin = self.origin(repo);
        if repo.worktree().origin_default_branch().is_none() {
            // The API reports a bad token or a rate limit more clearly than git does.
            self.forge.account(since)?;
            origin.fetch_default_branch().map_err(Problem::of_git)?;
        }
        match repo.worktree().default_branch() {
            Some(name) if has_moved(&name)? => self.fetch_branch(repo, &name).map(drop),
            _ => Ok(()),
        }
    }

    pub(super) fn fetch_branch(&self, repo: &Repo, name: &str) -> Result<GitId> {
        let fetched = self.origin(repo).fetch(
            &format!("refs/heads/{name}"),
            &format!("refs/remotes/origin/{name}"),
        );
        fetched.map_err(Problem::of_git)
    }

    /// Fetches the ref `from` into `refs/belay/`, so that git does not prune its commits.
    pub(super) fn fetch_for(&self, repo: &Repo, number: u64, from: &str) -> Result<GitId> {
        self.origin(repo)
            .fetch(from, &format!("refs/belay/fetched/{number}"))
            .map_err(Problem::of_git)
    }
}

/// Fetches the default branch if it has moved. It has the settings, so a failure stops all items.
pub(crate) fn follow_default_branch(controller: &mut Controller) {
    if let Some(link) = controller
        .link
        .as_ref()
        .filter(|link| link.may_write && controller.forge_cache.stale_base.is_none())
    {
        controller.forge_cache.stale_base = link
            .follow_default_branch(&controller.repo, controller.forge_cache.ages().lists())
            .err()
            .map(Problem::from);
    }
}

pub(super) fn check_out(
    controller: &Controller,
    row: &Row,
    forge_item: &ForgeItem,
) -> Result<String> {
    let reader = controller.reader()?;
    let repo = &controller.repo;
    let slug = row.slug().cloned().unwrap_or_else(|| forge_item.slug());
    let branch = row
        .branch
        .clone()
        .unwrap_or_else(|| forge_item.own_branch());
    let link = reader.link;
    let number = forge_item.source.number;
    if row.run.is_none() && repo.store().run_named(&slug)?.is_some() {
        let cause =
            format!("a run of your own is called {slug}; serve this item from another clone");
        return Err(belay_history::Error::usage(cause, "").into());
    }
    let base = link.fetch_branch(
        repo,
        reader
            .default_branch
            .as_deref()
            .ok_or(Error::NoDefaultBranch)?,
    )?;
    let parked = forge_item
        .ledger
        .parked
        .as_ref()
        .filter(|_| forge_item.ledger.head == forge_item.head && row.history.author.is_some());
    let wanted = parked.or(forge_item.head.as_ref());
    let commit = match (parked, wanted) {
        (Some(_), _) => link.fetch_for(repo, number, &forge_item.parking_ref())?,
        (_, Some(_)) if forge_item.is_from_fork() => {
            link.fetch_for(repo, number, &format!("refs/pull/{number}/head"))?
        }
        (_, Some(_)) => link.fetch_branch(repo, &forge_item.branch())?,
        (_, None) => base,
    };
    // Only what was admitted may reach a worktree.
    if wanted.is_some_and(|wanted| *wanted != commit.to_string()) {
        return Ok("not checked out, since its head has moved".to_owned());
    }
    let dir = row.task_dir.as_deref().unwrap_or(Path::new(""));
    let start = Start {
        goal: Some(one_line(&forge_item.source.title, TITLE_LIMIT))
            .filter(|title| !title.is_empty()),
        ticket: forge_item
            .is_from_issue()
            .then(|| format!("{}#{number}", link.repo).parse::<Ticket>().ok())
            .flatten(),
        epic: None,
        slug,
    };
    let run = worktree::open_run(repo, start, dir, &branch, commit)?;
    if row.run.is_none() {
        super::append_forge_entries(&controller.repo, row, &run)?;
    }
    // A branch that has outlived its worktree may have commits that were never pushed.
    if !(row.history.continues_from(forge_item) && row.history.author.is_some()) {
        worktree::follow(
            &OpenItem::open(dir, run.clone(), &controller.settings)?.repo,
            commit,
        )?;
    }
    steps::append(
        repo,
        &run,
        &Entry::Synced {
            head: forge_item.head.clone().unwrap_or_default(),
        },
    )?;
    Ok(format!("checked out {:.7}", commit.to_string()))
}
