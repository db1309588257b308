//! Finding the blocks of lines that a text shares with some others, wherever they stand.

use std::collections::HashMap;
use std::collections::HashSet;
use std::ops::Range;

use super::text::LineKey;
use super::text::weight_of;

/// The most places of one line from which a block is grown.
const PLACES_TRIED: usize = 32;
/// In how many blocks each line may be on average. A text that repeats itself has no end of them.
const MATCHES_OF_A_LINE: usize = 64;
/// The weight from which a block is no mere idiom, whatever stands around it.
const IDIOM_LIMIT: u32 = 250;
/// The weight below which a block adds nothing to what a source shares with a paragraph.
const TRIFLE: u32 = 12;

/// Lines in a row that the text shares with one source. It cannot be grown at either end.
#[derive(Debug, Clone)]
pub(crate) struct Block {
    pub source: usize,
    /// The lines in the text.
    pub lines: Range<usize>,
    /// The first of them in the source.
    from: usize,
}

impl Block {
    /// The index in the source of one of `lines`.
    pub fn in_source(&self, line: usize) -> usize {
        self.from + line - self.lines.start
    }
}

/// The texts in which blocks are looked for.
pub(crate) struct Sources<'a> {
    texts: Vec<&'a [LineKey]>,
    places: HashMap<LineKey, Vec<(usize, usize)>>,
}

impl<'a> Sources<'a> {
    /// Every block that is found has a line that `is_wanted(source, line)` picks.
    pub fn new(texts: Vec<&'a [LineKey]>, is_wanted: impl Fn(usize, usize) -> bool) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (source, keys) in texts.iter().enumerate() {
            for (line, key) in keys.iter().enumerate() {
                if key.weight() > 0 && is_wanted(source, line) {
                    places.entry(*key).or_default().push((source, line));
                }
            }
        }
        Self { texts, places }
    }

    /// The blocks of `text` that have a line which `is_wanted` picks.
    pub fn blocks_of(&self, text: &[LineKey], is_wanted: impl Fn(usize) -> bool) -> Vec<Block> {
        let mut blocks = Vec::new();
        // Where the last block ended, for each source and distance between the line numbers.
        let mut ends = HashMap::new();
        let mut compared = 0;
        for line in (0..text.len()).filter(|line| is_wanted(*line)) {
            if compared > MATCHES_OF_A_LINE * text.len() {
                break;
            }
            let places = self.places.get(&text[line]).into_iter().flatten();
            for &(source, place) in places.take(PLACES_TRIED) {
                let end = ends.entry((source, line.wrapping_sub(place))).or_insert(0);
                if line < *end {
                    continue;
                }
                let keys = self.texts[source];
                let above = text[..line].iter().rev().zip(keys[..place].iter().rev());
                let above = above.take_while(|(a, b)| a == b).count();
                let below = text[line..].iter().zip(&keys[place..]);
                *end = line + below.take_while(|(a, b)| a == b).count();
                compared += above + *end - line;
                blocks.push(Block {
                    source,
                    lines: line - above..*end,
                    from: place - above,
                });
            }
        }
        blocks
    }
}

/// Says for each of `blocks` whether it is only an idiom, such as the usual check for an error: a
/// few lines in a paragraph that is mostly not from their source. Only the lines of `text` that
/// `counts` picks make up a paragraph.
pub(crate) fn idioms(
    blocks: &[Block],
    text: &[LineKey],
    counts: impl Fn(usize) -> bool,
) -> Vec<bool> {
    let paragraphs = stretches(0..text.len(), |line| {
        counts(line) && text[line] != LineKey::BLANK
    });
    let mut paragraph_of = vec![None; text.len()];
    for (number, lines) in paragraphs.iter().enumerate() {
        paragraph_of[lines.clone()].fill(Some(number));
    }
    let weights = Vec::from_iter(
        paragraphs
            .iter()
            .map(|lines| weight_of(&text[lines.clone()])),
    );
    let lines_of = |block: &Block| {
        block
            .lines
            .clone()
            .filter_map(|line| Some((line, paragraph_of[line]?)))
    };
    let weight = |block: &Block| {
        lines_of(block)
            .map(|(line, _)| text[line].weight())
            .sum::<u32>()
    };

    let mut seen = HashSet::new();
    let mut shared = HashMap::<_, u32>::new();
    for block in blocks.iter().filter(|block| weight(block) >= TRIFLE) {
        for (line, paragraph) in
            lines_of(block).filter(|(line, _)| seen.insert((block.source, *line)))
        {
            *shared.entry((block.source, paragraph)).or_default() += text[line].weight();
        }
    }
    let is_idiom = |block: &Block| {
        let own = weight(block);
        let is_mostly_shared = |(_, paragraph)| {
            let shared = shared
                .get(&(block.source, paragraph))
                .copied()
                .unwrap_or(own);
            weights[paragraph] > 0 && 4 * shared >= 3 * weights[paragraph]
        };
        own < IDIOM_LIMIT && !lines_of(block).any(is_mostly_shared)
    };
    blocks.iter().map(is_idiom).collect()
}

/// The ranges within `lines` that `is_in` picks every line of.
pub(crate) fn stretches(lines: Range<usize>, is_in: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let mut found = Vec::<Range<usize>>::new();
    for line in lines.filter(|line| is_in(*line)) {
        match found.last_mut() {
            Some(last) if last.end == line => last.end += 1,
            _ => found.push(line..line + 1),
        }
    }
    found
}
