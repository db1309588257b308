//! Bringing other programs' documents into the store, and taking documents out.

pub mod bundles;
pub mod export;
mod key;

use std::collections::BTreeMap;

use belay_documents::diagnostic::Diagnostic;
use belay_documents::document::{Document, report};
use belay_documents::source::Source;
use belay_evidence::receipt::StoredReceipt;
use belay_history::imported::{self, parse_stored};
use belay_history::repo::Repo;
use belay_history::step::Step;
use belay_records::internal::control::Class;
use belay_records::{DocumentKind, Slug};
use belay_store::{Durability, ImportKey};
use serde::Serialize;
use serde_json::Value;

use self::key::key_of;
use crate::{Error, Result};

/// A transaction takes this much text, so that a long file neither fills memory nor blocks hooks.
const BATCH_BYTES: usize = 4 << 20;

/// The result of an import.
#[derive(Debug, Default, Serialize)]
pub struct Import {
    /// How many documents of each kind were new.
    pub imported: BTreeMap<DocumentKind, usize>,
    /// How many the store had already.
    pub known: usize,
    /// Documents, or parts of files, that were not imported.
    pub refused: usize,
    /// The runs that the checkpoints and bundles belong to.
    pub runs: Vec<Slug>,
    /// The runs whose imported checkpoints are hidden by a recorded run of the same name.
    pub outranked: Vec<Slug>,
    pub problems: Vec<Diagnostic>,
}

#[derive(Default)]
struct Batch {
    documents: Vec<(ImportKey, String)>,
    bytes: usize,
}

/// Stores, unaltered, every document in `sources` that is valid or has only a stray `null`.
pub fn import(
    repo: &Repo,
    sources: impl IntoIterator<Item = std::result::Result<Source, Diagnostic>>,
) -> Result<Import> {
    repo.store().prepare_for_imports()?;
    let mut import = Import::default();
    let mut batch = Batch::default();
    let mut take = |document: std::result::Result<Document<'_>, Diagnostic>| -> Result<()> {
        let document = document
            .map_err(|diagnostic| vec![diagnostic])
            .and_then(acceptable);
        match document {
            Ok(document) if has_own(repo, &document)? => import.known += 1,
            Ok(document) => batch.add(document),
            Err(diagnostics) => {
                import.refused += 1;
                report(&mut import.problems, diagnostics);
            }
        }
        if batch.bytes > BATCH_BYTES {
            store_batch(repo, &mut batch, &mut import)?;
        }
        Ok(())
    };
    for source in sources {
        match source {
            Ok(source) => source.read(None, &mut take)?,
            Err(diagnostic) => take(Err(diagnostic))?,
        }
    }
    store_batch(repo, &mut batch, &mut import)?;
    import.runs.sort();
    import.runs.dedup();
    for slug in &import.runs {
        if imported::is_imported(repo, slug)? && repo.store().run_named(slug)?.is_some() {
            import.outranked.push(slug.clone());
        }
    }
    Ok(import)
}

/// Whether the document is an export of something that was recorded here.
fn has_own(repo: &Repo, Document { kind, value, .. }: &Document<'_>) -> Result<bool> {
    let store = repo.store();
    let text = |key| value[key].as_str().unwrap_or_default();
    let own = match (kind, text("featureCode").parse()) {
        (DocumentKind::Checkpoint, Ok(slug)) => match store.run_named(&slug)? {
            Some(run) => store
                .steps_by_id::<Step>(run.id, text("id"))?
                .first()
                .map(|step| serde_json::to_value(&step.checkpoint)),
            None => None,
        },
        (DocumentKind::RunRecord, _) => store
            .receipts_by_id::<StoredReceipt>(text("runId"))?
            .first()
            .map(|stored| serde_json::to_value(&stored.receipt)),
        _ => None,
    };
    Ok(own.transpose()?.as_ref() == Some(value))
}

fn store_batch(repo: &Repo, batch: &mut Batch, import: &mut Import) -> Result<()> {
    let store = repo.store();
    store.write(Durability::PowerLoss, |tx| {
        for (key, text) in std::mem::take(batch).documents {
            if tx.add_import(&key, &text)? {
                *import.imported.entry(key.kind).or_default() += 1
            } else {
                import.known += 1
            }
            let is_run = matches!(key.kind, DocumentKind::Checkpoint | DocumentKind::RunBundle);
            import.runs.extend(
                key.run
                    .filter(|run| is_run && import.runs.last() != Some(run)),
            );
        }
        Ok::<_, Error>(())
    })
}

/// An imported receipt or review, by its id or at least four characters of it.
pub fn imported_document(repo: &Repo, id: &str) -> Result<Option<Value>> {
    let hex = id.strip_prefix("run:").unwrap_or(id);
    for (kind, prefix) in [
        (DocumentKind::RunRecord, format!("run:{hex}")),
        (DocumentKind::CouncilRun, id.to_owned()),
    ] {
        let found = repo.store().imports_by_id(kind, &prefix)?;
        if let Some(first) = found.first().map(|text| parse_stored(text)).transpose()?
            && (first["runId"] == prefix || found.len() == 1 && hex.len() >= 4)
        {
            return Ok(Some(first));
        }
    }
    Ok(None)
}

fn acceptable(document: Document<'_>) -> std::result::Result<Document<'_>, Vec<Diagnostic>> {
    let kind = document.kind;
    if Class::of(kind).is_some() {
        let message = format!("a {kind}/1 is not kept by `import`");
        return Err(vec![
            document.unwanted(message, "Leave it out; `belay validate` judges it."),
        ]);
    }
    let errors = |value: &Value| {
        let mut problems = belay_records::validate(kind, value);
        problems.retain(|problem| !problem.code.is_warning());
        problems
    };
    let found = errors(&document.value);
    let is_harmless = || {
        kind != DocumentKind::RunBundle
            && errors(&belay_records::repair(kind, &document.value).document).is_empty()
    };
    if found.is_empty() || is_harmless() {
        Ok(document)
    } else {
        Err(document.locate(found, false))
    }
}

impl Batch {
    fn add(&mut self, document: Document<'_>) {
        let text = document.on_one_line();
        self.bytes += text.len();
        self.documents.push((key_of(document), text));
    }
}
