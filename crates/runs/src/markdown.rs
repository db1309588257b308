//! Escaping untrusted text for Markdown, so that it cannot add markup, links or mentions.

use belay_records::internal::text::{one_line, printable};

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
