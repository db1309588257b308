//! The report on a bundle.

use std::path::Path;

use belay_documents::source::Source;
use belay_evidence::receipt;
use belay_evidence::receipt::documents::Outcome;
use belay_history::repo::Repo;
use belay_history::{committed_text, redaction};
use belay_records::Slug;
use belay_review::record::ReviewRecord;
use belay_review::round;
use belay_worktree::{Commit, RepoPath, Snapshot};

use super::archive::BundleSummary;
use super::{CHANGED_SINCE, CheckReport, Extras, OWN_SETTINGS, Quiet, Report, StageReport};
use crate::imports::bundles::{self, FoundBundle};
use crate::verify::archive::commits_that_brought;
use crate::verify::{self, VerifyRequest};
use crate::{Error, Result, bundle, report};

/// Reports on the bundle that `name` gives: a run's slug, or the path of any file.
pub fn report_on_bundle(repo: &Repo, name: &Path, extras: Extras) -> Result<Report> {
    let elsewhere = || {
        let is_file = repo.location.dir.join(name).is_file();
        is_file.then(|| Source::file(&repo.location.dir, name))
    };
    let found =
        bundles::find_bundle(repo, name)?.or_else(|| Some(FoundBundle::read(&elsewhere()?, name)));
    report_on_found(repo, found, name, extras)
}

/// Reports on the bundle of `slug` in `runs/archive` or among the imports. It reads no other file.
pub fn report_on_archived(repo: &Repo, slug: &Slug) -> Result<Report> {
    let name = slug.as_str().as_ref();
    report_on_found(
        repo,
        bundles::find_bundle(repo, name)?,
        name,
        Extras::default(),
    )
}

fn report_on_found(
    repo: &Repo,
    found: Option<FoundBundle>,
    name: &Path,
    extras: Extras,
) -> Result<Report> {
    let found = found.ok_or_else(|| Error::NoBundle(name.display().to_string()))?;
    match found.problems.first() {
        Some(diagnostic) => Err(Error::InvalidDocument(diagnostic.to_string())),
        None => report_on(repo, &found, extras),
    }
}

pub(super) fn report_on(repo: &Repo, found: &FoundBundle, extras: Extras) -> Result<Report> {
    let claims = BundleSummary::of(found);
    let meta = &found.bundle["meta"];
    let ours = &meta["context"][bundle::CONTEXT_KEY];
    let commit = |id: &serde_json::Value| repo.worktree.revision(id.as_str()?);
    let own = commit(&meta["close_commit_sha"]);
    let closed = own.or_else(|| commit_that_brought(repo, found));
    let verification = found
        .file
        .as_ref()
        .filter(|_| ours.is_object())
        .map(|file| {
            // Use the reader's policy: one from the bundle's own commit would vouch for itself.
            let request = VerifyRequest {
                what: Some(std::path::absolute(file).map_err(Error::file(file))?),
                at: closed.map(|commit| commit.id.to_string()),
                ..VerifyRequest::default()
            };
            verify::verify(repo, &request, &mut Quiet)
        })
        .transpose()?;
    let is_verified = verification
        .as_ref()
        .is_some_and(|verification| verification.ok);
    let mut checks = Vec::new();
    for (position, (name, outcome)) in claims.checks.iter().enumerate() {
        let stored = ours["receipts"][position]["receipt"]["runId"]
            .as_str()
            .and_then(|id| receipt::by_id(repo, id).ok());
        let command = ours["receipts"][position]["receipt"]["route"]["command"].as_str();
        let is_pass = *outcome == Some(Outcome::Passed);
        let words = outcome.map_or("unknown", Outcome::words);
        let summary = if is_verified {
            words.to_owned()
        } else {
            format!("{words}, by the bundle's own account")
        };
        let (passed, summary) = if claims.flaky.contains(name) {
            (
                Some(false),
                "flaky: it both passed and failed on this content".to_owned(),
            )
        } else {
            ((is_verified || !is_pass).then_some(is_pass), summary)
        };
        let check = CheckReport {
            passed,
            ..CheckReport::unproven(name, command.unwrap_or_default(), &summary)
        };
        checks.push(report::with_details(
            repo,
            check,
            stored.as_ref(),
            &[],
            extras,
        )?);
    }
    let at = Snapshot::clean(closed);
    for check in committed_text::config_in(repo, &at)
        .unwrap_or_default()
        .declared()
    {
        if !checks.iter().any(|carried| carried.name == check.title()) {
            checks.push(CheckReport::unproven(
                check.title(),
                &redaction::redact(repo, &check.definition.run)?,
                "it has no receipt",
            ));
        }
    }
    let mark = ours["review"]["id"].as_str();
    let mut caveats = Vec::new();
    caveats.extend(
        (claims.is_forced && verification.is_none())
            .then(|| "It was closed with --force.".to_owned()),
    );
    if verification.is_some() && own.is_none() {
        let other = closed.map_or("HEAD".to_owned(), |commit| {
            format!("commit {:.10}, which brought it here", commit.id)
        });
        caveats.push(format!(
            "The commit that it closed is not in this clone, so it was compared with {other}."
        ));
    }
    let head = Snapshot::clean(repo.worktree.head()?.commit);
    if closed.is_some() && differs(repo, &at, &head, |path| !path.is_bundle())? {
        caveats.push(CHANGED_SINCE.to_owned());
    }
    if let Some(base) = commit(&ours["base"])
        && closed.is_some()
        && differs(repo, &Snapshot::clean(Some(base)), &at, report::is_settings)?
    {
        caveats.push(OWN_SETTINGS.to_owned());
    }
    caveats.extend(
        verification
            .is_none()
            .then(|| "This is the bundle's own account: nothing in it was verified.".to_owned()),
    );
    let reviews = verification.as_ref().map_or(&[][..], |it| &it.reviews);
    let stage = |(stage, rounds): (String, Vec<_>)| {
        let is_last = |review: &ReviewRecord| {
            review.fresh && review.stage == stage && rounds.last() == Some(&review.verdict)
        };
        StageReport {
            fresh: is_verified && reviews.iter().any(is_last),
            stage,
            rounds,
        }
    };
    let reviews = claims.reviews.into_iter().map(stage).collect();
    Ok(Report {
        commit: meta["close_commit_sha"].as_str().map(str::to_owned),
        cost_usd: claims.cost,
        authors: serde_json::from_value(ours["authors"].clone()).unwrap_or_default(),
        verification,
        caveats,
        checks,
        reviews,
        round: mark
            .and_then(|id| round::manifest(repo, &id.parse().ok()?).ok())
            .map(|round| report::shareable(round, extras)),
        notes: found.bundle["working_notes"].as_str().map(str::to_owned),
        ..Report::of(
            claims.summary.run,
            claims.summary.state,
            claims.summary.branch,
            claims.summary.created_at,
            claims.summary.updated_at,
        )
    })
}

/// The commit in HEAD's history that brought the bundle, as after a squash.
fn commit_that_brought(repo: &Repo, found: &FoundBundle) -> Option<Commit> {
    let path = RepoPath::new(found.path.as_deref()?)?;
    let head = repo.worktree.head().ok()?.commit?;
    commits_that_brought(repo, head, [path])
        .ok()?
        .into_values()
        .next()
}

/// Whether the two snapshots differ, to git, in a path that `is_counted`.
pub(super) fn differs(
    repo: &Repo,
    one: &Snapshot,
    other: &Snapshot,
    is_counted: impl Fn(&RepoPath) -> bool,
) -> Result<bool> {
    let changes = repo.objects().compare(one, other)?;
    Ok(changes
        .iter()
        .any(|change| is_counted(&change.path) && !change.before.is_same_to_git(&change.after)))
}
