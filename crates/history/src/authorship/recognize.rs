//! Recognising lines by their content, in versions that the index has.
//!
//! Equal lines prove little: code repeats itself. So a block counts only if it is long, or stands
//! where it stood, and never if the lines that it would be credited to are still in their place.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use belay_store::{Coverage, OriginId, RunId, TurnId, VersionId};
use belay_worktree::{Ancestry, GitId, RepoPath, Snapshot};

use super::Authorship;
use super::blocks::{Block, Sources, idioms, stretches};
use super::text::{LineKey, Text, weight_of};
use super::versions::{self, Version};
use crate::Result;

/// The weight from which a block is taken to be no coincidence, in its own file and in another.
/// They are git's figures for `blame -M` and `blame -C`.
pub(super) const SAME_FILE: u32 = 20;
pub(super) const OTHER_FILE: u32 = 40;
/// The weight of the neighbours that show a line to be where it was.
const NEIGHBOURS: u32 = 8;
/// How many of a file's latest versions are always tried, and how many more that have its lines.
const LATEST_VERSIONS: u32 = 2;
const OTHER_VERSIONS: usize = 24;
const EXCERPTS: u32 = 2000;

/// A file of a commit, or with `None` of the snapshot.
type TextSource = (Option<GitId>, RepoPath);

/// One file of a snapshot, whose lines are to be recognised.
pub(super) struct Subject<'a> {
    authorship: &'a Authorship<'a>,
    snapshot: &'a Snapshot,
    /// The run that the snapshot belongs to.
    run: Option<RunId>,
    path: &'a RepoPath,
    keys: &'a [LineKey],
    /// The other texts that were read.
    texts: RefCell<HashMap<TextSource, Rc<Text>>>,
}

impl<'a> Subject<'a> {
    pub fn new(
        authorship: &'a Authorship<'a>,
        (run, snapshot): (Option<RunId>, &'a Snapshot),
        path: &'a RepoPath,
        text: &'a Text,
    ) -> Self {
        Self {
            authorship,
            snapshot,
            run,
            path,
            keys: &text.keys,
            texts: RefCell::default(),
        }
    }

    /// The stored version that this is. The same content can have come about more than once, as on
    /// two branches, or when lines were taken out and typed again.
    pub fn stored_version(&self) -> Result<Option<(VersionId, Version)>> {
        let mut versions = Version::all_with(&self.authorship.index, self.path, self.keys)?;
        if versions
            .windows(2)
            .all(|pair| pair[0].1.origins == pair[1].1.origins)
        {
            return Ok(versions.into_iter().next());
        }
        let repo = self.authorship.repo;
        let here = self.snapshot.commit.map(|commit| commit.id);
        let mut ranks = HashMap::new();
        for (place, (id, version)) in versions.iter().enumerate() {
            let is_behind = repo.worktree.ancestry(version.head, here)? == Ancestry::Descends;
            // What a commit had already was not written anew, so there the first version counts.
            let is_new =
                version.head.is_none() || self.text(version.head, self.path)?.keys != self.keys;
            let is_of_worktree = repo
                .store()
                .run(version.run)?
                .is_some_and(|run| run.worktree == repo.worktree.name());
            let order = if is_new {
                (
                    Some(version.run) == self.run,
                    is_of_worktree,
                    versions.len() - place,
                )
            } else {
                (false, false, place)
            };
            ranks.insert(*id, (is_behind, is_new, order));
        }
        versions.sort_by_key(|(id, _)| ranks[id]);
        Ok(versions.pop())
    }

    /// The origin of each line, and the stored version if the index has this very one.
    pub fn origins(&self) -> Result<(Vec<OriginId>, Option<VersionId>)> {
        let index = &self.authorship.index;
        if let Some((id, version)) = self.stored_version()? {
            return Ok((version.origins, Some(id)));
        }
        let latest =
            index.versions_of(self.path.as_bytes(), Coverage::WholeFile, LATEST_VERSIONS)?;
        let mut origins = self.match_with(latest.clone())?;
        let missing = self
            .keys
            .iter()
            .zip(&origins)
            .filter(|(_, origin)| origin.is_none());
        let mut others = versions::having(
            index,
            missing.map(|(key, _)| *key),
            Coverage::WholeFile,
            None,
        )?;
        others.truncate(OTHER_VERSIONS);
        if !others.is_empty() {
            origins = self.match_with([latest, others].concat())?;
        }
        let origins = origins
            .into_iter()
            .map(|origin| origin.unwrap_or(OriginId::UNKNOWN));
        Ok((origins.collect(), None))
    }

    /// Gives the unknown ones among `origins` to the imported edits that wrote them.
    pub fn add_imported(&self, origins: &mut [OriginId]) -> Result<()> {
        let index = &self.authorship.index;
        let unknown = self
            .keys
            .iter()
            .zip(&*origins)
            .filter(|(_, origin)| **origin == OriginId::UNKNOWN);
        let mut excerpts =
            versions::having(index, unknown.map(|(key, _)| *key), Coverage::Excerpt, None)?;
        excerpts.truncate(EXCERPTS as usize);
        excerpts.extend(index.versions_of(self.path.as_bytes(), Coverage::Excerpt, EXCERPTS)?);
        for (origin, imported) in origins.iter_mut().zip(self.match_with(excerpts)?) {
            if *origin == OriginId::UNKNOWN {
                *origin = imported.unwrap_or(OriginId::UNKNOWN);
            }
        }
        Ok(())
    }

    /// The origin of each line that one of the versions `ids` accounts for.
    fn match_with(&self, ids: Vec<VersionId>) -> Result<Vec<Option<OriginId>>> {
        let versions = self.load(ids)?;
        let sources = Sources::new(
            versions.iter().map(|version| &version.keys[..]).collect(),
            |_, _| true,
        );
        let mut blocks = sources.blocks_of(self.keys, |_| true);
        blocks.sort_by_cached_key(|block| {
            let weight = weight_of(&self.keys[block.lines.clone()]);
            // An excerpt is short, and yet outranks the longer one whose lines it wrote anew.
            let rank = match versions[block.source].coverage {
                Coverage::WholeFile => weight,
                Coverage::Excerpt => weight.min(OTHER_FILE),
            };
            (Reverse(rank), block.source, Reverse(weight))
        });

        let mut tally = Tally::new(self.keys.len());
        let mut accepted = Vec::new();
        for (block, is_idiom) in blocks.iter().zip(idioms(&blocks, self.keys, |_| true)) {
            let version = &versions[block.source];
            // An excerpt has only a few lines of its paragraph.
            if is_idiom
                && version.coverage == Coverage::WholeFile
                && !self.is_much_of(block, version)
            {
                continue;
            }
            let adds_something =
                |line: usize| tally.is_open(line, version.origins[block.in_source(line)]);
            if !block.lines.clone().any(adds_something)
                || !self.is_no_coincidence(block, version)?
            {
                continue;
            }
            // Braces and blank lines at its start most likely end what stands above.
            let is_code = |line: &usize| self.keys[*line].weight() > 0;
            let start = block
                .lines
                .clone()
                .find(is_code)
                .unwrap_or(block.lines.start);
            let is_known = |line| version.origins[block.in_source(line)] != OriginId::UNKNOWN;
            for stretch in stretches(start..block.lines.end, is_known) {
                // Where a longer block ends, it may have run on into this stretch.
                let outranks_unknown = self.is_in_place(block, &stretch, version);
                for line in stretch {
                    if tally.origins[line].is_none() || outranks_unknown {
                        tally.take(block, version, line);
                    }
                }
            }
            for line in (start..block.lines.end).filter(|line| !is_known(*line)) {
                tally.take(block, version, line);
            }
            accepted.push((block, start));
        }
        let taken = HashSet::<_>::from_iter(accepted.iter().flat_map(|(block, start)| {
            (*start..block.lines.end).map(|line| (block.source, block.in_source(line)))
        }));
        for (block, start) in accepted {
            for line in block.lines.start..start {
                if tally.origins[line].is_none()
                    && !taken.contains(&(block.source, block.in_source(line)))
                {
                    tally.take(block, &versions[block.source], line);
                }
            }
        }
        Ok(tally.origins)
    }

    fn is_no_coincidence(&self, block: &Block, version: &Version) -> Result<bool> {
        let keys = &self.keys[block.lines.clone()];
        let is_whole = keys.len() == self.keys.len() && keys.len() == version.keys.len();
        // However long a line is, someone else may have written the same. An excerpt may have no more.
        if !is_whole
            && version.coverage == Coverage::WholeFile
            && keys.iter().filter(|key| key.weight() > 0).count() < 2
        {
            return Ok(false);
        }
        if version.path == *self.path {
            return Ok(is_whole || weight_of(keys) >= SAME_FILE || self.is_much_of(block, version));
        }
        Ok((is_whole || weight_of(keys) >= OTHER_FILE) && self.has_moved_from(version, keys)?)
    }

    /// Gives origins to the lines without one that have come back, as from a stash, or that were
    /// cut out before. `before` is the file as it was until now. With `turn`, only lines that this
    /// turn has handled can have come back.
    pub fn recall(
        &self,
        origins: &mut [Option<OriginId>],
        before: &Text,
        turn: Option<TurnId>,
    ) -> Result<()> {
        let new = self
            .keys
            .iter()
            .zip(&*origins)
            .filter(|(_, origin)| origin.is_none());
        let mut ids = versions::having(
            &self.authorship.index,
            new.map(|(key, _)| *key),
            Coverage::WholeFile,
            turn,
        )?;
        ids.truncate(OTHER_VERSIONS);
        let versions = self.load(ids)?;
        let sources = Sources::new(
            versions.iter().map(|version| &version.keys[..]).collect(),
            |_, _| true,
        );
        let mut blocks = sources.blocks_of(self.keys, |line| origins[line].is_none());
        blocks.sort_by_cached_key(|block| {
            (
                Reverse(weight_of(&self.keys[block.lines.clone()])),
                block.source,
            )
        });
        let is_idiom = idioms(&blocks, self.keys, |line| origins[line].is_none());
        for (block, is_idiom) in blocks.iter().zip(is_idiom) {
            let version = &versions[block.source];
            for stretch in stretches(block.lines.clone(), |line| origins[line].is_none()) {
                let keys = &self.keys[stretch.clone()];
                let weight = weight_of(keys);
                let has_come_back = if version.path == *self.path {
                    self.is_in_place(block, &stretch, version)
                        || !is_idiom && weight >= SAME_FILE && !before.contains(keys)
                } else {
                    let least = if turn.is_some() {
                        SAME_FILE
                    } else {
                        OTHER_FILE
                    };
                    (!is_idiom && weight >= least || keys == version.keys)
                        && self.has_moved_from(version, keys)?
                };
                for line in stretch.filter(|_| has_come_back) {
                    origins[line] = Some(version.origins[block.in_source(line)]);
                }
            }
        }
        Ok(())
    }

    /// Whether `block` is a third or more of this file, and of `version` of it. Then even short lines
    /// are no coincidence.
    fn is_much_of(&self, block: &Block, version: &Version) -> bool {
        version.path == *self.path
            && block.lines.len() > 1
            && 3 * block.lines.len() >= self.keys.len().max(version.keys.len())
    }

    /// Whether `stretch`, a part of `block`, has the same neighbours on both sides in `version`.
    fn is_in_place(&self, block: &Block, stretch: &Range<usize>, version: &Version) -> bool {
        let lines = &block.lines;
        let starts_both = lines.start == 0 && block.in_source(lines.start) == 0;
        let ends_both =
            lines.end == self.keys.len() && block.in_source(lines.end) == version.keys.len();
        let neighbours =
            weight_of(&self.keys[lines.clone()]) - weight_of(&self.keys[stretch.clone()]);
        (lines.start < stretch.start || starts_both)
            && (stretch.end < lines.end || ends_both)
            && (neighbours >= NEIGHBOURS
                || starts_both && ends_both
                || self.is_much_of(block, version))
    }

    /// Whether `keys` came here from the file of `version`: that file no longer has them, and this
    /// one did not have them first.
    fn has_moved_from(&self, version: &Version, keys: &[LineKey]) -> Result<bool> {
        // Its ends may be the lines around it.
        let first = keys.iter().position(|key| key.weight() > 0).unwrap_or(0);
        let last = keys.iter().rposition(|key| key.weight() > 0).unwrap_or(0);
        let core = &keys[first..=last];
        if self.text(None, &version.path)?.contains(core) {
            return Ok(false);
        }
        Ok(version.head.is_none() || !self.text(version.head, self.path)?.contains(core))
    }

    fn text(&self, commit: Option<GitId>, path: &RepoPath) -> Result<Rc<Text>> {
        let key = (commit, path.clone());
        if let Some(text) = self.texts.borrow().get(&key) {
            return Ok(text.clone());
        }
        let Authorship { repo, objects, .. } = self.authorship;
        let committed = commit.map(|id| Snapshot::clean(repo.worktree.commit(id).ok()));
        let text = Text::at(objects, committed.as_ref().unwrap_or(self.snapshot), path)?;
        let text = Rc::new(text.unwrap_or_default());
        self.texts.borrow_mut().insert(key, text.clone());
        Ok(text)
    }

    /// The versions `ids`, the latest first.
    fn load(&self, mut ids: Vec<VersionId>) -> Result<Vec<Version>> {
        ids.sort_by_key(|id| Reverse(*id));
        ids.dedup();
        ids.into_iter()
            .map(|id| Version::load(&self.authorship.index, id))
            .collect()
    }
}

/// The origins that have been found for a text's lines. A line that was written once is credited
/// once, so that a copy of it is not.
struct Tally {
    origins: Vec<Option<OriginId>>,
    credited: HashMap<(OriginId, LineKey), usize>,
    /// For each source, how often each origin has each line there.
    written: HashMap<usize, HashMap<(OriginId, LineKey), usize>>,
}

impl Tally {
    fn new(lines: usize) -> Self {
        Self {
            origins: vec![None; lines],
            credited: HashMap::new(),
            written: HashMap::new(),
        }
    }

    /// Whether `origin` would say more of `line` than is known.
    fn is_open(&self, line: usize, origin: OriginId) -> bool {
        self.origins[line].is_none_or(|known| known == OriginId::UNKNOWN && origin != known)
    }

    /// Gives `line`, which is in `block`, the origin that it has in `version`.
    fn take(&mut self, block: &Block, version: &Version, line: usize) {
        let source = block.in_source(line);
        let pair @ (origin, _) = (version.origins[source], version.keys[source]);
        if !self.is_open(line, origin) {
            return;
        }
        if origin == OriginId::UNKNOWN {
            // An excerpt says nothing of the lines around its edit.
            self.origins[line] = (version.coverage == Coverage::WholeFile).then_some(origin);
            return;
        }
        let written = self.written.entry(block.source).or_insert_with(|| {
            let mut counts = HashMap::new();
            for pair in version
                .origins
                .iter()
                .copied()
                .zip(version.keys.iter().copied())
            {
                *counts.entry(pair).or_default() += 1;
            }
            counts
        });
        let credited = self.credited.entry(pair).or_default();
        if *credited < written[&pair] {
            self.origins[line] = Some(origin);
            *credited += 1;
        }
    }
}
