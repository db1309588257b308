//! Excerpts of search hits, and the messages around them.

use belay_records::internal::Agent;
use belay_records::internal::text::{end_of, list, one_line};
use belay_runs::search::{Hit, HitKind, Search};
use regex::{Regex, RegexBuilder};

/// Cuts from each hit the part that contains the search's words.
pub struct Excerpts(Option<Regex>);

impl Excerpts {
    pub fn of(search: &Search) -> Self {
        let mut words = search.words();
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        let words: Vec<_> = words.iter().map(|word| regex::escape(word)).collect();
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
