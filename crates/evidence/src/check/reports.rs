//! Finding the JUnit reports that an execution wrote, and what they mean for its outcome.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use belay_history::config::checks::CheckDefinition;
use belay_platform::FileStamp;
use belay_records::Redactor;
use belay_records::internal::text::{count, list_within, one_line};
use belay_worktree::{ReportPattern, Scan};
use walkdir::WalkDir;

use crate::junit::{self, Problem, TEST_LIMIT, Test, TestCase, TestStatus, retries};
use crate::receipt::documents::{Outcome, ResultDocument};

const SIZE_LIMIT: u64 = 32 << 20;
const TEXT_LIMIT: usize = 500;
/// How many failed tests keep their message.
const MESSAGES_KEPT: usize = 20;

/// The reports that an execution is about to write.
pub(crate) struct Reports {
    root: PathBuf,
    /// Each pattern with the files that it matched beforehand, so that old reports are recognised.
    patterns: Vec<(ReportPattern, BTreeMap<PathBuf, FileStamp>)>,
}

/// What the reports of one execution hold.
#[derive(Default)]
struct Findings {
    /// The cases of each new report.
    reports: BTreeMap<PathBuf, Vec<TestCase>>,
    cases: usize,
    old: BTreeSet<PathBuf>,
    /// The reasons why the reports cannot confirm a pass.
    problems: Vec<String>,
}

impl Reports {
    /// Notes which reports exist in the checkout at `root`. Call before the command starts.
    pub fn expect(root: &Path, definition: &CheckDefinition) -> Self {
        let with_files = |pattern| {
            let files = files(root, &pattern);
            (pattern, files)
        };
        Self {
            root: root.to_owned(),
            patterns: definition.reports().into_iter().map(with_files).collect(),
        }
    }

    /// Adds the tests to `result`, and downgrades a pass that the reports do not confirm.
    pub fn judge(&self, result: &mut ResultDocument, redactor: &Redactor) {
        if self.patterns.is_empty() || result.status == Outcome::Refused {
            return;
        }
        let mut found = Findings::default();
        for (pattern, before) in &self.patterns {
            self.read(pattern, before, &mut found);
        }
        let is_exit_zero = result.status == Outcome::Passed;
        let mut tests = Vec::new();
        let mut flaky = Vec::new();
        for cases in found.reports.values() {
            retries::fold(cases, &mut tests, &mut flaky);
        }
        // The runner failed, so a failure that looks as if a retry fixed it was a real one.
        if !is_exit_zero && tests.iter().all(|test| test.status != TestStatus::Failed) {
            let cases = found.reports.values().flatten();
            (tests, flaky) = (cases.map(|case| case.test.clone()).collect(), Vec::new());
        }

        let storable = |text: &String| self.storable(text, redactor);
        let clean = |test: &Test| Test {
            name: storable(&test.name),
            status: test.status,
        };
        result.tests = tests.iter().map(clean).collect();
        result.tests.sort();
        let cases = found.reports.values().flatten();
        let explained = cases.filter(|case| {
            case.test.status == TestStatus::Failed && !case.message.trim().is_empty()
        });
        result.messages = explained
            .take(MESSAGES_KEPT)
            .map(|case| (storable(&case.test.name), storable(&case.message)))
            .collect();
        result.flaky = flaky.iter().map(storable).collect();
        result.flaky.sort();
        let problems = found.problems.iter().take(5);
        result.remarks.extend(problems.map(storable));
        if !found.old.is_empty() {
            let old = count(found.old.len(), "report");
            let remark = format!("not read: {old} left from an earlier execution");
            result.remarks.push(remark);
        }
        if !result.flaky.is_empty() {
            let names = list_within(&result.flaky, 10, 100);
            let remark = format!("flaky, passed only on a retry: {names}");
            result.remarks.push(remark);
        }

        if !is_exit_zero {
            return;
        }
        if result.count(TestStatus::Failed) > 0 {
            result.status = Outcome::Failed;
            let remark = "it exited with 0, but its report has failed tests";
            result.remarks.push(remark.to_owned());
        } else if !found.problems.is_empty() {
            result.status = Outcome::Unreported;
        } else if result.count(TestStatus::Passed) == 0 {
            result.status = Outcome::Skipped;
        }
    }

    /// Reads the new reports that match `pattern`. It is a problem if none of them has a test.
    fn read(
        &self,
        pattern: &ReportPattern,
        before: &BTreeMap<PathBuf, FileStamp>,
        found: &mut Findings,
    ) {
        let (old, new): (Vec<_>, Vec<_>) = files(&self.root, pattern)
            .into_iter()
            .partition(|(path, stamp)| before.get(path) == Some(stamp));
        let known_problems = found.problems.len();
        for (path, _) in &new {
            if found.reports.contains_key(path) {
                continue;
            }
            match read_report(&self.root.join(path)) {
                Ok(cases) if found.cases + cases.len() > TEST_LIMIT => {
                    let problem = format!("the reports have over {TEST_LIMIT} tests");
                    return found.problems.push(problem);
                }
                Ok(cases) => {
                    found.cases += cases.len();
                    found.reports.insert(path.clone(), cases);
                }
                // Maven leaves summaries of other kinds beside its reports.
                Err(Problem::OtherDocument(_)) if !pattern.is_file() => {}
                Err(problem) => {
                    let problem = format!("the report {} {problem}", path.display());
                    found.problems.push(problem);
                }
            }
        }
        let mut read = new.iter().filter_map(|(path, _)| found.reports.get(path));
        if read.any(|cases| !cases.is_empty()) {
            found.old.extend(old.into_iter().map(|(path, _)| path));
        } else if found.problems.len() == known_problems {
            let why = match (new.is_empty(), old.is_empty()) {
                (true, true) => "was not written",
                (true, false) => {
                    "is left from an earlier execution; make the command run its tests every time"
                }
                (false, _) => "has no tests",
            };
            found.problems.push(format!("the report {pattern} {why}"));
        }
    }

    /// Redacts text from a report and strips the checkout's path, which a bundle must not carry.
    /// The text is shortened last, since half a secret is no longer recognised.
    fn storable(&self, text: &str, redactor: &Redactor) -> String {
        let root = format!("{}/", self.root.to_string_lossy());
        one_line(&redactor.text(&text.replace(&root, "")), TEXT_LIMIT)
    }
}

/// Names the files that match `junit` but are not reports. They are left out of the inputs, so an
/// edit to one would go unnoticed.
pub(super) fn hidden_sources(root: &Path, patterns: &[ReportPattern], scan: &Scan) -> Vec<String> {
    if patterns.is_empty() {
        return Vec::new();
    }
    let mut paths = scan.matching("**/*.xml");
    paths.retain(|path| {
        patterns
            .iter()
            .any(|pattern| pattern.matches(path.as_bytes()))
            && matches!(
                read_report(&root.join(path.as_path())),
                Err(Problem::OtherDocument(_))
            )
    });
    let named = paths.iter().take(5);
    named
        .map(|path| format!("{path}: `junit` matches it, and it is no report"))
        .collect()
}

/// The files that match, by their paths from `root`.
fn files(root: &Path, pattern: &ReportPattern) -> BTreeMap<PathBuf, FileStamp> {
    let walk = WalkDir::new(root.join(pattern.top())).into_iter();
    let entries = walk.filter_entry(|entry| entry.file_name() != ".git");
    let matching = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(root).ok()?;
        if !pattern.matches(path.as_os_str().as_encoded_bytes()) {
            return None;
        }
        let meta = entry.path().metadata().ok().filter(|meta| !meta.is_dir())?;
        Some((path.to_owned(), FileStamp::of(&meta)))
    };
    entries.flatten().filter_map(matching).collect()
}

fn read_report(path: &Path) -> Result<Vec<TestCase>, Problem> {
    let meta = path.metadata()?;
    if !meta.is_file() || meta.len() > SIZE_LIMIT {
        return Err(Problem::TooLarge(SIZE_LIMIT >> 20));
    }
    junit::parse(&std::fs::read(path)?)
}
