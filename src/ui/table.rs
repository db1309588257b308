//! Prints tables with aligned columns.

use std::io::{self, Write};

use super::Cell;

const GAP: usize = 2;

#[derive(Debug, Default)]
pub struct Table {
    rows: Vec<Vec<Cell>>,
}

impl Table {
    /// Adds a row. Its last cell does not widen its column, so it can be a sentence.
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let mut cells: Vec<_> = cells.into_iter().collect();
        while cells.pop_if(|cell| cell.width == 0).is_some() {}
        self.rows.push(cells);
    }

    pub fn write(&self, out: &mut dyn Write, indent: usize) -> io::Result<()> {
        let mut widths = Vec::new();
        for row in &self.rows {
            for (column, cell) in row.iter().enumerate().take(row.len().saturating_sub(1)) {
                widths.resize(widths.len().max(column + 1), 0);
                widths[column] = cell.width.max(widths[column]);
            }
        }
        for row in &self.rows {
            let mut padding = indent;
            for (column, cell) in row.iter().enumerate() {
                // Further lines of a cell start under its first.
                let start = indent + widths.iter().take(column).map(|w| w + GAP).sum::<usize>();
                let text = cell
                    .to_string()
                    .replace('\n', &format!("\n{}", " ".repeat(start)));
                write!(out, "{}{text}", " ".repeat(padding))?;
                padding = widths
                    .get(column)
                    .map_or(0, |width| width.saturating_sub(cell.width))
                    + GAP;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
