//! Working out which of other people's work a past snapshot lacks and the worktree still has.
//!
//! Each step records the gains (see [`Upstream`]) that arrived since the step before. Those records
//! alone include too much: HEAD may have come back to commits that the past snapshot had, or have
//! left the new ones again.

use std::collections::HashSet;

use super::authorship::{CommitHeader, CommitIdentity, CommitOrigin, LocalCommits, own_email};
use super::copies::{Unmerged, squashed_into};
use crate::content::merge::{Presence, PresenceTest};
use crate::git::index::Index;
use crate::{Ancestry, Change, Commit, Entry, GitId, Objects, Result, Snapshot, Upstream};

/// How many of the commits that HEAD was on before a gain can be where that gain begins.
const HEADS_KEPT: usize = 64;

/// The upstream work that the steps recorded, before and after a past snapshot.
#[derive(Debug, Default)]
pub struct UpstreamLog {
    /// The gains up to the past snapshot.
    earlier: Vec<Upstream>,
    /// The gains since the past snapshot, oldest first.
    arrivals: Vec<Arrival>,
    heads: Vec<GitId>,
}

#[derive(Debug, Clone)]
struct Arrival {
    gain: Upstream,
    /// The commits of the steps between the past snapshot and this, the latest last.
    heads: Vec<GitId>,
}

impl UpstreamLog {
    /// Starts a log. `earlier` are the gains that had arrived by the time of the past snapshot.
    pub fn after(earlier: Vec<Upstream>) -> Self {
        Self {
            earlier,
            ..Self::default()
        }
    }

    /// Adds the next step, which was on `head`.
    pub fn add_step(&mut self, upstream: &[Upstream], head: Option<Commit>) {
        self.arrivals.extend(upstream.iter().map(|&gain| Arrival {
            gain,
            heads: self.heads.clone(),
        }));
        if let Some(head) = head {
            self.heads.retain(|other| *other != head.id);
            self.heads.push(head.id);
            self.heads
                .drain(..self.heads.len().saturating_sub(HEADS_KEPT));
        }
    }
}

impl Objects<'_> {
    /// The work of others that `current` has and `past` lacks, oldest first.
    ///
    /// It searches the branches for commits that were copied unnoticed, which no hook has time for.
    pub fn gains_since(
        &self,
        past: &Snapshot,
        current: &Snapshot,
        log: &UpstreamLog,
    ) -> Result<Vec<Upstream>> {
        let mut gains = Gains::new(self, past, current)?;
        let mut arrivals = log.arrivals.clone();
        gains.add_unnoticed(&mut arrivals)?;
        gains.select(&arrivals, &log.earlier)
    }

    /// Applies the changes of `upstream`, oldest first, to the files that `base` has in their prior
    /// state. A gain that `head` no longer has is left out.
    pub fn with_upstream(
        &self,
        mut base: Snapshot,
        upstream: &[Upstream],
        head: Option<Commit>,
    ) -> Result<Snapshot> {
        if upstream.is_empty() {
            return Ok(base);
        }
        let mut log = UpstreamLog::default();
        log.add_step(upstream, head);
        let gains = Gains::new(self, &base, &Snapshot::clean(head))?.select(&log.arrivals, &[])?;
        for gain in &gains {
            for change in self.upstream_changes(gain)? {
                if self
                    .entry(&base, &change.path)?
                    .is_same_to_git(&change.before)
                {
                    base.overlay.insert(change.path, change.after);
                }
            }
        }
        Ok(base)
    }
}

/// Selects the gains that `current` has and `past` lacks.
struct Gains<'a> {
    objects: &'a Objects<'a>,
    past: &'a Snapshot,
    current: &'a Snapshot,
    /// The commits of `past` and of `current`, or their nearest ancestors that git still has.
    past_id: Option<GitId>,
    head_id: Option<GitId>,
    /// What `current` has beyond `past`, newest first.
    new_commits: Vec<Commit>,
    test: PresenceTest<'a>,
}

impl<'a> Gains<'a> {
    fn new(objects: &'a Objects<'a>, past: &'a Snapshot, current: &'a Snapshot) -> Result<Self> {
        let surviving = |snapshot: &Snapshot| match snapshot.commit {
            Some(commit) => objects.surviving_commit(commit.id),
            None => Ok(None),
        };
        let past_id = surviving(past)?;
        let head_id = surviving(current)?;
        let new_commits = match head_id {
            Some(head) if head_id != past_id => objects.worktree.commits_between(past_id, head)?,
            _ => Vec::new(),
        };
        Ok(Self {
            objects,
            past,
            current,
            past_id,
            head_id,
            new_commits,
            test: PresenceTest::new(objects),
        })
    }

    /// Whether `older` is in the history of `newer`.
    fn history_includes(&self, newer: Option<GitId>, older: GitId) -> Result<bool> {
        let worktree = self.objects.worktree;
        let newer = newer.filter(|newer| worktree.has_commit(*newer));
        Ok(worktree.ancestry(Some(older), newer)? == Ancestry::Descends)
    }

    /// Adds the copied commits that no step recorded: those made and committed under a new message
    /// between two steps, and all from steps by a Belay that recorded no copies.
    fn add_unnoticed(&mut self, arrivals: &mut Vec<Arrival>) -> Result<()> {
        let objects = self.objects;
        let worktree = self.objects.worktree;
        if self.new_commits.is_empty() {
            return Ok(());
        }
        let Some(head) = self.head_id else {
            return Ok(());
        };
        let me = own_email(worktree);
        let rewritten = self.authored_in_past(self.head_id)?;
        let mut own = Vec::new();
        for commit in self.new_commits.iter().rev() {
            if let Some(header) = CommitHeader::read(worktree, commit.id)
                && !header.is_merge
                && me.as_ref().is_none_or(|me| *me == header.committer)
                && !arrivals.iter().any(|other| other.gain.to == *commit)
                && let Some(parent) = Upstream::copy_of(worktree, commit.id)?.from
            {
                own.push((parent, *commit, header));
            }
        }
        let Some(me) = own.first().map(|(.., header)| header.committer.clone()) else {
            return Ok(());
        };
        let merged = Vec::from_iter(self.past_id.into_iter().chain(self.head_id));
        let unmerged = Unmerged::list(objects, &merged, Some(me))?;
        let branch = worktree.head()?.branch;
        let local = LocalCommits::read(worktree, head, &[branch.as_deref()], i64::MAX);
        for (parent, commit, header) in own {
            let after = Snapshot::clean(Some(commit));
            let named = match local.origin(commit.id) {
                CommitOrigin::Picked => Some(Upstream::copy_of(worktree, commit.id)?),
                _ => squashed_into(objects, commit.id)?,
            };
            let mut found = match named {
                Some(gain) => vec![gain],
                None => {
                    let made_at = Some(header.committed_at);
                    self.without_redone(unmerged.copied_into(parent, &after, made_at)?)?
                }
            };
            found.retain(|gain| !arrivals.iter().any(|other| other.gain == *gain));
            if rewritten.contains(&header.authored) {
                found = self.without_those_in_past(found)?;
            }
            if found.is_empty() {
                continue;
            }
            let mut position = 0;
            while let Some(Arrival { gain, heads }) = arrivals.get(position)
                && !self.history_includes(Some(gain.to.id), commit.id)?
                && !self.history_includes(heads.last().copied(), commit.id)?
            {
                position += 1;
            }
            let found = found.into_iter().map(|gain| Arrival {
                gain,
                heads: Vec::new(),
            });
            arrivals.splice(position..position, found);
        }
        Ok(())
    }

    fn select(&mut self, arrivals: &[Arrival], earlier: &[Upstream]) -> Result<Vec<Upstream>> {
        let worktree = self.objects.worktree;
        let mut selected = Vec::new();
        // The commits whose history is accounted for.
        let mut known = Vec::from_iter(self.past_id);
        for (position, Arrival { gain, heads }) in arrivals.iter().enumerate() {
            let to = gain.to.id;
            if self.past.commit == Some(gain.to) || self.history_includes(self.past_id, to)? {
                continue;
            }
            let is_in_history = self.history_includes(self.head_id, to)?;
            let later = &arrivals[position + 1..];
            if gain.copied || !worktree.has_commit(to) {
                if !self.had_copy(gain, earlier)?
                    && !self.arrives_again(gain, later)?
                    && (is_in_history || self.is_still_here(gain)?)
                {
                    selected.push(*gain);
                }
                continue;
            }

            let from = gain.from.map(|from| from.id);
            // A reset or a rebase may have left HEAD with only the first of these commits.
            let kept = match self.head_id {
                _ if is_in_history => Some(to),
                Some(head) => worktree.merge_base(to, head)?,
                None => None,
            };
            if let Some(kept) = kept {
                let bases = [&known[..], from.as_slice(), heads].concat();
                let part = Upstream::beyond(worktree, &bases, kept)?;
                selected.extend(self.without_picks_in_past(part)?);
                known.push(kept);
            }
            if !is_in_history {
                let rest = Upstream::beyond(worktree, &[&known[..], from.as_slice()].concat(), to)?;
                if !self.arrives_again(&rest, later)? && self.is_still_here(&rest)? {
                    selected.push(rest);
                    known.push(to);
                }
            }
        }
        Ok(selected)
    }

    fn authored(&self, id: GitId) -> Option<CommitIdentity> {
        CommitHeader::read(self.objects.worktree, id).map(|header| header.authored)
    }

    /// The identities of the commits that the past snapshot has and `other` lacks.
    fn authored_in_past(&self, other: Option<GitId>) -> Result<HashSet<CommitIdentity>> {
        let worktree = self.objects.worktree;
        let ids = worktree.newest_commits(self.past_id.as_slice(), other.as_slice())?;
        Ok(ids.into_iter().filter_map(|id| self.authored(id)).collect())
    }

    /// Splits `gain` to leave out the commits that the past snapshot had as cherry-picked copies.
    fn without_picks_in_past(&self, gain: Upstream) -> Result<Vec<Upstream>> {
        let worktree = self.objects.worktree;
        let had = self.authored_in_past(Some(gain.to.id))?;
        let mut pieces = Vec::new();
        let mut end = Some(gain.to);
        if !had.is_empty() {
            let commits = self.commits_of(&gain)?;
            let mut next = Some(gain.to);
            while let Some(commit) = next.filter(|commit| commits.contains(&commit.id)) {
                next = Upstream::copy_of(worktree, commit.id)?.from;
                if self
                    .authored(commit.id)
                    .is_some_and(|one| had.contains(&one))
                {
                    pieces.extend(end.map(|to| (Some(commit), to)));
                    end = next;
                }
            }
        }
        pieces.extend(end.map(|to| (gain.from, to)));
        let pieces = pieces
            .into_iter()
            .rev()
            .filter(|(from, to)| *from != Some(*to));
        Ok(pieces
            .map(|(from, to)| Upstream { from, to, ..gain })
            .collect())
    }

    fn commits_of(&self, gain: &Upstream) -> Result<HashSet<GitId>> {
        let from = gain.from.map(|from| from.id);
        let ids = self
            .objects
            .worktree
            .newest_commits(&[gain.to.id], from.as_slice())?;
        Ok(ids.into_iter().collect())
    }

    /// Whether the past snapshot had the same work already, as it does when a rebase picks it
    /// again.
    fn had_copy(&mut self, gain: &Upstream, earlier: &[Upstream]) -> Result<bool> {
        let objects = self.objects;
        let to = gain.to.id;
        if let Some(authored) = self.authored(to)
            && Upstream::copy_of(objects.worktree, to)?.from == gain.from
            && self.authored_in_past(Some(to))?.contains(&authored)
        {
            return Ok(true);
        }
        for other in earlier.iter().filter(|other| other.copied) {
            if self.is_among(to, other)? {
                return self.has_trace_in_past(gain);
            }
        }
        Ok(false)
    }

    /// Whether the past snapshot has some of the changes of `gain`, or something else in their
    /// place.
    fn has_trace_in_past(&mut self, gain: &Upstream) -> Result<bool> {
        for change in self.objects.upstream_changes(gain)? {
            if self.test.in_snapshot(self.past, &change)? != Presence::Missing {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_among(&self, id: GitId, gain: &Upstream) -> Result<bool> {
        Ok(self.history_includes(Some(gain.to.id), id)?
            && !self.history_includes(gain.from.map(|from| from.id), id)?)
    }

    /// Drops the gains that a commit before the past snapshot already had: redoing such a change is
    /// the run's own work.
    fn without_redone(&mut self, gains: Vec<Upstream>) -> Result<Vec<Upstream>> {
        let worktree = self.objects.worktree;
        let mut new = Vec::new();
        'gains: for gain in gains {
            let changes = self.objects.upstream_changes(&gain)?;
            for id in worktree.newest_commits(self.past_id.as_slice(), &[gain.to.id])? {
                let then = Snapshot::clean(Some(worktree.commit(id)?));
                if self.test.has_all(&then, &changes)? {
                    continue 'gains;
                }
            }
            new.push(gain);
        }
        Ok(new)
    }

    fn without_those_in_past(&mut self, gains: Vec<Upstream>) -> Result<Vec<Upstream>> {
        let mut new = Vec::new();
        for gain in gains {
            new.extend((!self.has_trace_in_past(&gain)?).then_some(gain));
        }
        Ok(new)
    }

    /// Whether one of `later` brings the same work, which must be applied only once.
    fn arrives_again(&self, gain: &Upstream, later: &[Arrival]) -> Result<bool> {
        let to = gain.to.id;
        let authored = self.authored(to);
        let is_in_history = self.history_includes(self.head_id, to)?;
        for Arrival { gain: other, .. } in later {
            let is_picked_again = !is_in_history
                && other.copied
                && authored.is_some()
                && authored == self.authored(other.to.id)
                && (self.history_includes(self.head_id, other.to.id)? || other == gain);
            let includes_it = self.is_among(to, other)?
                && (self.history_includes(self.head_id, other.to.id)?
                    || other.copied && other.from == gain.from);
            if is_picked_again || includes_it {
                return Ok(true);
            }
            // The original of a pick, which has since been merged.
            if gain.copied
                && !other.copied
                && authored.is_some()
                && self.history_includes(self.head_id, other.to.id)?
            {
                let mut originals = self.commits_of(other)?.into_iter();
                if originals.any(|id| id != to && self.authored(id) == authored) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether the changes of a gain that is not in HEAD's history are still in the files, the
    /// index or a new commit, as after an amend or a squash.
    fn is_still_here(&mut self, gain: &Upstream) -> Result<bool> {
        let objects = self.objects;
        let index = Index::load(objects.worktree)?;
        let mut is_found = false;
        for change in objects.upstream_changes(gain)? {
            if self.test.in_snapshot(self.past, &change)? == Presence::Present {
                continue;
            }
            match self.presence_since(&change, index.at(&change.path))? {
                Presence::Missing => return Ok(false),
                Presence::Unclear => {}
                Presence::Present => is_found = true,
            }
        }
        Ok(is_found)
    }

    /// The highest [`Presence`] of `change` in any version of its file since the past snapshot.
    fn presence_since(&mut self, change: &Change, staged: Entry) -> Result<Presence> {
        let objects = self.objects;
        let mut versions = vec![objects.entry(self.current, &change.path)?, staged];
        for commit in &self.new_commits {
            versions.push(objects.committed(Some(*commit), &change.path)?);
        }
        versions.dedup();
        let mut best = Presence::Missing;
        for version in versions {
            best = best.max(self.test.in_version(version, change)?);
            if best == Presence::Present {
                break;
            }
        }
        Ok(best)
    }
}
