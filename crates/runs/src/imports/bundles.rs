//! Reading the bundles in `runs/archive` and the imported ones. Both may be in the legacy profile.

use std::collections::HashSet;
use std::convert::Infallible;
use std::path::{Path, PathBuf};

use belay_documents::diagnostic::{Diagnostic, ReadingCode};
use belay_documents::document::report;
use belay_documents::source::Source;
use belay_history::imported::{parse_stored, time_of};
use belay_history::lifecycle::State;
use belay_history::repo::Repo;
use belay_records::internal::text::count;
use belay_records::{Bundle, DocumentKind, RunState, Slug};
use serde::Serialize;
use serde_json::Value;

use super::key::slug_of;
use crate::Result;
use crate::run_summary::{Origin, RunSummary};

/// A bundle from a file or an import, which need not be valid.
#[derive(Debug, Clone, Serialize)]
pub struct FoundBundle {
    pub run: Slug,
    /// Its file. `None` if it was imported.
    pub path: Option<String>,
    /// Null if the file is not JSON.
    pub bundle: Value,
    /// The errors that validation found.
    pub problems: Vec<Diagnostic>,
    /// The bundle's text as it was written, on one line.
    #[serde(skip)]
    pub(crate) text: String,
    #[serde(skip)]
    pub(crate) file: Option<PathBuf>,
}

impl FoundBundle {
    /// Reads and validates a bundle. The run's name comes from the bundle, or else from `path`.
    pub(crate) fn read(source: &Source, path: &Path) -> Self {
        let mut found = Self::unread(source, run_of(path).unwrap_or_default());
        let mut documents = 0;
        let Ok(()) = source.read::<Infallible>(Some(DocumentKind::RunBundle), &mut |document| {
            documents += 1;
            match document {
                Ok(document) if documents == 1 => {
                    found.problems.extend(
                        document
                            .diagnostics(false)
                            .into_iter()
                            .filter(Diagnostic::is_error),
                    );
                    (found.text, found.bundle) = (document.on_one_line(), document.value);
                }
                Ok(_) => {}
                Err(diagnostic) => report(&mut found.problems, [diagnostic]),
            }
            Ok(())
        });
        if documents != 1 && found.problems.is_empty() {
            let message = format!("it has {}", count(documents, "document"));
            found.problems.push(Diagnostic::of_file(
                &source.name,
                ReadingCode::Syntax,
                message,
                "Keep one bundle in each file.",
            ));
        }
        found.run = found.bundle["meta"]["slug"]
            .as_str()
            .map_or(found.run, slug_of);
        found
    }

    fn unread(source: &Source, run: Slug) -> Self {
        Self {
            run,
            path: Some(source.name.clone()),
            bundle: Value::Null,
            problems: Vec::new(),
            text: String::new(),
            file: source.path.clone(),
        }
    }

    pub(crate) fn summary(&self) -> RunSummary {
        let meta = &self.bundle["meta"];
        let time = |keys: &[&str]| {
            keys.iter()
                .find_map(|key| time_of(meta[key].as_str()?))
                .unwrap_or_default()
        };
        let origin = if self.path.is_some() {
            Origin::Archive
        } else {
            Origin::Imported
        };
        RunSummary {
            state: if meta["state"] == RunState::Active.as_str() {
                State::Parked
            } else {
                State::Closed
            },
            branch: meta["branch"].as_str().map(str::to_owned),
            ticket: serde_json::from_value(meta["ticket"].clone()).ok(),
            epic: serde_json::from_value(meta["parent_epic"].clone()).ok(),
            created_at: time(&["created_at"]),
            updated_at: time(&["closed_at", "updated_at", "created_at"]),
            problem: self.problems.first().map(Diagnostic::to_string),
            ..RunSummary::named(self.run.clone(), origin)
        }
    }
}

/// Maps every archived or imported bundle through `keep`. A file hides an import of the same name.
pub(crate) fn bundles<T>(repo: &Repo, keep: impl Fn(FoundBundle) -> T) -> Result<Vec<T>> {
    let files = archive(repo)
        .into_iter()
        .filter_map(|path| bundle_file(repo, &path));
    let mut bundles = Vec::new();
    let mut names = HashSet::new();
    for found in files {
        names.insert(found.run.clone());
        bundles.push(keep(found));
    }
    for slug in repo.store().imported_runs(DocumentKind::RunBundle)? {
        if !names.contains(&slug) {
            bundles.extend(imported_bundle(repo, &slug)?.map(&keep));
        }
    }
    Ok(bundles)
}

/// The paths in `runs/archive`, from the root. Of two for one run, the plainer name is first.
fn archive(repo: &Repo) -> Vec<PathBuf> {
    let entries = repo
        .root()
        .join(Bundle::FOLDER)
        .read_dir()
        .into_iter()
        .flatten();
    let mut paths: Vec<_> = entries
        .flatten()
        .map(|entry| Path::new(Bundle::FOLDER).join(entry.file_name()))
        .collect();
    paths.sort_by_cached_key(|path| {
        (
            run_of(path).is_none_or(|run| *path != Path::new(&Bundle::path(&run))),
            path.clone(),
        )
    });
    paths
}

/// Finds a bundle by its run's slug, or by its path in `runs/archive`.
pub fn find_bundle(repo: &Repo, name: &Path) -> Result<Option<FoundBundle>> {
    let Some(slug) = name.to_str().and_then(|name| name.parse::<Slug>().ok()) else {
        let path = repo
            .repo_path(name)
            .ok()
            .flatten()
            .filter(|path| path.is_bundle());
        return Ok(path.and_then(|path| bundle_file(repo, path.as_path())));
    };
    let mut paths = archive(repo)
        .into_iter()
        .filter(|path| run_of(path).as_ref() == Some(&slug));
    match paths.find_map(|path| bundle_file(repo, &path)) {
        Some(found) => Ok(Some(found)),
        None => imported_bundle(repo, &slug),
    }
}

/// The latest imported version of the bundle of `slug`.
pub(super) fn imported_bundle(repo: &Repo, slug: &Slug) -> Result<Option<FoundBundle>> {
    let Some(text) = repo.store().latest_import(DocumentKind::RunBundle, slug)? else {
        return Ok(None);
    };
    Ok(Some(FoundBundle {
        run: slug.clone(),
        path: None,
        bundle: parse_stored(&text)?,
        problems: Vec::new(),
        text,
        file: None,
    }))
}

/// Reads the bundle at `path`, from the root. A link is not followed: it could lead anywhere.
fn bundle_file(repo: &Repo, path: &Path) -> Option<FoundBundle> {
    let full = repo.root().join(path);
    full.symlink_metadata()
        .ok()
        .filter(|meta| meta.is_file() || meta.is_symlink())?;
    let source = Source::file(repo.root(), path);
    let mut found = FoundBundle::unread(&source, run_of(path)?);
    if full.canonicalize().ok().is_none_or(|real| real != full) {
        let hint = "Put the file itself there, or name what the link leads to in `belay import`.";
        found.problems.push(Diagnostic::of_file(
            &source.name,
            ReadingCode::Unreadable,
            "it is behind a link, which is not followed",
            hint,
        ));
        return Some(found);
    }
    Some(FoundBundle {
        run: found.run,
        ..FoundBundle::read(&source, path)
    })
}

fn run_of(path: &Path) -> Option<Slug> {
    path.file_name()?
        .to_string_lossy()
        .strip_suffix(".json")
        .map(slug_of)
}
