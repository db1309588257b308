//! Working out, for each blob, the last step that needs it.

use std::collections::BTreeSet;
use std::collections::{BTreeMap, HashMap};

use belay_records::Digest;
use belay_store::{BlobCost, EntryKind, Position, Run, RunId};
use belay_worktree::{GitId, NeededContent, Snapshot, TreeReader};
use jiff::Timestamp;
use serde::Deserialize;

use crate::Result;
use crate::repo::Repo;
use crate::restore::unfinished;
use crate::step::Step;
use crate::thinned::steps_to_keep;

/// The last use of a blob that must stay. Any other last use is a step's position in the journal.
const ALWAYS: Position = Position::MAX;
/// How many rows are read at once. A long read would keep the write-ahead log from being emptied.
const PAGE: u32 = 2000;
/// The most that a Git LFS pointer takes on disk.
const POINTER_BYTES: u64 = 256;

/// The last use of each blob, and how far the store has been read to find it.
pub(super) struct Needs<'a> {
    repo: &'a Repo,
    blobs: HashMap<Digest, BlobCost>,
    /// The last use of each blob. No step refers to a blob that is absent here, and it is kept.
    last_uses: HashMap<Digest, Position>,
    /// The blob that is a copy of each git object, by object id. `names` is the reverse.
    copies: HashMap<Vec<u8>, Digest>,
    names: HashMap<Digest, Vec<Vec<u8>>>,
    lfs_targets: HashMap<Digest, Digest>,
    trees: TreeReader,
    /// Every step, by run and step number.
    steps: BTreeMap<RunId, BTreeMap<u32, Use>>,
    /// Each blob with a step that is the last of its run to need it.
    ends: Vec<(Digest, RunId, u32)>,
    read_entries: Position,
    read_blobs: i64,
    copies_read_at: Position,
}

/// The one field that `gc` reads of a stored round of review.
#[derive(Deserialize)]
struct StoredRound {
    /// The blob that holds the round's review inputs.
    papers: Digest,
}

struct Use {
    position: Position,
    at: Timestamp,
    trees: Vec<GitId>,
    commit: Option<GitId>,
    /// True if the step is never thinned.
    is_kept: bool,
}

impl<'a> Needs<'a> {
    pub fn load(repo: &'a Repo) -> Result<Self> {
        let mut needs = Self {
            repo,
            blobs: HashMap::new(),
            last_uses: HashMap::new(),
            copies: HashMap::new(),
            names: HashMap::new(),
            lfs_targets: HashMap::new(),
            trees: TreeReader::default(),
            steps: BTreeMap::new(),
            ends: Vec::new(),
            read_entries: 0,
            read_blobs: 0,
            copies_read_at: 0,
        };
        needs.read_blobs()?;
        needs.read_copies()?;
        needs.read_journal()?;
        for run in repo.store().runs()? {
            let kept = steps_to_keep(repo, &run)?;
            needs.read_steps(run.id, 0, |first, last| {
                kept.range(first..=last).next().is_some()
            })?;
        }
        needs.read_reviews()?;
        needs.read_intents();
        let unnamed = needs
            .blobs
            .keys()
            .filter(|digest| !needs.last_uses.contains_key(digest));
        for digest in Vec::from_iter(unnamed.copied()) {
            // A difference that no step refers to is kept, and so its base must be kept too.
            if needs.blobs[&digest].base.is_some() {
                needs.need(digest, ALWAYS);
            }
        }
        Ok(needs)
    }

    /// Reads what was recorded since the last read, and marks all that it refers to as kept.
    pub fn catch_up(&mut self) -> Result<()> {
        for blob in [self.read_blobs()?, self.read_copies()?].concat() {
            self.need(blob, ALWAYS);
        }
        for (run, first) in self.read_journal()? {
            self.read_steps(run, first, |_, _| true)?;
        }
        self.read_intents();
        Ok(())
    }

    /// Resets the read position after blobs were deleted, since their numbers can be reused. Call
    /// it before anything else is stored.
    pub fn note_deletion(&mut self) -> Result<()> {
        self.read_blobs = self.repo.store().last_blob()?;
        Ok(())
    }

    pub fn is_kept(&self, digest: &Digest) -> bool {
        self.last_uses
            .get(digest)
            .is_none_or(|last| *last == ALWAYS)
    }

    /// The blobs that may be deleted, in deletion order: by last use, a base after its differences.
    pub fn by_last_use(&self) -> Vec<(Position, BlobCost)> {
        let blobs = self
            .blobs
            .values()
            .filter(|blob| !self.is_kept(&blob.digest));
        let mut blobs = Vec::from_iter(blobs.map(|blob| (self.last_uses[&blob.digest], *blob)));
        blobs.sort_by_key(|(last_use, blob)| (*last_use, blob.base.is_none()));
        blobs
    }

    /// The ids of the git objects that `blobs` are copies of.
    pub fn names_of(&self, blobs: &[Digest]) -> Vec<&[u8]> {
        let names = blobs.iter().filter_map(|digest| self.names.get(digest));
        names.flatten().map(Vec::as_slice).collect()
    }

    /// The journal position up to which all steps are older than `time`. A step never counts as
    /// older than one recorded before it, whatever the clock said.
    pub fn last_step_before(&self, time: Timestamp) -> Position {
        let steps = self.steps.values().flat_map(BTreeMap::values);
        let first_since = steps
            .filter(|step| step.at >= time)
            .map(|step| step.position)
            .min();
        first_since.map_or(self.read_entries, |position| position - 1)
    }

    /// The commits of the steps after `position`, of those just before them, and of the kept ones.
    pub fn commits_after(&self, position: Position) -> BTreeSet<GitId> {
        let mut commits = BTreeSet::new();
        for steps in self.steps.values() {
            for (number, step) in steps {
                let last_use = steps
                    .get(&number.saturating_add(1))
                    .unwrap_or(step)
                    .position;
                commits.extend(step.commit.filter(|_| step.is_kept || last_use > position));
            }
        }
        commits
    }

    /// For each run, the latest step that loses a file if all blobs last used up to `limit` go.
    pub fn steps_thinned_by(&self, limit: Position) -> Vec<(Run, u32)> {
        let mut latest = BTreeMap::new();
        for (digest, run, step) in &self.ends {
            if self
                .last_uses
                .get(digest)
                .is_some_and(|last| *last <= limit)
            {
                let latest = latest.entry(*run).or_insert(0);
                *latest = (*latest).max(*step);
            }
        }
        let with_run = |(id, step)| Some((self.repo.store().run(id).ok()??, step));
        latest.into_iter().filter_map(with_run).collect()
    }

    fn need(&mut self, digest: Digest, until: Position) {
        let Some(blob) = self.blobs.get(&digest) else {
            return;
        };
        if self.last_uses.get(&digest).is_none_or(|last| *last < until) {
            self.last_uses.insert(digest, until);
            for other in [blob.base, self.lfs_targets.get(&digest).copied()]
                .into_iter()
                .flatten()
            {
                self.need(other, until);
            }
        }
    }

    fn blob_of(&self, needed: NeededContent) -> Option<Digest> {
        let digest = match needed {
            NeededContent::Blob(digest) => Some(digest),
            NeededContent::GitObject(id) => self.copies.get(id.as_bytes()).copied(),
        };
        digest.filter(|digest| self.blobs.contains_key(digest))
    }

    fn need_for(&mut self, needed: NeededContent, until: Position, run: RunId, step: u32) {
        if let Some(digest) = self.blob_of(needed) {
            self.need(digest, until);
            self.ends
                .extend((until != ALWAYS).then_some((digest, run, step)));
        }
    }

    /// Reads the blobs that were stored since the last call, and returns their digests.
    fn read_blobs(&mut self) -> Result<Vec<Digest>> {
        let mut new = Vec::new();
        while let page @ [.., last] = &self.repo.store().blobs_after(self.read_blobs, PAGE)?[..] {
            self.read_blobs = last.number;
            self.blobs
                .extend(page.iter().map(|blob| (blob.digest, *blob)));
            new.extend(page.iter().map(|blob| blob.digest));
        }
        Ok(new)
    }

    /// Reads the copies of git objects, and returns the blobs of the new ones. The rows have no
    /// order of insertion, so all are read again whenever the journal has grown.
    fn read_copies(&mut self) -> Result<Vec<Digest>> {
        let mut new = Vec::new();
        let now = self.repo.store().next_position()?;
        if std::mem::replace(&mut self.copies_read_at, now) == now {
            return Ok(new);
        }
        let objects = self.repo.objects();
        let mut after = Vec::new();
        while let page @ [.., (last, _)] = &self.repo.store().git_objects_after(&after, PAGE)?[..] {
            after.clone_from(last);
            for (id, digest) in page {
                if self.copies.insert(id.clone(), *digest).is_some() {
                    continue;
                }
                new.push(*digest);
                self.names.entry(*digest).or_default().push(id.clone());
                let is_small = self
                    .blobs
                    .get(digest)
                    .is_some_and(|blob| blob.bytes <= POINTER_BYTES);
                let target = is_small.then(|| objects.lfs_target(digest)).flatten();
                self.lfs_targets
                    .extend(target.map(|target| (*digest, target)));
            }
        }
        Ok(new)
    }

    /// Reads the new journal entries. Returns each run with new steps, and the first of those
    /// steps.
    fn read_journal(&mut self) -> Result<BTreeMap<RunId, u32>> {
        let mut firsts = BTreeMap::new();
        while let page @ [.., last] = &self.repo.store().journal_after(self.read_entries, PAGE)?[..]
        {
            self.read_entries = last.position;
            for entry in page {
                if entry.kind != Some(EntryKind::Step) {
                    digests_in(&entry.body).for_each(|digest| self.need(digest, ALWAYS));
                    continue;
                }
                let step: Step = serde_json::from_str(&entry.body)?;
                let used = Use {
                    position: entry.position,
                    at: step.at(),
                    trees: step.trees().collect(),
                    commit: step.commit.map(|commit| commit.id),
                    is_kept: false,
                };
                self.steps
                    .entry(entry.run)
                    .or_default()
                    .insert(step.number, used);
                firsts.entry(entry.run).or_insert(step.number);
            }
        }
        Ok(firsts)
    }

    fn read_reviews(&mut self) -> Result<()> {
        for round in self.repo.store().reviews::<StoredRound>()? {
            self.need(round.papers, ALWAYS);
        }
        Ok(())
    }

    fn read_intents(&mut self) {
        for files in unfinished::files_being_restored(self.repo) {
            for (needed, _) in self
                .repo
                .objects()
                .needs_of_overlay(&files)
                .unwrap_or_default()
            {
                if let Some(digest) = self.blob_of(needed) {
                    self.need(digest, ALWAYS);
                }
            }
        }
    }

    /// Notes the blobs that a run's steps need, from step `from` on. `keeps(first, last)` says
    /// whether any step in that range must keep all its files.
    fn read_steps(
        &mut self,
        run: RunId,
        from: u32,
        keeps: impl Fn(u32, u32) -> bool,
    ) -> Result<()> {
        let repo = self.repo;
        let mut steps = self.steps.remove(&run).unwrap_or_default();
        for (&number, step) in steps.range_mut(from..) {
            step.is_kept = keeps(number, number);
        }
        // Undoing a step needs the files of the one before, however old that is.
        let last_use = |number: u32| {
            let user = steps.get(&number.saturating_add(1)).or(steps.get(&number));
            user.map_or(ALWAYS, |step| step.position)
        };
        for span in repo.store().file_spans_from(run, from)? {
            // The next step takes for granted that the latest one's files are stored.
            let last = span
                .until
                .map(|until| until.saturating_sub(1).max(span.since));
            let thinnable = last.filter(|last| !keeps(span.since, *last));
            let until = thinnable.map_or(ALWAYS, last_use);
            for (needed, is_rules) in repo
                .objects()
                .needs_of_overlay(&Snapshot::of_rows([span.row])?)?
            {
                self.need_for(
                    needed,
                    if is_rules { ALWAYS } else { until },
                    run,
                    last.unwrap_or(0),
                );
            }
        }
        let objects = repo.objects();
        let mut trees = std::mem::take(&mut self.trees);
        for (&number, step) in steps.range(from..).rev() {
            let until = if step.is_kept {
                ALWAYS
            } else {
                last_use(number)
            };
            for &tree in &step.trees {
                objects.needs_of_tree(&mut trees, (tree, until), |needed, is_rules| {
                    self.need_for(needed, if is_rules { ALWAYS } else { until }, run, number);
                })?;
            }
        }
        self.trees = trees;
        self.steps.insert(run, steps);
        Ok(())
    }
}

/// Every word of `text` that looks like a digest. This finds references in any kind of entry.
fn digests_in(text: &str) -> impl Iterator<Item = Digest> {
    let words = text.split(|c: char| !c.is_ascii_hexdigit());
    words
        .filter(|word| word.len() == 64)
        .filter_map(|word| word.parse().ok())
}
