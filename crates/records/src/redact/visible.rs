//! Text as a person sees it: without colour codes, and without the zero bytes of UTF-16.
//!
//! Either can split a secret, as `grep --color` does when it marks a token's prefix.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::patterns::{SHORT_TEXT, compile};
use super::values::contains;

/// A terminal's control sequence, also as JSON spells it, or zero bytes.
static INVISIBLE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compile(
        r"(?:\x1b|\\u001[bB])(?:\[[0-?]{0,64}[@-~]|\([A-Z0-9])|\x00+",
        false,
    )
    .ok()
});

/// Text without its invisible bytes, and what is needed to map a range back to the original.
pub(super) struct Visible {
    pub bytes: Vec<u8>,
    /// For each stretch that was left out: where it was in `bytes`, and how many bytes have been
    /// left out up to its end.
    gaps: Vec<(usize, usize)>,
}

fn invisible(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let may_have_any = bytes.len() > SHORT_TEXT
        || bytes.iter().any(|byte| matches!(byte, 0 | 0x1b))
        || contains(bytes, b"\\u001");
    let regex = may_have_any.then(|| INVISIBLE.as_ref()).flatten();
    regex
        .into_iter()
        .flat_map(|regex| regex.find_iter(bytes))
        .map(|gap| gap.range())
}

/// The control sequences in `bytes`. They are kept when a secret is removed, or a colour might
/// never be reset.
pub(super) fn control_sequences(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    invisible(bytes)
        .map(|gap| &bytes[gap])
        .filter(|gap| gap.first() != Some(&0))
}

impl Visible {
    /// Strips the invisible bytes from `original`. Returns `None` if it has none.
    pub fn of(original: &[u8]) -> Option<Self> {
        let mut bytes = Vec::new();
        let mut gaps = Vec::new();
        let mut copied = 0;
        for gap in invisible(original) {
            bytes.extend_from_slice(&original[copied..gap.start]);
            copied = gap.end;
            gaps.push((bytes.len(), copied - bytes.len()));
        }
        (!gaps.is_empty()).then(|| {
            bytes.extend_from_slice(&original[copied..]);
            Self { bytes, gaps }
        })
    }

    /// Where a range of [`Self::bytes`], which is not empty, lies in the original.
    pub fn original(&self, range: &Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let before = self.gaps.partition_point(|(gap, _)| *gap <= at);
            at + before.checked_sub(1).map_or(0, |last| self.gaps[last].1)
        };
        place(range.start)..place(range.end - 1) + 1
    }
}
