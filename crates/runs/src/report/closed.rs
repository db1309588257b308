//! The report on a bundle.

use std::path::Path;

use belay_records::Slug;
use belay_worktree::{Commit, Entry, RepoPath, Snapshot};

use super::{
    BundleSummary, CHANGED_SINCE, CheckReport, Extras, OWN_SETTINGS, Quiet, Report, StageReport,
};
use crate::{Error, FoundBundle, Outcome, Repo, Result, ReviewRecord, Source, VerifyRequest};

impl Repo {
    /// By its run's slug, or by its path anywhere.
    pub fn report_on_bundle(&self, name: &Path, extras: Extras) -> Result<Report> {
        let elsewhere = || {
            Some(Source::file(&self.location.dir, name))
                .filter(|_| self.location.dir.join(name).is_file())
        };
        let found = self
            .find_bundle(name)?
            .or_else(|| Some(FoundBundle::read(&elsewhere()?, name)));
        self.report_on_found(found, name, extras)
    }

    /// Of a bundle in `runs/archive` or imported, and no other file.
    pub fn report_on_archived(&self, slug: &Slug) -> Result<Report> {
        let name = slug.as_str().as_ref();
        self.report_on_found(self.find_bundle(name)?, name, Extras::default())
    }

    fn report_on_found(
        &self,
        found: Option<FoundBundle>,
        name: &Path,
        extras: Extras,
    ) -> Result<Report> {
        let found = found.ok_or_else(|| Error::NoBundle(name.display().to_string()))?;
        match found.problems.first() {
            Some(flaw) => Err(Error::InvalidDocument(flaw.to_string())),
            None => self.report_on(&found, extras),
        }
    }

    pub(super) fn report_on(&self, found: &FoundBundle, extras: Extras) -> Result<Report> {
        let (account, meta) = (BundleSummary::of(found), &found.bundle["meta"]);
        let ours = &meta["context"][crate::bundle::CONTEXT_KEY];
        let commit = |id: &serde_json::Value| self.worktree.revision(id.as_str()?);
        let own = commit(&meta["close_commit_sha"]);
        let closed = own.or_else(|| self.commit_that_brought(found));
        let verification = found
            .file
            .as_ref()
            .filter(|_| ours.is_object())
            .map(|file| {
                // The policy is the reader's. That of the bundle's own commit would vouch for itself.
                let request = VerifyRequest {
                    what: Some(std::path::absolute(file).map_err(Error::file(file))?),
                    at: closed.map(|commit| commit.id.to_string()),
                    ..VerifyRequest::default()
                };
                self.verify(&request, &mut Quiet)
            })
            .transpose()?;
        let is_verified = verification
            .as_ref()
            .is_some_and(|verification| verification.ok);
        let mut checks = Vec::new();
        for (position, (name, outcome)) in account.checks.iter().enumerate() {
            let stored = ours["receipts"][position]["receipt"]["runId"]
                .as_str()
                .and_then(|id| self.receipt(id).ok());
            let command = ours["receipts"][position]["receipt"]["route"]["command"].as_str();
            let is_pass = *outcome == Some(Outcome::Passed);
            let words = outcome.map_or("unknown", Outcome::words);
            let summary = if is_verified {
                words.to_owned()
            } else {
                format!("{words}, by the bundle's own account")
            };
            let (passed, summary) = match account.flaky.contains(name) {
                true => (
                    Some(false),
                    "flaky: it both passed and failed on this content".to_owned(),
                ),
                false => ((is_verified || !is_pass).then_some(is_pass), summary),
            };
            let check = CheckReport {
                passed,
                ..CheckReport::unproven(name, command.unwrap_or_default(), &summary)
            };
            checks.push(self.with_details(check, stored.as_ref(), extras)?);
        }
        let at = Snapshot::clean(closed);
        for check in self.config_in(&at).unwrap_or_default().declared() {
            if !checks.iter().any(|carried| carried.name == check.title()) {
                checks.push(CheckReport::unproven(
                    check.title(),
                    &self.redact(&check.definition.run)?,
                    "it has no receipt",
                ));
            }
        }
        let (mark, mut caveats) = (ours["review"]["id"].as_str(), Vec::new());
        caveats.extend(
            (account.is_forced && verification.is_none())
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
        let head = Snapshot::clean(self.worktree.head()?.commit);
        if closed.is_some() && self.differs(&at, &head, |path| !path.is_bundle())? {
            caveats.push(CHANGED_SINCE.to_owned());
        }
        if let Some(base) = commit(&ours["base"]).filter(|_| closed.is_some())
            && self.differs(&Snapshot::clean(Some(base)), &at, super::is_settings)?
        {
            caveats.push(OWN_SETTINGS.to_owned());
        }
        caveats.extend(
            verification.is_none().then(|| {
                "This is the bundle's own account: nothing in it was verified.".to_owned()
            }),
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
        let reviews = account.reviews.into_iter().map(stage).collect();
        Ok(Report {
            commit: meta["close_commit_sha"].as_str().map(str::to_owned),
            cost_usd: account.cost,
            verification,
            caveats,
            checks,
            reviews,
            round: mark
                .and_then(|id| self.manifest(&id.parse().ok()?).ok())
                .map(|round| super::shareable(round, extras)),
            notes: found.bundle["working_notes"].as_str().map(str::to_owned),
            ..Report::of(
                account.summary.run,
                account.summary.state,
                account.summary.branch,
                [account.summary.created_at, account.summary.updated_at],
            )
        })
    }

    /// The oldest of HEAD's latest commits that all have the bundle as it is, as after a squash.
    fn commit_that_brought(&self, found: &FoundBundle) -> Option<Commit> {
        let (path, head) = (
            RepoPath::new(found.path.as_deref()?)?,
            self.worktree.head().ok()?.commit?,
        );
        let entry = |commit: Commit| self.objects().committed(Some(commit), &path).ok();
        let now = entry(head).filter(|entry| *entry != Entry::Absent)?;
        let parent = |commit: &Commit| {
            self.worktree
                .commit(*self.worktree.parents(commit.id).ok()?.first()?)
                .ok()
        };
        std::iter::successors(Some(head), parent)
            .take_while(|commit| entry(*commit) == Some(now))
            .last()
    }

    pub(super) fn differs(
        &self,
        one: &Snapshot,
        other: &Snapshot,
        is_counted: impl Fn(&RepoPath) -> bool,
    ) -> Result<bool> {
        let changes = self.objects().compare(one, other)?;
        Ok(changes
            .iter()
            .any(|change| is_counted(&change.path) && !change.before.is_same_to_git(&change.after)))
    }
}
