//! Chained digests of a journal, which show whether one copy of a run is a prefix of another.

use belay_records::{Digest, Hasher};
use belay_store::{EntryKind, RawEntry, Run, Store};

use crate::Result;
use crate::reference::PushedState;
use crate::remote::Remote;

/// For each entry of a run's journal, a digest of it and all before it.
#[derive(Default)]
pub(crate) struct Digests(Vec<Digest>);

pub(crate) fn kind_of(entry: &RawEntry) -> Result<EntryKind> {
    let unknown = || {
        belay_store::Error::Damaged(format!(
            "journal entry {} is of no known kind",
            entry.position
        ))
        .into()
    };
    entry.kind.ok_or_else(unknown)
}

/// The digest of a journal whose digest was `earlier`, after one more entry.
pub(crate) fn chain_digest(earlier: Option<Digest>, kind: EntryKind, body: &[u8]) -> Digest {
    let mut hasher = Hasher::default();
    hasher.update(earlier.as_ref().map_or(&[][..], |digest| digest.as_bytes()));
    for part in [kind.as_str().as_bytes(), b"\0", body] {
        hasher.update(part);
    }
    hasher.finish()
}

impl Digests {
    /// Computes the digests of the run's journal. Call it inside [`Store::read`].
    pub fn of(store: &Store, run: &Run, remote: &Remote) -> Result<Self> {
        let mut digests = Self::default();
        store.each_entry(run.id, 0, |entry| -> Result<_> {
            digests.0.push(remote.chain_digest(
                digests.last(),
                kind_of(&entry)?,
                entry.body.as_bytes(),
            ));
            Ok(true)
        })?;
        Ok(digests)
    }

    pub fn count(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn last(&self) -> Option<Digest> {
        self.0.last().copied()
    }

    /// Whether this journal begins with all the entries of `pushed_state`.
    pub fn has(&self, pushed_state: &PushedState) -> bool {
        let digest = pushed_state
            .entries
            .checked_sub(1)
            .and_then(|last| self.0.get(last as usize));
        digest.is_some() && digest == pushed_state.digest.as_ref()
    }
}
