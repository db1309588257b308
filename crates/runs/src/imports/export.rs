//! Writing documents out, imported or recorded, each as one line of JSON.

use std::fs;
use std::path::Path;

use belay_records::{Bundle, DocumentKind, Receipt, Slug};
use belay_store::{EntryKind, Run};

use crate::documents::parse_stored;
use crate::screen::{TextScreen, screen_bundle};
use crate::{Error, Repo, Result, Step, StoredReceipt};

impl Repo {
    /// Those of every run, or of the one that `--run` names. The imported ones come first.
    pub fn export<E: From<Error>>(
        &self,
        kind: DocumentKind,
        visit: &mut dyn FnMut(&str) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        if kind == DocumentKind::Pass {
            return self.store().each_pass(visit).map_err(Error::from)?;
        }
        let runs = self.runs_to_export()?;
        let screen = TextScreen::new(self)?;
        let mut visit_screened = |text: &str| visit(&screened(&screen, text)?);
        self.store()
            .each_import(kind, self.location.run.as_ref(), &mut visit_screened)
            .map_err(Error::from)??;
        for run in runs {
            self.recorded(kind, &run)?
                .iter()
                .try_for_each(|text| visit(text))?;
        }
        Ok(())
    }

    /// Oldest first.
    fn runs_to_export(&self) -> Result<Vec<Run>> {
        let Some(slug) = &self.location.run else {
            let mut runs = self.store().runs()?;
            runs.sort_by_key(|run| run.created_at);
            return Ok(runs);
        };
        let run = self.store().run_named(slug)?;
        let mut is_known = run.is_some();
        for kind in [
            DocumentKind::Checkpoint,
            DocumentKind::RunRecord,
            DocumentKind::RunBundle,
        ] {
            is_known |= self.store().has_imports(kind, slug)?;
        }
        is_known
            .then(|| Vec::from_iter(run))
            .ok_or_else(|| Error::UnknownRun(slug.clone()))
    }

    fn recorded(&self, kind: DocumentKind, run: &Run) -> Result<Vec<String>> {
        let texts: serde_json::Result<_> = match kind {
            DocumentKind::Checkpoint if !run.is_hidden => {
                let steps: Vec<Step> = self.store().entries(run.id, EntryKind::Step)?;
                steps
                    .iter()
                    .map(|step| serde_json::to_string(&step.checkpoint))
                    .collect()
            }
            DocumentKind::RunRecord => self
                .receipts_of(run)?
                .iter()
                .map(serde_json::to_string)
                .collect(),
            DocumentKind::CouncilRun => {
                let manifests = self
                    .rounds(run)?
                    .into_iter()
                    .map(|round| self.manifest(&round.id));
                manifests
                    .collect::<Result<Vec<_>>>()?
                    .iter()
                    .map(serde_json::to_string)
                    .collect()
            }
            _ => Ok(Vec::new()),
        };
        Ok(texts?)
    }

    fn receipts_of(&self, run: &Run) -> Result<Vec<Receipt>> {
        let stored: Vec<StoredReceipt> = self.store().entries(run.id, EntryKind::Receipt)?;
        Ok(stored.into_iter().map(|stored| stored.receipt).collect())
    }

    /// Writes the artifacts of the receipts that were recorded here into `dir`, each named by its
    /// digest.
    pub fn export_blobs(&self, dir: &Path) -> Result<()> {
        let dir = self.location.dir.join(dir);
        fs::create_dir_all(&dir).map_err(Error::file(&dir))?;
        for run in self.runs_to_export()? {
            for receipt in self.receipts_of(&run)? {
                for (name, artifact) in &receipt.artifacts {
                    let mut file =
                        tempfile::NamedTempFile::new_in(&dir).map_err(Error::file(&dir))?;
                    match name.as_str() {
                        crate::evidence::OUTPUT => self.write_output(&receipt, &mut file)?,
                        _ if self.store().copy_blob(&artifact.digest, &mut file)? => {}
                        _ => return Err(Error::DamagedReceipt(receipt.run_id)),
                    }
                    let path = dir.join(artifact.digest.to_string());
                    file.persist(&path)
                        .map_err(|failed| Error::file(&path)(failed.error))?;
                }
            }
        }
        Ok(())
    }

    /// That of the current run: as it was closed or imported, or else as it stands, unsigned.
    pub fn export_bundle(&self) -> Result<String> {
        let recorded = match self.current_run() {
            Err(Error::NoRun | Error::UnknownRun(_) | Error::OnlyImported(_)) => None,
            run => Some(run?).filter(|run| !run.is_hidden),
        };
        let slug = match (&recorded, &self.location.run) {
            (Some(run), _) if self.closed_at(run)?.is_none() => {
                let mut bundle = self.active_bundle(run)?;
                screen_bundle(self, run, &mut bundle)?;
                return Ok(serde_json::to_string(&bundle)?);
            }
            (Some(run), _) => run.slug.clone(),
            (None, Some(slug)) => slug.clone(),
            (None, None) => self.only_bundle()?,
        };
        let imported = recorded
            .is_none()
            .then(|| self.imported_bundle(&slug))
            .transpose()?
            .flatten();
        match imported.map_or_else(
            || self.find_bundle(slug.as_str().as_ref()),
            |found| Ok(Some(found)),
        )? {
            Some(found) if found.path.is_none() => screened(&TextScreen::new(self)?, &found.text),
            Some(found) => found
                .problems
                .first()
                .map_or(Ok(found.text.clone()), |flaw| {
                    Err(Error::InvalidDocument(flaw.to_string()))
                }),
            None => Err(Error::NoBundle(Bundle::path(&slug))),
        }
    }

    fn only_bundle(&self) -> Result<Slug> {
        let mut slugs = self.store().imported_runs(DocumentKind::RunBundle)?;
        if slugs.is_empty() {
            slugs.extend(self.bundles(|found| found.run)?);
        }
        match &slugs[..] {
            [] => Err(self.current_run().err().unwrap_or(Error::NoRun)),
            [only] => Ok(only.clone()),
            _ => Err(Error::usage(
                format!("there are several bundles: {}", crate::text::list(&slugs)),
                "Name one with --run SLUG.",
            )),
        }
    }
}

/// An import is stored as it came. One without a secret leaves as the very text that came.
fn screened(screen: &TextScreen, text: &str) -> Result<String> {
    let document = parse_stored(text)?;
    let clean = screen.redact_document(&document)?;
    Ok(if clean == document {
        text.to_owned()
    } else {
        clean.to_string()
    })
}
