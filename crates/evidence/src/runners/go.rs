//! `go test`. It names a package after its tests, and names those that passed only with `-v` or `-json`.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Counts, Printed, Runner, as_place};
use crate::junit::TestStatus;

#[derive(Default)]
pub(super) struct Go {
    /// By name. Plain output is of one package after another, and goes under the empty name.
    packages: HashMap<String, Package>,
}

/// A line of `-json` that carries output.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    package: String,
    output: String,
}

impl Runner for Go {
    fn read(&mut self, line: &str, printed: &mut Printed) {
        let event = line
            .starts_with("{\"Time\"")
            .then(|| serde_json::from_str::<Event>(line).ok())
            .flatten();
        let (package, line) = event.as_ref().map_or(("", line), |event| {
            (&event.package, event.output.trim_end())
        });
        self.packages
            .entry(package.to_owned())
            .or_default()
            .read(line, printed);
    }
}

#[derive(Default)]
struct Package {
    results: Printed,
    /// The test whose log is being printed.
    test: String,
    /// Its latest line, which `-v` prints before the result.
    logged: Vec<(String, String, String)>,
    has_panicked: bool,
}

impl Package {
    fn read(&mut self, line: &str, printed: &mut Printed) {
        let text = line.trim_start();
        self.has_panicked |= line.starts_with("panic: ");
        if let Some((word, rest)) = text
            .strip_prefix("--- ")
            .and_then(|rest| rest.split_once(": "))
        {
            let status = match word {
                "PASS" => TestStatus::Passed,
                "FAIL" => TestStatus::Failed,
                "SKIP" => TestStatus::Skipped,
                _ => return,
            };
            rest.split(' ')
                .next()
                .unwrap_or(rest)
                .clone_into(&mut self.test);
            self.results.add(self.test.clone(), status);
        } else if let Some(name) = line
            .strip_prefix("=== ")
            .and_then(|rest| rest.split_whitespace().nth(1))
        {
            name.clone_into(&mut self.test);
        } else if let Some(place) =
            as_place(text).filter(|place| place.contains(".go:") && line.starts_with("    "))
        {
            self.logged.pop_if(|(test, ..)| *test == self.test);
            let message = text[place.len()..].trim_start_matches([':', ' ']);
            self.logged
                .push((self.test.clone(), place.to_owned(), message.to_owned()));
        } else if let Some((word, rest)) = line
            .split_once('\t')
            .filter(|(word, _)| ["ok  ", "FAIL", "?   "].contains(word))
        {
            std::mem::take(self).end_package(word.trim_end(), rest, printed);
        }
    }

    /// Reads a line such as `ok  \tPACKAGE\t0.003s`, from its first word and the rest.
    fn end_package(mut self, word: &str, rest: &str, printed: &mut Printed) {
        let name = rest.split_whitespace().next().unwrap_or_default();
        for (test, place, message) in &self.logged {
            self.results.explain(test, Some(place), Some(message));
        }
        let mut counts = Counts::default();
        for (test, result) in self.results.tests {
            counts.add(result.status, 1);
            printed.tests.insert(format!("{name}::{test}"), result);
        }
        // A panic ends the package's other tests.
        printed.stopped_early |= self.has_panicked;
        // A package that does not build has no test to blame.
        if word == "FAIL" && counts.failed == 0 {
            counts.failed = 1;
            printed.add(name.to_owned(), TestStatus::Failed);
        }
        let has_tests = word != "?" && !rest.contains("[no test");
        printed.has_uncounted |= has_tests && counts.passed + counts.skipped == 0;
        printed.named_passes += counts.passed;
        printed.add_totals(counts);
    }
}
