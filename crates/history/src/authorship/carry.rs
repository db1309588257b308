//! Carrying the origins of lines across one step.
//!
//! A line keeps its origin if it stays, is only reformatted, moves, comes back or comes from a
//! commit. Only what is left is credited to the step's writer.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use belay_store::{Coverage, OriginId, OriginRow, RunId, TurnId, VersionId};
use belay_worktree::{Change, Commit, RepoPath, Snapshot, Upstream};
use jiff::Timestamp;

use super::Authorship;
use super::align::{Alignment, align};
use super::blocks::{Block, Sources, idioms, stretches};
use super::recognize::{OTHER_FILE, SAME_FILE, Subject};
use super::text::{LineKey, Text, weight_of};
use super::versions::{self, Version};
use super::writer::Writer;
use crate::Result;

/// How many versions that a turn wrote are searched for lines that it has pasted before cutting.
const PASTES_TRIED: usize = 4;
/// What each further line adds to the weight of a block that has moved.
const LINE_BONUS: u32 = 5;

/// What happened between two snapshots, and who did it.
pub(super) struct Transition<'a> {
    pub run: RunId,
    /// `None` for edits that no step has yet.
    pub step: Option<u32>,
    pub at: Timestamp,
    pub writer: Writer,
    pub turn: Option<TurnId>,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    pub upstream: &'a [Upstream],
}

/// One file on its way across the step.
struct ChangedFile {
    path: RepoPath,
    old_text: Text,
    old: Version,
    /// `None` if the index lacks the old version.
    old_id: Option<VersionId>,
    text: Text,
    alignment: Alignment,
    /// The origins of the new version's lines, as far as they are found.
    origins: Vec<Option<OriginId>>,
}

/// Adds the versions of the files that `transition` changed to the index.
pub(super) fn carry(authorship: &Authorship<'_>, transition: &Transition<'_>) -> Result<()> {
    let Transition { before, after, .. } = transition;
    let objects = &authorship.objects;
    let mut changes = objects.compare(before, after)?;
    let renames = objects
        .join_renames(before, after, &mut changes)
        .unwrap_or_default();
    let mut files = Vec::new();
    for Change { path, .. } in &changes {
        files.extend(ChangedFile::read(
            authorship,
            transition,
            renames.get(path).unwrap_or(path),
            path,
        )?);
    }
    let own = pasted_earlier(authorship, transition, &mut files)?;
    follow_moves(&mut files, &own);

    let mut commits = Vec::new();
    for commit in commits_taken_in(authorship, transition) {
        // Git merges their edits into a file that has another name here.
        let theirs = Snapshot::clean(Some(commit));
        let mut changes = objects.compare(&theirs, after)?;
        let renames = objects.join_renames(&theirs, after, &mut changes);
        commits.push((commit, renames.unwrap_or_default()));
    }
    let mut credits = HashMap::new();
    for mut file in files {
        let copied = file.branch_copied(authorship, transition)?;
        for (commit, renames) in &commits {
            file.take_from_commit(authorship, *commit, renames.get(&file.path))?;
        }
        if let Some(commit) = copied {
            file.take_from_commit(authorship, commit, None)?;
        }
        file.recall(authorship, transition)?;
        file.save(authorship, transition, &mut credits)?;
    }
    Ok(())
}

/// The commits whose lines git has put into the files: other people's, and the one that HEAD went
/// back to.
fn commits_taken_in(authorship: &Authorship<'_>, transition: &Transition<'_>) -> Vec<Commit> {
    let worktree = &authorship.repo.worktree;
    let mut commits = Vec::from_iter(transition.upstream.iter().map(|gain| gain.to));
    if let (Some(old), Some(new)) = (transition.before.commit, transition.after.commit)
        && old != new
        && let Ok(Some(base)) = worktree.merge_base(old.id, new.id)
        && base != old.id
    {
        commits.extend(worktree.commit(base));
    }
    commits
}

/// Lines are often moved by writing them in their new place first. Adds the files in which lines
/// that are now removed were written, in this turn or, if their whole file goes, at any time.
/// Returns the origins that those copies may have.
fn pasted_earlier(
    authorship: &Authorship<'_>,
    transition: &Transition<'_>,
    files: &mut Vec<ChangedFile>,
) -> Result<HashSet<OriginId>> {
    let index = &authorship.index;
    let deleted = files
        .iter()
        .filter(|file| file.text.is_empty())
        .flat_map(|file| file.old.keys.iter().copied());
    let mut pastes = Vec::new();
    let mut own = HashSet::new();
    for id in versions::having(index, deleted, Coverage::WholeFile, None)?
        .into_iter()
        .take(PASTES_TRIED)
    {
        let version = Version::load(index, id)?;
        if files.iter().all(|file| file.old.path != version.path) {
            own.extend(version.origins);
            pastes.push(id);
        }
    }
    if let Some(turn) = transition.turn {
        let removed = files
            .iter()
            .flat_map(|file| file.removed().map(|line| file.old.keys[line]));
        let in_turn = versions::having(index, removed, Coverage::WholeFile, Some(turn))?;
        if !in_turn.is_empty() {
            own.extend(index.origins_of(turn)?);
        }
        pastes.extend(in_turn.into_iter().take(PASTES_TRIED));
    }
    own.remove(&OriginId::UNKNOWN);
    let mut paths = BTreeSet::new();
    for id in pastes {
        paths.insert(Version::load(index, id)?.path);
    }
    for path in paths {
        if files
            .iter()
            .all(|file| file.path != path && file.old.path != path)
        {
            files.extend(ChangedFile::read(authorship, transition, &path, &path)?);
        }
    }
    Ok(own)
}

/// Gives the lines that were removed in one place and added in another their old origin. Lines
/// with one of the origins `own` count as added.
fn follow_moves(files: &mut [ChangedFile], own: &HashSet<OriginId>) {
    let mut is_removed = Vec::from_iter(
        files
            .iter()
            .map(|file| Vec::from_iter(file.alignment.is_kept.iter().map(|is_kept| !is_kept))),
    );
    let mut is_added = Vec::from_iter(files.iter().map(|file| {
        Vec::from_iter(
            file.origins
                .iter()
                .map(|origin| origin.is_none_or(|origin| own.contains(&origin))),
        )
    }));
    let sources = Sources::new(
        files.iter().map(|file| &file.old.keys[..]).collect(),
        |file, line| is_removed[file][line],
    );
    let mut blocks = Vec::new();
    for (target, file) in files.iter().enumerate() {
        let found = sources.blocks_of(&file.text.keys, |line| is_added[target][line]);
        let is_idiom = idioms(&found, &file.text.keys, |line| is_added[target][line]);
        let found = found.into_iter().zip(is_idiom).filter(|(block, is_idiom)| {
            !is_idiom || is_all_removed(block, &file.text.keys, &is_removed[block.source])
        });
        blocks.extend(found.map(|(block, _)| (target, block)));
    }
    blocks.sort_by_cached_key(|(target, block)| {
        Reverse(move_weight(
            &files[*target].text.keys,
            block,
            &is_added[*target],
            &is_removed[block.source],
        ))
    });

    for (target, block) in blocks {
        if move_weight(
            &files[target].text.keys,
            &block,
            &is_added[target],
            &is_removed[block.source],
        ) < SAME_FILE
        {
            continue;
        }
        for line in block.lines.clone() {
            let source = block.in_source(line);
            // At the ends of a block, a diff may have taken the brace next door for the moved one.
            let is_brace = files[target].text.keys[line].weight() == 0
                && files[target].origins[line].is_none();
            let origin = files[block.source].old.origins[source];
            // Of two copies the older is the original, whichever of them goes.
            let is_copy = files[target].origins[line].is_none_or(|own| origin.0 < own.0);
            if is_added[target][line] && is_copy && (is_removed[block.source][source] || is_brace) {
                files[target].origins[line] = Some(origin);
                is_added[target][line] = false;
                is_removed[block.source][source] = false;
            }
        }
    }
}

/// Whether `block` is long, and is all that was removed in its place, as when lines are taken out
/// into a new function.
fn is_all_removed(block: &Block, keys: &[LineKey], is_removed: &[bool]) -> bool {
    let (start, end) = (
        block.in_source(block.lines.start),
        block.in_source(block.lines.end),
    );
    weight_of(&keys[block.lines.clone()]) >= OTHER_FILE
        && is_removed[start..end].contains(&true)
        && is_removed[..start].last() != Some(&true)
        && is_removed.get(end) != Some(&true)
}

/// How sure it is that `block` has moved, by its lines that were both removed and added.
fn move_weight(keys: &[LineKey], block: &Block, is_added: &[bool], is_removed: &[bool]) -> u32 {
    let moved = Vec::from_iter(
        block
            .lines
            .clone()
            .filter(|line| is_added[*line] && is_removed[block.in_source(*line)]),
    );
    let (Some(first), Some(last)) = (moved.first(), moved.last()) else {
        return 0;
    };
    let code = moved
        .iter()
        .map(|line| keys[*line])
        .filter(|key| *key != LineKey::BLANK);
    let weight = code
        .map(|key| key.weight() + LINE_BONUS)
        .sum::<u32>()
        .saturating_sub(LINE_BONUS);
    // However short, it has moved if it is all that was removed there and all that was added here.
    let is_alone = |flags: &[bool], first: usize, last: usize| {
        !flags[..first].last().is_some_and(|flag| *flag) && flags.get(last + 1) != Some(&true)
    };
    if is_alone(is_added, *first, *last)
        && is_alone(is_removed, block.in_source(*first), block.in_source(*last))
    {
        weight.max(SAME_FILE)
    } else {
        weight
    }
}

impl ChangedFile {
    /// `None` if the lines of either version cannot be known.
    fn read(
        authorship: &Authorship<'_>,
        transition: &Transition<'_>,
        old_path: &RepoPath,
        path: &RepoPath,
    ) -> Result<Option<Self>> {
        let Transition { before, after, .. } = transition;
        let objects = &authorship.objects;
        let Some(text) = Text::at(objects, after, path)? else {
            return Ok(None);
        };
        let Some(old_text) = Text::at(objects, before, old_path)? else {
            return Ok(None);
        };
        let (old_origins, old_id) = Subject::new(
            authorship,
            (Some(transition.run), before),
            old_path,
            &old_text,
        )
        .origins()?;
        let alignment = align(&old_text, &text);
        let origins = alignment
            .sources
            .iter()
            .map(|source| source.map(|line| old_origins[line]));
        Ok(Some(Self {
            path: path.clone(),
            origins: origins.collect(),
            old: Version {
                path: old_path.clone(),
                coverage: Coverage::WholeFile,
                run: transition.run,
                head: before.commit.map(|commit| commit.id),
                keys: old_text.keys.clone(),
                origins: old_origins,
            },
            old_text,
            old_id,
            text,
            alignment,
        }))
    }

    fn removed(&self) -> impl Iterator<Item = usize> {
        (0..self.old_text.len()).filter(|line| !self.alignment.is_kept[*line])
    }

    /// The tip of someone else's branch that had this very file first. Git leaves no trace when it
    /// squashes a branch, or checks a file out of one.
    fn branch_copied(
        &self,
        authorship: &Authorship<'_>,
        transition: &Transition<'_>,
    ) -> Result<Option<Commit>> {
        if transition.writer.has_typed() || !self.origins.contains(&None) {
            return Ok(None);
        }
        let objects = &authorship.objects;
        let entry = objects.entry(transition.after, &self.path)?;
        let mut tips = authorship
            .others_tips()
            .iter()
            .filter(|(_, at)| *at <= transition.at)
            .map(|(tip, _)| *tip);
        Ok(tips.find(|tip| {
            objects
                .committed(Some(*tip), &self.path)
                .is_ok_and(|theirs| entry.is_same_to_git(&theirs))
        }))
    }

    /// Gives the new lines that `commit` has the origins that they have there. `their_path` is the
    /// file's name in `commit`, if it has been renamed since.
    fn take_from_commit(
        &mut self,
        authorship: &Authorship<'_>,
        commit: Commit,
        their_path: Option<&RepoPath>,
    ) -> Result<()> {
        let snapshot = Snapshot::clean(Some(commit));
        for path in BTreeSet::from([their_path.unwrap_or(&self.path), &self.old.path]) {
            if !self.origins.contains(&None) {
                break;
            }
            let Some(theirs) = Text::at(&authorship.objects, &snapshot, path)? else {
                // It is not known which of the lines are theirs.
                self.origins
                    .iter_mut()
                    .for_each(|origin| _ = origin.get_or_insert(OriginId::UNKNOWN));
                break;
            };
            let (origins, _) =
                Subject::new(authorship, (None, &snapshot), path, &theirs).origins()?;
            let sources = align(&theirs, &self.text).sources;
            // Two diffs can place a brace differently, so a new line counts as theirs if its
            // stretch has one of theirs and they have that line at all.
            let keys = HashSet::<_>::from_iter(&theirs.keys);
            for stretch in stretches(0..self.text.len(), |line| self.origins[line].is_none()) {
                let has_theirs = sources[stretch.clone()].iter().any(Option::is_some);
                for line in stretch {
                    let is_theirs = has_theirs && keys.contains(&self.text.keys[line]);
                    self.origins[line] = sources[line]
                        .map(|source| origins[source])
                        .or(is_theirs.then_some(OriginId::UNKNOWN));
                }
            }
        }
        Ok(())
    }

    /// Finds the lines that the file has had before.
    fn recall(&mut self, authorship: &Authorship<'_>, transition: &Transition<'_>) -> Result<()> {
        let subject = Subject::new(
            authorship,
            (Some(transition.run), transition.after),
            &self.path,
            &self.text,
        );
        if transition.writer.has_typed() {
            return match transition.turn {
                Some(turn) => subject.recall(&mut self.origins, &self.old_text, Some(turn)),
                None => Ok(()),
            };
        }
        if self.text.keys != self.old.keys
            && let Some((_, known)) = subject.stored_version()?
        {
            self.origins = known.origins.into_iter().map(Some).collect();
            return Ok(());
        }
        subject.recall(&mut self.origins, &self.old_text, None)
    }

    /// Credits the lines that are left, and stores both versions. `credits` has the step's origins
    /// so far, by the origin that each replaced.
    fn save(
        self,
        authorship: &Authorship<'_>,
        transition: &Transition<'_>,
        credits: &mut HashMap<OriginId, OriginId>,
    ) -> Result<()> {
        let index = &authorship.index;
        let keys = &self.text.keys;
        let mut origins = Vec::from_iter(
            self.origins
                .iter()
                .map(|origin| origin.unwrap_or(OriginId::UNKNOWN)),
        );
        for stretch in stretches(0..keys.len(), |line| self.origins[line].is_none()) {
            // Blank lines alone are white space, so they go with the line above.
            if keys[stretch.clone()]
                .iter()
                .all(|key| *key == LineKey::BLANK)
                && stretch.len() < keys.len()
            {
                let neighbour = origins[stretch.start.checked_sub(1).unwrap_or(stretch.end)];
                origins[stretch].fill(neighbour);
                continue;
            }
            for line in stretch.filter(|_| transition.writer.may_have_written(&self.path)) {
                let previous = self.alignment.replaced[line]
                    .map_or(OriginId::UNKNOWN, |old| self.old.origins[old]);
                origins[line] = match credits.get(&previous) {
                    Some(origin) => *origin,
                    None => *credits
                        .entry(previous)
                        .or_insert(transition.add_origin(authorship, previous)?),
                };
            }
        }

        let mut old_id = self.old_id;
        if old_id.is_none() && !self.old_text.is_empty() {
            old_id = Some(self.old.save(index, None)?);
        }
        if let Some(id) = old_id {
            self.old
                .add_sightings(index, id, self.removed(), transition.turn)?;
        }
        let is_renamed = self.path != self.old.path;
        if keys.is_empty() || !is_renamed && *keys == self.old.keys && origins == self.old.origins {
            return Ok(());
        }
        let version = Version {
            path: self.path,
            coverage: Coverage::WholeFile,
            run: transition.run,
            head: transition.after.commit.map(|commit| commit.id),
            keys: self.text.keys,
            origins,
        };
        let id = version.save(index, old_id)?;
        let added = (0..version.keys.len()).filter(|line| {
            self.alignment.sources[*line]
                .is_none_or(|source| self.old.keys[source] != version.keys[*line])
                && version.origins[*line] != OriginId::UNKNOWN
        });
        version.add_sightings(index, id, added, transition.turn)
    }
}

impl Transition<'_> {
    /// Stores the origin of the lines that the writer put in the place of `previous`'s.
    fn add_origin(&self, authorship: &Authorship<'_>, previous: OriginId) -> Result<OriginId> {
        let (agent, conversation) = match &self.writer {
            Writer::Agent {
                name, conversation, ..
            } => (Some(name.clone()), conversation.clone()),
            Writer::Person => (None, None),
            Writer::Unknown => return Ok(OriginId::UNKNOWN),
        };
        let row = OriginRow {
            run: self.run,
            step: self.step,
            agent,
            conversation,
            turn: self.turn,
            previous,
        };
        Ok(authorship.index.add_origin(&row)?)
    }
}
