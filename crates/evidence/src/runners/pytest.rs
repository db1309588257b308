//! pytest. It names the failed tests in its short summary, and the others with `-v` or `-rA`.

use std::collections::HashMap;

use super::{Counts, Printed, Runner, as_place};
use crate::junit::{TEST_LIMIT, TestStatus};

#[derive(Default)]
pub(super) struct Pytest {
    is_in_summary: bool,
    /// The title of the failure that is being printed, such as `TestClass.test_name`.
    title: Option<String>,
    /// The place and the message of each failure, by title.
    failures: HashMap<String, [Option<String>; 2]>,
}

impl Runner for Pytest {
    fn read(&mut self, line: &str, printed: &mut Printed) {
        if let Some(counts) = totals(line) {
            printed.add_totals(counts);
            *self = Self::default();
        } else if line.starts_with('=') {
            self.is_in_summary = line.contains(" short test summary info ");
            self.title = None;
        } else if line.starts_with('!') {
            printed.stopped_early |=
                line.contains(" stopping after ") || line.contains(" Interrupted: ");
        } else if self.is_in_summary {
            self.read_summary(line, printed);
        } else if let Some(title) = line
            .strip_prefix('_')
            .filter(|_| line.ends_with('_') && !line.contains("_ _ _"))
        {
            let title = title.trim_matches('_').trim();
            let title = title
                .strip_prefix("ERROR at ")
                .and_then(|rest| rest.split_once(" of "))
                .map_or(title, |(_, title)| title);
            self.title = Some(title.to_owned()).filter(|_| self.failures.len() < TEST_LIMIT);
        } else if let Some(title) = &self.title {
            let [place, message] = self.failures.entry(title.clone()).or_default();
            *place = place.take().or_else(|| as_place(line).map(str::to_owned));
            *message = message
                .take()
                .or_else(|| line.strip_prefix("E  ").map(|text| text.trim().to_owned()));
        } else if line.contains(".py::") {
            let (node, rest) = split_node(line);
            if let Some(status) = rest.split_whitespace().next().and_then(status_of) {
                printed.add(id_of(node), status);
            }
        }
    }
}

impl Pytest {
    /// Reads a line such as `FAILED tests/test_a.py::test_b - assert 1 == 2`.
    fn read_summary(&self, line: &str, printed: &mut Printed) {
        let Some((status, rest)) = line
            .split_once(' ')
            .and_then(|(word, rest)| Some((status_of(word)?, rest)))
        else {
            return;
        };
        let (node, rest) = split_node(rest);
        // Skipped tests are listed by place, as in `SKIPPED [2] tests/test_a.py:8`.
        if node.starts_with('[') {
            return;
        }
        let id = id_of(node);
        printed.add(id.clone(), status);
        let (path, parameters) = node.split_at(node.find('[').unwrap_or(node.len()));
        let title = path
            .split_once("::")
            .map_or("", |(_, names)| names)
            .replace("::", ".")
            + parameters;
        if let Some([place, message]) = self.failures.get(&title) {
            printed.explain(&id, place.as_deref(), message.as_deref());
        }
        printed.explain(&id, None, rest.strip_prefix(" - "));
    }
}

fn status_of(word: &str) -> Option<TestStatus> {
    match word {
        "PASSED" | "XPASS" => Some(TestStatus::Passed),
        "FAILED" | "ERROR" => Some(TestStatus::Failed),
        "SKIPPED" | "XFAIL" => Some(TestStatus::Skipped),
        _ => None,
    }
}

/// Cuts `text` after the node id that it starts with. Only its parameters can have a space.
fn split_node(text: &str) -> (&str, &str) {
    let space = text.find(' ').unwrap_or(text.len());
    if !text[..space].contains('[') {
        return text.split_at(space);
    }
    let ends = [
        "] - ",
        "] PASSED",
        "] FAILED",
        "] ERROR",
        "] SKIPPED",
        "] XFAIL",
        "] XPASS",
    ];
    let end = ends.iter().filter_map(|end| text.find(end)).min();
    text.split_at(end.map_or(text.len(), |bracket| bracket + 1))
}

/// The id that pytest's JUnit report would give: `tests.test_a.TestClass::test_b[1]`.
pub(crate) fn id_of(node: &str) -> String {
    let (path, parameters) = node.split_at(node.find('[').unwrap_or(node.len()));
    let dotted = |text: &str| {
        text.replace(".py::", ".")
            .trim_end_matches(".py")
            .replace("::", ".")
            .replace('/', ".")
    };
    match path.rsplit_once("::") {
        Some((suite, name)) => format!("{}::{name}{parameters}", dotted(suite)),
        None => dotted(path),
    }
}

/// Parses the last line, such as `2 failed, 5 passed in 0.03s`.
fn totals(line: &str) -> Option<Counts> {
    let (parts, time) = line.trim_matches('=').split_once(" in ")?;
    time.split(' ')
        .next()?
        .strip_suffix('s')?
        .parse::<f64>()
        .ok()?;
    let parts = parts
        .strip_prefix(' ')
        .filter(|_| line.starts_with('='))
        .unwrap_or(parts);
    if parts == "no tests ran" {
        return Some(Counts::default());
    }
    let words = [
        "passed",
        "failed",
        "skipped",
        "error",
        "errors",
        "xfailed",
        "xpassed",
        "deselected",
    ];
    let is_own = !parts.starts_with(' ')
        && parts.split(", ").any(|part| {
            part.split_once(' ')
                .is_some_and(|(_, word)| words.contains(&word))
        });
    Counts::parse(parts.split(", ")).filter(|_| is_own)
}
