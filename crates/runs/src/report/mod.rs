//! A run, told to someone who was not there.

mod archive;
mod file;

use std::path::Path;

use belay_council::{Manifest, Usd};
use belay_records::{Slug, Verdict};
use belay_store::{Kind, Mark, Run};
use belay_worktree::{ChangeKind, Line};
use jiff::Timestamp;
use serde::Serialize;

pub use self::archive::Account;
pub use self::file::REPORT_MARK;
use crate::{
    CheckState, Error, FoundBundle, Listener, Outcome, Prompt, Result, Source, State, StepRef,
    Stored, TestStatus, Verification, Verify, Workspace,
};

const FILES_LISTED: usize = 300;
const OUTPUT_KEPT: usize = 64 << 10;

/// What a report leaves out unless asked.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extras {
    pub prompts: bool,
    pub output: bool,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub run: Slug,
    pub state: State,
    pub goal: Option<String>,
    pub branch: Option<String>,
    /// The commit that its bundle closed.
    pub commit: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// `None` where only the bundle is known.
    pub steps: Option<u32>,
    pub cost_usd: Option<Usd>,
    /// Of its bundle, at the commit that it closed if that is here.
    pub verification: Option<Verification>,
    /// What a reader must know before trusting the rest.
    pub caveats: Vec<String>,
    pub checks: Vec<CheckReport>,
    pub reviews: Vec<StageReport>,
    /// The round that the verdict rests on.
    #[serde(skip)]
    pub round: Option<Manifest>,
    pub files: Vec<FileReport>,
    pub files_changed: usize,
    pub notes: Option<String>,
    pub prompts: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckReport {
    pub name: String,
    /// `None` if it says nothing certain about the content.
    pub passed: Option<bool>,
    pub summary: String,
    pub failed_tests: Vec<String>,
    pub output: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct StageReport {
    pub stage: String,
    pub rounds: Vec<Verdict>,
    /// Whether the last is known to be about the content.
    pub fresh: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct FileReport {
    pub path: String,
    pub change: ChangeKind,
    pub added: usize,
    pub removed: usize,
}

struct Quiet;

impl Listener for Quiet {
    fn starting(&mut self, _: &str, _: &str) {}

    fn output(&mut self, _: &[u8]) {}

    fn is_cancelled(&self) -> bool {
        false
    }
}

impl Workspace {
    /// Without a replay, so nothing is run.
    pub fn verify_quietly(&self, what: &Path, at: Option<String>) -> Result<Verification> {
        self.verify(
            &Verify {
                what: Some(what.to_owned()),
                policy: at.clone(),
                at,
                ..Verify::default()
            },
            &mut Quiet,
        )
    }

    /// Of the current run. Call it in the run's own worktree, if that still exists.
    pub fn report(&self, extras: Extras) -> Result<Report> {
        let run = self.current_run()?;
        let last = self.last_step(&run)?;
        let state = self.state(&run, &last)?;
        let bundle = self.find_bundle(run.slug.as_str().as_ref())?;
        let is_own = |found: &FoundBundle| {
            state == State::Closed
                && found.bundle["meta"]["context"][crate::bundle::CONTEXT_KEY]["run"] == run.uid
        };
        let is_here = self.resident()?.run.as_ref() == Some(&run.slug);
        let mut report = match bundle.filter(is_own) {
            Some(found) => self.report_on(&found, extras)?,
            None => self.report_on_evidence(&run, is_here, extras)?,
        };
        if is_here && report.verification.is_some() {
            let since = self
                .diff(Some(&StepRef::Last), None, &crate::Selection::Everything)?
                .changes;
            report.caveats.extend(since.iter().any(|change| !change.path.is_bundle()).then(|| {
                "Its files have changed since it was closed. This says nothing of the later work.".to_owned()
            }));
        }
        let until = (!is_here || report.verification.is_some()).then_some(StepRef::Last);
        let mut comparison = self.diff(None, until.as_ref(), &crate::Selection::Everything)?;
        report.files_changed = comparison.changes.len();
        comparison.changes.truncate(FILES_LISTED);
        self.each_patch(&comparison, |change, patch| -> Result<()> {
            let (added, removed) = (patch.count(Line::Added), patch.count(Line::Removed));
            report.files.push(FileReport {
                path: change.path.to_string(),
                change: change.kind(),
                added,
                removed,
            });
            Ok(())
        })?;
        if extras.prompts {
            report.prompts = self
                .store()
                .entries::<Prompt>(run.id, Kind::Prompt)?
                .into_iter()
                .map(|prompt| prompt.text)
                .collect();
        }
        let goal = self
            .last_marked(&run, Mark::Narrative)?
            .and_then(|step| step.checkpoint.soft)
            .map(|soft| soft.goal);
        Ok(Report {
            state,
            goal,
            steps: Some(last.number),
            updated_at: last.at(),
            ..report
        })
    }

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

    fn report_on(&self, found: &FoundBundle, extras: Extras) -> Result<Report> {
        let (account, meta) = (Account::of(found), &found.bundle["meta"]);
        let ours = &meta["context"][crate::bundle::CONTEXT_KEY];
        let closed = meta["close_commit_sha"]
            .as_str()
            .filter(|id| self.worktree.revision(id).is_some());
        let verification = found
            .file
            .as_ref()
            .filter(|_| ours.is_object())
            .map(|file| {
                self.verify_quietly(
                    &std::path::absolute(file).map_err(Error::file(file))?,
                    closed.map(str::to_owned),
                )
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
            let is_pass = *outcome == Some(Outcome::Passed);
            let words = outcome.map_or("unknown", Outcome::words);
            let summary = if is_verified {
                words.to_owned()
            } else {
                format!("{words}, by the bundle's own account")
            };
            checks.push(self.check_report(
                name.clone(),
                (is_verified || !is_pass).then_some(is_pass),
                summary,
                stored.as_ref(),
                extras,
            )?);
        }
        let (mark, mut caveats) = (ours["review"]["id"].as_str(), Vec::new());
        caveats.extend(
            account
                .is_forced
                .then(|| "It was closed with --force.".to_owned()),
        );
        caveats.extend(
            verification.is_none().then(|| {
                "This is the bundle's own account: nothing in it was verified.".to_owned()
            }),
        );
        let stage = |(stage, rounds): (String, Vec<_>)| StageReport {
            fresh: stage == "code" && mark.is_some() && is_verified,
            stage,
            rounds,
        };
        Ok(Report {
            commit: meta["close_commit_sha"].as_str().map(str::to_owned),
            cost_usd: account.cost,
            verification,
            caveats,
            checks,
            reviews: account.reviews.into_iter().map(stage).collect(),
            round: mark.and_then(|id| self.manifest(&id.parse().ok()?).ok()),
            notes: found.bundle["working_notes"].as_str().map(str::to_owned),
            ..Report::of(
                account.summary.run,
                account.summary.state,
                account.summary.branch,
                [account.summary.created_at, account.summary.updated_at],
            )
        })
    }

    fn report_on_evidence(&self, run: &Run, is_here: bool, extras: Extras) -> Result<Report> {
        self.require_config()?;
        let (states, review) = match is_here {
            true => {
                let mut look = self.look(run)?;
                (
                    self.check_states(Some(run), &mut look)?,
                    self.review_state(run, &mut look)?,
                )
            }
            false => {
                let snapshot = self.snapshot(run, &self.last_step(run)?)?;
                (
                    self.states_of(&self.config.declared(), Some(run), (&snapshot, &snapshot))?,
                    None,
                )
            }
        };
        let mut checks = Vec::new();
        for state in states {
            let passed = match state.state {
                CheckState::Passed => Some(true),
                CheckState::Failed | CheckState::Flaky => Some(false),
                CheckState::Stale | CheckState::NeverRun => None,
            };
            checks.push(self.check_report(
                state.name.to_string(),
                passed,
                state.summary,
                state.stored.as_deref(),
                extras,
            )?);
        }
        let is_fresh = review
            .as_ref()
            .is_some_and(|review| review.fresh_verdict().is_some());
        let stage = |stage: belay_records::ReviewStage| StageReport {
            fresh: stage.stage == "code" && is_fresh,
            rounds: stage
                .per_round
                .iter()
                .map(|round| round.overall_verdict)
                .collect(),
            stage: stage.stage,
        };
        let latest = self
            .rounds(run)?
            .into_iter()
            .rfind(|round| round.verdict().is_some())
            .map(|round| round.id);
        let round = review.and_then(|review| review.id).or(latest);
        Ok(Report {
            cost_usd: self.cost_of(run)?,
            caveats: Vec::from_iter((!is_here).then(|| {
                "Its worktree holds other work now, so this is as of its last step.".to_owned()
            })),
            checks,
            reviews: self.review_history(run)?.0.into_iter().map(stage).collect(),
            round: round.map(|id| self.manifest(&id)).transpose()?,
            notes: self.working_notes(run)?,
            ..Report::of(
                run.slug.clone(),
                State::Open,
                run.branch.clone(),
                [run.created_at; 2],
            )
        })
    }

    fn check_report(
        &self,
        name: String,
        passed: Option<bool>,
        summary: String,
        stored: Option<&Stored>,
        extras: Extras,
    ) -> Result<CheckReport> {
        let (mut failed_tests, mut output) = (Vec::new(), None);
        if let Some(Stored { receipt, .. }) = stored {
            let tests = self
                .result_of(receipt)?
                .into_iter()
                .flat_map(|result| result.tests);
            failed_tests.extend(
                tests
                    .filter(|test| test.status == TestStatus::Failed)
                    .map(|test| test.name),
            );
            if extras.output {
                let mut bytes = Vec::new();
                self.write_output(receipt, &mut bytes)?;
                let cut = bytes.len().saturating_sub(OUTPUT_KEPT);
                let mark = if cut > 0 {
                    format!("[the first {cut} bytes are left out]\n")
                } else {
                    String::new()
                };
                output = Some(mark + &String::from_utf8_lossy(&bytes[cut..]));
            }
        }
        Ok(CheckReport {
            name,
            passed,
            summary,
            failed_tests,
            output,
        })
    }
}

impl Report {
    fn of(
        run: Slug,
        state: State,
        branch: Option<String>,
        [created_at, updated_at]: [Timestamp; 2],
    ) -> Self {
        Self {
            run,
            state,
            goal: None,
            commit: None,
            branch,
            created_at,
            updated_at,
            steps: None,
            cost_usd: None,
            verification: None,
            caveats: Vec::new(),
            checks: Vec::new(),
            reviews: Vec::new(),
            round: None,
            files: Vec::new(),
            files_changed: 0,
            notes: None,
            prompts: Vec::new(),
        }
    }
}
