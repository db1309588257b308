//! Versions of files in the line index: each line's hash, and its origin.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use belay_store::{Coverage, LineIndex, OriginId, RunId, TurnId, VersionId, VersionRow};
use belay_worktree::{GitId, RepoPath};
use xxhash_rust::xxh3::xxh3_64;

use super::text::LineKey;
use crate::Result;

const KEY_SIZE: usize = size_of::<u64>();
const ORIGIN_SIZE: usize = size_of::<u32>();

/// A file, or an excerpt of one, as it once was.
#[derive(Debug, Clone)]
pub(crate) struct Version {
    pub path: RepoPath,
    pub coverage: Coverage,
    pub run: RunId,
    /// The commit that was checked out at the time.
    pub head: Option<GitId>,
    pub keys: Vec<LineKey>,
    pub origins: Vec<OriginId>,
}

fn bytes_of(keys: &[LineKey]) -> Vec<u8> {
    Vec::from_iter(keys.iter().map(|key| key.0.to_le_bytes())).into_flattened()
}

impl Version {
    pub fn load(index: &LineIndex, id: VersionId) -> Result<Self> {
        let row = index.version(id)?;
        let damaged = || belay_store::Error::Damaged("the line index has a bad path".to_owned());
        let (keys, origins) = row
            .body
            .split_at(row.body.len() / (KEY_SIZE + ORIGIN_SIZE) * KEY_SIZE);
        Ok(Self {
            path: RepoPath::new(row.path).ok_or_else(damaged)?,
            coverage: row.coverage,
            run: row.run,
            head: row.head.and_then(|head| head.parse().ok()),
            keys: keys
                .as_chunks()
                .0
                .iter()
                .map(|key| LineKey(u64::from_le_bytes(*key)))
                .collect(),
            origins: origins
                .as_chunks()
                .0
                .iter()
                .map(|id| OriginId(u32::from_le_bytes(*id)))
                .collect(),
        })
    }

    /// The versions of `path` that have exactly these lines, the latest first.
    pub fn all_with(
        index: &LineIndex,
        path: &RepoPath,
        keys: &[LineKey],
    ) -> Result<Vec<(VersionId, Self)>> {
        let mut versions = Vec::new();
        for id in index.versions_with(path.as_bytes(), xxh3_64(&bytes_of(keys)))? {
            versions.push((id, Self::load(index, id)?));
        }
        versions.retain(|(_, version)| version.keys == keys);
        Ok(versions)
    }

    /// Stores the version. It takes less room if it is much like the version `like`.
    pub fn save(&self, index: &LineIndex, like: Option<VersionId>) -> Result<VersionId> {
        let mut body = bytes_of(&self.keys);
        let fingerprint = xxh3_64(&body);
        body.extend(
            Vec::from_iter(self.origins.iter().map(|id| id.0.to_le_bytes())).into_flattened(),
        );
        let row = VersionRow {
            path: self.path.as_bytes().to_vec(),
            coverage: self.coverage,
            fingerprint,
            run: self.run,
            head: self.head.map(|head| head.to_string()),
            body,
        };
        Ok(index.add_version(&row, like)?)
    }

    /// Lets the version `id`, which is this one, be found by each of `lines`.
    pub fn add_sightings(
        &self,
        index: &LineIndex,
        id: VersionId,
        lines: impl Iterator<Item = usize>,
        turn: Option<TurnId>,
    ) -> Result<()> {
        for key in lines
            .map(|line| self.keys[line])
            .filter(|key| key.weight() > 0)
        {
            index.add_sighting(key.0, (id, self.coverage), turn)?;
        }
        Ok(())
    }
}

/// The versions in which the most of `keys` were written or removed, the best first. With `turn`,
/// only what that turn did counts.
pub(crate) fn having(
    index: &LineIndex,
    keys: impl Iterator<Item = LineKey>,
    coverage: Coverage,
    turn: Option<TurnId>,
) -> Result<Vec<VersionId>> {
    let mut votes = HashMap::<_, u32>::new();
    for key in HashSet::<_>::from_iter(keys.filter(|key| key.weight() > 0)) {
        let mut sightings = index.sightings(key.0, coverage)?;
        sightings.retain(|(_, sighted_in)| turn.is_none() || *sighted_in == turn);
        // A line that many versions have says little of each.
        let vote = key.weight() * 8 / sightings.len().max(1) as u32;
        for (version, _) in sightings {
            *votes.entry(version).or_default() += vote;
        }
    }
    let mut ranked = Vec::from_iter(votes);
    ranked.sort_by_key(|(version, votes)| Reverse((*votes, *version)));
    Ok(ranked.into_iter().map(|(version, _)| version).collect())
}
