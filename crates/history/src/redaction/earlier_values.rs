//! The random values that `.env` files have had, so that they stay secret once a file is rewritten
//! or deleted. Only their digests are kept, and only on this machine.

use std::collections::BTreeSet;

use belay_platform::Durability;
use belay_records::Digest;

use super::private_content::random_words;
use crate::Result;
use crate::repo::Repo;
use crate::state_file::StateFile;

#[derive(Default)]
pub(super) struct EarlierValues(BTreeSet<Digest>);

impl EarlierValues {
    /// Adds the values of `variables` to those that the repository remembers.
    pub fn with(repo: &Repo, variables: &[(String, String)]) -> Result<Self> {
        let file = StateFile::shared(&repo.worktree, "values", Digest::of(b""))?;
        let mut digests: BTreeSet<Digest> = file.read().unwrap_or_default();
        let known = digests.len();
        let words = variables.iter().flat_map(|(_, value)| random_words(value));
        digests.extend(words.map(|word| Digest::of(word.as_bytes())));
        if digests.len() > known && belay_store::Store::exists(repo.worktree.store_dir()?) {
            // With a read-only store, the present values are still screened for.
            let _ = file.write(&digests, Durability::Unsynced);
        }
        Ok(Self(digests))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn includes(&self, word: &str) -> bool {
        !self.is_empty()
            && random_words(word).any(|word| self.0.contains(&Digest::of(word.as_bytes())))
    }
}
