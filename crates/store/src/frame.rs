//! The zstd frame of a small blob: on its own, or as a difference from another blob's bytes.

use std::io::{self, Read, Write};

pub(crate) const LEVEL: i32 = 1;
/// Past this size, the quick level no longer finds a match as far back as the base.
const FAR: usize = 32 << 10;

pub(crate) fn whole(bytes: &[u8]) -> io::Result<Vec<u8>> {
    zstd::bulk::compress(bytes, LEVEL)
}

pub(crate) fn difference(bytes: &[u8], base: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::with_ref_prefix(Vec::new(), LEVEL, base)?;
    encoder.set_pledged_src_size(Some(bytes.len() as u64))?;
    if base.len() > FAR {
        encoder.long_distance_matching(true)?;
        encoder.window_log((bytes.len() + base.len()).ilog2() + 1)?;
    }
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// `base` is empty for a frame that stands on its own.
pub(crate) fn reader<'a>(frame: &'a [u8], base: &'a [u8]) -> io::Result<impl Read + 'a> {
    zstd::Decoder::with_ref_prefix(frame, base)
}
