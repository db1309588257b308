//! The reference: the small object that completes a push, and describes the run after it.

use std::collections::{BTreeMap, BTreeSet};

use belay_records::{Digest, Slug};
use belay_worktree::GitId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const MAGIC: &str = "belay-run";
/// Format 2 adds replies and counts of tokens to the journal. Format 1 is read the same way.
pub(crate) const FORMAT: u32 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reference {
    /// The number of this push, counted from 1.
    pub push: u32,
    pub machine: Slug,
    pub uid: String,
    pub created_at: Timestamp,
    pub branch: Option<String>,
    /// The packs that this push adds, in order.
    pub packs: Vec<Digest>,
    #[serde(flatten)]
    pub pushed_state: PushedState,
}

/// A summary of what all the pushes so far contain.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PushedState {
    pub entries: u32,
    /// The chained digest of the first `entries` journal entries.
    pub digest: Option<Digest>,
    pub steps: u32,
    /// The digest of each round of review, by its id.
    pub rounds: BTreeMap<String, Digest>,
    /// The digest of the list of steps on which every check passed.
    pub green: Option<Digest>,
    /// The last step whose files were sent.
    pub snapshots: u32,
    /// Files of that step that were not sent.
    pub withheld: BTreeSet<Digest>,
    /// Files of any step that the machine which pushed it did not have.
    pub owed: BTreeSet<Digest>,
    /// Commits that left the run's history, and whose commit and tree objects were sent.
    pub rewritten: BTreeSet<GitId>,
    pub attachments: BTreeSet<Digest>,
    pub commits: Option<Commits>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Commits {
    pub tip: GitId,
    /// The blob with the git pack.
    pub pack: Digest,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Unreadable {
    Newer(u32),
    Damaged,
}

impl Reference {
    /// Encodes it as `belay-run FORMAT SHA256`, a line ending, and the JSON with that digest.
    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        let body = serde_json::to_string(self)?;
        Ok(format!("{MAGIC} {FORMAT} {}\n{body}", Digest::of(body.as_bytes())).into_bytes())
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Unreadable> {
        let end = bytes
            .iter()
            .position(|&byte| byte == b'\n')
            .unwrap_or(bytes.len());
        let head = String::from_utf8_lossy(&bytes[..end]);
        let body = bytes.get(end + 1..).unwrap_or_default();
        let mut words = head.split(' ');
        match (
            words.next(),
            words.next().and_then(|word| word.parse().ok()),
            words.next().and_then(|word| word.parse().ok()),
        ) {
            (Some(MAGIC), Some(format), _) if format > FORMAT => Err(Unreadable::Newer(format)),
            (Some(MAGIC), Some(1..), Some(digest)) if Digest::of(body) == digest => {
                serde_json::from_slice(body).map_err(|_| Unreadable::Damaged)
            }
            _ => Err(Unreadable::Damaged),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz() {
        let packs = vec![Digest::of(b"")];
        let pushed_state = PushedState::default();
        let reference = Reference {
            push: 1,
            machine: Slug::default(),
            uid: "u".into(),
            created_at: Timestamp::UNIX_EPOCH,
            branch: None,
            packs,
            pushed_state,
        };
        belay_fuzz::fuzz(2000, &[reference.encode().unwrap()], |bytes| {
            Reference::decode(bytes)
                .inspect(|read| assert_eq!(*read, reference))
                .is_ok()
        });
        belay_fuzz::fuzz(2000, &[serde_json::to_vec(&reference).unwrap()], |body| {
            let head = format!("{MAGIC} {FORMAT} {}\n", Digest::of(body));
            Reference::decode(&[head.as_bytes(), body].concat()).is_ok()
        });
    }
}
