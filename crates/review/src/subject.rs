//! Reading what a round is about: the run's change, a diff or a document.

use std::io::Read;
use std::path::Path;

use belay_council::{File, Screened, SubjectKind};
use belay_documents::encoding::Encoding;
use belay_history::redaction::Privacy;
use belay_history::repo::Repo;
use belay_history::steps;
use belay_screen::files::{Outgoing, Screen};
use belay_store::Run;
use belay_worktree::{Change, ChangeKind, Snapshot};

use crate::change::{self, DiffFingerprint, OwnChange, path_text};
use crate::withhold::{ReviewScreen, repo_path};
use crate::{Error, Result};

const SUBJECT_LIMIT: usize = 4 << 20;
/// The lines of context around a hunk. A model that cannot open files needs more than a person.
const CONTEXT_LINES: usize = 12;
const STANDARD_INPUT: &str = "standard input";

/// A diff or a document as it was given, before it is screened for secrets and private files.
pub(crate) struct GivenSubject {
    kind: SubjectKind,
    name: String,
    files: Vec<File>,
}

/// A subject with its secrets redacted, and its private and excluded files removed.
pub(crate) struct ScreenedSubject {
    pub kind: SubjectKind,
    pub name: String,
    pub files: Vec<File>,
    pub excluded: Vec<String>,
    pub screened: Screened,
    pub fingerprint: DiffFingerprint,
    /// The snapshot that the change starts from. It is known only for the run's change.
    pub(crate) base: Option<Snapshot>,
}

impl ScreenedSubject {
    pub fn is_piped(&self) -> bool {
        self.kind != SubjectKind::Change && self.name == STANDARD_INPUT
    }

    /// Returns the subject, or the reason why a model would learn nothing from it.
    fn readable(self) -> std::result::Result<Self, String> {
        match self.files.first() {
            _ if self.files.iter().any(File::is_readable) => Ok(self),
            Some(File { path, unshown, .. }) => Err(format!(
                "no changed file is text that a model could read ({path}: {})",
                unshown.as_deref().unwrap_or_default()
            )),
            None if !self.screened.kept_home.is_empty() => {
                Err("every changed file is private, and stays on this machine".to_owned())
            }
            None if self.excluded.is_empty() => Err("no file differs from the base".to_owned()),
            None => Err("`exclude` in [review] covers every changed file".to_owned()),
        }
    }
}

pub(crate) fn read_change(repo: &Repo, run: &Run, change: &OwnChange) -> Result<ScreenedSubject> {
    let mut subject = ScreenedSubject {
        kind: SubjectKind::Change,
        name: run.slug.to_string(),
        fingerprint: change::fingerprint(repo, change, None)?,
        base: Some(change.base.clone()),
        files: Vec::new(),
        excluded: Vec::new(),
        screened: Screened::default(),
    };
    let screen = Screen::new(repo, &Outgoing::new(run, &change.base, &change.captured))?;
    let review = ReviewScreen::new(repo, &screen, &subject)?;
    for path in &change.from_before {
        review.leave_out(&mut subject, path);
    }
    let mut sent = Vec::new();
    let mut size = 0;
    for file in &change.changes {
        let name = path_text(file);
        let is_deleted = file.kind() == ChangeKind::Deleted;
        if review.excludes(&mut subject, &file.path, &name) {
            continue;
        }
        match screen.privacy_of_change(&file.path, &change.captured)? {
            None => sent.push(file.clone()),
            Some(why @ Privacy::LeftAlone) if is_own_setting(repo, run, change, file)? => {
                subject.screened.note_private(why.explanation(), name)
            }
            Some(why) => review.withhold(&mut subject, name, why, is_deleted),
        }
    }
    change::each_own_patch(repo, change, &sent, CONTEXT_LINES, |change, patch| {
        let text = patch.to_text();
        size += text.len();
        if size > SUBJECT_LIMIT {
            return Err(Error::ReviewTooLarge(format!(
                "the change, as far as {},",
                change.path
            )));
        }
        let mut file = File::of_patch(path_text(change), &text);
        file.unshown = patch
            .unshown()
            .filter(|_| change.kind() != ChangeKind::Deleted);
        review.send(&mut subject, file)
    })?;
    subject.readable().map_err(Error::NothingToReview)
}

/// Whether all that differs in `file` is an uncommitted edit from before the run.
fn is_own_setting(repo: &Repo, run: &Run, change: &OwnChange, file: &Change) -> Result<bool> {
    let objects = repo.objects();
    let first = steps::snapshot_of(repo, run, &steps::numbered(repo, run, 1)?)?;
    let committed = objects.committed(change.captured.commit, &file.path)?;
    Ok(committed.is_same_to_git(&file.before)
        && objects.entry(&first, &file.path)?.is_same(&file.after))
}

pub(crate) fn read_subject(repo: &Repo, kind: SubjectKind, path: &Path) -> Result<GivenSubject> {
    let (source, name): (Box<dyn Read>, _) = if path == Path::new("-") {
        (Box::new(std::io::stdin()), STANDARD_INPUT.to_owned())
    } else {
        let file = std::fs::File::open(repo.location.dir.join(path)).map_err(Error::file(path))?;
        let inside = repo
            .repo_path(path)
            .ok()
            .flatten()
            .map(|inside| inside.to_string());
        (
            Box::new(file),
            inside.unwrap_or_else(|| {
                path.file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned()
            }),
        )
    };
    let mut bytes = Vec::new();
    source
        .take(SUBJECT_LIMIT as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(Error::file(path))?;
    GivenSubject::new(kind, name, &bytes)
}

/// Screens a diff or document. `now` is the worktree, whose private files it may be or quote.
pub(crate) fn read_given(
    repo: &Repo,
    run: &Run,
    now: &Snapshot,
    given: GivenSubject,
) -> Result<ScreenedSubject> {
    let GivenSubject { kind, name, files } = given;
    let mut subject = ScreenedSubject {
        kind,
        name,
        fingerprint: DiffFingerprint::of_texts(&files)?,
        base: None,
        files: Vec::new(),
        excluded: Vec::new(),
        screened: Screened::default(),
    };
    let paths_of = |file: &File| {
        let names = [Some(file.path.as_str()), file.former_path()];
        Vec::from_iter(names.into_iter().flatten().filter_map(repo_path))
    };
    let other_paths: Vec<_> = files.iter().flat_map(paths_of).collect();
    let outgoing = Outgoing {
        other_paths: &other_paths,
        ..Outgoing::new(run, now, now)
    };
    let screen = Screen::new(repo, &outgoing)?.for_foreign_text();
    let review = ReviewScreen::new(repo, &screen, &subject)?;
    for file in files {
        let paths = paths_of(&file);
        if kind == SubjectKind::Diff
            && paths
                .iter()
                .any(|path| review.excludes(&mut subject, path, &file.path))
        {
            continue;
        }
        let mut privacy = None;
        for path in &paths {
            // The user chose this file, so it is sent even if git ignores it.
            let found = screen.privacy(path, file.new_text().as_bytes())?;
            privacy = privacy.or(found.filter(|why| *why != Privacy::Ignored));
        }
        match privacy {
            Some(why) => review.withhold(&mut subject, file.path.clone(), why, file.is_deleted()),
            None => review.send(&mut subject, file)?,
        }
    }
    subject.readable().map_err(Error::EmptySubject)
}

impl GivenSubject {
    pub fn new(kind: SubjectKind, name: String, bytes: &[u8]) -> Result<Self> {
        if bytes.len() > SUBJECT_LIMIT {
            return Err(Error::ReviewTooLarge(name));
        }
        // A diff holds its files' bytes, in whatever encoding they have.
        let lossy =
            || (!bytes.contains(&0)).then(|| belay_documents::encoding::decode_lossy(bytes));
        let text = Encoding::decode(bytes).map(|(text, _)| text).or_else(lossy);
        let text =
            text.ok_or_else(|| Error::usage(format!("{name} is not text"), "Save it as UTF-8."))?;
        if text.trim().is_empty() {
            return Err(Error::EmptySubject(format!("{name} is empty")));
        }
        let files = match kind {
            SubjectKind::Document => vec![File::document(name.clone(), &text)],
            _ => File::parse_diff(&text),
        };
        if files.is_empty() {
            let hint = "Write one with `git diff --no-color`, or have any text reviewed with --prompt-file.";
            return Err(Error::usage(format!("{name} is not a unified diff"), hint));
        }
        Ok(Self { kind, name, files })
    }
}
