//! Which files and lines the models are not sent, and when that is a gap in the review.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use belay_council::File;
use belay_records::Redactor;
use belay_worktree::{RepoPath, Scope};

use super::material::Material;
use crate::config::FILE_NAME;
use crate::{Error, Result, Workspace};

/// Such a `.env` file is meant to be published.
const SAMPLE_ENDINGS: [&str; 4] = [".dist", ".example", ".sample", ".template"];

/// `exclude` in `[review]`.
pub(super) struct Exclusions(Scope);

pub(super) enum Treatment {
    Sent,
    /// By settings that the change did not bring, so it is no gap.
    Excluded,
    Withheld {
        why: &'static str,
        is_gap: bool,
    },
}

/// What a change asks to keep from the models is kept from them, since it may be a secret. But it
/// cannot excuse itself from review that way, so the result is a gap.
pub(super) struct Screen<'a> {
    present: Exclusions,
    before: Exclusions,
    redactor: &'a Redactor,
    /// Without and with the patterns that the change adds, if it adds any.
    new_patterns: Option<[Redactor; 2]>,
}

impl Exclusions {
    pub fn new(patterns: &[String]) -> Self {
        Self(Scope::new(&[], patterns, &[]))
    }

    /// Whether no model may see the content of `path`.
    pub fn hide(&self, path: &Path) -> bool {
        self.cover(path) || is_environment_file(path)
    }

    /// The file that says what is left out is never left out.
    fn cover(&self, path: &Path) -> bool {
        // A diff may spell a path in any way.
        let names = path
            .components()
            .filter(|part| matches!(part, Component::Normal(_)));
        let path: PathBuf = names.collect();
        let inside = RepoPath::new(path.as_os_str().as_bytes());
        path != Path::new(FILE_NAME) && inside.is_some_and(|path| !self.0.includes(&path))
    }
}

/// Any of its values may be a secret, whatever its shape.
pub(crate) fn is_environment_file(path: &Path) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    let is_named_so =
        path.ends_with(".env") || path.split('/').any(|name| name.starts_with(".env"));
    is_named_so && !SAMPLE_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

impl Screen<'_> {
    pub fn treatment(&self, path: &Path, is_deleted: bool) -> Treatment {
        let withheld = |why, is_gap| Treatment::Withheld { why, is_gap };
        match (self.present.cover(path), self.before.cover(path)) {
            (true, true) => Treatment::Excluded,
            (true, false) => withheld("the change itself adds it to `exclude`", true),
            _ if !is_environment_file(path) => Treatment::Sent,
            _ if is_deleted => withheld("it was deleted, and may have held secrets", false),
            _ => withheld("a .env file may hold secrets", true),
        }
    }

    pub fn redacted(&self, mut file: File) -> File {
        let after = |redactor: &Redactor| {
            let mut file = file.clone();
            file.redact(|text| redactor.lines(text));
            file
        };
        if let Some([without, with]) = &self.new_patterns
            && after(without) != after(with)
        {
            let why = "a pattern that the change itself adds to [redact] hides part of it";
            file.unshown = Some(why.to_owned());
        }
        file.redact(|text| self.redactor.lines(text));
        file
    }
}

impl Workspace {
    pub(super) fn screen(&self, material: &Material) -> Result<Screen<'_>> {
        let (redactor, before) = (self.redactor()?, self.config_before(material)?);
        let mut added = self.config.redact.patterns.clone();
        added.retain(|pattern| !before.redact.patterns.contains(pattern));
        let of = |patterns| {
            Redactor::new([], patterns).map_err(|error| Error::Config(error.to_string()))
        };
        Ok(Screen {
            present: Exclusions::new(&self.config.review.exclude),
            before: Exclusions::new(&before.review.exclude),
            redactor,
            new_patterns: match added.is_empty() {
                true => None,
                false => Some([of(&[])?, of(&added)?]),
            },
        })
    }
}
