//! The controller's operations on a run's worktree: opening and copying it.

use std::collections::BTreeSet;
use std::path::Path;

use belay_evidence::receipt::documents::{InputsDocument, ResultDocument};
use belay_evidence::receipt::{NewReceipt, StoredReceipt};
use belay_evidence::{inputs, receipt};
use belay_history::checkpoint::Start;
use belay_history::config::checks::{Check, CheckDefinition};
use belay_history::redaction::Privacy;
use belay_history::repo::{Location, Repo};
use belay_history::run_names::random_name;
use belay_history::step::Cause;
use belay_history::{checkpoint, open, pinned_step, run_names, scan, work};
use belay_records::{RouteKind, Slug};
use belay_review::base::Baseline;
use belay_review::change;
use belay_screen::files::{Outgoing, Screen};
use belay_store::Run;
use belay_worktree::{GitId, Patch, RepoPath, Scratch};

use crate::{Error, Result};

pub fn validate_task(repo: &Repo, goal: &str) -> Result<()> {
    if goal.trim().is_empty() {
        return Err(Error::usage(
            "the task is empty",
            "Say what to do: --task \"Add retries\".",
        ));
    }
    checkpoint::validate_goal(goal)?;
    if repo.worktree.head()?.commit.is_none() {
        return Err(Error::usage(
            "a task branches from a commit, and there is none here",
            "Make the first commit, after `git init` if need be.",
        ));
    }
    Ok(())
}

/// Opens a run on a new branch from HEAD, in a new worktree under `parent`. Without a `name` it
/// gets a random one, which reveals nothing of `goal`.
pub fn open_task(
    repo: &Repo,
    goal: &str,
    name: Option<&Slug>,
    parent: &Path,
    taken: &[Slug],
) -> Result<Slug> {
    let is_taken = |slug: &Slug| {
        let name = slug.as_str();
        taken.contains(slug)
            || repo.worktree.has_branch(name)
            || parent.join(name).symlink_metadata().is_ok()
    };
    let wanted = name.cloned().unwrap_or_else(|| random_name("task"));
    let slug = run_names::free_slug(repo, &wanted, is_taken)?;
    std::fs::create_dir_all(parent).map_err(Error::file(parent))?;
    let dir = parent.join(slug.as_str());
    repo.worktree.branch_off(&dir, slug.as_str())?;
    let start = Start {
        slug: slug.clone(),
        goal: Some(goal.to_owned()),
        ticket: None,
        epic: None,
    };
    checkpoint::start(
        &open::or_create(&Location { dir, run: None }, repo.progress.clone())?,
        start,
    )?;
    Ok(slug)
}

/// Whether the worktree has uncommitted work, which a new task would not get.
pub fn has_uncommitted_work(repo: &Repo) -> Result<bool> {
    let scan = scan::read_only(repo, None)?;
    Ok(!work::uncommitted_work(repo, &scan).is_empty())
}

pub fn commit_with_line(repo: &Repo, line: &str) -> Result<Option<GitId>> {
    Ok(repo.worktree.find_commit_with_line(line)?)
}

/// A disposable copy of the files, and the run's change as a diff, both screened for secrets.
pub fn copy_for_reading(repo: &Repo, run: &Run, baseline: Baseline) -> Result<(Scratch, String)> {
    let mut scan = pinned_step::take(repo, Cause::BeforeReview)?
        .since_step
        .scan;
    let change = change::own_change(repo, run, &mut scan, None, baseline)?;
    let screen = Screen::new(repo, &Outgoing::new(run, &change.base, &change.captured))?;
    let mut diff = String::new();
    let mut sent = Vec::new();
    for file in &change.changes {
        match screen.privacy_of_change(&file.path, &change.captured)? {
            Some(why) => diff += &withheld_patch(&file.path, why),
            None => sent.push(file.clone()),
        }
    }
    change::each_own_patch(repo, &change, &sent, Patch::USUAL_CONTEXT, |_, patch| {
        diff += &patch.to_text();
        Ok(())
    })?;
    let mut scratch = Scratch::new(&repo.worktree)?;
    scratch.check_out(&repo.objects(), &scan.snapshot)?;
    // The role's own scripts are among the other files, and must run as they are.
    let changed: BTreeSet<_> = sent.iter().map(|file| &file.path).collect();
    screen.scrub(
        scratch.root(),
        |path| change.from_before.contains(path),
        |path| changed.contains(path),
    )?;
    Ok((scratch, screen.text.redact(&diff)))
}

/// Stores an accuracy receipt in the current run. `command` says what was measured.
pub fn store_accuracy(
    repo: &Repo,
    command: String,
    result: ResultDocument,
) -> Result<StoredReceipt> {
    let pinned_step = pinned_step::take(repo, Cause::Checkpoint)?;
    let check = Check::new(
        None,
        CheckDefinition {
            run: command,
            ..CheckDefinition::default()
        },
        &repo.config.reports(),
    );
    let evidence = NewReceipt {
        kind: RouteKind::Accuracy,
        inputs: InputsDocument::new(
            repo,
            &check,
            &pinned_step.pinned,
            inputs::inputs(repo, &check, &pinned_step.pinned)?,
        )?,
        result,
        output: None,
        missing: Vec::new(),
    };
    Ok(receipt::store_receipt(
        repo,
        &pinned_step.run,
        pinned_step.step,
        evidence,
    )?)
}

fn withheld_patch(path: &RepoPath, why: Privacy) -> String {
    let before = path.quoted_after("a/");
    let after = path.quoted_after("b/");
    format!(
        "diff --git {before} {after}\nNot shown: {}\n",
        why.explanation()
    )
}
