//! Computes the change under review, and a fingerprint that survives a commit or a rebase.

use std::collections::{BTreeMap, BTreeSet};

use belay_history::lifecycle::bundle_path;
use belay_history::repo::Repo;
use belay_history::step::{Cause, Step};
use belay_history::{steps, work};
use belay_records::{Digest, Hasher};
use belay_screen::untouched::untouched_files;
use belay_store::Run;
use belay_worktree::Renames;
use belay_worktree::{Change, Commit, Entry, Line, Patch, RepoPath, Scan, Snapshot, Upstream};
use serde::{Deserialize, Serialize};

use crate::base::{self, Baseline};
use crate::{Result, round};

/// A run's own work: all that differs from its base, committed or not.
pub struct OwnChange {
    pub base: Snapshot,
    /// The files as a step captures them. `changes` also has the ids of skipped large files.
    pub captured: Snapshot,
    pub changes: Vec<Change>,
    /// Untracked files from before the run. They differ from the base, but are not its work.
    pub from_before: BTreeSet<RepoPath>,
}

/// The state of the files at the end of a change.
struct End<'a> {
    pinned: &'a Snapshot,
    captured: &'a Snapshot,
    branch: Option<&'a str>,
    /// Other people's commits that no step has recorded yet.
    unrecorded: &'a [Upstream],
}

/// Identifies a change, file by file, so that it is recognised after a commit or a rebase.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DiffFingerprint(BTreeMap<String, FileFingerprint>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct FileFingerprint {
    before: String,
    after: String,
    /// The digest of the file's diff without line numbers, if the file is text.
    diff: Option<Digest>,
    /// The number of lines added and removed.
    #[serde(skip)]
    lines: usize,
}

impl DiffFingerprint {
    pub(super) fn of_texts<'a>(
        files: impl IntoIterator<Item = &'a belay_council::File>,
    ) -> Result<Self> {
        let mut fingerprint = Self::default();
        for file in files {
            let entry = fingerprint.0.entry(file.path.clone());
            let entry = entry.or_insert(FileFingerprint {
                before: String::new(),
                after: String::new(),
                diff: None,
                lines: 0,
            });
            entry.after += &belay_records::canonical_digest(file)?.to_string();
        }
        Ok(fingerprint)
    }

    /// A digest of the change. It survives an update of the base that leaves the diff alone.
    pub fn id(&self) -> Digest {
        self.digest(|_, file| {
            Some(
                file.diff
                    .map_or_else(|| file.after.clone(), |diff| diff.to_string()),
            )
        })
    }

    /// A digest of the exact new content of the files that `is_chosen` selects.
    pub fn content(&self, is_chosen: impl Fn(&str) -> bool) -> Digest {
        self.digest(|path, file| is_chosen(path).then(|| file.after.clone()))
    }

    fn digest(&self, part: impl Fn(&str, &FileFingerprint) -> Option<String>) -> Digest {
        let parts = self
            .0
            .iter()
            .filter_map(|(path, file)| Some(format!("{path}\0{}\0", part(path, file)?)));
        Digest::of(parts.collect::<String>().as_bytes())
    }

    /// The number of lines added and removed.
    pub fn lines(&self) -> usize {
        self.0.values().map(|file| file.lines).sum()
    }

    /// The paths at which `other` is not the same change.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let is_same = |path: &&String| match (self.0.get(*path), other.0.get(*path)) {
            // On the same base the content must be equal, since the diff's digest omits line
            // numbers.
            (Some(ours), Some(theirs)) if ours.before == theirs.before => {
                ours.after == theirs.after
            }
            (Some(ours), Some(theirs)) => ours.diff.is_some() && ours.diff == theirs.diff,
            _ => false,
        };
        let added = other.0.keys().filter(|path| !self.0.contains_key(*path));
        self.0
            .keys()
            .filter(|path| !is_same(path))
            .chain(added)
            .cloned()
            .collect()
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }
}

pub(crate) fn path_text(change: &Change) -> String {
    let text = change.path.as_path().to_str();
    text.map_or_else(|| change.path.to_string(), str::to_owned)
}

/// The run's change or, with `base`, everything since HEAD's merge base with that revision.
pub fn own_change(
    repo: &Repo,
    run: &Run,
    scan: &mut Scan,
    base: Option<&str>,
    baseline: Baseline,
) -> Result<OwnChange> {
    let pinned = repo.objects().pin(scan)?;
    change_up_to(repo, &pinned, run, scan, base, baseline)
}

/// Like [`own_change`], for a scan whose snapshot is already `pinned`.
pub fn change_up_to(
    repo: &Repo,
    pinned: &Snapshot,
    run: &Run,
    scan: &Scan,
    base: Option<&str>,
    baseline: Baseline,
) -> Result<OwnChange> {
    let branch = repo.worktree.head()?.branch;
    let end = End {
        pinned,
        captured: &scan.snapshot,
        branch: branch.as_deref(),
        unrecorded: &scan.upstream,
    };
    change_to(repo, &end, run, base, baseline)
}

/// The change of a run that is not checked out here, and whose snapshot is `files`.
pub fn change_elsewhere(
    repo: &Repo,
    run: &Run,
    files: &Snapshot,
    baseline: Baseline,
) -> Result<OwnChange> {
    let end = End {
        pinned: files,
        captured: files,
        branch: run.branch.as_deref(),
        unrecorded: &[],
    };
    change_to(repo, &end, run, None, baseline)
}

fn change_to(
    repo: &Repo,
    end: &End<'_>,
    run: &Run,
    base: Option<&str>,
    baseline: Baseline,
) -> Result<OwnChange> {
    let objects = repo.objects();
    let head = end.captured.commit;
    let base_snapshot = match (base, head) {
        (Some(name), _) => Snapshot::clean(Some(fork_point(repo, name, head)?)),
        (None, Some(head)) => match base::base_on(repo, end.branch, run, head, baseline)? {
            None => work::base(repo, run)?,
            commit => Snapshot::clean(commit),
        },
        (None, None) => work::base(repo, run)?,
    };
    let all = objects.compare(&base_snapshot, end.pinned)?;
    let own_bundle = bundle_path(&run.slug)?;
    // A new bundle can be verified, but one that is gone or rewritten cannot.
    let alters_archive = |change: &&Change| {
        baseline == Baseline::Forge
            && change.path.is_bundle()
            && change.path != own_bundle
            && change.before != Entry::Absent
    };
    let altered = Vec::from_iter(all.iter().filter(alters_archive).cloned());
    let mut changes = [work::own_changes(repo, all, &[])?, altered].concat();
    changes.retain(|change| !change.before.is_same_to_git(&change.after));
    if base.is_none() && baseline == Baseline::Local {
        drop_pulled(repo, run, end, &mut changes)?;
    }
    let from_before = files_from_before(repo, run, end.captured, &changes)?;
    changes.retain(|change| !from_before.contains(&change.path));
    Ok(OwnChange {
        from_before,
        base: base_snapshot,
        captured: end.captured.clone(),
        changes,
    })
}

fn fork_point(repo: &Repo, name: &str, head: Option<Commit>) -> Result<Commit> {
    let named = repo
        .worktree
        .revision(name)
        .ok_or_else(|| belay_history::Error::UnknownRevision(name.to_owned()))?;
    let fork = head
        .map(|head| repo.worktree.merge_base(head.id, named.id))
        .transpose()?;
    Ok(fork
        .flatten()
        .map_or(Ok(named), |fork| repo.worktree.commit(fork))?)
}

/// Drops changes that were pulled from the default branch. Merges from other branches stay.
fn drop_pulled(repo: &Repo, run: &Run, end: &End<'_>, changes: &mut Vec<Change>) -> Result<()> {
    let upstream = [&steps::upstream_after(repo, run, 0)?, end.unrecorded].concat();
    if upstream.is_empty() {
        return Ok(());
    }
    let Some(default) = repo.worktree.default_branch() else {
        return Ok(());
    };
    let is_on_default = end.branch == Some(default.as_str());
    let tips = repo
        .worktree
        .tips(&default)?
        .into_iter()
        .skip(is_on_default.into());
    let tips: Vec<_> = tips.collect();
    let objects = repo.objects();
    let own = objects.without_upstream(changes.clone(), &upstream)?;
    let own: std::collections::HashSet<_> = own.iter().map(|change| &change.path).collect();
    changes.retain(|change| {
        let has = |tip: &Commit| {
            objects
                .committed(Some(*tip), &change.path)
                .is_ok_and(|entry| entry.is_same_to_git(&change.after))
        };
        own.contains(&change.path) || !tips.iter().any(has)
    });
    Ok(())
}

/// Calls `visit` with the patch of each of `changes`.
pub fn each_own_patch(
    repo: &Repo,
    change: &OwnChange,
    changes: &[Change],
    context: usize,
    mut visit: impl FnMut(&Change, Patch) -> Result<()>,
) -> Result<()> {
    let objects = repo.objects();
    let captured = |pinned: &Change| {
        Ok(Change {
            after: objects.entry(&change.captured, &pinned.path)?,
            ..pinned.clone()
        })
    };
    let captured = changes.iter().map(captured).collect::<Result<Vec<_>>>()?;
    let renames = Renames::new();
    let patches = objects.patches(&change.base, &change.captured, &captured, &renames, context)?;
    changes
        .iter()
        .zip(patches)
        .try_for_each(|(change, patch)| visit(change, patch?))
}

/// Computes the fingerprint of `change`. With `compared_with`, the result is only good for
/// comparing with those fingerprints: no file is read unless its base has moved.
pub fn fingerprint(
    repo: &Repo,
    change: &OwnChange,
    compared_with: Option<&[&DiffFingerprint]>,
) -> Result<DiffFingerprint> {
    let file = |change: &Change| FileFingerprint {
        before: change.before.identity(),
        after: change.after.identity(),
        diff: None,
        lines: 0,
    };
    let mut files: BTreeMap<_, _> = change
        .changes
        .iter()
        .map(|change| (path_text(change), file(change)))
        .collect();
    let has_moved = |change: &&Change| {
        let is_other = |other: &&DiffFingerprint| {
            other
                .0
                .get(&path_text(change))
                .is_some_and(|file| file.before != change.before.identity())
        };
        compared_with.is_none_or(|others| others.iter().any(is_other))
    };
    let needed: Vec<_> = change.changes.iter().filter(has_moved).cloned().collect();
    each_own_patch(
        repo,
        change,
        &needed,
        Patch::USUAL_CONTEXT,
        |change, patch| {
            let mut hasher = Hasher::default();
            for (kind, bytes) in &patch.lines {
                hasher.update(if *kind == Line::Hunk { b"@@\n" } else { bytes });
            }
            let diff = patch.unshown().is_none().then(|| hasher.finish());
            files.entry(path_text(change)).and_modify(|file| {
                (file.diff, file.lines) =
                    (diff, patch.count(Line::Added) + patch.count(Line::Removed))
            });
            Ok(())
        },
    )?;
    Ok(DiffFingerprint(files))
}

/// The untouched files to leave out of `changes`, which lead to `now`. If there is no other work
/// they count as the work, and they keep counting once a review has included them.
fn files_from_before(
    repo: &Repo,
    run: &Run,
    now: &Snapshot,
    changes: &[Change],
) -> Result<BTreeSet<RepoPath>> {
    let mut untouched = untouched_files(repo, run, now)?;
    if untouched.is_empty() {
        return Ok(untouched);
    }
    let others = changes.iter().map(|change| &change.path);
    let others: Vec<_> = others.filter(|path| !untouched.contains(*path)).collect();
    let first = steps::numbered(repo, run, 1)?;
    // Someone who edits by hand and then asks for a review means the new files too.
    let is_preexisting_work = || -> Result<bool> {
        let uncommitted: BTreeSet<_> = now.uncommitted().map(|(path, _)| path).collect();
        let then = steps::snapshot_of(repo, run, &first)?;
        let since = work::own_changes(repo, repo.objects().compare(&then, now)?, &[])?;
        Ok(since.is_empty() && others.iter().any(|path| uncommitted.contains(path)))
    };
    if others.is_empty() || began_on_work(&first) && is_preexisting_work()? {
        return Ok(BTreeSet::new());
    }
    let rounds = round::rounds(repo, run)?;
    untouched.retain(|path| !rounds.iter().any(|round| round.was_about(path)));
    Ok(untouched)
}

/// Whether the run was opened on work that was there already, rather than to do some.
fn began_on_work(first: &Step) -> bool {
    matches!(
        first.cause,
        Cause::BeforeReview | Cause::BeforeCheck | Cause::Checkpoint
    )
}
