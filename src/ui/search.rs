//! Excerpts of search hits, and the messages around them.

use belay_records::internal::Agent;
use belay_records::internal::text::{end_of, list, one_line};
use belay_runs::search::{Hit, HitKind, Search};
use regex::{Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Cuts from each hit the part that contains the search's words.
pub struct Excerpts(Option<Regex>);

impl Excerpts {
    pub fn of(search: &Search) -> Self {
        let mut words = search.words();
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        let words: Vec<_> = words
            .iter()
            .map(|word| word.chars().map(with_any_accent).collect::<String>())
            .collect();
        Self(
            RegexBuilder::new(&words.join("|"))
                .case_insensitive(true)
                .build()
                .ok(),
        )
    }

    /// An excerpt of about `width` bytes on one line, in pieces. A piece's flag is true for a
    /// match.
    pub fn pieces(&self, hit: &Hit, width: usize) -> Vec<(String, bool)> {
        let Some(words) = &self.0 else {
            return vec![(one_line(&hit.text, width), false)];
        };
        let whole = match hit.kind {
            HitKind::Path => {
                Vec::from_iter(hit.text.lines().filter(|path| words.is_match(path))).join(", ")
            }
            _ => one_line(&hit.text, usize::MAX),
        };
        let first = words.find(&whole).map_or(0, |found| found.start());
        let lead = width / 3;
        let text = if whole.len() > width && first > lead {
            let gap = if whole[..first].ends_with(' ') {
                " "
            } else {
                ""
            };
            one_line(
                &format!("{}{gap}{}", end_of(&whole[..first], lead), &whole[first..]),
                width,
            )
        } else {
            one_line(&whole, width)
        };
        let mut pieces = Vec::new();
        let mut done = 0;
        for found in words.find_iter(&text) {
            pieces.push((text[done..found.start()].to_owned(), false));
            pieces.push((found.as_str().to_owned(), true));
            done = found.end();
        }
        pieces.push((text[done..].to_owned(), false));
        pieces
    }
}

/// A pattern for `letter` with or without an accent, since the index ignores those.
fn with_any_accent(letter: char) -> String {
    let plain = |letter: char| letter.nfd().next().unwrap_or(letter).to_ascii_lowercase();
    if is_combining_mark(letter) {
        return String::new();
    } else if !plain(letter).is_ascii_alphabetic() {
        return regex::escape(&letter.to_string());
    }
    let latin = ('a'..='z')
        .chain('\u{c0}'..='\u{24f}')
        .chain('\u{1e00}'..='\u{1eff}');
    format!(
        "[{}][\u{300}-\u{36f}]*",
        String::from_iter(latin.filter(|other| plain(*other) == plain(letter)))
    )
}

/// The message for a search without hits.
pub fn nothing_found(search: &Search) -> String {
    let by = search
        .agent
        .as_ref()
        .map(|agent| match agent.parse::<Agent>() {
            Ok(_) => format!(" by {agent}"),
            Err(_) => format!(
                " by a program called {agent} (the agents are {})",
                list(Agent::NAMES)
            ),
        });
    let since = search.since.map_or("", |_| " in that time");
    format!(
        "Nothing recorded{}{since} has all of those words.",
        by.unwrap_or_default()
    )
}

/// A warning that `entries` journal entries could not be searched, if there are any.
pub fn unread(entries: u32) -> Option<String> {
    (entries > 0).then(|| format!("Not searched: {entries} of the journal's entries could not be read whole. See `belay doctor`."))
}
