//! Colour, and the escaping of everything that is printed.

use std::fmt::{self, Display};
use std::io;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use belay_records::internal::text::printable;
use unicode_width::UnicodeWidthStr;

/// The meaning of a piece of text, which decides its style.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Accent,
    Good,
    Warn,
    Bad,
}

/// Turns text into a [`Cell`]: escaped, and coloured if its destination takes colour.
#[derive(Debug, Clone, Copy)]
pub struct Paint {
    has_colour: bool,
}

/// Printable text, with the columns it takes.
#[derive(Debug, Clone, Default)]
pub struct Cell {
    text: String,
    pub width: usize,
}

impl Paint {
    pub fn for_stdout() -> Self {
        let has_colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Self { has_colour }
    }

    pub fn for_stderr() -> Self {
        let has_colour = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
        Self { has_colour }
    }

    pub fn with_colour() -> Self {
        Self { has_colour: true }
    }

    pub fn without_colour() -> Self {
        Self { has_colour: false }
    }

    pub fn has_colour(self) -> bool {
        self.has_colour
    }

    pub fn plain(self, text: impl Display) -> Cell {
        self.tone(Tone::Plain, text)
    }

    pub fn tone(self, tone: Tone, text: impl Display) -> Cell {
        let text = text.to_string();
        let text = printable(&text);
        let style = match tone {
            _ if !self.has_colour || text.is_empty() => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => Style::new().dimmed(),
            Tone::Accent => AnsiColor::Cyan.on_default(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Warn => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default(),
        };
        Cell {
            width: text.width(),
            text: format!("{style}{text}{style:#}"),
        }
    }

    /// Like [`Self::plain`], but highlights what stands in backticks.
    pub fn prose(self, text: impl Display) -> Cell {
        let text = text.to_string();
        let tones = [Tone::Plain, Tone::Accent].into_iter().cycle();
        let parts = text
            .split('`')
            .zip(tones)
            .map(|(part, tone)| self.tone(tone, part));
        Cell::join(parts, "`")
    }
}

impl Cell {
    pub fn join(cells: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let (texts, widths): (Vec<_>, Vec<_>) =
            cells.into_iter().map(|c| (c.text, c.width)).unzip();
        Self {
            width: widths.iter().sum::<usize>()
                + separator.width() * widths.len().saturating_sub(1),
            text: texts.join(separator),
        }
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
