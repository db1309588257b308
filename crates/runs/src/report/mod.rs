//! The report on a run, for a reader who did not follow the work.

pub mod archive;
pub mod closed;
pub mod file;
mod open;
mod screen;

use std::collections::HashMap;
use std::path::Path;

use belay_council::{Manifest, Usd};
use belay_evidence::check::process::Listener;
use belay_evidence::receipt::{self, StoredReceipt};
use belay_evidence::test_history;
use belay_history::lifecycle::{self, State};
use belay_history::prompts::Prompt;
use belay_history::replies::Reply;
use belay_history::repo::Repo;
use belay_history::step_ref::StepRef;
use belay_history::{config, current, steps, task_terms};
use belay_records::{Slug, Verdict};
use belay_review::base::{self, Baseline};
use belay_store::Mark;
use belay_worktree::{ChangeKind, Line, RepoPath, Snapshot};
use jiff::Timestamp;
use serde::Serialize;

use crate::imports::bundles::{self, FoundBundle};
use crate::verify::{self, Verification, VerifyRequest};
use crate::why::shares::AuthorShare;
use crate::{Result, bundle, inspect};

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

/// All that a report says about a run.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub run: Slug,
    pub state: State,
    pub goal: Option<String>,
    /// What a task's author wrote of the change, for anyone to read.
    pub summary: Option<String>,
    pub branch: Option<String>,
    /// The commit that its bundle closed.
    pub commit: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The number of steps. `None` if only the bundle is known.
    pub steps: Option<u32>,
    pub cost_usd: Option<Usd>,
    /// The verification of the run's bundle, at the commit that it closed if that is here.
    pub verification: Option<Verification>,
    /// What a reader must know before trusting the rest.
    pub caveats: Vec<String>,
    pub checks: Vec<CheckReport>,
    /// The tests that the run has added.
    pub new_tests: Vec<String>,
    pub reviews: Vec<StageReport>,
    /// The round that the verdict rests on.
    #[serde(skip)]
    pub round: Option<Manifest>,
    pub files: Vec<FileReport>,
    pub files_changed: usize,
    /// Who wrote the change's added lines.
    pub authors: Vec<AuthorShare>,
    pub notes: Option<String>,
    pub prompts: Vec<String>,
    /// What the agents answered to those prompts, at the same positions.
    pub replies: Vec<Option<String>>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckReport {
    pub name: String,
    pub command: String,
    /// Whether it passed. `None` if nothing certain is known about the content.
    pub passed: Option<bool>,
    pub summary: String,
    pub failed_tests: Vec<String>,
    pub output: Option<String>,
}

/// The verdicts of one stage's review rounds.
#[derive(Debug, Clone, Serialize)]
pub struct StageReport {
    pub stage: String,
    pub rounds: Vec<Verdict>,
    /// Whether the last round is known to be about the reported content.
    pub fresh: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct FileReport {
    pub path: String,
    pub change: ChangeKind,
    pub added: usize,
    pub removed: usize,
}

/// A listener that shows nothing and never cancels.
struct Quiet;

impl Listener for Quiet {
    fn starting(&mut self, _: &str, _: &str) {}

    fn output(&mut self, _: &[u8]) {}

    fn is_cancelled(&self) -> bool {
        false
    }
}

/// Verifies the bundle or receipt `what` without a replay, so nothing is run.
pub fn verify_quietly(repo: &Repo, what: &Path) -> Result<Verification> {
    verify::verify(
        repo,
        &VerifyRequest {
            what: Some(what.to_owned()),
            ..VerifyRequest::default()
        },
        &mut Quiet,
    )
}

/// Reports on the current run. Call it in the run's own worktree, if that still exists.
pub fn report(repo: &Repo, extras: Extras) -> Result<Report> {
    let run = current::current_run(repo)?;
    let last = steps::last_step(repo, &run)?;
    let state = lifecycle::state(repo, &run, &last)?;
    let bundle = bundles::find_bundle(repo, run.slug.as_str().as_ref())?;
    let is_own = |found: &FoundBundle| {
        state == State::Closed
            && found.bundle["meta"]["context"][bundle::CONTEXT_KEY]["run"] == run.uid
    };
    let is_here = current::checked_out_run(repo)?.run.as_ref() == Some(&run.slug);
    let mut report = match bundle.filter(is_own) {
        Some(found) => closed::report_on(repo, &found, extras)?,
        None => open::report_on_evidence(repo, &run, is_here, extras)?,
    };
    if is_here && report.verification.is_some() && !report.has_caveat(CHANGED_SINCE) {
        let since = inspect::portable_diff(repo, Some(&StepRef::Last), None)?.changes;
        report.caveats.extend(
            since
                .iter()
                .any(|change| !change.path.is_bundle())
                .then(|| CHANGED_SINCE.to_owned()),
        );
    }
    let until = (!is_here || report.verification.is_some()).then_some(StepRef::Last);
    let mut comparison = inspect::portable_diff(repo, None, until.as_ref())?;
    let base = last
        .commit
        .map(|head| base::base_on(repo, run.branch.as_deref(), &run, head, Baseline::Local))
        .transpose()?
        .flatten();
    let has_own_settings = comparison
        .changes
        .iter()
        .any(|change| is_settings(&change.path))
        || base.is_some()
            && closed::differs(
                repo,
                &Snapshot::clean(base),
                &steps::snapshot_of(repo, &run, &last)?,
                is_settings,
            )?;
    if has_own_settings && !report.has_caveat(OWN_SETTINGS) {
        report.caveats.push(OWN_SETTINGS.to_owned());
    }
    report.files_changed = comparison.changes.len();
    if report.authors.is_empty() {
        report.authors = comparison.authors(repo).unwrap_or_default();
    }
    comparison.changes.truncate(FILES_LISTED);
    inspect::each_patch(repo, &comparison, |change, patch| -> Result<()> {
        let added = patch.count(Line::Added);
        let removed = patch.count(Line::Removed);
        report.files.push(FileReport {
            path: change.path.to_string(),
            change: change.kind(),
            added,
            removed,
        });
        Ok(())
    })?;
    if extras.prompts {
        let replies: Vec<Reply> = repo.store().entries(run.id)?;
        let replies =
            HashMap::<_, _>::from_iter(replies.into_iter().map(|reply| (reply.prompt, reply.text)));
        for prompt in repo.store().entries::<Prompt>(run.id)? {
            report.replies.push(replies.get(&prompt.id).cloned());
            report.prompts.push(prompt.text);
        }
    }
    let goal = steps::last_marked(repo, &run, Mark::Narrative)?
        .and_then(|step| step.checkpoint.soft)
        .map(|soft| soft.goal);
    let is_private = !extras.prompts && task_terms::is_goal_a_prompt(repo, &run)?;
    Ok(Report {
        state,
        goal: if is_private { None } else { goal },
        summary: task_terms::public_summary(repo, &run)?,
        new_tests: test_history::added_tests(repo, &run)?,
        steps: Some(last.number),
        updated_at: last.at(),
        ..report
    })
}

/// Adds the failed tests from the receipt `stored`, the `known` ones last, and its output if
/// `extras` asks for it.
fn with_details(
    repo: &Repo,
    check: CheckReport,
    stored: Option<&StoredReceipt>,
    known: &[String],
    extras: Extras,
) -> Result<CheckReport> {
    let mut failed_tests = Vec::new();
    let mut output = None;
    if let Some(stored @ StoredReceipt { receipt, .. }) = stored {
        let result = receipt::result_of(repo, stored)?;
        failed_tests.extend(
            result
                .iter()
                .flat_map(|result| result.failures())
                .map(str::to_owned),
        );
        failed_tests.sort_by_key(|id| known.binary_search(id).is_ok());
        if extras.output {
            let mut bytes = Vec::new();
            receipt::write_output(repo, receipt, &mut bytes)?;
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
    path.as_bytes() == config::FILE_NAME.as_bytes()
}

/// Replaces why each call failed with a short code, unless `extras` asks for output. The original
/// is a program's raw output, which may name a person or a folder.
fn shareable(mut round: Manifest, extras: Extras) -> Manifest {
    if extras.output {
        return round;
    }
    for entry in round.degrades.iter_mut() {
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
        created_at: Timestamp,
        updated_at: Timestamp,
    ) -> Self {
        Self {
            run,
            state,
            goal: None,
            summary: None,
            new_tests: Vec::new(),
            replies: Vec::new(),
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
            authors: Vec::new(),
            notes: None,
            prompts: Vec::new(),
        }
    }
}
