//! Opening a pull request for a task that has converged. From then on it is served like any other.

use belay_forge::{NewPull, Since};
use belay_history::{lifecycle, steps};
use belay_records::Slug;
use belay_records::internal::control::{Item, Reason};
use belay_records::internal::text::one_line;
use belay_worktree::{Ancestry, GitId};

use super::description;
use crate::error::forge_problem::Problem;
use crate::feed::survey;
use crate::history::{Entry, TaskTerms};
use crate::item::{CLAIM_TIMEOUT, claim_name};
use crate::{Controller, Error, Result, base};

const TITLE_LIMIT: usize = 250;

/// A pull request that was opened for a task.
pub struct OpenedPull {
    pub number: u64,
    pub url: String,
}

/// Fails unless a task that begins at HEAD could become a pull request.
pub fn require_publishable(controller: &Controller) -> Result<()> {
    let head = controller.repo.worktree.head()?.commit;
    require_only_published_below(controller, head.map(|commit| commit.id))
}

/// Fails if Belay may not write to the forge, or if a task's branch would take along commits that
/// only this clone has: the one that it `began_at`, or the local default branch's.
fn require_only_published_below(controller: &Controller, began_at: Option<GitId>) -> Result<()> {
    let repo = &controller.repo;
    let link = controller.reader()?.link;
    link.require_writable(None)?;
    let name = base::name(repo);
    let published = link.fetch_branch(repo, &name)?;
    let own = lifecycle::default_branch(repo)?.and_then(|trunk| Some(trunk.tips.first()?.id));
    for commit in [began_at, own] {
        if repo.worktree.ancestry(commit, Some(published))? != Ancestry::Descends {
            return Err(Error::usage(
                format!("the pull request would publish commits of yours that origin/{name} lacks"),
                format!("Push {name} first, and begin the task on it."),
            ));
        }
    }
    Ok(())
}

/// Pushes the task's branch, and opens and labels its pull request. Returns `None` if the task has
/// not converged. Each write is looked for first, so it can be repeated after a failure.
pub fn open_pull_request(controller: &mut Controller, slug: &Slug) -> Result<Option<OpenedPull>> {
    let repo = &controller.repo;
    let run = belay_history::overview::overview_of(repo, slug)?.run;
    let _claim = repo.store().lock(&claim_name(&run), CLAIM_TIMEOUT)?;
    let (row, _) = survey::row_of_run(controller, slug, None)?;
    let Some(terms) = row.history.terms.clone() else {
        return Err(Error::usage(
            format!("{slug} is no task, so its branch is yours to push"),
            "`belay report --format markdown` writes a description.",
        ));
    };
    let commit = row.change_facts.as_ref().and_then(|facts| facts.commit);
    let Some(commit) = commit.filter(|_| row.decision.reason == Reason::Converged) else {
        return Ok(None);
    };
    require_only_published_below(
        controller,
        steps::numbered(repo, &run, 1)?
            .commit
            .map(|commit| commit.id),
    )?;

    let reader = controller.reader()?;
    let link = reader.link;
    reader.require_trusted_account()?;
    let branch = &terms.branch;
    if link.forge.branch(branch, Since::NOW)?.value != Some(commit.to_string()) {
        let pushed = link.origin(repo).push(
            commit,
            &format!("refs/heads/{branch}"),
            row.history.synced.as_deref(),
        );
        pushed.map_err(|error| {
            if error.to_string().contains("stale info") {
                Error::usage(
                    format!("origin has another branch called {branch}"),
                    "Delete it there, or give the task another --name.",
                )
            } else {
                Problem::of_git(error)
            }
        })?;
    }
    steps::append(
        repo,
        &run,
        &Entry::Synced {
            head: commit.to_string(),
        },
    )?;
    let open = link.forge.open_pulls(Since::NOW);
    open.gap.map_or(Ok(()), Err)?;
    let pull = match open
        .items
        .into_iter()
        .find(|pull| !pull.is_from_fork && pull.branch == *branch)
    {
        Some(pull) => pull,
        None => link.forge.open_pull(&NewPull {
            title: title(controller, commit)?.unwrap_or_else(|| branch.clone()),
            body: description::section(controller, &row)?,
            branch: branch.clone(),
            base: base::name(repo),
        })?,
    };
    let number = pull.issue.number;
    // The label comes first: a run whose pull request lacks it counts as given up.
    link.forge.add_label(number, &reader.settings.ready_label)?;
    let origin = Some(Item::PullRequest {
        repo: link.name(),
        number,
    });
    steps::append(
        repo,
        &run,
        &Entry::Served {
            terms: TaskTerms { origin, ..terms },
        },
    )?;
    controller.forge_cache.touch(number);
    Ok(Some(OpenedPull {
        number,
        url: pull.issue.url,
    }))
}

/// The subject of the task's first commit. The task's own text is a prompt, and stays private.
fn title(controller: &Controller, tip: GitId) -> Result<Option<String>> {
    let worktree = &controller.repo.worktree;
    let published = Vec::from_iter(lifecycle::origin_tip(&controller.repo).map(|tip| tip.id));
    let first = worktree.commits_beyond(tip, &published)?.pop();
    let message = first
        .map(|first| worktree.commit_message(first))
        .transpose()?;
    Ok(message.and_then(|message| Some(one_line(message.lines().next()?, TITLE_LIMIT))))
}
