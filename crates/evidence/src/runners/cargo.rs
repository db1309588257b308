//! `cargo test` and nextest. They share a reader, since nextest prints what a failed test's own
//! harness does.

use super::{Counts, Printed, Runner, as_place};
use crate::junit::TestStatus;

#[derive(Default)]
pub(super) struct Cargo {
    /// The test binary that is running, without its hash.
    suite: String,
    is_under_nextest: bool,
    /// The failed test whose output is being printed, and whether its panic message comes next.
    failure: Option<(String, bool)>,
}

impl Runner for Cargo {
    fn read(&mut self, line: &str, printed: &mut Printed) {
        let text = line.trim_start();
        if let Some((id, is_message)) = &mut self.failure {
            printed.explain(id, None, std::mem::take(is_message).then_some(text));
            if let Some((_, place)) = text
                .strip_prefix("thread '")
                .and_then(|rest| rest.split_once(" panicked at "))
            {
                printed.explain(id, as_place(place), None);
                *is_message = true;
            }
        }
        if text.starts_with("Starting ") && text.contains(" across ") && text.contains(" binar") {
            self.is_under_nextest = true;
        } else if self.is_under_nextest {
            self.read_nextest(text, printed);
        } else {
            self.read_harness(line, printed);
        }
    }
}

impl Cargo {
    fn id_of(&self, name: &str) -> String {
        // A documentation test is named after its line, which moves with every edit above it.
        let name = name.trim_end_matches(" - should panic");
        let name = name.split_once(" (line ").map_or(name, |(name, _)| name);
        if self.suite.is_empty() {
            name.to_owned()
        } else {
            format!("{}::{name}", self.suite)
        }
    }

    fn read_harness(&mut self, line: &str, printed: &mut Printed) {
        if let Some(totals) = line.strip_prefix("test result: ") {
            let parts = totals
                .split_once(". ")
                .map(|(_, parts)| parts.split("; ").take(3));
            if let Some(counts) = parts.and_then(Counts::parse) {
                printed.add_totals(counts);
            }
            self.failure = None;
        } else if let Some((name, result)) = line
            .strip_prefix("test ")
            .and_then(|rest| rest.split_once(" ... "))
        {
            let status = match result.split([',', ' ']).next() {
                Some("ok") => TestStatus::Passed,
                Some("FAILED") => TestStatus::Failed,
                Some("ignored") => TestStatus::Skipped,
                _ => return,
            };
            printed.add(self.id_of(name), status);
        } else if let Some(name) = line
            .strip_prefix("---- ")
            .and_then(|rest| rest.strip_suffix(" stdout ----"))
        {
            printed.add(self.id_of(name), TestStatus::Failed);
            self.failure = Some((self.id_of(name), false));
        } else if let Some(target) = line.strip_prefix("     Running ") {
            let binary = target.rsplit(['/', '(']).next().unwrap_or(target);
            binary
                .rsplit_once('-')
                .map_or("", |(name, _)| name)
                .clone_into(&mut self.suite);
        } else if let Some(name) = line.strip_prefix("   Doc-tests ") {
            name.clone_into(&mut self.suite);
        } else if line.starts_with("error: test failed, to rerun") {
            printed.stopped_early = true;
        } else if line.starts_with("error: ") && line.ends_with(" failed:") {
            // Only `--no-fail-fast` lists the targets.
            printed.stopped_early = false;
        }
    }

    /// Reads a line such as `PASS [   0.007s] (1/3) suite name`.
    fn read_nextest(&mut self, text: &str, printed: &mut Printed) {
        let Some((word, (_, rest))) = text
            .split_once(" [")
            .and_then(|(word, rest)| Some((word, rest.split_once("s] ")?)))
        else {
            return;
        };
        if let Some((run, parts)) = rest.split_once(" run: ").filter(|_| word == "Summary") {
            // A part can have details of its own, as in `2 passed (1 slow, 1 flaky)`.
            if let Some(counts) = Counts::parse(parts.split(", ")) {
                printed.add_totals(counts);
            }
            printed.stopped_early |= run.contains('/');
            *self = Self::default();
            return;
        }
        let status = match word {
            "PASS" | "LEAK" => TestStatus::Passed,
            "SKIP" => TestStatus::Skipped,
            "FAIL" | "TIMEOUT" | "ABORT" | "SIGSEGV" | "SIGABRT" | "SIGKILL" => TestStatus::Failed,
            _ => return,
        };
        let names = rest
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(") "))
            .map_or(rest, |(_, names)| names);
        let id = names.trim().replacen(' ', "::", 1);
        printed.add(id.clone(), status);
        self.failure = (status == TestStatus::Failed).then_some((id, false));
    }
}
