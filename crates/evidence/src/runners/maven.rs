//! Maven's totals. The names of its tests come from its JUnit reports.

use super::{Counts, Printed, Runner};

pub(super) struct Maven;

impl Runner for Maven {
    fn read(&mut self, line: &str, printed: &mut Printed) {
        let Some(text) = ["[INFO] ", "[WARNING] ", "[ERROR] "]
            .iter()
            .find_map(|level| line.strip_prefix(level))
        else {
            return;
        };
        if text == "No tests to run." {
            printed.add_totals(Counts::default());
        } else if let Some(counts) = totals(text) {
            printed.add_totals(counts);
        }
    }
}

/// Parses a module's totals. Those of one class end with its time.
fn totals(text: &str) -> Option<Counts> {
    let mut parts = text.split(", ").filter(|_| !text.contains("Time elapsed"));
    let mut number = |name: &str| parts.next()?.strip_prefix(name)?.parse::<usize>().ok();
    let run = number("Tests run: ")?;
    let failed = number("Failures: ")?.saturating_add(number("Errors: ")?);
    let skipped = number("Skipped: ")?;
    Some(Counts {
        passed: run.saturating_sub(failed).saturating_sub(skipped),
        failed,
        skipped,
    })
}
