//! Finding the tests of an execution, in its JUnit reports or its output, and what they mean for
//! its outcome.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use belay_history::config::checks::CheckDefinition;
use belay_platform::{FileMetadata, FileStamp, TempFolder};
use belay_records::Redactor;
use belay_records::internal::text::{count, list_within, one_line};
use belay_worktree::{ReportPattern, Scan};
use jiff::Timestamp;
use walkdir::WalkDir;

use crate::junit::{self, Problem, TEST_LIMIT, Test, TestCase, TestStatus, retries};
use crate::receipt::documents::{Incomplete, Outcome, PrintedTotals, ResultDocument};
use crate::runners::{Counts, OutputReader, Printed, PrintedTest, RunnerKind};

const SIZE_LIMIT: u64 = 32 << 20;
const TEXT_LIMIT: usize = 500;
/// How many failed tests keep their message.
const MESSAGES_KEPT: usize = 10_000;
const PYTEST_OPTIONS: &str = "PYTEST_ADDOPTS";
/// The files in which a project can give pytest a report of its own to write.
const PYTEST_SETTINGS: [&str; 6] = [
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
];

/// The reports that an execution is about to write.
pub(crate) struct Reports {
    root: PathBuf,
    /// The check's folder, from the root.
    cwd: String,
    /// True if the check names its reports, so that a pass needs them.
    is_declared: bool,
    /// Where pytest was asked to write a report, should the command run it.
    pytest: Option<TempFolder>,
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
        let patterns = if definition.junit.is_some() {
            definition.reports()
        } else {
            usual_reports(definition)
        };
        let with_files = |pattern| {
            let files = files(root, &pattern);
            (pattern, files)
        };
        Self {
            root: root.to_owned(),
            cwd: definition.cwd.as_ref().map_or(".", |cwd| &cwd.0).to_owned(),
            is_declared: definition.junit.is_some(),
            pytest: None,
            patterns: patterns.into_iter().map(with_files).collect(),
        }
    }

    /// Like [`Self::expect`], for a command that began at `start` and has ended. It need not have
    /// written a report.
    pub fn written_since(root: &Path, definition: &CheckDefinition, start: Timestamp) -> Self {
        let mut reports = Self {
            is_declared: false,
            ..Self::expect(root, definition)
        };
        for (_, files) in &mut reports.patterns {
            files.retain(|path, _| {
                root.join(path)
                    .metadata()
                    .is_ok_and(|meta| meta.changed_at() < start)
            });
        }
        reports
    }

    /// Has pytest, if `command` runs it, write a report: its output names no test that passed.
    /// A report that the project asks for is not replaced.
    pub fn ask_pytest(&mut self, command: &mut Command) {
        let options = std::env::var(PYTEST_OPTIONS).unwrap_or_default();
        let folders = Path::new(&self.cwd)
            .ancestors()
            .map(|folder| self.root.join(folder));
        let files = folders.flat_map(|folder| PYTEST_SETTINGS.map(|name| folder.join(name)));
        let arguments = command
            .get_args()
            .map(|argument| argument.to_string_lossy().into_owned());
        let mut texts = files
            .filter_map(|file| std::fs::read_to_string(file).ok())
            .chain(arguments)
            .chain([options.clone()]);
        if self.is_declared
            || texts.any(|text| text.contains("junitxml") || text.contains("junit-xml"))
        {
            return;
        }
        self.pytest = TempFolder::new("report").ok();
        let flag = self
            .pytest_report()
            .map(|path| format!("--junitxml={}", path.display()));
        if let Some(Ok(flag)) = flag.as_deref().map(shlex::try_quote) {
            command.env(PYTEST_OPTIONS, format!("{options} {flag}").trim());
        }
    }

    fn pytest_report(&self) -> Option<PathBuf> {
        Some(self.pytest.as_ref()?.path().join("pytest.xml"))
    }

    /// Adds the tests to `result`, and downgrades a pass that they do not confirm.
    pub fn judge(&self, output: OutputReader, result: &mut ResultDocument, redactor: &Redactor) {
        if result.status == Outcome::Refused {
            return;
        }
        let printed = output.finish();
        let stopped_early = printed
            .as_ref()
            .is_some_and(|printed| printed.stopped_early);
        if self.is_declared {
            self.judge_by_reports(result, redactor);
        } else if !self.add_usual_reports(result, redactor)
            && let Some(printed) = printed
        {
            self.judge_by_output(printed, result, redactor);
        }
        if stopped_early {
            result.incomplete = Some(Incomplete::StoppedEarly);
        }
    }

    fn judge_by_reports(&self, result: &mut ResultDocument, redactor: &Redactor) {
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

        if !found.old.is_empty() || !found.problems.is_empty() {
            result.incomplete = Some(Incomplete::ReportsMissing);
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

    /// Reads the reports that a runner wrote unasked. Returns whether they have a test.
    fn add_usual_reports(&self, result: &mut ResultDocument, redactor: &Redactor) -> bool {
        let mut reported = result.clone();
        self.judge_by_reports(&mut reported, redactor);
        if reported.tests.is_empty() {
            return false;
        }
        let counts = Counts {
            passed: reported.count(TestStatus::Passed),
            failed: reported.count(TestStatus::Failed),
            skipped: reported.count(TestStatus::Skipped),
        };
        // Gradle leaves the reports of a module that is up to date, so the new ones may be a part.
        let is_decisive = counts.failed > 0 || reported.incomplete.is_none();
        *result = ResultDocument {
            printed: Some(PrintedTotals {
                runners: Vec::new(),
                counts,
                is_whole: true,
                names_passes: true,
                lines_after: 0,
                other_errors: 0,
            }),
            status: if is_decisive {
                reported.status
            } else {
                result.status
            },
            remarks: std::mem::take(&mut result.remarks),
            ..reported
        };
        true
    }

    fn judge_by_output(
        &self,
        mut printed: Printed,
        result: &mut ResultDocument,
        redactor: &Redactor,
    ) {
        let counts = printed.counts.unwrap_or_default();
        if result.status == Outcome::Passed {
            if printed.ends_in_failure {
                result.status = Outcome::Failed;
                result
                    .remarks
                    .push("it exited with 0, but its output ends with failed tests".to_owned());
            } else if counts.failed > 0 {
                // They were tried again, or are the output of a test that runs tests.
                return;
            } else if counts.passed == 0 && !printed.has_uncounted {
                result.status = Outcome::Skipped;
            }
        }
        if printed.runners == [RunnerKind::Pytest] {
            self.add_pytest_report(&mut printed);
        }
        result.printed = Some(PrintedTotals {
            runners: printed.runners,
            lines_after: printed.lines_after,
            other_errors: printed.other_errors,
            counts,
            is_whole: !printed.has_uncounted,
            names_passes: !printed.has_uncounted && printed.named_passes == counts.passed,
        });
        for (id, test) in printed.tests {
            let name = self.storable(&id, redactor);
            let why = Vec::from_iter(test.place.into_iter().chain(test.message)).join(": ");
            if !why.is_empty() && result.messages.len() < MESSAGES_KEPT {
                result
                    .messages
                    .insert(name.clone(), self.storable(&why, redactor));
            }
            result.tests.push(Test {
                name,
                status: test.status,
            });
        }
        result.tests.sort();
    }

    /// Adds the tests of pytest's report, if it agrees with the totals. It does not if the command
    /// ran pytest twice.
    fn add_pytest_report(&self, printed: &mut Printed) {
        let Some(Ok(cases)) = self.pytest_report().map(|path| read_report(&path)) else {
            return;
        };
        let mut tests = Vec::new();
        retries::fold(&cases, &mut tests, &mut Vec::new());
        let passed = tests
            .iter()
            .filter(|test| test.status == TestStatus::Passed)
            .count();
        if printed.counts.is_none_or(|counts| counts.passed != passed) {
            return;
        }
        printed.named_passes = passed;
        // The report's names start at pytest's root folder, and the printed ones at the check's.
        let folder = format!("{}.", self.cwd.replace('/', "."));
        let has_outer_root = tests.iter().all(|test| test.name.starts_with(&folder));
        let start = if has_outer_root { folder.len() } else { 0 };
        let failures = cases.into_iter().filter(|case| !case.message.is_empty());
        let mut messages = BTreeMap::from_iter(failures.map(|case| (case.test.name, case.message)));
        let mut explained = std::mem::take(&mut printed.tests);
        for Test { name, status } in tests {
            let id = name[start..].to_owned();
            let test = explained
                .remove(&id)
                .filter(|test| test.place.is_some() && status == TestStatus::Failed);
            let test = test.unwrap_or(PrintedTest {
                status,
                place: None,
                message: messages.remove(&name),
            });
            let kept = printed.tests.entry(id).or_insert(test);
            kept.status = kept.status.min(status);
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

/// Where Maven and Gradle write their reports unasked, if the check runs one of them.
fn usual_reports(definition: &CheckDefinition) -> Vec<ReportPattern> {
    let cwd = definition
        .cwd
        .as_ref()
        .map(|cwd| cwd.0.as_str())
        .filter(|cwd| *cwd != ".");
    let pattern = |word: &str| match word.rsplit('/').next()? {
        "mvn" | "mvnw" => Some("**/target/*-reports/TEST-*.xml"),
        "gradle" | "gradlew" => Some("**/build/test-results/*/TEST-*.xml"),
        _ => None,
    };
    Vec::from_iter(
        definition
            .run
            .split_whitespace()
            .find_map(pattern)
            .map(|pattern| ReportPattern::new(cwd, pattern)),
    )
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
