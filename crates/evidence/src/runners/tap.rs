//! The Test Anything Protocol, as bats, tape and `node --test` print it.

use super::{Counts, Printed, Runner, as_place};
use crate::junit::TestStatus;

/// The indentation of each level of subtests.
const LEVEL: usize = 4;

#[derive(Default)]
pub(super) struct Tap {
    /// The number of top-level tests that the stream has announced, and how many it has given.
    planned: Option<usize>,
    given: usize,
    counts: Counts,
    /// The names of the open subtests, outermost first.
    suites: Vec<String>,
    /// The level of the latest result. One that follows a deeper one is that of their suite.
    level: usize,
    /// The latest test, whose details may follow.
    latest: String,
    /// True if the next line is the first of an error's several.
    is_message_next: bool,
}

impl Runner for Tap {
    fn read(&mut self, line: &str, printed: &mut Printed) {
        let text = line.trim_start();
        let level = (line.len() - text.len()) / LEVEL;
        let result = text
            .strip_prefix("ok ")
            .map(|rest| (rest, true))
            .or(text.strip_prefix("not ok ").map(|rest| (rest, false)));
        let numbered = result.filter(|(rest, _)| {
            rest.split(' ')
                .next()
                .is_some_and(|number| number.parse::<u32>().is_ok())
        });
        if std::mem::take(&mut self.is_message_next) {
            printed.explain(&self.latest, None, Some(text));
        } else if let Some((rest, is_ok)) = numbered {
            self.read_result(rest, is_ok, level, printed);
        } else if let Some(name) = text.strip_prefix("# Subtest: ") {
            self.suites.truncate(level);
            self.suites.push(name.replace("\\#", "#"));
        } else if let Some(planned) = line
            .strip_prefix("1..")
            .and_then(|rest| rest.split(' ').next()?.parse().ok())
        {
            self.planned = Some(planned);
        } else if let Some((key, value)) = text.split_once(": ").filter(|_| line.starts_with(' ')) {
            let value = value.trim_matches(['\'', '"']);
            match key {
                "location" | "at" => printed.explain(&self.latest, as_place(value), None),
                "error" | "message" if value.starts_with(['|', '>']) => self.is_message_next = true,
                "error" | "message" => printed.explain(&self.latest, None, Some(value)),
                _ => {}
            }
        }
        // The plan comes first or last. A stream that was cut short never meets it.
        if self.planned == Some(self.given) {
            printed.add_totals(std::mem::take(&mut self.counts));
            (self.planned, self.given) = (None, 0);
        }
    }
}

impl Tap {
    /// Reads what follows `ok` or `not ok`: a number, a description and a directive.
    fn read_result(&mut self, rest: &str, is_ok: bool, level: usize, printed: &mut Printed) {
        self.given += usize::from(level == 0);
        self.suites.truncate(level);
        let is_suite = std::mem::replace(&mut self.level, level) > level;
        let (description, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
        let name = description
            .split_once(' ')
            .map_or(description, |(_, name)| name.trim_start_matches("- "));
        let status = match directive.get(..4).map(str::to_ascii_lowercase).as_deref() {
            Some("skip" | "todo") => TestStatus::Skipped,
            _ if is_ok => TestStatus::Passed,
            _ => TestStatus::Failed,
        };
        self.latest = [&self.suites[..], &[name.replace("\\#", "#")]]
            .concat()
            .join(" > ");
        // A suite stands for itself only if it failed while none of the tests did.
        if !is_suite || status == TestStatus::Failed && self.counts.failed == 0 {
            self.counts.add(status, 1);
            printed.add(self.latest.clone(), status);
        }
    }
}
