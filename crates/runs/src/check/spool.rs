//! Checks that run where the store is read-only, as in Codex's sandbox.
//!
//! They use a throwaway store, and leave their evidence in a folder outside it. The next Belay
//! process that can write takes it in.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use belay_records::{Digest, RouteKind};
use belay_store::{Durability, Mark, Run};
use belay_worktree::{Progress, Worktree};
use serde::{Deserialize, Serialize};

use super::output::Output;
use super::{Check, CheckState, SurroundingsStamp};
use crate::evidence::{InputsDocument, NewReceipt, ResultDocument, SANDBOX_REMARK};
use crate::workspace::{now, unique_id};
use crate::{Error, ErrorCode, Location, Repo, Result, outside};

const EVIDENCE: &str = "evidence.json";
const OUTPUT: &str = "output";
const EVIDENCE_LIMIT: u64 = 128 << 20;
/// How many of the latest steps are searched for the content that a check ran on.
const STEPS_SEARCHED: usize = 4;

#[derive(Serialize, Deserialize)]
struct Spooled {
    /// Makes taking it in twice, after a crash, store one receipt.
    event: String,
    inputs: InputsDocument,
    result: ResultDocument,
    missing: Vec<String>,
    #[serde(default)]
    stamp: Option<SurroundingsStamp>,
}

impl Repo {
    /// Like [`Self::create`], and where the store is read-only it spools.
    pub fn for_checks(location: &Location, progress: Rc<dyn Progress>) -> Result<Self> {
        let writable = Self::create(location, Rc::clone(&progress)).and_then(|repo| {
            repo.store().require_writable()?;
            Ok(repo)
        });
        let read_only = match writable {
            Err(error) if error.code() == ErrorCode::StoreReadOnly => error,
            other => return other,
        };
        let worktree = Worktree::discover(&location.dir)?;
        let Ok(spool) = outside::create(worktree.store_dir()?) else {
            return Err(read_only);
        };
        let location = Location {
            run: None,
            ..location.clone()
        };
        let mut repo = Self::with_temporary_store(&location, worktree, &spool, progress)?;
        repo.spool = Some(spool);
        Ok(repo)
    }

    /// Whether receipts wait in the spool instead of being stored.
    pub fn is_spooling(&self) -> bool {
        self.spool.is_some()
    }

    fn spool_prefix(&self) -> String {
        format!("check-{:.16}-", Digest::of(self.worktree.name().as_bytes()))
    }

    /// The folder gets its name last, so it is whole or absent.
    pub(super) fn spool(
        &self,
        spool: &Path,
        evidence: &NewReceipt,
        stamp: Option<&SurroundingsStamp>,
    ) -> Result<()> {
        let spooled = Spooled {
            event: unique_id(),
            inputs: evidence.inputs.clone(),
            result: evidence.result.clone(),
            missing: evidence.missing.clone(),
            stamp: stamp.cloned(),
        };
        let write = || -> io::Result<()> {
            let folder = tempfile::tempdir_in(spool)?;
            fs::write(folder.path().join(EVIDENCE), serde_json::to_vec(&spooled)?)?;
            if let Some(output) = &evidence.output {
                fs::copy(
                    self.store().output_path(&output.digest),
                    folder.path().join(OUTPUT),
                )?;
            }
            let name = format!(
                "{}{}-{}",
                self.spool_prefix(),
                now().as_millisecond(),
                spooled.event
            );
            fs::rename(folder.keep(), spool.join(name))
        };
        write().map_err(Error::file(spool))
    }

    /// This worktree's results that wait to be taken in, oldest first.
    pub(crate) fn spooled(&self) -> Vec<PathBuf> {
        let dirs = outside::existing(self.store().dir()).into_iter();
        let entries = dirs
            .filter_map(|dir| fs::read_dir(dir).ok())
            .flatten()
            .flatten();
        let is_ours = |entry: &fs::DirEntry| {
            entry
                .file_name()
                .to_string_lossy()
                .starts_with(&self.spool_prefix())
        };
        let mut paths: Vec<_> = entries.filter(is_ours).map(|entry| entry.path()).collect();
        paths.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
        paths
    }

    /// For commands that find results waiting because no hook has come since.
    pub fn import_waiting(&self) -> Result<()> {
        if self.spooled().is_empty() || self.store().require_writable().is_err() {
            return Ok(());
        }
        self.import_spool(&self.pinned_step(crate::Cause::AfterCheck)?.run)
    }

    /// Call when the last step of `run` holds the worktree as it is.
    pub(crate) fn import_spool(&self, run: &Run) -> Result<()> {
        if self.spooled().is_empty() || self.require_config().is_err() {
            return Ok(());
        }
        let _only_taker = self.store().lock("spool", Duration::from_secs(30))?;
        let mut outcome = Ok(());
        for folder in self.spooled() {
            match read(&folder) {
                Ok((spooled, output)) => {
                    self.import_spooled(run, spooled, output)?;
                    fs::remove_dir_all(&folder).map_err(Error::file(&folder))?;
                }
                // It would fail every hook from now on. One failure is enough to show the gap.
                Err(error) => {
                    let aside = folder.with_file_name(format!("damaged-{}", unique_id()));
                    let _ = fs::rename(&folder, aside);
                    outcome = Err(Error::file(folder)(error));
                }
            }
        }
        outcome
    }

    fn import_spooled(&self, run: &Run, spooled: Spooled, mut source: File) -> Result<()> {
        let Spooled {
            event,
            inputs,
            mut result,
            missing,
            stamp,
        } = spooled;
        let mut output = Output::new(self.store(), self.redactor()?)?;
        io::copy(&mut source, &mut output).map_err(Error::file(OUTPUT))?;
        let (output, _) = output.finish(self.store())?;
        let (step, last) = (self.step_with(run, &inputs)?, self.last_step(run)?.number);
        result.remarks.push(SANDBOX_REMARK.to_owned());
        let evidence = NewReceipt {
            kind: RouteKind::EvaluateTest,
            inputs,
            result,
            output: Some(output),
            missing,
        };
        // Content that no step has was edited again by the same command, so it predates the last.
        let before_last = last.saturating_sub(1).max(1);
        self.store_stamped(event, run, step.unwrap_or(before_last), evidence, stamp)?;

        let checks = self.config.declared();
        if let Some(number) = step.filter(|_| !checks.is_empty()) {
            let snapshot = self.snapshot(run, &self.step(run, number)?)?;
            let states = self.states_of(&checks, Some(run), (&snapshot, &snapshot))?;
            let (store, is_green) = (
                self.store(),
                states.iter().all(|now| now.state == CheckState::Passed),
            );
            store.write(Durability::Crash, || {
                store.set_mark(run.id, Mark::Green, number, is_green)
            })?;
        }
        Ok(())
    }

    /// The latest step with the content that a check ran on.
    fn step_with(&self, run: &Run, inputs: &InputsDocument) -> Result<Option<u32>> {
        let check = Check::new(
            inputs.check.clone(),
            inputs.definition.clone(),
            &self.config.reports(),
        );
        for number in (1..=self.last_step(run)?.number).rev().take(STEPS_SEARCHED) {
            let snapshot = self.snapshot(run, &self.step(run, number)?)?;
            if self.inputs(&check, &snapshot)?.narrowed == inputs.narrowed {
                return Ok(Some(number));
            }
        }
        Ok(None)
    }
}

fn read(folder: &Path) -> io::Result<(Spooled, File)> {
    // Whoever wrote these could not read everything that this process can.
    let open = |name| match folder.join(name).symlink_metadata()?.is_file() {
        true => File::open(folder.join(name)),
        false => Err(io::Error::other(format!("{name} is not a plain file"))),
    };
    let evidence = io::BufReader::new(open(EVIDENCE)?.take(EVIDENCE_LIMIT));
    Ok((serde_json::from_reader(evidence)?, open(OUTPUT)?))
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
