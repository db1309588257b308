//! Bringing an admitted item's head into a worktree of its own.

use std::path::Path;

use belay_forge::Since;
use belay_records::Ticket;
use belay_runs::text::one_line;
use belay_runs::{Start, Workspace};
use belay_store::Kind;
use belay_worktree::GitId;

use super::remote::Remote;
use super::{Link, Problem};
use crate::history::Entry;
use crate::item::OpenItem;
use crate::{Controller, Error, Result, Row};

const TITLE_LIMIT: usize = 300;

impl Link {
    fn follow_default_branch(&self, workspace: &Workspace, since: Since) -> Result<()> {
        let has_moved = |name: &String| {
            Ok::<_, Error>(
                self.forge.branch(name, since)?.value
                    != workspace.origin_tip().map(|tip| tip.id.to_string()),
            )
        };
        let origin = self.origin(workspace);
        if workspace.worktree().origin_default_branch().is_none() {
            // A bad token or a rate limit is better told by the API.
            self.forge.account(since)?;
            origin.learn_default_branch().map_err(Problem::of_git)?;
        }
        match workspace.worktree().default_branch() {
            Some(name) if has_moved(&name)? => self.fetch_branch(workspace, &name).map(drop),
            _ => Ok(()),
        }
    }

    pub(super) fn fetch_branch(&self, workspace: &Workspace, name: &str) -> Result<GitId> {
        let fetched = self.origin(workspace).fetch(
            &format!("refs/heads/{name}"),
            &format!("refs/remotes/origin/{name}"),
        );
        fetched.map_err(Problem::of_git)
    }

    /// `from` is kept under a name of Belay's, so that git does not prune it.
    pub(super) fn fetch_for(
        &self,
        workspace: &Workspace,
        number: u64,
        from: &str,
    ) -> Result<GitId> {
        self.origin(workspace)
            .fetch(from, &format!("refs/belay/fetched/{number}"))
            .map_err(Problem::of_git)
    }
}

impl Controller {
    /// Fetches it if it has moved, since it has the settings. Without it, no item is served.
    pub(crate) fn follow_default_branch(&mut self) {
        if let Some(link) = self
            .link
            .as_ref()
            .filter(|link| link.may_write && self.memory.stale_base.is_none())
        {
            self.memory.stale_base = link
                .follow_default_branch(&self.workspace, self.memory.ages().lists())
                .err()
                .map(Problem::from);
        }
    }

    pub(super) fn check_out(&self, row: &Row, remote: &Remote) -> Result<String> {
        let (reader, workspace, slug) = (self.reader()?, &self.workspace, remote.slug());
        let (link, number) = (reader.link, remote.source.number);
        if row.run.is_none() && workspace.store().run_named(&slug)?.is_some() {
            let cause =
                format!("a run of your own is called {slug}; serve this item from another clone");
            return Err(belay_runs::Error::usage(cause, "").into());
        }
        let base = link.fetch_branch(
            workspace,
            reader
                .default_branch
                .as_deref()
                .ok_or(Error::NoDefaultBranch)?,
        )?;
        let parked = remote
            .ledger
            .parked
            .as_ref()
            .filter(|_| remote.ledger.head == remote.head && row.history.author.is_some());
        let wanted = parked.or(remote.head.as_ref());
        let commit = match (parked, wanted) {
            (Some(_), _) => link.fetch_for(workspace, number, &remote.parking())?,
            (_, Some(_)) if remote.is_from_fork() => {
                link.fetch_for(workspace, number, &format!("refs/pull/{number}/head"))?
            }
            (_, Some(_)) => link.fetch_branch(workspace, &remote.branch())?,
            (_, None) => base,
        };
        // Only what was admitted may reach a worktree.
        if wanted.is_some_and(|wanted| *wanted != commit.to_string()) {
            return Ok("not checked out, since its head has moved".to_owned());
        }
        let dir = row.task_dir.as_deref().unwrap_or(Path::new(""));
        let start = Start {
            goal: Some(one_line(&remote.source.title, TITLE_LIMIT))
                .filter(|title| !title.is_empty()),
            ticket: remote
                .is_from_issue()
                .then(|| format!("{}#{number}", link.repo).parse::<Ticket>().ok())
                .flatten(),
            epic: None,
            slug,
        };
        let run = workspace.open_apart(start, dir, &remote.own_branch(), commit)?;
        if row.run.is_none() {
            self.take_news(row, &run)?;
        }
        // A branch that has outlived its worktree may have commits that were never pushed.
        if !(row.history.goes_on_from(remote) && row.history.author.is_some()) {
            OpenItem::open(dir, run.clone(), &self.settings)?
                .workspace
                .follow(commit)?;
        }
        workspace.append(
            &run,
            Kind::Control,
            &Entry::Synced {
                head: remote.head.clone().unwrap_or_default(),
            },
        )?;
        Ok(format!("checked out {:.7}", commit.to_string()))
    }
}
