//! The objects of a remote. Each is one zstd frame, named by the SHA-256 of that frame. It holds
//! a piece of a large file, or records: a JSON label and a body, each after its length.

use std::io::Read;

use belay_records::Digest;
use belay_store::EntryKind;
use belay_worktree::GitId;
use serde::{Deserialize, Serialize};

/// The largest size of an object, compressed or not.
pub(crate) const OBJECT_LIMIT: u64 = 64 << 20;
const COMPRESSION_LEVEL: i32 = 3;

/// The header of a record, which says what its body is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "kebab-case")]
pub(crate) enum Label {
    /// The body is the JSON of a journal entry.
    Entry { kind: EntryKind },
    /// Sets a path's row in the preceding step. The body is the path, then NUL and the row unless
    /// the row is dropped.
    File,
    /// A blob or an output. Its bytes are the body, and then the objects in `pieces`.
    Content {
        #[serde(rename = "shelf")]
        content_kind: ContentKind,
        digest: Digest,
        size: u64,
        pieces: Vec<Digest>,
    },
    /// The body is the git tree or commit with this id.
    Listing { id: GitId },
    /// The body is the JSON of a round of review and its manifest.
    Round,
    /// The body is the JSON list of the steps on which every check passed.
    Green,
}

/// Where the store keeps some content.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ContentKind {
    Blobs,
    Output,
}

pub(crate) fn add_record(pack: &mut Vec<u8>, label: &Label, body: &[u8]) -> serde_json::Result<()> {
    for part in [&serde_json::to_vec(label)?[..], body] {
        pack.extend((part.len() as u32).to_be_bytes());
        pack.extend(part);
    }
    Ok(())
}

/// Iterates over a pack's records. An unreadable one gives `None`, and ends the iteration.
pub(crate) fn records(mut pack: &[u8]) -> impl Iterator<Item = Option<(Label, &[u8])>> {
    fn part<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        let (length, after) = rest.split_first_chunk()?;
        let (part, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        *rest = after;
        Some(part)
    }
    std::iter::from_fn(move || {
        let mut rest = Some(std::mem::take(&mut pack)).filter(|rest| !rest.is_empty())?;
        let label = part(&mut rest).and_then(|label| serde_json::from_slice(label).ok());
        Some(label.zip(part(&mut rest)).inspect(|_| pack = rest))
    })
}

pub(crate) fn compress(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    zstd::bulk::compress(bytes, COMPRESSION_LEVEL)
}

/// Decompresses an object. `None` if it is not a zstd frame, or exceeds the limit.
pub(crate) fn decompress(object: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    zstd::Decoder::new(object)
        .ok()?
        .take(OBJECT_LIMIT + 1)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes).filter(|bytes| bytes.len() as u64 <= OBJECT_LIMIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pack_cut_anywhere_gives_whole_records_and_then_says_so() {
        let written = [
            (Label::Green, &b"[1]"[..]),
            (Label::File, b""),
            (Label::Round, b"\0x"),
        ];
        let mut pack = Vec::new();
        let mut ends = vec![0];
        for (label, body) in &written {
            add_record(&mut pack, label, body).unwrap();
            ends.push(pack.len());
        }
        for end in 0..=pack.len() {
            let whole = ends.iter().filter(|other| **other <= end).count() - 1;
            let expected = written[..whole]
                .iter()
                .cloned()
                .map(Some)
                .chain((!ends.contains(&end)).then_some(None));
            assert_eq!(
                Vec::from_iter(records(&pack[..end])),
                Vec::from_iter(expected),
                "{end}"
            );
        }
    }

    #[test]
    fn a_small_object_that_unpacks_without_end_is_refused() {
        let frame = compress(&vec![0; 1 << 20]).unwrap();
        assert_eq!(decompress(&frame).unwrap().len(), 1 << 20);
        assert_eq!(decompress(&frame.repeat(10_000)), None);
    }

    #[test]
    fn fuzz() {
        let digest = Digest::of(b"");
        let mut pack = Vec::new();
        let content = Label::Content {
            content_kind: ContentKind::Blobs,
            digest,
            size: 1,
            pieces: vec![digest],
        };
        for label in [
            Label::Entry {
                kind: EntryKind::Note,
            },
            Label::File,
            content,
        ] {
            add_record(&mut pack, &label, b"body").unwrap();
        }
        belay_fuzz::fuzz(5000, &[&pack], |bytes| {
            let read = Vec::from_iter(records(bytes));
            assert!(read.iter().rev().skip(1).all(Option::is_some));
            read.iter().all(Option::is_some)
        });
        belay_fuzz::fuzz(1000, &[compress(&pack).unwrap()], |bytes| {
            decompress(bytes).is_some()
        });
    }
}
