//! Each scan that goes by events is compared with a full one. `BELAY_SEED` picks other operations.
#![allow(clippy::unwrap_used)]

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{Read, Write};
use std::path::Path;

use belay_fuzz::worktree::Mutator;
use belay_records::Digest;

use crate::{
    BlobError, Blobs, ChangeTracker, GitId, Objects, PreviousStep, Scan, ScanLimits, ScanOptions,
    Snapshot, Worktree,
};

const OPERATIONS: usize = 2000;

#[derive(Default)]
struct InMemory(RefCell<HashMap<Digest, Vec<u8>>>);

impl Blobs for InMemory {
    fn put(&self, source: &mut dyn Read, _: Option<Digest>) -> Result<(Digest, u64), BlobError> {
        let mut bytes = Vec::new();
        let size = source.read_to_end(&mut bytes).map_err(BlobError::Stream)?;
        let digest = Digest::of(&bytes);
        self.0.borrow_mut().insert(digest, bytes);
        Ok((digest, size as u64))
    }

    fn has(&self, digest: &Digest) -> Result<bool, BlobError> {
        Ok(self.0.borrow().contains_key(digest))
    }

    fn copy(&self, digest: &Digest, out: &mut dyn Write) -> Result<bool, BlobError> {
        Ok(self
            .0
            .borrow()
            .get(digest)
            .is_some_and(|bytes| out.write_all(bytes).is_ok()))
    }

    fn name_git_object(&self, _: GitId, _: Digest) {}

    fn git_object(&self, _: GitId) -> Result<Option<Digest>, BlobError> {
        Ok(None)
    }
}

fn scan(
    root: &Path,
    blobs: &InMemory,
    previous: &Snapshot,
    tracker: Option<&ChangeTracker>,
) -> Scan {
    let mut worktree = Worktree::discover(root).unwrap();
    tracker.inspect(|tracker| worktree.track_by(tracker));
    let head = worktree.head().unwrap();
    let branch = head.branch.as_deref();
    let previous = PreviousStep {
        snapshot: previous,
        branch,
        run_branch: branch,
        inventory: None,
        taken_at: i64::MAX / 2,
        may_lack_files: false,
    };
    let options = ScanOptions {
        head: &head,
        previous: Some(previous),
        stat_cache: &|_| Ok(()),
        to_overwrite: &[],
        edited: &[],
        limits: ScanLimits::NONE,
        store: true,
        watch: None,
    };
    Objects::new(&worktree, blobs, &()).scan(&options).unwrap()
}

fn assert_same(tracked: &Scan, full: &Scan, log: &[String]) {
    let inventory = |scan: &Scan| {
        (
            scan.snapshot.inventories[0].ignored.clone(),
            scan.snapshot.inventories[0].permissions.clone(),
        )
    };
    assert_eq!(tracked.snapshot.overlay, full.snapshot.overlay, "{log:#?}");
    assert_eq!(
        (&tracked.changes, &tracked.staged),
        (&full.changes, &full.staged),
        "{log:#?}"
    );
    assert_eq!(
        (inventory(tracked), &tracked.repositories),
        (inventory(full), &full.repositories),
        "{log:#?}"
    );
}

#[test]
fn a_scan_that_goes_by_events_gives_what_a_full_one_does() {
    let folder = tempfile::tempdir().unwrap();
    let root = &folder.path().canonicalize().unwrap().join("work");
    let mut mutator = Mutator::new(root);
    std::fs::create_dir(root.join(".git/belay")).unwrap();
    let blobs = InMemory::default();
    let mut tracker = ChangeTracker::new(root);
    let mut previous = Snapshot::default();
    let wanted = OPERATIONS * std::env::var("BELAY_FUZZ").map_or(1, |times| times.parse().unwrap());
    let [mut operations, mut scans, mut waited] = [0; 3];
    while operations < wanted {
        match mutator.rng.u8(..100) {
            0 => tracker = ChangeTracker::new(root),
            1 => mutator.flood(),
            _ => {}
        }
        // Git must not distrust every file, or all would be examined anyway.
        if mutator.log.iter().any(|done| done.starts_with("git")) {
            std::thread::sleep(std::time::Duration::from_millis(25));
            mutator.log.clear();
            mutator.refresh_index();
        }
        for _ in 0..mutator.rng.usize(1..12) {
            mutator.mutate();
            operations += 1;
        }
        let mut tracked = scan(root, &blobs, &previous, Some(&tracker));
        let full = scan(root, &blobs, &previous, None);
        let differences = crate::snapshot::side_by_side::side_by_side(
            &tracked.snapshot.overlay,
            &full.snapshot.overlay,
        );
        let differing = Vec::from_iter(
            differences
                .filter(|(_, one, other)| one != other)
                .map(|(path, ..)| path.clone()),
        );
        if differing.is_empty() {
            assert_same(&tracked, &full, &mutator.log);
            assert_eq!(tracker.take_missed(), []);
        } else {
            for path in &differing {
                let may_wait =
                    mutator.is_silent(path.as_path()) && !previous.overlay.contains_key(path);
                assert!(may_wait, "{path} after {:#?}", mutator.log);
            }
            // The full scan at the turn's end has it, and the tracker learns of it from there.
            tracked = scan(root, &blobs, &full.snapshot, Some(&tracker));
            assert_same(
                &tracked,
                &scan(root, &blobs, &full.snapshot, None),
                &mutator.log,
            );
            assert_ne!(tracker.take_missed(), []);
            waited += 1;
        }
        assert_eq!(tracker.problem(), None);
        mutator.silent.clear();
        previous = tracked.snapshot;
        scans += 1;
    }
    println!(
        "{operations} operations, {scans} scans; {waited} had a change that waited for a full scan"
    );
    assert!(
        waited > 0,
        "no change went without an event, so the scans may all have been full ones"
    );
}
