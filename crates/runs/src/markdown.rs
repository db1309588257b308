//! Escaping untrusted text for Markdown, so that it cannot add markup, links or mentions.

use belay_records::internal::text::{count, one_line, printable};

const PARAGRAPH_LIMIT: usize = 4000;

/// Like [`escape`], but keeps code spans if the backticks clearly pair up.
pub fn prose(text: &str) -> String {
    let text = one_line(text, PARAGRAPH_LIMIT);
    if text.contains("``") || text.matches('`').count() % 2 == 1 {
        return escape(&text);
    }
    let pieces = text.split('`').zip([false, true].into_iter().cycle());
    pieces
        .map(|(piece, is_code)| {
            if is_code {
                format!("`{piece}`")
            } else {
                escape_piece(piece)
            }
        })
        .collect()
}

/// Flattens `text` to one line, and escapes all Markdown in it.
pub fn escape(text: &str) -> String {
    escape_piece(&one_line(text, PARAGRAPH_LIMIT))
}

fn escape_piece(text: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        let before = &text[..at];
        let after = &text[at + c.len_utf8()..];
        let starts_list =
            matches!(c, '-' | '+' | '.' | ')' | '=') && before.bytes().all(|b| b.is_ascii_digit());
        let starts_link =
            c == ':' && after.starts_with("//") || c == '.' && before.ends_with("www");
        if "\\`*_[]<>|~&$#".contains(c) || starts_list || starts_link {
            escaped.push('\\');
        }
        escaped.push(c);
        // No escape keeps a forge from notifying someone, but a word joiner does.
        escaped.extend((c == '@').then_some('\u{2060}'));
    }
    escaped
}

/// Puts `text` in a code block whose fence nothing in `text` can end.
pub fn block(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}text\n{}\n{fence}\n",
        printable(text.replace("\r\n", "\n").trim_end())
    )
}

/// Like [`prose`], but keeps paragraphs and the items of a list.
pub fn paragraphs(text: &str) -> String {
    let line = |line: &str| match line
        .trim_start()
        .strip_prefix(['-', '*'])
        .and_then(|item| item.strip_prefix(' '))
    {
        Some(item) => format!("- {}", prose(item)),
        None => prose(line),
    };
    Vec::from_iter(text.trim().lines().map(line)).join("\n")
}

/// A list of the tests that a change adds, or nothing if it adds none.
pub fn new_tests(ids: &[String]) -> String {
    const LISTED: usize = 20;
    if ids.is_empty() {
        return String::new();
    }
    let named = ids.iter().take(LISTED).map(|id| prose(&format!("`{id}`")));
    let more = (ids.len() > LISTED).then(|| format!("and {} more", ids.len() - LISTED));
    let items = String::from_iter(named.chain(more).map(|item| format!("- {item}\n")));
    format!("\n{}:\n\n{items}", count(ids.len(), "new test"))
}
