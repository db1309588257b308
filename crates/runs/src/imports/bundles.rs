//! Bundles that are files in `runs/archive`, or were imported. Either may be in the legacy profile.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use belay_records::{Bundle, DocumentKind, RunState, Slug};
use serde::Serialize;
use serde_json::Value;

use super::{slug_of, time_of};
use crate::documents::{Flaw, Source, parse_stored};
use crate::{Origin, Result, RunSummary, State, Workspace};

#[derive(Debug, Clone, Serialize)]
pub struct FoundBundle {
    pub run: Slug,
    /// `None` if it was imported.
    pub path: Option<String>,
    /// Null if the file is not JSON.
    pub bundle: Value,
    /// Its errors.
    pub problems: Vec<Flaw>,
    /// As it was written, on one line.
    #[serde(skip)]
    pub(crate) text: String,
}

impl FoundBundle {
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
            problem: self.problems.first().map(Flaw::to_string),
            ..RunSummary::named(self.run.clone(), origin)
        }
    }
}

impl Workspace {
    /// What `keep` takes from each. Of a file and an import with one name, the file counts.
    pub(crate) fn bundles<T>(&self, keep: impl Fn(FoundBundle) -> T) -> Result<Vec<T>> {
        let entries = self
            .root()
            .join(Bundle::FOLDER)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let paths = entries.map(|entry| Path::new(Bundle::FOLDER).join(entry.file_name()));
        let mut bundles: Vec<_> = paths
            .filter_map(|path| self.bundle_file(&path))
            .map(&keep)
            .collect();
        for slug in self.store().imported_runs(DocumentKind::RunBundle)? {
            if !self.root().join(Bundle::path(&slug)).is_file() {
                bundles.extend(self.imported_bundle(&slug)?.map(&keep));
            }
        }
        Ok(bundles)
    }

    /// By its run's slug, or by its path in `runs/archive`.
    pub fn find_bundle(&self, name: &Path) -> Result<Option<FoundBundle>> {
        let Some(slug) = name.to_str().and_then(|name| name.parse::<Slug>().ok()) else {
            let path = self
                .repo_path(name)
                .ok()
                .flatten()
                .filter(|path| path.is_bundle());
            return Ok(path.and_then(|path| self.bundle_file(path.as_path())));
        };
        match self.bundle_file(&PathBuf::from(Bundle::path(&slug))) {
            Some(found) => Ok(Some(found)),
            None => self.imported_bundle(&slug),
        }
    }

    /// The version with the latest time.
    pub(super) fn imported_bundle(&self, slug: &Slug) -> Result<Option<FoundBundle>> {
        let Some(text) = self
            .store()
            .imports_of(DocumentKind::RunBundle, slug)?
            .pop()
        else {
            return Ok(None);
        };
        Ok(Some(FoundBundle {
            run: slug.clone(),
            path: None,
            bundle: parse_stored(&text)?,
            problems: Vec::new(),
            text,
        }))
    }

    /// `path` is from the root. A link is not followed: it could lead anywhere on this machine.
    fn bundle_file(&self, path: &Path) -> Option<FoundBundle> {
        let name = path.file_name()?.to_string_lossy();
        let run = slug_of(name.strip_suffix(".json")?);
        self.root()
            .join(path)
            .symlink_metadata()
            .ok()
            .filter(|meta| meta.is_file())?;
        let source = Source::file(self.root(), path);
        let mut found = FoundBundle {
            run,
            path: Some(source.name.clone()),
            bundle: Value::Null,
            problems: Vec::new(),
            text: String::new(),
        };
        let Ok(()) = source.read::<Infallible>(Some(DocumentKind::RunBundle), &mut |document| {
            match document {
                Ok(document) if found.bundle.is_null() => {
                    found
                        .problems
                        .extend(document.flaws(false).into_iter().filter(Flaw::is_error));
                    (found.text, found.bundle) = (document.on_one_line(), document.value);
                }
                Ok(_) => {}
                Err(flaw) => found.problems.push(flaw),
            }
            Ok(())
        });
        Some(found)
    }
}
