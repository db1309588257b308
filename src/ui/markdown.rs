//! Writes untrusted text as Markdown lists.

use std::io::{self, Write};

pub use belay_runs::markdown::{block, escape, prose};

/// Writes `items` as an escaped list under an optional heading, or nothing if there are none.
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
