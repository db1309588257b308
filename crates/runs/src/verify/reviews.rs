//! Checking a bundle's reviews against the policy.

use belay_history::repo::Repo;
use belay_history::{committed_text, current, scan};
use belay_records::{Bundle, Verdict};
use belay_review::base::Baseline;
use belay_review::policy::{BindingRole, ReviewPolicy};
use belay_review::record::{ReviewRecord, describe_failures};
use belay_review::{change, closing};
use belay_worktree::{Ancestry, Commit, GitId, RepoPath, Snapshot};

use super::file::BundleClaims;
use super::{FindingCode, Verification};
use crate::Result;
use crate::bundle::Context;

/// A bundle's reviews. One of release 0.1.0 has only its council's verdict, and each stage's last.
pub(super) fn reviews_in(bundle: &Bundle, context: &Context) -> Vec<ReviewRecord> {
    if let Some(reviews) = &context.reviews {
        return reviews.clone();
    }
    let council = context.review.iter().map(|mark| ReviewRecord {
        id: Some(mark.id.to_string()),
        ..ReviewRecord::new("code", mark.verdict, true)
    });
    let failed = bundle.review_history.iter().filter(|stage| {
        stage.final_verdict == Verdict::Fail && (stage.stage != "code" || context.review.is_none())
    });
    let failed = failed.map(|stage| ReviewRecord::new(&stage.stage, Verdict::Fail, false));
    council.chain(failed).collect()
}

/// Adds a finding for each unmet review rule. Returns whether `subject` needs any review.
pub(super) fn judge_reviews(
    repo: &Repo,
    report: &mut Verification,
    BundleClaims {
        context, reviews, ..
    }: &BundleClaims,
    policy_at: Option<(&str, Commit)>,
    subject: &Snapshot,
) -> Result<bool> {
    let policy = match policy_at {
        Some(_) => ReviewPolicy::read(|name| Ok(committed_text::text_at(repo, policy_at, name)?))?,
        None => ReviewPolicy::of_worktree(repo)?,
    };
    let mut unmet = Vec::from_iter(policy.unmet_by_council(reviews));
    let mut is_required = policy.council.is_some();
    if context.reviews.is_some() {
        let paths = if policy.roles.is_empty() {
            None
        } else {
            paths_since(repo, context.base, subject)?
        };
        let is_concerned =
            |role: &&BindingRole| paths.as_ref().is_none_or(|paths| role.has_in_scope(paths));
        let mut roles = policy.roles.iter().filter(is_concerned).peekable();
        is_required |= roles.peek().is_some();
        let roles = roles.filter(|role| !context.exempt_roles.contains(role));
        unmet.extend(roles.filter_map(|role| policy.unmet_by_role(role, reviews)));
        if let Some(((name, trusted), base)) = policy_at.zip(context.base)
            && is_required
            && has_unreviewed_commits(repo, trusted, base, subject)?
        {
            unmet.push(format!(
                "only the change since {base:.10} was reviewed, and {name} lacks that commit"
            ));
        }
    } else if is_required || !policy.roles.is_empty() {
        let remark =
            "it is from a release that recorded neither who reviewed nor the roles' verdicts";
        report.remarks.push(remark.to_owned());
    }
    for message in unmet {
        report.add_finding(FindingCode::ReviewNotPassing, message);
    }
    report.remarks.extend(describe_failures(reviews));
    report.reviews.clone_from(reviews);
    Ok(is_required)
}

/// The paths other than bundles that changed since `base`. `None` if this clone lacks `base`.
fn paths_since(
    repo: &Repo,
    base: Option<GitId>,
    subject: &Snapshot,
) -> Result<Option<Vec<RepoPath>>> {
    if base.is_some_and(|base| !repo.worktree.has_commit(base)) {
        return Ok(None);
    }
    let base = Snapshot::clean(base.map(|base| repo.worktree.commit(base)).transpose()?);
    let changes = repo.objects().compare(&base, subject)?.into_iter();
    let paths = changes.map(|change| change.path);
    Ok(Some(paths.filter(|path| !path.is_bundle()).collect()))
}

/// Whether `subject` brings work from before the run's `base` that is on neither `trusted` nor
/// the default branch, as when a run is started halfway through a change.
fn has_unreviewed_commits(
    repo: &Repo,
    trusted: Commit,
    base: GitId,
    subject: &Snapshot,
) -> Result<bool> {
    let worktree = &repo.worktree;
    let tip = subject.commit.map(|commit| commit.id);
    let has =
        |newer, older| -> Result<_> { Ok(worktree.ancestry(older, newer)? == Ancestry::Descends) };
    if !has(tip, Some(base))? {
        return Ok(false);
    }
    let default = worktree.default_branch().map(|name| worktree.tips(&name));
    for other in default.transpose()?.unwrap_or_default() {
        if has(Some(other.id), Some(base))? && !has(Some(other.id), tip)? {
            return Ok(false);
        }
    }
    let Some(fork) = worktree.merge_base(trusted.id, base)? else {
        return Ok(false);
    };
    let earlier = paths_since(
        repo,
        Some(fork),
        &Snapshot::clean(Some(worktree.commit(base)?)),
    )?;
    Ok(earlier.is_some_and(|paths| !paths.is_empty()))
}

/// A sentence for each FAIL that the current run has, for a verification without a bundle.
pub(super) fn failed_reviews(repo: &Repo) -> Result<Vec<String>> {
    let run = current::current_run(repo)?;
    let records = closing::review_records(repo, &run, || {
        change::own_change(
            repo,
            &run,
            &mut scan::read_only(repo, &run)?,
            None,
            Baseline::Local,
        )
    })?;
    Ok(describe_failures(&records))
}
