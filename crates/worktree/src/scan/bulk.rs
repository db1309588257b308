//! Choosing which new files to skip when there are too many to store within a hook's time.
//!
//! Files are skipped in groups that one line of a `.gitignore` can name: a folder, or the files of
//! one type in a folder, as in `assets/*.png`.

use std::collections::BTreeMap;

use belay_platform::FileStamp;
use belay_records::{Digest, Hasher};
use bstr::ByteSlice;

use crate::{Entry, RepoPath, SkipReason, Snapshot};

/// A subfolder is heavy from this share of the limits.
const HEAVY: f64 = 0.1;
/// A folder with more heavy subfolders than this is skipped as one.
const HEAVY_SUBFOLDERS: usize = 8;

/// How much a step takes in of what no commit holds.
#[derive(Debug, Clone, Copy)]
pub struct ScanLimits {
    /// An untracked file with more bytes than this is skipped.
    pub untracked_file: u64,
    /// The most new files in one step.
    pub new_files: usize,
    /// The most bytes of new files in one step.
    pub new_bytes: u64,
}

impl ScanLimits {
    pub(crate) const NONE: Self = Self {
        untracked_file: u64::MAX,
        new_files: usize::MAX,
        new_bytes: u64::MAX,
    };

    /// A tracked file with more bytes than this is skipped.
    pub(crate) fn tracked_file(&self) -> u64 {
        self.untracked_file.max(1 << 30)
    }

    /// The share of the limits that `files` take. One that is too large by itself is never read.
    fn weight<'a>(&self, files: impl IntoIterator<Item = &'a NewFile>) -> f64 {
        let sizes = Vec::from_iter(files.into_iter().map(|file| file.stamp.size));
        let bytes: u64 = sizes
            .iter()
            .filter(|size| **size <= self.untracked_file)
            .sum();
        f64::max(
            sizes.len() as f64 / self.new_files.max(1) as f64,
            bytes as f64 / self.new_bytes.max(1) as f64,
        )
    }
}

/// A file that neither HEAD nor the previous step holds.
pub(crate) struct NewFile {
    pub path: RepoPath,
    pub stamp: FileStamp,
}

/// The names of the groups that `path` can be skipped with.
pub(crate) fn groups_of(path: &RepoPath) -> impl Iterator<Item = RepoPath> {
    path.folders().chain(type_group(path))
}

/// The pattern for the files beside `path` with its extension, such as `assets/*.png`.
fn type_group(path: &RepoPath) -> Option<RepoPath> {
    let name = path.file_name();
    let folder = path.as_bytes().strip_suffix(name)?;
    let extension = name.rfind_byte(b'.').map_or(&b""[..], |dot| &name[dot..]);
    RepoPath::new([folder, b"*", extension].concat())
}

/// The groups to skip among `files`, which are sorted. Each comes with a digest of its files'
/// stamps, which changes when one of them does.
pub(crate) fn choose(
    files: Vec<NewFile>,
    limits: &ScanLimits,
    previous: &Snapshot,
    has_committed_files: &dyn Fn(&RepoPath) -> bool,
) -> BTreeMap<RepoPath, Digest> {
    let mut skipped = BTreeMap::<RepoPath, Hasher>::new();
    if limits.weight(&files) <= 1.0 {
        return BTreeMap::new();
    }
    let mut skip = |group: &RepoPath, file: &NewFile| {
        let hasher = skipped.entry(group.clone()).or_default();
        hasher.update(file.path.as_bytes());
        hasher.update(&file.stamp.to_bytes());
    };
    // What was skipped stays so, or each step would take in as much of it as it can.
    let was_skipped =
        |group: &RepoPath| previous.overlay.get(group) == Some(&Entry::Skipped(SkipReason::Bulk));
    let mut rest = Vec::new();
    for file in files {
        let group = groups_of(&file.path).find(was_skipped);
        match group {
            Some(group) => skip(&group, &file),
            None => rest.push(file),
        }
    }
    let mut grouper = Grouper {
        limits,
        has_committed_files,
        groups: BTreeMap::new(),
    };
    grouper.split(None, &rest);
    let weighed =
        |(name, files): (RepoPath, Vec<_>)| (limits.weight(files.iter().copied()), name, files);
    let mut groups = Vec::from_iter(grouper.groups.into_iter().map(weighed));
    groups.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut remaining: f64 = groups.iter().map(|(weight, ..)| weight).sum();
    let mut last = f64::INFINITY;
    for (weight, name, files) in groups {
        // Groups of like size, such as the shards of a data set, are skipped alike.
        if remaining <= 1.0 && weight < last / 2.0 {
            break;
        }
        files.into_iter().for_each(|file| skip(&name, file));
        remaining -= weight;
        last = weight;
    }
    skipped
        .into_iter()
        .map(|(name, hasher)| (name, hasher.finish()))
        .collect()
}

/// Sorts new files into the groups that can be skipped.
struct Grouper<'a> {
    limits: &'a ScanLimits,
    has_committed_files: &'a dyn Fn(&RepoPath) -> bool,
    groups: BTreeMap<RepoPath, Vec<&'a NewFile>>,
}

impl<'a> Grouper<'a> {
    /// Groups `files`, which lie below `folder` or else the root.
    fn split(&mut self, folder: Option<RepoPath>, files: &'a [NewFile]) {
        let start = folder
            .as_ref()
            .map_or(0, |folder| folder.as_bytes().len() + 1);
        let subfolder = |file: &'a NewFile| {
            let path = file.path.as_bytes();
            Some(&path[..start + path[start..].find_byte(b'/')?])
        };
        let mut parts = Vec::new();
        let mut rest = files;
        while let Some(first) = rest.first() {
            let name = subfolder(first);
            let count = rest
                .iter()
                .take_while(|file| subfolder(file) == name)
                .count();
            parts.push((name.and_then(RepoPath::new), &rest[..count]));
            rest = &rest[count..];
        }
        let is_heavy = |(name, files): &&(Option<RepoPath>, &[NewFile])| {
            name.is_some() && self.limits.weight(*files) > HEAVY
        };
        let heavy = parts.iter().filter(is_heavy).count();
        // A few heavy subfolders are told apart from what is beside them, which may be source.
        let has_lighter_part =
            (1..=HEAVY_SUBFOLDERS).contains(&heavy) && (heavy == 1 || heavy < parts.len());
        if let Some(folder) =
            folder.filter(|folder| !has_lighter_part && !(self.has_committed_files)(folder))
        {
            self.groups.insert(folder, files.iter().collect());
            return;
        }
        for (name, files) in parts {
            if name.is_some() {
                self.split(name, files);
                continue;
            }
            for (group, file) in files
                .iter()
                .filter_map(|file| Some((type_group(&file.path)?, file)))
            {
                self.groups.entry(group).or_default().push(file);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: ScanLimits = ScanLimits {
        untracked_file: 100,
        new_files: 100,
        new_bytes: 1000,
    };

    /// The groups that are skipped among `count` files of `size` for each pattern, with `#` for
    /// their number. Only `src` has committed files.
    fn skipped(previous: &[&str], files: &[(&str, usize, u64)]) -> Vec<String> {
        let path = |text: &str| RepoPath::new(text).unwrap();
        let numbered = files.iter().flat_map(|&(pattern, count, size)| {
            (0..count).map(move |number| NewFile {
                path: path(&pattern.replace('#', &number.to_string())),
                stamp: FileStamp {
                    modified: 0,
                    changed: 0,
                    size,
                    inode: 0,
                    mode: 0,
                },
            })
        });
        let mut files = Vec::from_iter(numbered);
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let previous = previous
            .iter()
            .map(|name| (path(name), Entry::Skipped(SkipReason::Bulk)));
        let previous = Snapshot::of(None, previous.collect());
        let chosen = choose(files, &LIMITS, &previous, &|folder| *folder == path("src"));
        chosen.keys().map(RepoPath::to_string).collect()
    }

    #[test]
    fn nothing_is_skipped_within_the_limits() {
        assert!(skipped(&["data"], &[("data/#", 100, 10)]).is_empty());
        assert!(skipped(&[], &[("data/#", 20, 101)]).is_empty());
    }

    #[test]
    fn the_folder_that_holds_the_bulk_is_skipped_and_no_more() {
        let source = ("app/lib/#.rs", 5, 1);
        assert_eq!(
            skipped(&[], &[source, ("app/data/#", 11, 100)]),
            ["app/data"]
        );
        assert_eq!(skipped(&[], &[source, ("data/#/a", 200, 0)]), ["data"]);
        let two = [source, ("app/test/#", 150, 0), ("app/train/#", 500, 0)];
        assert_eq!(skipped(&[], &two), ["app/test", "app/train"]);
        assert_eq!(skipped(&[], &two[1..]), ["app"]);
    }

    #[test]
    fn beside_committed_files_only_one_type_is_skipped() {
        assert_eq!(
            skipped(&[], &[("src/#.png", 101, 0), ("src/#.rs", 3, 0)]),
            ["src/*.png"]
        );
        assert_eq!(
            skipped(&[], &[("#.png", 101, 0), ("#.rs", 3, 0)]),
            ["*.png"]
        );
    }

    #[test]
    fn what_was_skipped_is_not_taken_in_bit_by_bit() {
        let files = [("a/#", 90, 0), ("b/#", 40, 0)];
        assert_eq!(skipped(&[], &files), ["a"]);
        assert_eq!(skipped(&["a", "b"], &files), ["a", "b"]);
    }
}
