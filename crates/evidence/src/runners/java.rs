//! Maven's totals, and whether Gradle found a test. The tests' names come from their JUnit reports.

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

/// Gradle. It prints no totals for a pass, but says which tasks had nothing to run.
#[derive(Default)]
pub(super) struct Gradle {
    has_empty_task: bool,
    has_tests: bool,
}

impl Runner for Gradle {
    fn read(&mut self, line: &str, printed: &mut Printed) {
        let (task, outcome) = line
            .trim_start_matches("> Task ")
            .split_once(' ')
            .unwrap_or((line.trim_start_matches("> Task "), ""));
        if task.starts_with(':')
            && (task.ends_with(":test") || task.ends_with("Test") && !task.contains(":clean"))
        {
            self.has_empty_task |= outcome == "NO-SOURCE";
            self.has_tests |= outcome != "NO-SOURCE";
        } else if line.starts_with("BUILD SUCCESSFUL") && self.has_empty_task && !self.has_tests {
            printed.add_totals(Counts::default());
        }
    }
}
