//! Describes changes of line endings in words, since the models are not shown the endings.

use std::collections::HashSet;

use belay_records::internal::text::count;

/// The changed lines of one file, each with whether it ends in CRLF.
#[derive(Default)]
pub(super) struct Endings<'a> {
    removed: HashSet<(&'a str, bool)>,
    added: Vec<(&'a str, bool)>,
}

impl<'a> Endings<'a> {
    /// Takes a line of a hunk, with its mark and its ending.
    pub fn note(&mut self, line: &'a str) {
        let Some(line) = line.strip_suffix('\n') else {
            return;
        };
        let (line, is_crlf) = line
            .strip_suffix('\r')
            .map_or((line, false), |line| (line, true));
        match line.split_at_checked(1) {
            Some(("-", text)) => _ = self.removed.insert((text, is_crlf)),
            Some(("+", text)) => self.added.push((text, is_crlf)),
            _ => {}
        }
    }

    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let directions = [(true, "LF to CRLF"), (false, "CRLF to LF")];
        directions.into_iter().filter_map(|(to_crlf, direction)| {
            let has_changed = |&&(text, is_crlf): &&(&str, bool)| {
                is_crlf == to_crlf && self.removed.contains(&(text, !to_crlf))
            };
            let lines = self.added.iter().filter(has_changed).count();
            (lines > 0).then(|| {
                format!(
                    "The line ending changes from {direction} on {}",
                    count(lines, "line")
                )
            })
        })
    }
}
