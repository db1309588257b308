//! Finding the files that were renamed, among those that were deleted and added.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use super::patch::lines;
use crate::git::filters::Filters;
use crate::{Change, Entry, Error, Objects, RepoPath, Result, Snapshot};

/// The most pairs of a deleted and an added file whose texts are compared.
const PAIRS: usize = 250_000;
/// How many bytes of each side are read for that.
const TEXT_READ: usize = 32 << 20;

/// The old path of each renamed file, by its new path.
pub type Renames = BTreeMap<RepoPath, RepoPath>;

/// A text as its size, and the number of bytes that each distinct line makes up.
struct Fingerprint {
    size: usize,
    lines: HashMap<u64, usize>,
}

impl Objects<'_> {
    /// Replaces each rename in `changes` with one change at its new path. As in git, a file is
    /// renamed if at least half of it is the same.
    pub fn join_renames(
        &self,
        before: &Snapshot,
        after: &Snapshot,
        changes: &mut Vec<Change>,
    ) -> Result<Renames> {
        let is_deleted = |change: &&Change| {
            matches!(
                (change.before, change.after),
                (Entry::File(_), Entry::Absent)
            )
        };
        let is_added = |change: &&Change| {
            matches!(
                (change.before, change.after),
                (Entry::Absent, Entry::File(_))
            )
        };
        let mut deleted = Vec::from_iter(changes.iter().filter(is_deleted));
        let mut added = Vec::from_iter(changes.iter().filter(is_added));
        let mut pairs = take_identical(&mut deleted, &mut added);
        if (1..=PAIRS).contains(&deleted.len().saturating_mul(added.len())) {
            let hasher = RandomState::new();
            let old = self.fingerprints(before, &deleted, &hasher)?;
            let new = self.fingerprints(after, &added, &hasher)?;
            pairs.extend(
                most_similar(&old, &new)
                    .into_iter()
                    .map(|(old, new)| (deleted[old], added[new])),
            );
        }

        let sources = HashMap::<_, _>::from_iter(
            pairs
                .iter()
                .map(|(old, new)| (new.path.clone(), (*old).clone())),
        );
        let gone = HashSet::<_>::from_iter(sources.values().map(|old| &old.path));
        changes.retain(|change| !gone.contains(&change.path));
        for change in changes {
            change.before = sources
                .get(&change.path)
                .map_or(change.before, |old| old.before);
        }
        Ok(sources
            .into_iter()
            .map(|(new, old)| (new, old.path))
            .collect())
    }

    /// The fingerprint of each added or deleted file. It is empty for one that is no text.
    fn fingerprints(
        &self,
        snapshot: &Snapshot,
        changes: &[&Change],
        hasher: &RandomState,
    ) -> Result<Vec<Fingerprint>> {
        let mut filters =
            Filters::of_snapshot(self, snapshot, changes.iter().map(|change| &change.path))?;
        let mut read = 0;
        let mut fingerprints = Vec::new();
        for change in changes {
            let text = match (change.before, change.after) {
                (Entry::File(file), _) | (_, Entry::File(file))
                    if read < TEXT_READ && !file.is_link() =>
                {
                    match self.texts(&mut filters, &change.path, [file]) {
                        Err(Error::ContentMissing(_)) => None,
                        text => text?,
                    }
                }
                _ => None,
            };
            let [text] = text.unwrap_or_default();
            read += text.len();
            let mut fingerprint = Fingerprint {
                size: text.len(),
                lines: HashMap::new(),
            };
            for line in lines(&text) {
                *fingerprint.lines.entry(hasher.hash_one(line)).or_default() += line.len();
            }
            fingerprints.push(fingerprint);
        }
        Ok(fingerprints)
    }
}

/// Removes and returns the pairs with the same content. Among equals, the same name decides.
fn take_identical<'a>(
    deleted: &mut Vec<&'a Change>,
    added: &mut Vec<&'a Change>,
) -> Vec<(&'a Change, &'a Change)> {
    let mut pairs = Vec::new();
    for needs_same_name in [true, false] {
        let key = |change: &'a Change, entry: Entry| {
            (
                entry.identity(),
                change
                    .path
                    .as_path()
                    .file_name()
                    .filter(|_| needs_same_name),
            )
        };
        let mut sources = HashMap::<_, Vec<_>>::new();
        for old in deleted.drain(..).rev() {
            sources.entry(key(old, old.before)).or_default().push(old);
        }
        added.retain(|new| {
            // Empty files are all alike, which says nothing of where one came from.
            let is_telling = needs_same_name || new.after.raw().is_none_or(|raw| raw.size > 0);
            let old = sources
                .get_mut(&key(new, new.after))
                .filter(|_| is_telling)
                .and_then(Vec::pop);
            pairs.extend(old.map(|old| (old, *new)));
            old.is_none()
        });
        deleted.extend(sources.into_values().flatten());
        deleted.sort_by_key(|old| &old.path);
    }
    pairs
}

/// Pairs the positions of texts that are at least half alike, the most alike first.
fn most_similar(old: &[Fingerprint], new: &[Fingerprint]) -> Vec<(usize, usize)> {
    let mut holders = HashMap::<u64, Vec<(usize, usize)>>::new();
    for (position, text) in old.iter().enumerate() {
        for (line, bytes) in &text.lines {
            holders.entry(*line).or_default().push((position, *bytes));
        }
    }
    let mut candidates = Vec::new();
    for (to, text) in new.iter().enumerate() {
        let mut shared = vec![0; old.len()];
        for (line, bytes) in &text.lines {
            for (from, theirs) in holders.get(line).into_iter().flatten() {
                shared[*from] += bytes.min(theirs);
            }
        }
        for (from, shared) in shared.into_iter().enumerate() {
            let percent = shared * 100 / text.size.max(old[from].size).max(1);
            candidates.extend((percent >= 50).then_some((Reverse(percent), from, to)));
        }
    }
    candidates.sort();
    let mut sources = HashSet::new();
    let mut targets = HashSet::new();
    let mut pairs = Vec::new();
    for (_, from, to) in candidates {
        if !sources.contains(&from) && targets.insert(to) {
            sources.insert(from);
            pairs.push((from, to));
        }
    }
    pairs
}
