//! Checks that run where the store is read-only, as in Codex's sandbox.
//!
//! They use a throwaway store, and leave their evidence in a folder outside it. The next Belay
//! process that can write imports it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use belay_history::clock::unique_id;
use belay_history::config::checks::Check;
use belay_history::repo::{Location, Repo};
use belay_history::step::Cause;
use belay_history::{fallback_dir, open, pinned_step, redaction, steps};
use belay_records::{Digest, RouteKind};
use belay_store::Run;
use belay_worktree::{Progress, Worktree};
use serde::{Deserialize, Serialize};

use super::green;
use super::output::Output;
use crate::freshness::{self};
use crate::receipt::documents::{InputsDocument, ResultDocument};
use crate::receipt::{self, Local, NewReceipt, SANDBOX_REMARK};
use crate::surroundings::SurroundingsStamp;
use crate::{Error, Result, inputs};

const EVIDENCE: &str = "evidence.json";
const OUTPUT: &str = "output";
const EVIDENCE_LIMIT: u64 = 128 << 20;
/// How many of the latest steps are searched for the content that a check ran on.
const STEPS_SEARCHED: usize = 4;

#[derive(Serialize, Deserialize)]
struct Spooled {
    /// The execution's id, so that a second import after a crash stores no second receipt.
    event: String,
    inputs: InputsDocument,
    result: ResultDocument,
    missing: Vec<String>,
    #[serde(default)]
    stamp: Option<SurroundingsStamp>,
    #[serde(default)]
    messages: BTreeMap<String, String>,
    #[serde(default)]
    is_baseline: bool,
}

/// The folder in which results wait while the store is read-only.
pub struct Spool(PathBuf);

/// Opens a repository to run checks in. Where its store is read-only, it gets a temporary one, and
/// a spool for the results.
pub fn open_for_checks(
    location: &Location,
    progress: Rc<dyn Progress>,
) -> Result<(Repo, Option<Spool>)> {
    let writable = open::or_create(location, Rc::clone(&progress)).and_then(|repo| {
        repo.store().require_writable()?;
        Ok(repo)
    });
    let read_only = match writable {
        Err(error) if error.is_read_only() => error,
        other => return Ok((other?, None)),
    };
    let worktree = Worktree::discover(&location.dir)?;
    let Ok(spool) = fallback_dir::create(worktree.store_dir()?) else {
        return Err(read_only.into());
    };
    let location = Location {
        run: None,
        ..location.clone()
    };
    let repo = open::with_temporary_store(&location, worktree, &spool, progress)?;
    Ok((repo, Some(Spool(spool))))
}

fn spool_prefix(repo: &Repo) -> String {
    format!("check-{:.16}-", Digest::of(repo.worktree.name().as_bytes()))
}

/// Writes one result to the spool. Its folder is renamed into place, so it is whole or absent.
pub(crate) fn spool(
    repo: &Repo,
    Spool(spool): &Spool,
    new_receipt: &NewReceipt,
    stamp: Option<&SurroundingsStamp>,
) -> Result<()> {
    let spooled = Spooled {
        event: unique_id(),
        inputs: new_receipt.inputs.clone(),
        result: new_receipt.result.clone(),
        missing: new_receipt.missing.clone(),
        stamp: stamp.cloned(),
        messages: new_receipt.result.messages.clone(),
        is_baseline: new_receipt.kind == RouteKind::Impact,
    };
    let write = || -> io::Result<()> {
        let folder = tempfile::tempdir_in(spool)?;
        fs::write(folder.path().join(EVIDENCE), serde_json::to_vec(&spooled)?)?;
        if let Some(output) = &new_receipt.output {
            fs::copy(
                repo.store().output_path(&output.digest),
                folder.path().join(OUTPUT),
            )?;
        } else {
            File::create(folder.path().join(OUTPUT))?;
        }
        let name = format!(
            "{}{}-{}",
            spool_prefix(repo),
            repo.now().as_millisecond(),
            spooled.event
        );
        fs::rename(folder.keep(), spool.join(name))
    };
    write().map_err(Error::file(spool))
}

/// The folders of this worktree's results that wait to be imported, oldest first.
pub fn spooled(repo: &Repo) -> Vec<PathBuf> {
    let dirs = fallback_dir::existing(repo.store().dir()).into_iter();
    let entries = dirs
        .filter_map(|dir| fs::read_dir(dir).ok())
        .flatten()
        .flatten();
    let is_ours = |entry: &fs::DirEntry| {
        entry
            .file_name()
            .to_string_lossy()
            .starts_with(&spool_prefix(repo))
    };
    let mut paths: Vec<_> = entries.filter(is_ours).map(|entry| entry.path()).collect();
    paths.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    paths
}

/// Takes a step and imports the spooled results, if any wait and the store is writable.
pub fn import_waiting(repo: &Repo) -> Result<()> {
    if spooled(repo).is_empty() || repo.store().require_writable().is_err() {
        return Ok(());
    }
    import_spool(repo, &pinned_step::take(repo, Cause::AfterCheck)?.run)
}

/// Imports this worktree's spooled results into `run`, whose last step must match the worktree.
pub fn import_spool(repo: &Repo, run: &Run) -> Result<()> {
    if spooled(repo).is_empty() || repo.require_config().is_err() {
        return Ok(());
    }
    let _lock = repo.store().lock("spool", Duration::from_secs(30))?;
    let mut outcome = Ok(());
    for folder in spooled(repo) {
        match read(&folder) {
            Ok((spooled, output)) => {
                import_spooled(repo, run, spooled, output)?;
                fs::remove_dir_all(&folder).map_err(Error::file(&folder))?;
            }
            // Move it aside, or it would fail every later hook. The error is reported once.
            Err(error) => {
                let aside = folder.with_file_name(format!("damaged-{}", unique_id()));
                let _ = fs::rename(&folder, aside);
                outcome = Err(Error::file(folder)(error));
            }
        }
    }
    outcome
}

fn import_spooled(repo: &Repo, run: &Run, spooled: Spooled, mut source: File) -> Result<()> {
    let Spooled {
        event,
        inputs,
        mut result,
        missing,
        stamp,
        messages,
        is_baseline,
    } = spooled;
    result.messages = messages;
    result.remarks.push(SANDBOX_REMARK.to_owned());
    if is_baseline {
        let new_receipt = NewReceipt {
            kind: RouteKind::Impact,
            inputs,
            result,
            output: None,
            missing,
        };
        return receipt::store_with(repo, event, run, 1, new_receipt, Local::baseline()).map(drop);
    }
    let mut output = Output::new(repo.store(), redaction::redactor(repo)?)?;
    io::copy(&mut source, &mut output).map_err(Error::file(OUTPUT))?;
    let (output, _) = output.finish(repo.store())?;
    let step = step_with(repo, run, &inputs)?;
    let last = steps::last_step(repo, run)?.number;
    let new_receipt = NewReceipt {
        kind: RouteKind::EvaluateTest,
        inputs,
        result,
        output: Some(output),
        missing,
    };
    // If no step has the content, the same command edited it again before the last step.
    let before_last = last.saturating_sub(1).max(1);
    receipt::store_with(
        repo,
        event,
        run,
        step.unwrap_or(before_last),
        new_receipt,
        Local::stamped(stamp),
    )?;

    let checks = repo.config.declared();
    if let Some(number) = step
        && !checks.is_empty()
    {
        let snapshot = steps::snapshot_of(repo, run, &steps::numbered(repo, run, number)?)?;
        let states = freshness::states_of(repo, &checks, Some(run), (&snapshot, &snapshot))?;
        green::mark(repo, run, number, green::is_green(&states, []))?;
    }
    Ok(())
}

/// The latest step with the content that a check ran on.
fn step_with(repo: &Repo, run: &Run, inputs: &InputsDocument) -> Result<Option<u32>> {
    let check = Check::new(
        inputs.check.clone(),
        inputs.definition.clone(),
        &repo.config.reports(),
    );
    for number in (1..=steps::last_step(repo, run)?.number)
        .rev()
        .take(STEPS_SEARCHED)
    {
        let snapshot = steps::snapshot_of(repo, run, &steps::numbered(repo, run, number)?)?;
        if inputs::inputs(repo, &check, &snapshot)?.narrowed == inputs.narrowed {
            return Ok(Some(number));
        }
    }
    Ok(None)
}

fn read(folder: &Path) -> io::Result<(Spooled, File)> {
    // Refuse links: the sandboxed writer could point one at a file that only this process can read.
    let open = |name| {
        if folder.join(name).symlink_metadata()?.is_file() {
            File::open(folder.join(name))
        } else {
            Err(io::Error::other(format!("{name} is not a plain file")))
        }
    };
    let reader = io::BufReader::new(open(EVIDENCE)?.take(EVIDENCE_LIMIT));
    Ok((serde_json::from_reader(reader)?, open(OUTPUT)?))
}
