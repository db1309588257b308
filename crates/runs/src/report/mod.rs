//! A run, told to someone who was not there.

mod archive;
mod closed;
mod file;
mod open;
mod screen;

use std::path::Path;

use belay_council::{Manifest, Usd};
use belay_records::{Slug, Verdict};
use belay_store::{EntryKind, Mark};
use belay_worktree::{ChangeKind, Line, Snapshot};
use jiff::Timestamp;
use serde::Serialize;

pub use self::archive::BundleSummary;
pub use self::file::{REPORT_MARK, overwrite_if_generated};
use crate::{
    FoundBundle, Listener, Prompt, Repo, RepoPath, Result, State, StepRef, StoredReceipt,
    TestStatus, Verification, VerifyRequest,
};

const CHANGED_SINCE: &str =
    "The files here have changed since it was closed. This says nothing of the later work.";
const OWN_SETTINGS: &str =
    "This change edits belay.toml, which declares the checks that it is judged by.";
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
    pub command: String,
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

impl Repo {
    /// Without a replay, so nothing is run.
    pub fn verify_quietly(&self, what: &Path) -> Result<Verification> {
        self.verify(
            &VerifyRequest {
                what: Some(what.to_owned()),
                ..VerifyRequest::default()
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
        if is_here && report.verification.is_some() && !report.has_caveat(CHANGED_SINCE) {
            let since = self
                .diff(Some(&StepRef::Last), None, &crate::Selection::Everything)?
                .changes;
            report.caveats.extend(
                since
                    .iter()
                    .any(|change| !change.path.is_bundle())
                    .then(|| CHANGED_SINCE.to_owned()),
            );
        }
        let until = (!is_here || report.verification.is_some()).then_some(StepRef::Last);
        let mut comparison = self.diff(None, until.as_ref(), &crate::Selection::Everything)?;
        let base = last
            .commit
            .map(|head| self.base_on(run.branch.as_deref(), &run, head))
            .transpose()?
            .flatten();
        let has_own_settings = comparison
            .changes
            .iter()
            .any(|change| is_settings(&change.path))
            || base.is_some()
                && self.differs(
                    &Snapshot::clean(base),
                    &self.snapshot(&run, &last)?,
                    is_settings,
                )?;
        if has_own_settings && !report.has_caveat(OWN_SETTINGS) {
            report.caveats.push(OWN_SETTINGS.to_owned());
        }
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
                .entries::<Prompt>(run.id, EntryKind::Prompt)?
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

    fn with_details(
        &self,
        check: CheckReport,
        stored: Option<&StoredReceipt>,
        extras: Extras,
    ) -> Result<CheckReport> {
        let (mut failed_tests, mut output) = (Vec::new(), None);
        if let Some(StoredReceipt { receipt, .. }) = stored {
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
            failed_tests,
            output,
            ..check
        })
    }
}

impl CheckReport {
    fn unproven(name: &str, command: &str, summary: &str) -> Self {
        Self {
            name: name.to_owned(),
            command: command.to_owned(),
            passed: None,
            summary: summary.to_owned(),
            failed_tests: Vec::new(),
            output: None,
        }
    }
}

fn is_settings(path: &RepoPath) -> bool {
    path.as_bytes() == crate::config::FILE_NAME.as_bytes()
}

/// Why a call failed is a program's raw output, which may name a person or a folder.
fn shareable(mut round: Manifest, extras: Extras) -> Manifest {
    for entry in round.degrades.iter_mut().filter(|_| !extras.output) {
        entry.why = entry
            .data
            .as_ref()
            .map_or(entry.channel.as_str(), |leg| leg.reason.as_str())
            .replace(['_', '-'], " ");
    }
    round
}

impl Report {
    fn has_caveat(&self, text: &str) -> bool {
        self.caveats.iter().any(|caveat| caveat == text)
    }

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
