//! Deciding which of a run's files are private or contain secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use belay_documents::encoding::decode_lossy;
use belay_history::base_config::{self, BaseConfig};
use belay_history::redaction::private_content::{
    self, PrivateContent, SOURCE_LIMIT, is_archive, is_environment_text,
};
use belay_history::redaction::text_screen::{Suspects, TextScreen, each_piece};
use belay_history::redaction::{Privacy, file_names};
use belay_history::repo::Repo;
use belay_history::{Error, Result, steps};
use belay_store::Run;
use belay_worktree::{Entry, RepoPath, Scope, Snapshot};
use walkdir::WalkDir;

use crate::secret::Secret;
use crate::untouched::untracked_at_start;

/// A larger file is left out of a copy rather than redacted.
const SCRUB_LIMIT: u64 = 16 << 20;

/// The work that is about to leave the machine or enter git.
pub struct Outgoing<'a> {
    pub run: &'a Run,
    /// The files that the receiver has already.
    pub base: &'a Snapshot,
    pub now: &'a Snapshot,
    /// Further paths that will be screened, which may be in none of the run's steps.
    pub other_paths: &'a [RepoPath],
    /// Files and folders that the person has allowed for this command only.
    pub allowed: &'a [RepoPath],
}

impl<'a> Outgoing<'a> {
    pub fn new(run: &'a Run, base: &'a Snapshot, now: &'a Snapshot) -> Self {
        Self {
            run,
            base,
            now,
            other_paths: &[],
            allowed: &[],
        }
    }
}

/// Decides which files of an [`Outgoing`] are private, and finds the secrets in the others.
pub struct Screen<'a> {
    repo: &'a Repo,
    base: Snapshot,
    /// The snapshot of the run's first step.
    first: Snapshot,
    allowed: Allowed,
    /// The paths that are private because git filters them, ignores them or leaves their edits
    /// alone.
    by_git: BTreeMap<RepoPath, Privacy>,
    sources: PrivateContent,
    pub text: TextScreen,
}

/// The files that a person has declared to hold no secret.
struct Allowed {
    patterns: Option<Scope>,
    paths: Vec<RepoPath>,
}

impl Allowed {
    /// Reads the patterns from the default branch, here and at `origin`, so that a change cannot
    /// allow its own secrets.
    fn new(repo: &Repo, paths: &[RepoPath]) -> Self {
        let bases = [
            base_config::base_branch(repo),
            base_config::shared_base(repo),
        ];
        let committed = bases.iter().flatten().filter(|it| it.commit().is_some());
        let patterns = Vec::from_iter(committed.flat_map(BaseConfig::allowed_secrets).cloned());
        Self {
            patterns: (!patterns.is_empty()).then(|| Scope::new(&patterns, &[], &[])),
            paths: paths.to_vec(),
        }
    }

    fn includes(&self, path: &RepoPath) -> bool {
        self.paths.iter().any(|allowed| path.is_within(allowed))
            || (self.patterns.as_ref()).is_some_and(|scope| scope.includes(path))
    }
}

impl<'a> Screen<'a> {
    pub fn new(repo: &'a Repo, outgoing: &Outgoing<'_>) -> Result<Self> {
        let Outgoing { run, base, now, .. } = *outgoing;
        let objects = repo.objects();
        let allowed = Allowed::new(repo, outgoing.allowed);
        let first = steps::snapshot_of(repo, run, &steps::numbered(repo, run, 1)?)?;
        let files = private_content::list(&repo.worktree)?;
        let spans = repo.store().file_spans_from(run.id, 0)?.into_iter();
        let versions = spans.map(|span| Snapshot::of_rows([span.row]));
        let versions = versions.collect::<belay_worktree::Result<Vec<_>>>()?;
        let changes = objects.compare(base, now)?;

        let paths: BTreeSet<_> = (versions.iter().flat_map(Snapshot::blobs))
            .map(|(path, _)| path)
            .chain(changes.iter().map(|change| &change.path))
            .chain(outgoing.other_paths)
            .collect();
        let mut new_paths = BTreeSet::new();
        for &path in &paths {
            let before = [
                objects.entry(base, path)?,
                objects.committed(first.commit, path)?,
            ];
            if before == [Entry::Absent; 2] {
                new_paths.insert(path);
            }
        }
        let mut by_git = BTreeMap::new();
        let mut mark = |path: &RepoPath, privacy: Privacy| {
            let known = by_git.entry(path.clone()).or_insert(privacy);
            *known = privacy.min(*known);
        };
        for snapshot in [base, &first, now] {
            for path in objects.filtered_in(snapshot, &paths)? {
                mark(path, Privacy::Filtered);
            }
            for path in objects.ignored_in(snapshot, &new_paths)? {
                mark(path, Privacy::Ignored);
            }
        }
        let edits = versions.iter().chain([now]).flat_map(Snapshot::uncommitted);
        let edited: BTreeSet<_> = edits.map(|(path, _)| path).collect();
        for file in &files {
            if file.is_filtered {
                mark(&file.path, Privacy::Filtered);
            } else if file.is_left_alone && edited.contains(&file.path) {
                mark(&file.path, Privacy::LeftAlone);
            }
        }

        let is_allowed = |path: &RepoPath| allowed.includes(path);
        let began = UNIX_EPOCH + run.created_at.as_duration().unsigned_abs();
        let mut sources = PrivateContent::on_disk(repo, &files, began, is_allowed)?;
        // A private file may have been renamed or deleted since it was copied.
        let stored =
            (versions.iter()).flat_map(|row| row.blobs().map(move |(path, _)| (row, path)));
        for (snapshot, path) in stored.chain(changes.iter().map(|change| (base, &change.path))) {
            let is_filtered = by_git.get(path) == Some(&Privacy::Filtered);
            if (is_filtered || file_names::by_name(path.as_path()).is_some())
                && !allowed.includes(path)
            {
                let text = source_text(repo, snapshot, path)?;
                if is_filtered || file_names::privacy(path.as_path(), &text).is_some() {
                    sources.add(&text);
                }
            }
        }
        for path in untracked_at_start(repo, run)? {
            if !allowed.includes(&path) {
                sources.add_exact(&source_text(repo, &first, &path)?);
            }
        }
        Ok(Self {
            text: TextScreen::with_values(repo, std::mem::take(&mut sources.values))?,
            base: base.clone(),
            repo,
            first,
            allowed,
            by_git,
            sources,
        })
    }

    /// Adapts the screen to a diff or a document from elsewhere. Being in the base commit excuses
    /// no secret, and copies of files that may be ordinary work are not searched for.
    pub fn for_foreign_text(mut self) -> Self {
        self.base = Snapshot::default();
        self.sources.forget_exact();
        self
    }

    pub fn allows(&self, path: &RepoPath) -> bool {
        self.allowed.includes(path)
    }

    /// Why the whole file at `path` is private, if it is. `bytes` are its content.
    pub fn privacy(&self, path: &RepoPath, bytes: &[u8]) -> Result<Option<Privacy>> {
        self.privacy_of_text(path, &decode_lossy(bytes))
    }

    /// Like [`Self::privacy`], for a diff of `path` from the base to `now`, which shows both sides.
    pub fn privacy_of_change(&self, path: &RepoPath, now: &Snapshot) -> Result<Option<Privacy>> {
        let after = self.repo.objects().text_at(now, path)?;
        if let Some(privacy) = after
            .map(|bytes| self.privacy(path, &bytes))
            .transpose()?
            .flatten()
        {
            return Ok(Some(privacy));
        }
        let before = self.repo.objects().text_at(&self.base, path)?;
        Ok(before
            .map(|bytes| self.privacy(path, &bytes))
            .transpose()?
            .flatten())
    }

    fn privacy_of_text(&self, path: &RepoPath, text: &str) -> Result<Option<Privacy>> {
        if self.allows(path) {
            return Ok(None);
        }
        if self.has_secret_name(path)? {
            return Ok(Some(Privacy::Secret));
        }
        let by_path = file_names::privacy(path.as_path(), text).or(self.by_git.get(path).copied());
        if by_path.is_some() || file_names::is_sample(path.as_path()) {
            return Ok(by_path);
        }
        if is_archive(text) && (!self.sources.is_empty() || self.text.knows_values()) {
            return Ok(Some(Privacy::Archive));
        }
        let text = &text[..text.floor_char_boundary(SOURCE_LIMIT)];
        let is_near_copy =
            |text: &str| self.sources.has_near_copy(text) || is_environment_text(text);
        // If the base version is a near copy too, the private file was made from this one.
        let is_copy = is_near_copy(text) && !is_near_copy(&self.text_in_base(path)?)
            || self.sources.has_exact_copy(text) && self.is_new(path)?;
        Ok(is_copy.then_some(Privacy::Copy))
    }

    /// Whether the path itself contains a secret, and the base does not have that path already.
    pub fn has_secret_name(&self, path: &RepoPath) -> Result<bool> {
        Ok(!self.allows(path)
            && self.text.has_secret(&path.to_string())
            && self.repo.objects().entry(&self.base, path)? == Entry::Absent)
    }

    fn is_new(&self, path: &RepoPath) -> Result<bool> {
        let objects = self.repo.objects();
        let entries = [
            objects.entry(&self.base, path)?,
            objects.entry(&self.first, path)?,
        ];
        Ok(entries == [Entry::Absent; 2])
    }

    fn text_in_base(&self, path: &RepoPath) -> Result<String> {
        let bytes = self.repo.objects().text_at(&self.base, path)?;
        let bytes = bytes.unwrap_or_default();
        Ok(decode_lossy(&bytes[..bytes.len().min(SOURCE_LIMIT)]))
    }

    /// Screens a file that would be sent unredacted: first as a whole, then line by line. `write`
    /// writes its content. `is_harmless` can excuse the file as a whole, but none of its lines.
    pub fn scan(
        &self,
        path: &RepoPath,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
        is_harmless: impl Fn(Privacy) -> bool,
    ) -> Result<Option<Secret>> {
        if self.allows(path) {
            return Ok(None);
        }
        if self.has_secret_name(path)? {
            let name = self.text.redact(&path.to_string());
            return Ok(Some(Secret::all_of(name, Privacy::Secret)));
        }
        let mut start = None;
        let mut suspects = Suspects::new();
        each_piece(write, |first_line, text| {
            start.get_or_insert_with(|| text.to_owned());
            self.text.add_suspects(first_line, text, &mut suspects);
        })?;
        let start = start.unwrap_or_default();
        let privacy = self.privacy_of_text(path, &start)?;
        if let Some(privacy) = privacy.filter(|it| !start.is_empty() && !is_harmless(*it)) {
            return Ok(Some(Secret::all_of(path, privacy)));
        }
        let line = self.first_new(suspects)?;
        Ok(line.map(|line| Secret::on_line(path, line)))
    }

    /// Cleans the copy of the worktree at `root`. Deletes each file that is private or `is_hidden`,
    /// and each link that leads outside. Redacts the other files that `needs_redacting` picks.
    pub fn scrub(
        &self,
        root: &Path,
        is_hidden: impl Fn(&RepoPath) -> bool,
        needs_redacting: impl Fn(&RepoPath) -> bool,
    ) -> Result<()> {
        for entry in WalkDir::new(root) {
            let entry = entry.map_err(|error| Error::file(root)(error.into()))?;
            let full = entry.path();
            let kind = entry.file_type();
            let inside = full.strip_prefix(root).unwrap_or(full).as_os_str();
            if kind.is_dir() {
                continue;
            }
            let Some(path) = RepoPath::new(inside.as_encoded_bytes()) else {
                continue;
            };
            if kind.is_symlink() {
                if !full.canonicalize().is_ok_and(|it| it.starts_with(root)) {
                    fs::remove_file(full).map_err(Error::file(full))?;
                }
                continue;
            }
            let mut bytes = Vec::new();
            let file = fs::File::open(full).map(|file| file.take(SCRUB_LIMIT + 1));
            (file.and_then(|mut file| file.read_to_end(&mut bytes))).map_err(Error::file(full))?;
            let text = decode_lossy(&bytes);
            let is_too_large = bytes.len() as u64 > SCRUB_LIMIT && needs_redacting(&path);
            if is_too_large || is_hidden(&path) || self.privacy_of_text(&path, &text)?.is_some() {
                fs::remove_file(full).map_err(Error::file(full))?;
            } else if needs_redacting(&path)
                && let clean = self.text.redact(&text)
                && clean != text
            {
                replace(full, &clean).map_err(Error::file(full))?;
            }
        }
        Ok(())
    }

    /// The number of the first line of `text` that has a secret which the base lacks.
    pub fn first_secret(&self, text: &str) -> Result<Option<usize>> {
        let mut suspects = Suspects::new();
        self.text.add_suspects(1, text, &mut suspects);
        self.first_new(suspects)
    }

    /// The first line among `suspects`, ignoring those that some file of the base commit contains.
    fn first_new(&self, mut suspects: Suspects) -> Result<Option<usize>> {
        if !suspects.is_empty()
            && let Some(commit) = self.base.commit
        {
            let scratch = self.repo.store().scratch_dir()?;
            let texts: Vec<_> = suspects.keys().map(String::as_str).collect();
            let known = self.repo.worktree.texts_in(commit.id, &texts, &scratch);
            suspects.retain(|text, _| !known.contains(text));
        }
        Ok(suspects.into_values().min())
    }
}

/// The start of a stored file; empty if it is gone.
fn source_text(repo: &Repo, snapshot: &Snapshot, path: &RepoPath) -> Result<String> {
    let objects = repo.objects();
    let Entry::File(file) = objects.entry(snapshot, path)? else {
        return Ok(String::new());
    };
    let mut bytes = vec![0; SOURCE_LIMIT];
    let mut room = &mut bytes[..];
    // The write fails once the buffer is full, which is expected.
    let _ = objects.write_file(snapshot, path, &file, &mut room);
    let size = SOURCE_LIMIT - room.len();
    Ok(decode_lossy(&bytes[..size]))
}

/// Replaces a file's content and keeps its mode, which may be read-only.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let permissions = path.metadata()?.permissions();
    fs::remove_file(path)?;
    fs::write(path, text)?;
    fs::set_permissions(path, permissions)
}
