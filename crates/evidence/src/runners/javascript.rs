//! Jest, Vitest, and the `spec` reporter of `node --test`.

use super::{Counts, Printed, Runner, as_place, place_in_frame};
use crate::junit::TestStatus;

/// The titles of the open `describe` blocks, each with its indentation.
#[derive(Default)]
struct Suites(Vec<(usize, String)>);

impl Suites {
    /// Closes the blocks that a line with this indentation is not inside. Returns the last of them.
    fn close(&mut self, indent: usize) -> Option<String> {
        let outside = self.0.iter().take_while(|(own, _)| *own < indent).count();
        self.0.drain(outside..).next().map(|(_, title)| title)
    }

    fn path_to(&self, name: &str) -> String {
        Vec::from_iter(self.0.iter().map(|(_, title)| title.as_str()).chain([name])).join(" > ")
    }
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// A title without the duration after it, as in `adds (3 ms)` or `adds 3ms`.
fn without_duration(title: &str) -> &str {
    let is_time = |text: &str| {
        text.trim_end_matches(['m', 's', ' '])
            .parse::<f64>()
            .is_ok()
            && text.ends_with('s')
    };
    let bracketed = title
        .strip_suffix(')')
        .and_then(|title| title.rsplit_once(" ("));
    bracketed
        .or(title.rsplit_once(' '))
        .filter(|(_, time)| is_time(time))
        .map_or(title, |(title, _)| title)
}

/// Takes the first line after a failure's heading as its message, and its first frame as its place.
fn explain(failure: Option<&String>, text: &str, is_frame: bool, printed: &mut Printed) {
    if let Some(id) = failure.filter(|_| !text.is_empty()) {
        printed.explain(id, place_in_frame(text).filter(|_| is_frame), Some(text));
    }
}

/// Jest. It names the tests that passed only with `--verbose`, or if there is one file.
#[derive(Default)]
pub(super) struct Jest {
    file: Option<String>,
    suites: Suites,
    /// The id of the failure whose details are being printed.
    failure: Option<String>,
}

impl Runner for Jest {
    fn read(&mut self, line: &str, printed: &mut Printed) {
        let text = line.trim_start();
        let heading = ["PASS ", "FAIL "]
            .iter()
            .find_map(|word| text.strip_prefix(word))
            .filter(|_| indent_of(line) < 2);
        if let Some(totals) = line
            .strip_prefix("Tests:  ")
            .filter(|totals| totals.ends_with(" total"))
        {
            printed.add_totals(Counts::parse(totals.split(", ")).unwrap_or_default());
            *self = Self::default();
        } else if line.starts_with("No tests found, exiting with code") {
            printed.add_totals(Counts::default());
        } else if let Some(file) = heading {
            *self = Self {
                file: Some(
                    without_duration(file.trim())
                        .trim_start_matches("./")
                        .to_owned(),
                ),
                ..Self::default()
            };
        } else if let Some(file) = &self.file {
            if let Some(title) = line.strip_prefix("  ● ") {
                let id = format!("{file}::{}", title.replace(" › ", " > "));
                if title != "Console" {
                    printed.add(id.clone(), TestStatus::Failed);
                }
                self.failure = Some(id);
            } else if self.failure.is_some() {
                explain(
                    self.failure.as_ref(),
                    text,
                    text.starts_with("at "),
                    printed,
                );
            } else if line.starts_with("  ") {
                self.suites.close(indent_of(line));
                let marks = [
                    ("✓ ", TestStatus::Passed),
                    ("✕ ", TestStatus::Failed),
                    ("○ skipped ", TestStatus::Skipped),
                    ("✎ todo ", TestStatus::Skipped),
                ];
                match marks
                    .iter()
                    .find_map(|(mark, status)| Some((text.strip_prefix(mark)?, *status)))
                {
                    Some((name, status)) => printed.add(
                        format!("{file}::{}", self.suites.path_to(without_duration(name))),
                        status,
                    ),
                    None => self.suites.0.push((indent_of(line), text.to_owned())),
                }
            }
        }
    }
}

/// Vitest. It names the tests that passed only with `--reporter=verbose`.
#[derive(Default)]
pub(super) struct Vitest {
    /// The failures whose details come next. Those with the same error share them.
    failures: Vec<String>,
}

impl Runner for Vitest {
    fn read(&mut self, line: &str, printed: &mut Printed) {
        let id_of = |title: &str| title.replacen(" > ", "::", 1);
        let marks = [(" ✓ ", TestStatus::Passed), (" ↓ ", TestStatus::Skipped)];
        if let Some(totals) = line.strip_prefix("      Tests  ") {
            let parts = totals.split(" (").next().unwrap_or(totals).split(" | ");
            if let Some(counts) =
                Counts::parse(parts).or((totals == "no tests").then(Counts::default))
            {
                printed.add_totals(counts);
            }
        } else if let Some(errors) = line.strip_prefix("     Errors  ") {
            // Those that no test caught. Vitest can be told to pass in spite of them.
            printed.other_errors +=
                Counts::parse([errors].into_iter()).map_or(0, |counts| counts.failed);
        } else if line.starts_with("No test files found, exiting with code") {
            printed.add_totals(Counts::default());
        } else if let Some(title) = line.strip_prefix(" FAIL  ") {
            printed.add(id_of(title), TestStatus::Failed);
            self.failures.push(id_of(title));
        } else if line.starts_with('⎯') {
            self.failures.clear();
        } else if let Some((title, status)) = marks
            .iter()
            .find_map(|(mark, status)| Some((line.strip_prefix(mark)?, *status)))
        {
            if title.contains(" > ") {
                printed.add(id_of(without_duration(title)), status);
            }
        } else if line.starts_with(" ❯ ") || !line.starts_with(' ') {
            // Each error has few lines of these kinds, and the first of each is enough.
            self.failures
                .iter()
                .take(100)
                .for_each(|id| explain(Some(id), line, line.starts_with(' '), printed));
        }
    }
}

/// The `spec` reporter of `node --test`, its default since Node 23.
#[derive(Default)]
pub(super) struct NodeSpec {
    suites: Suites,
    counts: Counts,
    /// The failed tests, in the order in which they are repeated at the end with their details.
    failed: Vec<String>,
    /// How many have been repeated. `None` before that part.
    repeated: Option<usize>,
}

impl Runner for NodeSpec {
    fn read(&mut self, line: &str, printed: &mut Printed) {
        let text = line.trim_start();
        if let Some((word, number)) = line
            .strip_prefix("ℹ ")
            .and_then(|rest| rest.split_once(' '))
        {
            match (word, number.parse()) {
                ("pass", Ok(number)) => self.counts.add(TestStatus::Passed, number),
                ("fail" | "cancelled", Ok(number)) => self.counts.add(TestStatus::Failed, number),
                ("skipped" | "todo", Ok(number)) => self.counts.add(TestStatus::Skipped, number),
                ("duration_ms", _) => printed.add_totals(std::mem::take(&mut self.counts)),
                _ => {}
            }
        } else if line == "✖ failing tests:" {
            self.repeated = Some(0);
        } else if let Some(repeated) = &mut self.repeated {
            if let Some(place) = line.strip_prefix("test at ") {
                self.failed
                    .get(*repeated)
                    .inspect(|id| printed.explain(id, as_place(place), None));
                *repeated += 1;
            } else if line.starts_with("  ") {
                explain(
                    self.failed.get(repeated.wrapping_sub(1)),
                    text,
                    false,
                    printed,
                );
            }
        } else if let Some((mark @ ("▶" | "✔" | "✖" | "﹣"), title)) = text.split_once(' ') {
            let (title, directive) = title
                .rsplit_once("ms) # ")
                .map_or((title.to_owned(), false), |(title, _)| {
                    (format!("{title}ms)"), true)
                });
            let name = without_duration(&title);
            // A suite is named again when it ends.
            if self
                .suites
                .close(indent_of(line))
                .is_some_and(|suite| suite == name)
            {
                return;
            }
            let id = self.suites.path_to(name);
            match mark {
                "▶" => self.suites.0.push((indent_of(line), name.to_owned())),
                _ if directive || mark == "﹣" => printed.add(id, TestStatus::Skipped),
                "✔" => printed.add(id, TestStatus::Passed),
                _ => {
                    printed.add(id.clone(), TestStatus::Failed);
                    self.failed.push(id);
                }
            }
        }
    }
}
