//! Which lines of a file's new version are lines of its old one, white space aside.

use std::hash::Hash;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, IndentHeuristic, IndentLevel, InternedInput, Interner, Token};

use super::text::{LineKey, Text};

/// The most old lines that are tried as the start of a line that was broken or joined, and as the
/// line that a new one replaces.
const LINES_TRIED: usize = 40;
/// The most lines that a formatter is taken to break anew in one go, as in a paragraph.
const GROUP_LIMIT: usize = 200;
/// How far above a brace the line of code that it follows is looked for.
const CONTEXT_LIMIT: usize = 16;

/// How the lines of two versions correspond.
pub(crate) struct Alignment {
    /// For each new line, the old line that it is.
    pub sources: Vec<Option<usize>>,
    /// For each new line without a source, the old line that it took the place of.
    pub replaced: Vec<Option<usize>>,
    /// For each old line, whether the new version has it.
    pub is_kept: Vec<bool>,
}

/// Some lines of the old version, and those that stand in their place in the new.
struct Hunk {
    removed: Range<usize>,
    added: Range<usize>,
}

/// The indexes of the lines of `new` that a diff shows as added.
pub(crate) fn added_lines(old: &Text, new: &Text) -> Vec<usize> {
    diff(old, new, Text::line)
        .into_iter()
        .flat_map(|hunk| hunk.added)
        .collect()
}

pub(crate) fn align(old: &Text, new: &Text) -> Alignment {
    if let Some(alignment) = as_only_rewrapped(old, new) {
        return alignment;
    }
    // Indentation tells one closing brace from another, unless indentation is what has changed.
    let exact = diff(old, new, Text::line);
    let loose = diff(old, new, |text, line| text.keys[line]);
    let added_weight = |hunks: &[Hunk]| -> u32 {
        let added = hunks.iter().flat_map(|hunk| hunk.added.clone());
        added.map(|line| new.keys[line].weight()).sum()
    };
    let hunks = if added_weight(&loose) < added_weight(&exact) {
        loose
    } else {
        exact
    };

    let mut alignment = Alignment::unmatched(old, new);
    let (mut from, mut to) = (0, 0);
    let end = Hunk {
        removed: old.len()..old.len(),
        added: new.len()..new.len(),
    };
    for Hunk { removed, added } in hunks.iter().chain([&end]) {
        for (source, line) in (from..removed.start).zip(to..added.start) {
            alignment.pair(source, line);
        }
        (from, to) = (removed.end, added.end);
    }
    for Hunk { removed, added } in hunks {
        alignment.pair_rewrapped(old, new, removed.clone(), added.clone());
        alignment.find_replaced(old, new, removed, added);
    }
    alignment
}

/// The hunks between two versions, whose lines are compared by `token`.
fn diff<'a, T: Eq + Hash>(
    old: &'a Text,
    new: &'a Text,
    token: impl Fn(&'a Text, usize) -> T,
) -> Vec<Hunk> {
    // At first a brace or a blank line matches only one that follows the same line of code.
    // Otherwise a diff takes the end of one function for that of another.
    let in_context = |text: &'a Text, line: usize| {
        let above = (line.saturating_sub(CONTEXT_LIMIT)..=line)
            .rfind(|above| text.keys[*above].weight() > 0);
        (token(text, line), above.map(|above| text.keys[above]))
    };
    let whole = Hunk {
        removed: 0..old.len(),
        added: 0..new.len(),
    };
    let mut hunks = Vec::new();
    for hunk in diff_within(old, new, &whole, in_context) {
        for part in diff_within(old, new, &hunk, &token) {
            hunks.extend(split_after_edit(part, old, new));
        }
    }
    slide_to_paragraphs(&mut hunks, old, new);
    hunks
}

fn diff_within<'a, T: Eq + Hash>(
    old: &'a Text,
    new: &'a Text,
    part: &Hunk,
    token: impl Fn(&'a Text, usize) -> T,
) -> Vec<Hunk> {
    let mut input = InternedInput {
        before: Vec::new(),
        after: Vec::new(),
        interner: Interner::new(part.added.len()),
    };
    input.update_before(part.removed.clone().map(|line| token(old, line)));
    input.update_after(part.added.clone().map(|line| token(new, line)));
    let mut diff = Diff::compute(Algorithm::Histogram, &input);

    let mut lines = vec![&b""[..]; input.interner.num_tokens() as usize];
    for (text, tokens, start) in [
        (old, &input.before, part.removed.start),
        (new, &input.after, part.added.start),
    ] {
        for (line, token) in (start..).zip(tokens) {
            lines[token.0 as usize] = text.line(line);
        }
    }
    let indent =
        |token: Token| IndentLevel::for_ascii_line(lines[token.0 as usize].iter().copied(), 8);
    diff.postprocess_with_heuristic(&input, IndentHeuristic::new(indent));

    let place =
        |range: Range<u32>, start: usize| start + range.start as usize..start + range.end as usize;
    let hunks = diff.hunks();
    hunks
        .map(|hunk| Hunk {
            removed: place(hunk.before, part.removed.start),
            added: place(hunk.after, part.added.start),
        })
        .collect()
}

/// If `hunk` edits a line and then only adds or only removes, splits it there, so that the rest
/// can slide.
fn split_after_edit(hunk: Hunk, old: &Text, new: &Text) -> Vec<Hunk> {
    let Hunk { removed, added } = &hunk;
    if removed.is_empty() || added.is_empty() {
        return vec![hunk];
    }
    let with_last_removed = added.clone().map(|line| (removed.end - 1, line));
    let pairs = with_last_removed.chain(removed.clone().map(|line| (line, added.end - 1)));
    let likeness = |&(from, to): &(usize, usize)| {
        let (a, b) = (old.line(from).trim_ascii(), new.line(to).trim_ascii());
        100 * shared_ends(a, b) / a.len().max(b.len()).max(1)
    };
    match pairs
        .max_by_key(likeness)
        .filter(|pair| likeness(pair) >= 50 && old.keys[pair.0].weight() > 0)
    {
        Some((from, to)) if (from + 1, to + 1) != (removed.end, added.end) => vec![
            Hunk {
                removed: removed.start..from + 1,
                added: added.start..to + 1,
            },
            Hunk {
                removed: from + 1..removed.end,
                added: to + 1..added.end,
            },
        ],
        _ => vec![hunk],
    }
}

/// Lines that are only added or only removed can often be placed in several ways. Where one of
/// those is whole paragraphs, each with the blank line after it, this chooses that.
fn slide_to_paragraphs(hunks: &mut [Hunk], old: &Text, new: &Text) {
    for place in 0..hunks.len() {
        let Hunk { removed, added } = &hunks[place];
        let (text, lines) = match (removed.is_empty(), added.is_empty()) {
            (true, _) => (new, added),
            (_, true) => (old, removed),
            _ => continue,
        };
        let room_above = added.start
            - place
                .checked_sub(1)
                .map_or(0, |above| hunks[above].added.end);
        let room_below = hunks
            .get(place + 1)
            .map_or(new.len(), |below| below.added.start)
            - added.end;
        let is_same = |a, b| text.line(a) == text.line(b);
        let up = (1..=room_above)
            .take_while(|by| is_same(lines.start - by, lines.end - by))
            .count();
        let down = (0..room_below)
            .take_while(|by| is_same(lines.start + by, lines.end + by))
            .count();
        let is_break = |line: usize| {
            line == 0
                || text.keys[line - 1] == LineKey::BLANK
                    && text.keys.get(line) != Some(&LineKey::BLANK)
        };
        let starts = (lines.start - up..=lines.start + down)
            .filter(|start| is_break(*start) && is_break(start + lines.len()));
        if let Some(start) = starts.min_by_key(|start| start.abs_diff(lines.start)) {
            let shift = |range: &Range<usize>| {
                range.start + start - lines.start..range.end + start - lines.start
            };
            hunks[place] = Hunk {
                removed: shift(removed),
                added: shift(added),
            };
        }
    }
}

/// The alignment of two versions that differ only in white space.
fn as_only_rewrapped(old: &Text, new: &Text) -> Option<Alignment> {
    let mut alignment = Alignment::unmatched(old, new);
    let (mut from, mut to) = (0, 0);
    loop {
        match (old.keys.get(from), new.keys.get(to)) {
            (None, None) => return Some(alignment),
            (Some(a), Some(b)) if a == b => {
                alignment.pair(from, to);
                (from, to) = (from + 1, to + 1);
            }
            (Some(&LineKey::BLANK), _) => from += 1,
            (_, Some(&LineKey::BLANK)) => to += 1,
            _ => (from, to) = alignment.pair_group(old, new, from, to)?,
        }
    }
}

/// What a formatter leaves of a line. It adds and drops commas as it breaks and joins lines.
fn marks(line: &[u8]) -> impl Iterator<Item = u8> {
    line.iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace() && *byte != b',')
}

impl Alignment {
    fn unmatched(old: &Text, new: &Text) -> Self {
        Self {
            sources: vec![None; new.len()],
            replaced: vec![None; new.len()],
            is_kept: vec![false; old.len()],
        }
    }

    fn pair(&mut self, source: usize, line: usize) {
        self.sources[line] = Some(source);
        self.is_kept[source] = true;
    }

    /// Pairs the lines of one hunk that were only indented, broken or joined.
    fn pair_rewrapped(
        &mut self,
        old: &Text,
        new: &Text,
        removed: Range<usize>,
        added: Range<usize>,
    ) {
        let (mut from, mut to) = (removed.start, added.start);
        while to < added.end && from < removed.end {
            let mut starts = (from..removed.end).take(LINES_TRIED);
            let ends = starts.find_map(|start| {
                if old.keys[start] == LineKey::BLANK || new.keys[to] == LineKey::BLANK {
                    None
                } else if old.keys[start] != new.keys[to] {
                    self.pair_group(old, new, start, to)
                } else if start == from || old.keys[start].weight() > 0 {
                    self.pair(start, to);
                    Some((start + 1, to + 1))
                } else {
                    None
                }
            });
            (from, to) = ends.unwrap_or((from, to + 1));
        }
    }

    /// If the lines from `from` on and from `to` on are one text that is broken differently, pairs
    /// them and returns where they end.
    fn pair_group(
        &mut self,
        old: &Text,
        new: &Text,
        from: usize,
        to: usize,
    ) -> Option<(usize, usize)> {
        let numbered = |text, start| {
            let lines = (start..Text::len(text)).take(GROUP_LIMIT);
            lines
                .flat_map(move |index| marks(text.line(index)).map(move |mark| (index, mark)))
                .peekable()
        };
        let (mut olds, mut news) = (numbered(old, from), numbered(new, to));
        // Each pair of lines that overlap, and by how much.
        let mut overlaps = Vec::<((usize, usize), usize)>::new();
        let (last_old, last_new) = loop {
            let ((source, a), (line, b)) = olds.next().zip(news.next())?;
            if a != b {
                return None;
            }
            match overlaps.last_mut() {
                Some((lines, length)) if *lines == (source, line) => *length += 1,
                _ => overlaps.push(((source, line), 1)),
            }
            let ends_old = olds.peek().is_none_or(|(next, _)| *next != source);
            if ends_old && news.peek().is_none_or(|(next, _)| *next != line) {
                break (source, line);
            }
        };
        // One line for one line: they differ in a comma, which is an edit.
        if overlaps.len() == 1 {
            return None;
        }
        overlaps.sort_by_key(|(_, length)| *length);
        for ((source, line), _) in overlaps {
            self.pair(source, line);
        }
        Some((last_old + 1, last_new + 1))
    }

    /// Gives each new line of a hunk the removed line that is most like it, or else the nearest.
    fn find_replaced(
        &mut self,
        old: &Text,
        new: &Text,
        removed: Range<usize>,
        added: Range<usize>,
    ) {
        let gone = Vec::from_iter(
            removed.filter(|line| !self.is_kept[*line] && old.keys[*line] != LineKey::BLANK),
        );
        for line in added.clone().filter(|line| self.sources[*line].is_none()) {
            let nearest = (line - added.start) * gone.len() / added.len();
            let tried = gone
                .iter()
                .enumerate()
                .skip(nearest.saturating_sub(LINES_TRIED / 2));
            let best = tried.take(LINES_TRIED).max_by_key(|(place, source)| {
                let likeness =
                    shared_ends(old.line(**source).trim_ascii(), new.line(line).trim_ascii());
                (likeness, std::cmp::Reverse(place.abs_diff(nearest)))
            });
            self.replaced[line] = best.map(|(_, source)| *source);
        }
    }
}

/// How many bytes two lines share at their starts and at their ends.
fn shared_ends(a: &[u8], b: &[u8]) -> usize {
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let ends = a[start..].iter().rev().zip(b[start..].iter().rev());
    start + ends.take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(old: &str, new: &str) -> Vec<Option<usize>> {
        align(
            &Text::new(old.into()).unwrap(),
            &Text::new(new.into()).unwrap(),
        )
        .sources
    }

    #[test]
    fn a_line_that_is_indented_broken_or_joined_is_the_same_line() {
        let [a, b, c] = [0, 1, 2].map(Some);
        assert_eq!(sources("a {\nb\n}\n", "\u{feff}a{\r\n\tb\r\n}"), [a, b, c]);
        assert_eq!(
            sources("f(a, b)\nx\n", "f(\n a,\n b,\n)\ny\n"),
            [a, a, a, a, None]
        );
        assert_eq!(sources("f(\n long,\n)\n", "new\nf(long)\n"), [None, b]);
    }

    #[test]
    fn a_comma_alone_is_an_edit() {
        assert_eq!(sources("x = (1)\n", "x = (1,)\n"), [None]);
    }

    #[test]
    fn a_new_function_has_its_own_closing_brace() {
        let [one, two] = ["one", "two"].map(|name| format!("fn {name}() {{\n    {name}\n}}\n"));
        let found = sources(&one, &format!("{two}\n{one}"));
        assert_eq!(found, [None, None, None, None, Some(0), Some(1), Some(2)]);
    }
}
