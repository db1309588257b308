//! Outside text in Markdown. It cannot add markup, links or mentions.

use std::io::{self, Write};

use belay_runs::text::printable;

use super::review::paragraph;

pub fn bullets(
    out: &mut dyn Write,
    heading: Option<&str>,
    items: impl Iterator<Item = String>,
) -> io::Result<()> {
    let items: String = items.map(|item| format!("- {}\n", prose(&item))).collect();
    match heading {
        _ if items.is_empty() => Ok(()),
        Some(heading) => writeln!(out, "### {heading}\n\n{items}"),
        None => writeln!(out, "{items}"),
    }
}

/// Like [`escape`], but keeps code in backticks where every pair is plainly one.
pub fn prose(text: &str) -> String {
    let text = paragraph(text);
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

pub fn escape(text: &str) -> String {
    escape_piece(&paragraph(text))
}

fn escape_piece(text: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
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

/// In a fence that nothing in `text` can end.
pub fn block(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}text\n{}\n{fence}\n",
        printable(text.replace("\r\n", "\n").trim_end())
    )
}
