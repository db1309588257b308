//! The zstd frame of a small blob: on its own, or as a difference from another blob's bytes.

use std::io::{self, Read, Write};

pub(crate) const LEVEL: i32 = 1;
/// For a larger base, compression at [`LEVEL`] needs long-distance matching to reach into it.
const LONG_DISTANCE_THRESHOLD: usize = 32 << 10;

pub(crate) fn whole(bytes: &[u8]) -> io::Result<Vec<u8>> {
    zstd::bulk::compress(bytes, LEVEL)
}

pub(crate) fn difference(bytes: &[u8], base: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::with_ref_prefix(Vec::new(), LEVEL, base)?;
    encoder.set_pledged_src_size(Some(bytes.len() as u64))?;
    if base.len() > LONG_DISTANCE_THRESHOLD {
        encoder.long_distance_matching(true)?;
        encoder.window_log((bytes.len() + base.len()).ilog2() + 1)?;
    }
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// Decompresses `frame`. Pass an empty `base` for a frame that is not a difference.
pub(crate) fn reader<'a>(frame: &'a [u8], base: &'a [u8]) -> io::Result<impl Read + 'a> {
    zstd::Decoder::with_ref_prefix(frame, base)
}
