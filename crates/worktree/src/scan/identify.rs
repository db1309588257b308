//! Reading one file: its digest, and the blob that git would make of it.

use std::io;
use std::io::{BufRead, Read};

use belay_records::{Digest, Hasher};

use crate::content::read::SAMPLE;
use crate::disk::Opened;
use crate::git::filters::{Filter, Filters};
use crate::git::lfs;
use crate::snapshot::entry::Raw;
use crate::{Entry, GitId, Objects, RepoPath};

/// Larger files are streamed, unless a filter needs them whole.
const WHOLE_LIMIT: u64 = 4 << 20;
/// Larger files are never given to a filter. Git's index then says which blob they are.
const FILTER_LIMIT: u64 = 32 << 20;

/// The result of reading one file.
pub(crate) struct Identified {
    pub raw: Raw,
    /// The content, if it was small enough to hold.
    pub bytes: Option<Vec<u8>>,
}

/// What git's index has at a file's path.
#[derive(Clone, Copy)]
pub(crate) struct InIndex {
    pub staged: Entry,
    /// Git made `staged` from this very version of the file.
    pub is_vouched: bool,
}

/// Reads `file`, and works out its digest and the id of its git blob.
pub(crate) fn identify(
    objects: &Objects<'_>,
    filters: &mut Filters,
    path: &RepoPath,
    InIndex { staged, is_vouched }: InIndex,
    file: &mut Opened,
) -> io::Result<Identified> {
    let hash = objects.worktree.hash();
    let permissions = file.stamp.mode & 0o777;
    let raw = |digest, size, (git_id, round_trips): (Option<GitId>, bool)| Raw {
        digest,
        size,
        permissions,
        git_id,
        round_trips: round_trips && git_id.is_some(),
        committed: false,
    };
    let as_pointer = |digest, size| (GitId::of_blob(hash, &lfs::pointer(digest, size)), true);
    let filter = if file.is_link() {
        None
    } else {
        Some(filters.filter(path).map_err(io::Error::other)?)
    };

    let size = file.stamp.size;
    if size > WHOLE_LIMIT {
        let is_verbatim = filter == Some(Filter::BuiltIn) && is_verbatim(filters, path, file)?;
        if is_verbatim || filter == Some(Filter::Lfs) || size > FILTER_LIMIT {
            let (digest, size, id) = hash_stream(file, is_verbatim.then_some(hash))?;
            let in_git = match filter {
                Some(Filter::Lfs) => as_pointer(digest, size),
                _ => (id, true),
            };
            let raw = raw(digest, size, in_git);
            let bytes = None;
            return Ok(Identified { raw, bytes });
        }
    }

    // A file that grows meanwhile is cut at the size its stamp gave; the next scan sees the rest.
    let mut bytes = Vec::with_capacity(size as usize);
    let limit = if file.is_link() { u64::MAX } else { size };
    file.reader()?.take(limit).read_to_end(&mut bytes)?;
    let digest = Digest::of(&bytes);
    let size = bytes.len() as u64;
    let in_git = match filter {
        None => (GitId::of_blob(hash, &bytes), true),
        Some(Filter::Lfs) if bytes.is_empty() || lfs::target(&bytes).is_some() => {
            (GitId::of_blob(hash, &bytes), bytes.is_empty())
        }
        Some(Filter::Lfs) => as_pointer(digest, size),
        Some(Filter::Program) if is_vouched => (staged.to_git().map(|(_, id)| id), false),
        Some(filter) => {
            let staged = || objects.object(staged.to_git()?.1).ok()?;
            // A failing filter leaves the blob unknown; the raw bytes are captured all the same.
            let blob = filters.clean(path, &bytes, &staged).ok();
            let mut checks_out =
                |blob: &Vec<u8>| filters.smudge(path, blob).is_ok_and(|b| b == bytes);
            let round_trips =
                filter == Filter::BuiltIn && blob.as_ref().is_some_and(&mut checks_out);
            (
                blob.and_then(|blob| GitId::of_blob(hash, &blob)),
                round_trips,
            )
        }
    };
    let raw = raw(digest, size, in_git);
    let bytes = Some(bytes);
    Ok(Identified { raw, bytes })
}

/// Whether git would store a large file without converting it, judged mostly by a sample.
fn is_verbatim(filters: &mut Filters, path: &RepoPath, file: &mut Opened) -> io::Result<bool> {
    let mut sample = Vec::new();
    file.reader()?.take(SAMPLE).read_to_end(&mut sample)?;
    let is_sample = |converted: Vec<u8>| converted == sample;
    if !filters.clean(path, &sample, &|| None).is_ok_and(is_sample)
        || !filters.smudge(path, &sample).is_ok_and(is_sample)
    {
        return Ok(false);
    }
    // Where line endings are converted, text may have its first CRLF anywhere.
    let keeps_crlf = filters
        .clean(path, b"a\r\n", &|| None)
        .is_ok_and(|line| line == b"a\r\n");
    Ok(keeps_crlf || crate::content::read::is_binary(&sample) || !has_carriage_return(file)?)
}

fn has_carriage_return(file: &mut Opened) -> io::Result<bool> {
    let mut source = io::BufReader::with_capacity(128 << 10, file.reader()?);
    while let chunk @ [_, ..] = source.fill_buf()? {
        if chunk.contains(&b'\r') {
            return Ok(true);
        }
        let length = chunk.len();
        source.consume(length);
    }
    Ok(false)
}

/// Streams a file to get its digest and size and, given `hash`, its unconverted blob id.
fn hash_stream(
    file: &mut Opened,
    hash: Option<gix::hash::Kind>,
) -> io::Result<(Digest, u64, Option<GitId>)> {
    let expected = file.stamp.size;
    let mut blob = hash.map(gix::hash::hasher);
    if let Some(blob) = &mut blob {
        blob.update(&gix::objs::encode::loose_header(
            gix::objs::Kind::Blob,
            expected,
        ));
    }
    let mut hasher = Hasher::default();
    let mut size = 0;
    let mut source = io::BufReader::with_capacity(128 << 10, file.reader()?.take(expected));
    while let chunk @ [_, ..] = source.fill_buf()? {
        hasher.update(chunk);
        if let Some(blob) = &mut blob {
            blob.update(chunk);
        }
        let length = chunk.len();
        size += length as u64;
        source.consume(length);
    }
    let id = blob
        .filter(|_| size == expected)
        .and_then(|blob| blob.try_finalize().ok());
    Ok((hasher.finish(), size, id.map(GitId)))
}
