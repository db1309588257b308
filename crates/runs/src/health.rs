//! Whether recording can work here, and whether what was recorded is whole.

use std::time::UNIX_EPOCH;

use belay_records::Checkpoint;
use belay_store::Mark;

use crate::observe::ScanPurpose;
use crate::{CheckName, Error, Repo, Result, Step};

impl Repo {
    pub fn declared_checks(&self) -> Vec<CheckName> {
        self.config
            .declared()
            .into_iter()
            .filter_map(|check| check.name)
            .collect()
    }

    /// Reads both configuration files, and compiles their patterns.
    pub fn test_config(&self) -> Result<()> {
        self.require_config().and(self.redactor()).map(drop)
    }

    /// Does all that a step does, short of storing it.
    pub fn test_recording(&self) -> Result<()> {
        self.store().require_writable()?;
        let run = self.find_run(&self.worktree.head()?)?;
        self.observe(run.as_ref(), ScanPurpose::Reading).map(drop)
    }

    /// Reads the whole store, and returns how many runs it has.
    pub fn test_store(&self) -> Result<usize> {
        let mut damage = self.store().damage()?;
        if damage.is_empty() {
            damage.extend(self.lost_last_step(None)?.map(|last| format!(
                "it lacks the last step taken here, at {}; was journal.sqlite-wal deleted or damaged?",
                last.created_at
            )));
            damage.extend(self.missing_files()?);
        }
        match damage.is_empty() {
            true => Ok(self.store().runs()?.len()),
            false => Err(Error::from(belay_store::Error::Damaged(
                crate::text::list_within(&damage, 3, 200),
            ))),
        }
    }

    /// The next step would take these for stored.
    fn missing_files(&self) -> Result<Vec<String>> {
        let mut damage = Vec::new();
        for run in self.store().runs()?.iter().filter(|run| !run.is_away()) {
            let last = self.last_step(run)?;
            let files = self.files_lacking(&self.snapshot(run, &last)?)?;
            if !files.is_empty()
                && self.store().last_mark(run.id, Mark::Salvaged)? != Some(last.number)
            {
                damage.push(format!(
                    "the latest step of {} lacks {}",
                    run.slug,
                    crate::text::list(&files)
                ));
            }
        }
        Ok(damage)
    }

    /// The root folder remembers its last step, which a store without its log no longer has.
    /// `expected` spares the search where it is that step.
    pub(crate) fn lost_last_step(&self, expected: Option<&Step>) -> Result<Option<Checkpoint>> {
        let marker = self.worktree.marker();
        let last = marker.and_then(|bytes| serde_json::from_slice::<Checkpoint>(&bytes).ok());
        let is_expected =
            |last: &Checkpoint| expected.is_some_and(|step| step.checkpoint.id == last.id);
        let Some(last) = last.filter(|last| !is_expected(last)) else {
            return Ok(None);
        };
        let runs = self.store().runs()?;
        for run in &runs {
            if !self
                .store()
                .steps_by_id::<Step>(run.id, last.id.as_str())?
                .is_empty()
            {
                return Ok(None);
            }
        }
        // The person may have started a new store on purpose, after that step.
        let made = self.store().dir().metadata().and_then(|dir| dir.created());
        let made = made
            .ok()
            .and_then(|made| made.duration_since(UNIX_EPOCH).ok());
        let is_older = made.is_some_and(|made| made < last.created_at.as_duration().unsigned_abs());
        // A backup that was put back is a new folder with old runs.
        let has_older_run = runs.iter().any(|run| run.created_at <= last.created_at);
        Ok((is_older || has_older_run).then_some(last))
    }
}
