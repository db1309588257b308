//! Reading each test's result from what the usual test runners print.
//!
//! Any program can print a line that looks like a result. So a runner counts only once it has
//! printed its totals, and passes that those totals do not cover are dropped.

mod cargo;
pub mod command;
mod go;
mod java;
mod javascript;

mod pytest;
mod tap;

use std::collections::BTreeMap;

use anstream::adapter::StripBytes;
use belay_records::codes;
use serde::{Deserialize, Serialize};

pub(crate) use self::pytest::id_of as pytest_id;
use crate::junit::{TEST_LIMIT, TestStatus};

/// Output beyond this size is not read, and then gives no results at all.
const OUTPUT_LIMIT: usize = 128 << 20;
/// The rest of a longer line is dropped.
const LINE_LIMIT: usize = 4 << 10;

codes! {
    /// A test runner whose output Belay reads.
    pub enum RunnerKind: "test runner" {
        Pytest = "pytest",
        /// `cargo test` and nextest.
        Cargo = "cargo",
        Go = "go",
        Jest = "jest",
        Vitest = "vitest",
        Node = "node",
        Tap = "tap",
        Maven = "maven",
        Gradle = "gradle",
    }
}

/// How many tests a runner says that it had.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

/// One test that a runner named.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct PrintedTest {
    pub status: TestStatus,
    /// Where it failed, as `file:line`.
    pub place: Option<String>,
    pub message: Option<String>,
}

/// What one runner has printed, or all of them.
#[derive(Debug, Default)]
pub(crate) struct Printed {
    /// By id. Most runners name only the failed tests, unless they are asked for more.
    pub tests: BTreeMap<String, PrintedTest>,
    /// The sum of its totals. `None` if it has printed none.
    pub counts: Option<Counts>,
    /// True if some tests passed that no total counts.
    pub has_uncounted: bool,
    /// True if it left tests unrun because of a failure.
    pub stopped_early: bool,
    /// How many passes it named, counting each repeat of a name.
    pub named_passes: usize,
    /// The runners that printed totals.
    pub runners: Vec<RunnerKind>,
    /// True if the last totals have a failure.
    pub ends_in_failure: bool,
    /// How many lines follow the last totals, and how many errors are of no test.
    pub lines_after: usize,
    pub other_errors: usize,
    /// Whether the line that was just read gave totals, and if so whether they have a failure.
    totals_failed: Option<bool>,
}

/// The format of one runner's output.
trait Runner {
    /// Reads one line, without its ending and colours.
    fn read(&mut self, line: &str, printed: &mut Printed);
}

/// Reads a command's output as it arrives, in every known format at once.
pub(crate) struct OutputReader {
    runners: Vec<(RunnerKind, Box<dyn Runner>, Printed)>,
    line: Vec<u8>,
    size: usize,
    /// Whether the latest totals have a failure.
    ends_in_failure: bool,
    lines_after: usize,
}

impl Counts {
    pub fn total(self) -> usize {
        self.passed
            .saturating_add(self.failed)
            .saturating_add(self.skipped)
    }

    fn add(&mut self, status: TestStatus, number: usize) {
        let count = match status {
            TestStatus::Passed => &mut self.passed,
            TestStatus::Failed => &mut self.failed,
            TestStatus::Skipped => &mut self.skipped,
        };
        *count = count.saturating_add(number);
    }

    fn plus(mut self, other: Self) -> Self {
        self.add(TestStatus::Passed, other.passed);
        self.add(TestStatus::Failed, other.failed);
        self.add(TestStatus::Skipped, other.skipped);
        self
    }

    /// Parses parts such as `2 passed`. `None` unless each part starts with a number.
    fn parse<'a>(parts: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut counts = Self::default();
        for part in parts {
            let mut words = part.split_whitespace();
            let number = words.next()?.parse().ok()?;
            match words.next()? {
                "passed" | "xpassed" => counts.add(TestStatus::Passed, number),
                "failed" | "error" | "errors" | "timed" | "exec" => {
                    counts.add(TestStatus::Failed, number)
                }
                "skipped" | "ignored" | "xfailed" | "todo" => {
                    counts.add(TestStatus::Skipped, number)
                }
                _ => {}
            }
        }
        Some(counts)
    }
}

impl Printed {
    /// Notes a test's result. Of two with one id, the worse counts.
    fn add(&mut self, id: String, status: TestStatus) {
        if self.tests.len() < TEST_LIMIT {
            self.named_passes += usize::from(status == TestStatus::Passed);
            let test = self.tests.entry(id).or_insert(PrintedTest {
                status,
                place: None,
                message: None,
            });
            test.status = test.status.min(status);
        }
    }

    /// Notes where and why a failed test failed, unless that is known already.
    fn explain(&mut self, id: &str, place: Option<&str>, message: Option<&str>) {
        if let Some(test) = self
            .tests
            .get_mut(id)
            .filter(|test| test.status == TestStatus::Failed)
        {
            test.place = test.place.take().or(place.map(str::to_owned));
            test.message = test.message.take().or(message.map(str::to_owned));
        }
    }

    fn add_totals(&mut self, counts: Counts) {
        self.counts = Some(self.counts.unwrap_or_default().plus(counts));
        self.totals_failed = Some(counts.failed > 0);
    }
}

impl OutputReader {
    pub fn new() -> Self {
        let runners: [(_, Box<dyn Runner>); 9] = [
            (RunnerKind::Pytest, Box::<pytest::Pytest>::default()),
            (RunnerKind::Cargo, Box::<cargo::Cargo>::default()),
            (RunnerKind::Go, Box::<go::Go>::default()),
            (RunnerKind::Jest, Box::<javascript::Jest>::default()),
            (RunnerKind::Vitest, Box::<javascript::Vitest>::default()),
            (RunnerKind::Node, Box::<javascript::NodeSpec>::default()),
            (RunnerKind::Tap, Box::<tap::Tap>::default()),
            (RunnerKind::Maven, Box::new(java::Maven)),
            (RunnerKind::Gradle, Box::<java::Gradle>::default()),
        ];
        Self {
            runners: runners
                .map(|(kind, runner)| (kind, runner, Printed::default()))
                .into(),
            line: Vec::new(),
            size: 0,
            ends_in_failure: false,
            lines_after: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.size = self.size.saturating_add(bytes.len());
        if self.size > OUTPUT_LIMIT {
            return;
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line
                .extend(piece.iter().take(LINE_LIMIT - self.line.len()));
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let plain = Vec::from_iter(StripBytes::new().strip_next(&self.line).flatten().copied());
        self.line.clear();
        let text = String::from_utf8_lossy(&plain);
        // A carriage return starts the line anew, as after a progress bar.
        let line = text.trim_end().rsplit('\r').next().unwrap_or_default();
        self.lines_after += usize::from(!line.is_empty());
        for (_, runner, printed) in &mut self.runners {
            runner.read(line, printed);
            if let Some(has_failed) = printed.totals_failed.take() {
                (self.ends_in_failure, self.lines_after) = (has_failed, 0);
            }
        }
    }

    /// All that the runners printed. `None` if no known runner printed its totals.
    pub fn finish(mut self) -> Option<Printed> {
        if self.size > OUTPUT_LIMIT {
            return None;
        }
        self.end_line();
        let mut all = Printed {
            ends_in_failure: self.ends_in_failure,
            lines_after: self.lines_after,
            ..Printed::default()
        };
        for (kind, _, mut printed) in self.runners {
            let Some(counts) = printed.counts else {
                continue;
            };
            let is_pass = |test: &PrintedTest| test.status == TestStatus::Passed;
            if printed.tests.values().filter(|test| is_pass(test)).count() > counts.passed {
                printed.tests.retain(|_, test| !is_pass(test));
                printed.named_passes = 0;
            }
            // A test that failed and then passed on a retry is named both ways.
            if counts.failed == 0 {
                printed
                    .tests
                    .retain(|_, test| test.status != TestStatus::Failed);
            }
            all.add_totals(counts);
            all.tests.append(&mut printed.tests);
            all.named_passes += printed.named_passes.min(counts.passed);
            all.has_uncounted |= printed.has_uncounted;
            all.stopped_early |= printed.stopped_early;
            all.runners.push(kind);
            all.other_errors += printed.other_errors;
        }
        all.counts.map(|_| all)
    }
}

/// `file:line`, if `text` is that, with or without a column.
pub(crate) fn as_place(text: &str) -> Option<&str> {
    let (file, rest) = text.split_once(':')?;
    let line = rest.split(':').next()?;
    let is_place = file.contains('.') && !file.contains(' ') && line.parse::<u32>().is_ok();
    is_place.then(|| &text[..file.len() + 1 + line.len()])
}

/// The place in a line of a JavaScript stack trace, unless it is in Node or a dependency.
fn place_in_frame(line: &str) -> Option<&str> {
    let last = line.rsplit([' ', '(']).next()?.trim_end_matches(')');
    as_place(last.trim_start_matches("file://")).filter(|place| !place.contains("node_modules"))
}
