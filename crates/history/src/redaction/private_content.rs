//! Recognising the content of private files when it turns up under another name.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

use belay_documents::encoding::decode_lossy;
use belay_records::Digest;
use belay_worktree::{DiskFile, RepoPath, Snapshot, Worktree};

use super::file_names;
use crate::Result;
use crate::repo::Repo;

/// How many bytes at the start of a file are compared.
pub const SOURCE_LIMIT: usize = 1 << 20;
/// The shortest line that is compared. A closing bracket, say, could come from any file.
const SHORTEST_LINE: usize = 6;
const SHORTEST_VALUE: usize = 12;

/// An index of the lines and random values in private files, for finding copies of them.
#[derive(Default)]
pub struct PrivateContent {
    /// For each line, the files that have it, as positions in `line_counts`.
    files_by_line: HashMap<String, Vec<usize>>,
    line_counts: Vec<usize>,
    added: HashSet<Digest>,
    /// Digests of files that may be ordinary work, so that only an exact copy counts as private.
    exact: HashSet<Digest>,
    /// The random-looking words of the private files, which are secret wherever they turn up.
    pub values: HashSet<String>,
}

impl PrivateContent {
    /// Reads the private ones among `files`, which are the worktree's. For a linked worktree it
    /// also reads the main one's, which is where a task's author finds them. An ignored file
    /// written since `work_began` may be a program's output, so it is private only if its name
    /// suggests so.
    pub fn on_disk(
        repo: &Repo,
        files: &[DiskFile],
        work_began: SystemTime,
        is_allowed: impl Fn(&RepoPath) -> bool,
    ) -> Result<Self> {
        let mut sources = Self::default();
        let main_root = repo.main_root();
        let mut main_files = Vec::new();
        if main_root != repo.root() {
            main_files = list(&Worktree::discover(&main_root)?)?;
        }
        let head = Snapshot::clean(repo.worktree.head()?.commit);
        for (root, files) in [(repo.root(), files), (&main_root, &main_files)] {
            for file in files.iter().filter(|file| !is_allowed(&file.path)) {
                let path = file.path.as_path();
                let is_hidden = file.is_ignored && !file_names::is_sample(path);
                let is_private =
                    file.is_filtered || is_hidden && file_names::suggests_secrets(path);
                let is_local = is_hidden && file_names::is_local(path);
                let is_older = || {
                    let written = root.join(path).metadata().and_then(|meta| meta.modified());
                    written.is_ok_and(|at| at <= work_began)
                };
                let is_settings = is_hidden && file_names::is_settings(path) && is_older();
                let is_named = file_names::by_name(path).is_some();
                if !(is_private || is_named || is_local || is_settings || file.is_left_alone) {
                    continue;
                }
                let Some(text) = read_start(&root.join(path)) else {
                    continue;
                };
                if is_private || file_names::privacy(path, &text).is_some() {
                    sources.add(&text);
                } else if file.is_left_alone {
                    let committed = repo.objects().text_at(&head, &file.path)?;
                    sources.add_edits(&text, &decode_lossy(&committed.unwrap_or_default()));
                } else if is_local {
                    sources.add_edits(&text, "");
                } else if is_settings {
                    sources.add_exact(&text);
                }
            }
        }
        Ok(sources)
    }

    /// Adds the text of a private file, so that near copies and its random values are found.
    pub fn add(&mut self, text: &str) {
        if !self.added.insert(Digest::of(text.as_bytes())) {
            return;
        }
        let lines = distinctive_lines(text);
        for line in &lines {
            let files = self.files_by_line.entry((*line).to_owned()).or_default();
            files.push(self.line_counts.len());
        }
        self.line_counts.push(lines.len());
        self.values.extend(random_words(text).map(str::to_owned));
    }

    /// Adds the text of a file of which only exact copies are private.
    pub fn add_exact(&mut self, text: &str) {
        self.exact.extend(digest_of_lines(text));
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty()
    }

    pub fn forget_exact(&mut self) {
        self.exact.clear();
    }

    /// Adds a locally edited file, except for the values that its `committed` version has
    /// published.
    fn add_edits(&mut self, text: &str, committed: &str) {
        if digest_of_lines(text) != digest_of_lines(committed) {
            self.add_exact(text);
            let known: HashSet<_> = random_words(committed).collect();
            let new = random_words(text).filter(|word| !known.contains(word));
            self.values.extend(new.map(str::to_owned));
        }
    }

    /// Whether `text` and some private file each have at least half of the other's lines.
    pub fn has_near_copy(&self, text: &str) -> bool {
        if self.line_counts.is_empty() {
            return false;
        }
        let lines = distinctive_lines(text);
        let mut shared: HashMap<usize, usize> = HashMap::new();
        for files in lines
            .iter()
            .filter_map(|line| self.files_by_line.get(*line))
        {
            for &file in files {
                *shared.entry(file).or_default() += 1;
            }
        }
        shared
            .into_iter()
            .any(|(file, count)| 2 * count >= lines.len().max(self.line_counts[file]))
    }

    pub fn has_exact_copy(&self, text: &str) -> bool {
        !self.exact.is_empty() && digest_of_lines(text).is_some_and(|it| self.exact.contains(&it))
    }
}

/// Lists the worktree's files, including those in ignored folders that may hold private files.
pub fn list(worktree: &Worktree) -> Result<Vec<DiskFile>> {
    let may_be_private = |folder: &RepoPath| {
        file_names::suggests_secrets(folder.as_path())
            || file_names::is_settings_folder(folder.as_path())
    };
    Ok(worktree.files_on_disk(may_be_private)?)
}

/// The start of a file. It follows a link, since `.env` is often one, and never opens a pipe, which
/// would block.
pub(super) fn read_start(path: &Path) -> Option<String> {
    path.metadata().ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    let mut start = fs::File::open(path).ok()?.take(SOURCE_LIMIT as u64);
    start.read_to_end(&mut bytes).ok()?;
    Some(decode_lossy(&bytes))
}

/// Whether `line` could identify its file: it is not short, a comment or a PEM boundary.
fn is_distinctive(line: &str) -> bool {
    line.len() >= SHORTEST_LINE && !line.starts_with(['#', ';']) && !line.starts_with("-----")
}

fn distinctive_lines(text: &str) -> HashSet<&str> {
    let lines = text.lines().map(str::trim);
    let lines = lines.map(|line| line.strip_prefix("export ").unwrap_or(line));
    lines.filter(|line| is_distinctive(line)).collect()
}

/// A digest of `text` that ignores line endings and indentation. `None` if no line is distinctive.
fn digest_of_lines(text: &str) -> Option<Digest> {
    let lines: Vec<_> = text.trim().lines().map(str::trim).collect();
    let has_distinctive = lines.iter().any(|line| is_distinctive(line));
    has_distinctive.then(|| Digest::of(lines.join("\n").as_bytes()))
}

pub(super) fn is_between_words(c: char) -> bool {
    !c.is_ascii_alphanumeric()
}

/// The long words that go back and forth between letters and digits, or between cases, more than a
/// name does. Commit ids and digests are public.
pub(super) fn random_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_between_words).filter(|word| {
        let changes = |class: fn(&u8) -> bool| {
            let pairs = word.as_bytes().windows(2);
            pairs.filter(|two| class(&two[0]) != class(&two[1])).count()
        };
        let is_digest =
            matches!(word.len(), 40 | 64) && word.bytes().all(|b| b.is_ascii_hexdigit());
        word.len() >= SHORTEST_VALUE
            && !is_digest
            && (changes(u8::is_ascii_digit) >= 3
                || 2 * changes(u8::is_ascii_uppercase) > word.len())
    })
}

/// Whether `text` is the start of a compressed archive, of which no line can be seen. An office
/// document is a zip file too, but holds no other files.
pub fn is_archive(text: &str) -> bool {
    // Of gzip, zip, bzip2, xz, Zstandard, 7-Zip and RAR.
    const SIGNATURES: [&[u8]; 7] = [
        b"\x1f\x8b\x08",
        b"PK\x03\x04",
        b"BZh91AY",
        b"\xfd7zXZ",
        b"\x28\xb5\x2f\xfd",
        b"7z\xbc\xaf",
        b"Rar!\x1a",
    ];
    let is_document =
        || text.contains("[Content_Types].xml") || text.contains("mimetypeapplication/");
    SIGNATURES
        .iter()
        .any(|signature| text.starts_with(&decode_lossy(signature)))
        && !is_document()
}

/// Whether `text` looks like a `.env` file with a key in it. This finds a `.env` file that was
/// renamed, which leaves no original to compare with.
pub fn is_environment_text(text: &str) -> bool {
    let is_variable = |name: &str| {
        let is_letter = |b: u8| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_';
        !name.is_empty() && name.bytes().all(is_letter)
    };
    let lines = distinctive_lines(text);
    let assignments = || lines.iter().map(|line| line.split_once('='));
    assignments().all(|parts| parts.is_some_and(|(name, _)| is_variable(name)))
        && assignments()
            .flatten()
            .any(|(_, value)| random_words(value).next().is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_known_after_an_edit_and_a_page_that_quotes_a_line_is_none() {
        let mut sources = PrivateContent::default();
        sources.add("# mine\nPORT=3000\nexport COLOUR=periwinkle\n");
        assert!(sources.has_near_copy("COLOUR=periwinkle\r\n\r\nPORT=3000\r\nMORE=please\r\n"));
        assert!(!sources.has_near_copy("Set this:\nPORT=3000\nThen run it.\n"));
        assert!(!sources.has_near_copy("# mine\n"));
    }

    #[test]
    fn names_and_commit_ids_are_not_random() {
        let commit = "0a1b2c3d4e".repeat(4);
        let text = format!("AbstractWidgetFactory sha256sum resnet50model {commit} k3Jx9QmZ7vB2nW");
        assert_eq!(Vec::from_iter(random_words(&text)), ["k3Jx9QmZ7vB2nW"]);
    }
}
