//! An id for a change that stays the same after a rebase.

use belay_records::{Digest, Hasher};
use similar::{Algorithm, DiffTag};

use super::read::is_binary;
use crate::{Commit, Entry, Objects, Result};

/// A larger file counts by its blob ids, so that the time taken stays bounded.
const LINE_DIFF_LIMIT: u64 = 256 << 10;

impl Objects<'_> {
    /// Hashes the paths, modes and changed lines between two commits, but no line numbers or
    /// context, and no bundles.
    pub fn change_id(&self, base: Option<Commit>, tip: Commit) -> Result<Digest> {
        let mut changes = self.compare_trees(base.map(|base| base.tree), Some(tip.tree))?;
        changes.retain(|change| !change.path.is_bundle());
        changes.sort_by(|a, b| a.path.cmp(&b.path));

        let mut hasher = Hasher::default();
        let mut add = |tag: u8, bytes: &[u8]| {
            hasher.update(&[tag]);
            hasher.update(&(bytes.len() as u64).to_be_bytes());
            hasher.update(bytes);
        };
        for change in changes {
            let sides = [change.before, change.after].map(Entry::to_git);
            add(b'p', change.path.as_bytes());
            for side in sides {
                add(b'm', side.map_or(b"", |(kind, _)| kind.as_octal_str()));
            }
            let (Some(old), Some(new)) = (self.text(change.before)?, self.text(change.after)?)
            else {
                sides
                    .iter()
                    .flatten()
                    .for_each(|(_, id)| add(b'i', id.as_bytes()));
                continue;
            };
            let [old, new] = [&old, &new].map(|text| crate::content::patch::lines(text));
            for operation in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
                if let (DiffTag::Delete | DiffTag::Insert | DiffTag::Replace, removed, added) =
                    operation.as_tag_tuple()
                {
                    old[removed].iter().for_each(|line| add(b'-', line));
                    new[added].iter().for_each(|line| add(b'+', line));
                }
            }
        }
        Ok(hasher.finish())
    }

    fn text(&self, entry: Entry) -> Result<Option<Vec<u8>>> {
        let Some((_, id)) = entry.to_git() else {
            return Ok(Some(Vec::new()));
        };
        let is_file = matches!(entry, Entry::File(_));
        if !is_file
            || self
                .size_in_git(id)?
                .is_none_or(|size| size > LINE_DIFF_LIMIT)
        {
            return Ok(None);
        }
        Ok(self.object(id)?.filter(|bytes| !is_binary(bytes)))
    }
}
