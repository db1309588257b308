//! Writing documents out, imported or recorded, each as one line of JSON.

use std::fs;
use std::path::Path;

use belay_evidence::indicators::kept;
use belay_evidence::receipt::{self, StoredReceipt};
use belay_history::imported::parse_stored;
use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::Repo;
use belay_history::step::Step;
use belay_history::{current, lifecycle};
use belay_records::internal::text;
use belay_records::{Bundle, DocumentKind, Receipt, Slug};
use belay_review::round;
use belay_store::Run;

use super::bundles;
use crate::bundle::screen::screen_bundle;
use crate::{Error, Result, bundle};

/// Passes each document of `kind` to `visit`, imported ones first, for all runs or that of `--run`.
pub fn export<E: From<Error>>(
    repo: &Repo,
    kind: DocumentKind,
    visit: &mut dyn FnMut(&str) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    if kind == DocumentKind::Pass {
        return repo.store().each_pass(visit).map_err(Error::from)?;
    }
    let runs = runs_to_export(repo)?;
    let screen = TextScreen::new(repo).map_err(Error::from)?;
    let mut visit_screened = |text: &str| visit(&screened(&screen, text)?);
    repo.store()
        .each_import(kind, repo.location.run.as_ref(), &mut visit_screened)
        .map_err(Error::from)??;
    for run in runs {
        recorded(repo, kind, &run)?
            .iter()
            .try_for_each(|text| visit(text))?;
    }
    Ok(())
}

/// Every recorded run, oldest first, or the one that `--run` names.
fn runs_to_export(repo: &Repo) -> Result<Vec<Run>> {
    let Some(slug) = &repo.location.run else {
        let mut runs = repo.store().runs()?;
        runs.sort_by_key(|run| run.created_at);
        return Ok(runs);
    };
    let run = repo.store().run_named(slug)?;
    let mut is_known = run.is_some();
    for kind in [
        DocumentKind::Checkpoint,
        DocumentKind::RunRecord,
        DocumentKind::RunBundle,
    ] {
        is_known |= repo.store().has_imports(kind, slug)?;
    }
    Ok(is_known
        .then(|| Vec::from_iter(run))
        .ok_or_else(|| belay_history::Error::UnknownRun(slug.clone()))?)
}

fn recorded(repo: &Repo, kind: DocumentKind, run: &Run) -> Result<Vec<String>> {
    let texts: serde_json::Result<_> = match kind {
        DocumentKind::Checkpoint if !run.is_hidden => {
            let steps: Vec<Step> = repo.store().entries(run.id)?;
            steps
                .iter()
                .map(|step| serde_json::to_string(&step.checkpoint))
                .collect()
        }
        DocumentKind::RunRecord => receipts_of(repo, run)?
            .iter()
            .map(serde_json::to_string)
            .collect(),
        DocumentKind::CouncilRun => {
            let manifests = round::rounds(repo, run)?
                .into_iter()
                .map(|round| round::manifest(repo, &round.id));
            manifests
                .collect::<belay_review::Result<Vec<_>>>()?
                .iter()
                .map(serde_json::to_string)
                .collect()
        }
        _ => Ok(Vec::new()),
    };
    Ok(texts?)
}

fn receipts_of(repo: &Repo, run: &Run) -> Result<Vec<Receipt>> {
    let stored: Vec<StoredReceipt> = repo.store().entries(run.id)?;
    Ok(stored
        .into_iter()
        .map(|stored| kept::with_kept(repo, stored.receipt))
        .collect())
}

/// Writes the artifacts of the receipts that were recorded here into `dir`, each named by its
/// digest.
pub fn export_blobs(repo: &Repo, dir: &Path) -> Result<()> {
    let dir = repo.location.dir.join(dir);
    fs::create_dir_all(&dir).map_err(Error::file(&dir))?;
    for run in runs_to_export(repo)? {
        for receipt in receipts_of(repo, &run)? {
            for (name, artifact) in &receipt.artifacts {
                let mut file = tempfile::NamedTempFile::new_in(&dir).map_err(Error::file(&dir))?;
                match name.as_str() {
                    receipt::OUTPUT => receipt::write_output(repo, &receipt, &mut file)?,
                    _ if repo.store().copy_blob(&artifact.digest, &mut file)? => {}
                    _ => return Err(Error::DamagedReceipt(receipt.run_id)),
                }
                let path = dir.join(artifact.digest.to_string());
                belay_platform::publish_file(file, &path, belay_platform::Durability::Unsynced)
                    .map_err(Error::file(&path))?;
            }
        }
    }
    Ok(())
}

/// The current run's bundle as JSON: as it was closed or imported, or else as it stands, unsigned.
pub fn export_bundle(repo: &Repo) -> Result<String> {
    let recorded = match current::current_run(repo) {
        Err(
            belay_history::Error::NoRun
            | belay_history::Error::UnknownRun(_)
            | belay_history::Error::OnlyImported(_),
        ) => None,
        run => Some(run?).filter(|run| !run.is_hidden),
    };
    let slug = match (&recorded, &repo.location.run) {
        (Some(run), _) if lifecycle::closed_at(repo, run)?.is_none() => {
            let mut bundle = bundle::active_bundle(repo, run)?;
            screen_bundle(repo, run, &mut bundle)?;
            return Ok(serde_json::to_string(&bundle)?);
        }
        (Some(run), _) => run.slug.clone(),
        (None, Some(slug)) => slug.clone(),
        (None, None) => only_bundle(repo)?,
    };
    let imported = recorded
        .is_none()
        .then(|| bundles::imported_bundle(repo, &slug))
        .transpose()?
        .flatten();
    match imported.map_or_else(
        || bundles::find_bundle(repo, slug.as_str().as_ref()),
        |found| Ok(Some(found)),
    )? {
        Some(found) if found.path.is_none() => screened(&TextScreen::new(repo)?, &found.text),
        Some(found) => found
            .problems
            .first()
            .map_or(Ok(found.text.clone()), |diagnostic| {
                Err(Error::InvalidDocument(diagnostic.to_string()))
            }),
        None => Err(Error::NoBundle(Bundle::path(&slug))),
    }
}

fn only_bundle(repo: &Repo) -> Result<Slug> {
    let mut slugs = repo.store().imported_runs(DocumentKind::RunBundle)?;
    if slugs.is_empty() {
        slugs.extend(bundles::bundles(repo, |found| found.run)?);
    }
    match &slugs[..] {
        [] => Err(current::current_run(repo)
            .err()
            .unwrap_or(belay_history::Error::NoRun)
            .into()),
        [only] => Ok(only.clone()),
        _ => Err(Error::usage(
            format!("there are several bundles: {}", text::list(&slugs)),
            "Name one with --run SLUG.",
        )),
    }
}

/// Redacts an imported document, which was stored as it came. If it has no secret, its text is
/// returned unchanged.
fn screened(screen: &TextScreen, text: &str) -> Result<String> {
    let document = parse_stored(text)?;
    let clean = screen.redact_document(&document)?;
    Ok(if clean == document {
        text.to_owned()
    } else {
        clean.to_string()
    })
}
