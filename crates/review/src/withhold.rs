//! Handles the private and excluded files of a subject, and decides which are gaps in the review.

use std::path::{Component, Path, PathBuf};

use belay_council::File;
use belay_history::config::{self, Config, FILE_NAME};
use belay_history::redaction::Privacy;
use belay_history::repo::Repo;
use belay_records::Redactor;
use belay_screen::files::Screen;
use belay_screen::secret::Secret;
use belay_worktree::{RepoPath, Scope};

use crate::Result;
use crate::subject::ScreenedSubject;

/// The patterns of `exclude` in `[review]`.
pub(crate) struct Exclusions(Scope);

/// Decides what the models are sent of each file. Whatever the change itself newly excludes or
/// redacts is hidden, since it may be a secret, but counts as a gap so that it cannot dodge review.
pub(crate) struct ReviewScreen<'a> {
    screen: &'a Screen<'a>,
    present: Exclusions,
    before: Exclusions,
    /// Redactors without and with the patterns that the change adds, if it adds any.
    new_patterns: Option<[Redactor; 2]>,
}

/// Normalises a path from a diff, which may spell it in any way.
pub(crate) fn repo_path(path: &str) -> Option<RepoPath> {
    let parts = Path::new(path).components();
    let names = parts.filter(|part| matches!(part, Component::Normal(_)));
    let names = names.filter(|part| part.as_os_str() != ".git");
    RepoPath::new(PathBuf::from_iter(names).as_os_str().as_encoded_bytes())
}

impl Exclusions {
    pub fn new(patterns: &[String]) -> Self {
        Self(Scope::new(&[], patterns, &[]))
    }

    /// Whether `path` is excluded. `belay.toml`, which lists the exclusions, never is.
    pub fn cover(&self, path: &RepoPath) -> bool {
        path.as_path() != Path::new(FILE_NAME) && !self.0.includes(path)
    }
}

impl<'a> ReviewScreen<'a> {
    pub fn new(repo: &Repo, screen: &'a Screen<'a>, subject: &ScreenedSubject) -> Result<Self> {
        let before = config_before(repo, subject)?;
        let mut added = repo.config.redact.patterns.clone();
        added.retain(|pattern| !before.redact.patterns.contains(pattern));
        let of = |patterns| {
            Redactor::new([], patterns)
                .map_err(|error| belay_history::Error::Config(error.to_string()))
        };
        Ok(Self {
            screen,
            present: Exclusions::new(&repo.config.review.exclude),
            before: Exclusions::new(&before.review.exclude),
            new_patterns: if added.is_empty() {
                None
            } else {
                Some([of(&[])?, of(&added)?])
            },
        })
    }

    /// Notes the file in `subject` if the project excludes it, and returns whether it does.
    pub fn excludes(&self, subject: &mut ScreenedSubject, path: &RepoPath, name: &str) -> bool {
        let is_excluded = self.present.cover(path);
        if is_excluded && self.before.cover(path) {
            subject.excluded.push(name.to_owned());
        } else if is_excluded {
            let why = "the change itself adds it to `exclude`";
            subject.files.push(File::withheld(name.to_owned(), why));
        }
        is_excluded
    }

    /// Notes an untracked file from before the run: as excluded if it is, and else as private.
    pub fn leave_out(&self, subject: &mut ScreenedSubject, path: &RepoPath) {
        if self.present.cover(path) && self.before.cover(path) {
            subject.excluded.push(path.to_string());
        } else {
            let why = Privacy::FromBefore.explanation();
            subject.screened.note_private(why, path.to_string());
        }
    }

    /// Adds only the name of a private file to `subject`. That is a gap, unless it was deleted.
    pub fn withhold(
        &self,
        subject: &mut ScreenedSubject,
        name: String,
        why: Privacy,
        is_deleted: bool,
    ) {
        let name = self.screen.text.redact(&name);
        if is_deleted {
            let why = "it was deleted, and may have held secrets";
            subject.screened.note_private(why, name.clone());
            subject.files.push(File::withheld_deletion(name, why));
        } else {
            subject.files.push(File::withheld(name, why.explanation()));
        }
    }

    /// Adds `file` to `subject` with its secrets redacted, and notes the first secret it adds.
    pub fn send(&self, subject: &mut ScreenedSubject, mut file: File) -> Result<()> {
        if !repo_path(&file.path).is_some_and(|path| self.screen.allows(&path)) {
            let (numbers, lines): (Vec<_>, Vec<_>) = file.added_lines().unzip();
            let position = self.screen.first_secret(&lines.join("\n"))?;
            if let Some(&line) = position.and_then(|position| numbers.get(position - 1)) {
                let secret = Secret::on_line(&file.path, line as usize);
                subject.screened.secrets.push(secret.to_string());
            }
        }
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
        if file.unshown.is_none() {
            file.unshown = points_elsewhere(&file).map(str::to_owned);
        }
        file.redact(|text| self.screen.text.redact(text));
        subject.files.push(file);
        Ok(())
    }
}

/// The reason for a gap, if the diff shows only a submodule's commit or a Git LFS pointer.
fn points_elsewhere(file: &File) -> Option<&'static str> {
    let added: Vec<_> = file.added_lines().map(|(_, line)| line).collect();
    let is_lfs_line = |line: &&str| {
        let starts = ["version https://git-lfs", "oid sha256:", "size "];
        starts.iter().any(|start| line.starts_with(start))
    };
    match added[..] {
        [line] if line.starts_with("Subproject commit ") => {
            Some("what changed inside a submodule is not shown")
        }
        _ if added.iter().any(|line| line.starts_with("oid sha256:"))
            && added.iter().all(is_lfs_line) =>
        {
            Some("the diff has only its Git LFS pointer")
        }
        _ => None,
    }
}

/// The repository's settings before `subject` changed them, so that a change cannot set the terms
/// of its own review. If they are not known, the defaults are used.
pub(crate) fn config_before(repo: &Repo, subject: &ScreenedSubject) -> Result<Config> {
    // The target of a link could be any of the changed files.
    let is_link = repo.worktree.root().join(FILE_NAME).is_symlink();
    if !is_link && !subject.fingerprint.has(FILE_NAME) {
        return Ok(repo.config.clone());
    }
    let text = text_before(repo, subject, FILE_NAME)?;
    Ok(Config::parse(FILE_NAME, &text).unwrap_or_default())
}

/// The text of `path` in the subject's base. Empty if there was none, or the base is unknown.
pub(crate) fn text_before(repo: &Repo, subject: &ScreenedSubject, path: &str) -> Result<String> {
    let Some((base, inside)) = subject.base.as_ref().zip(RepoPath::new(path)) else {
        return Ok(String::new());
    };
    let bytes = repo.objects().text_at(base, &inside)?.unwrap_or_default();
    Ok(config::decode(bytes, path).unwrap_or_default())
}
