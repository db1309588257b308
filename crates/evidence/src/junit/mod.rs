//! Reading per-test outcomes from a JUnit XML report.

pub(crate) mod retries;

use belay_records::codes;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde::{Deserialize, Serialize};

use crate::runners::as_place;

pub(crate) const TEST_LIMIT: usize = 200_000;

/// One test's name and outcome.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Test {
    pub name: String,
    pub status: TestStatus,
}

codes! {
    pub enum TestStatus: "test status" {
        Failed = "failed",
        Skipped = "skipped",
        Passed = "passed",
    }
}

/// One `<testcase>`: a test, or one attempt at it.
#[derive(Debug)]
pub struct TestCase {
    pub test: Test,
    /// The number of its `<testsuite>` in the report.
    pub suite: usize,
    /// The attributes, other than its name, that tell it from another test.
    pub location: [String; 3],
    pub repeats: Repeats,
    /// True if the element also lists the failures of earlier attempts.
    pub is_retried: bool,
    /// What its first failure says, after its place if that is known.
    pub message: String,
}

impl TestCase {
    /// Completes the message from a failure's text. Its place is the first in the test's own file.
    fn explain(&mut self, trace: &str) {
        let is_own = |place: &&str| {
            let file = place.rsplit('/').next().unwrap_or(place);
            file.split('.')
                .next()
                .is_some_and(|stem| !stem.is_empty() && self.test.name.contains(stem))
        };
        let words = trace.split([' ', '\t', '\n', '(', ')']);
        let place = words.filter_map(as_place).find(is_own);
        let message = if self.message.is_empty() {
            trace.trim()
        } else {
            &self.message
        };
        self.message =
            place.map_or_else(|| message.to_owned(), |place| format!("{place}: {message}"));
    }
}

/// What it means when a runner lists a name twice in one suite.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Repeats {
    #[default]
    Attempts,
    /// Attempts, of which the failed ones have no `<failure>`. pytest writes these.
    BlankAttempts,
    /// Different tests. JavaScript's runners allow any title twice, and list no attempts.
    DistinctTests,
}

/// Why a file gives no tests.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("is not a file of at most {0} MiB")]
    TooLarge(u64),
    #[error("starts with <{0}>, not <testsuites>")]
    OtherDocument(String),
    #[error("is malformed at line {line}: {why}")]
    Malformed { line: usize, why: String },
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Vec<TestCase>, Problem> {
    // Runners copy a test's output into the report, whatever its bytes.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut reader = Reader::from_str(&text);
    let mut parser = Parser::default();
    loop {
        let event = reader.read_event();
        if let Ok(Event::Start(element) | Event::Empty(element)) = &event
            && parser.suites == 0
        {
            let tag = element.local_name();
            let tag: &str = tag.as_ref();
            if !matches!(tag, "testsuites" | "testsuite") {
                return Err(Problem::OtherDocument(tag.to_owned()));
            }
        }
        let step = match event {
            Ok(Event::Start(element)) => parser.open(&element),
            Ok(Event::Empty(element)) => parser.open(&element).and_then(|()| parser.close()),
            Ok(Event::End(_)) => parser.close(),
            Ok(Event::Text(text)) => parser.add_text(&text),
            Ok(Event::CData(text)) => parser.add_text(&text),
            Ok(Event::GeneralRef(name)) => parser.add_text(
                &quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default(),
            ),
            Ok(Event::Eof) if parser.depth > 0 => Err("it ends too early".into()),
            Ok(Event::Eof) if parser.suites == 0 => Err("it has no <testsuite>".into()),
            Ok(Event::Eof) => return Ok(parser.cases),
            Ok(_) => Ok(()),
            Err(error) => Err(error.to_string()),
        };
        if let Err(why) = step {
            let read = text.bytes().take(reader.buffer_position() as usize);
            let line = read.filter(|&byte| byte == b'\n').count() + 1;
            return Err(Problem::Malformed { line, why });
        }
    }
}

/// An open `<testsuite>` or `<testsuites>`.
struct Suite {
    name: String,
    number: usize,
    depth: usize,
    /// The sum of its `failures` and `errors` attributes.
    declared_failures: usize,
    /// The parser's counts when it was opened.
    failures_before: usize,
    cases_before: usize,
}

#[derive(Default)]
struct Parser {
    cases: Vec<TestCase>,
    depth: usize,
    open_suites: Vec<Suite>,
    suites: usize,
    /// The failures so far, including earlier attempts, which some runners count in totals.
    failures: usize,
    repeats: Repeats,
    /// The depth of the open `<testcase>`, which is the last of `cases`.
    case_depth: Option<usize>,
    /// Whether the open test is a "todo", which Node reports as both skipped and failed while it
    /// exits with 0.
    is_todo: bool,
    /// The text of the open element, if that is a test's first failure.
    trace: Option<String>,
}

impl Parser {
    fn open(&mut self, element: &BytesStart<'_>) -> Result<(), String> {
        self.depth += 1;
        let tag = element.local_name();
        let tag: &str = tag.as_ref();
        let is_in_case = self.case_depth == Some(self.depth - 1);
        match tag {
            "testsuites" | "testsuite" => self.open_suite(element)?,
            "testcase" => self.open_case(element)?,
            "failure" | "error" if is_in_case => {
                self.failures += 1;
                self.mark(TestStatus::Failed);
                if let Some(case) = self.cases.last_mut().filter(|case| case.message.is_empty()) {
                    case.message = attribute(element, "message").unwrap_or_default();
                    self.trace = Some(String::new());
                }
            }
            // A suite that could not be loaded or set up has no test to blame.
            "failure" | "error" if self.case_depth.is_none() => {
                self.failures += 1;
                self.fail_suite()?;
            }
            "flakyFailure" | "flakyError" | "rerunFailure" | "rerunError" if is_in_case => {
                self.failures += 1;
                if tag.starts_with("rerun") {
                    self.mark(TestStatus::Failed);
                } else if let Some(case) = self.cases.last_mut() {
                    case.is_retried = true;
                }
            }
            "skipped" if is_in_case => {
                self.is_todo |= attribute(element, "type")? == "todo";
                self.mark(TestStatus::Skipped);
            }
            _ => {}
        }
        Ok(())
    }

    fn open_suite(&mut self, element: &BytesStart<'_>) -> Result<(), String> {
        let name = attribute(element, "name")?;
        match name.as_str() {
            "pytest" | "pytest tests" => self.repeats = Repeats::BlankAttempts,
            "jest tests" | "vitest tests" | "Mocha Tests" | "bun test" => {
                self.repeats = Repeats::DistinctTests;
            }
            _ => {}
        }
        let total = |name| attribute(element, name).map(|n| n.trim().parse().unwrap_or(0_usize));
        self.suites += 1;
        self.open_suites.push(Suite {
            name,
            number: self.suites,
            depth: self.depth,
            declared_failures: total("failures")?.saturating_add(total("errors")?),
            failures_before: self.failures,
            cases_before: self.cases.len(),
        });
        Ok(())
    }

    fn open_case(&mut self, element: &BytesStart<'_>) -> Result<(), String> {
        let get = |name| attribute(element, name);
        let mut parts = vec![get("classname")?, get("name")?];
        // Every runner that lists attempts names a class. Only Node writes `failure`.
        let repeats = if parts[0].is_empty() || !get("failure")?.is_empty() {
            Repeats::DistinctTests
        } else {
            self.repeats
        };
        parts.retain(|part| !part.is_empty());
        parts.dedup();
        // GoogleTest and CTest may give the outcome in this attribute alone.
        let status = match get("status")?.as_str() {
            "fail" | "failed" => TestStatus::Failed,
            "notrun" | "disabled" | "skipped" => TestStatus::Skipped,
            _ => TestStatus::Passed,
        };
        let name = parts.join("::");
        let location = [get("file")?, get("line")?, get("id")?];
        self.add(Test { name, status }, location, repeats)?;
        (self.case_depth, self.is_todo) = (Some(self.depth), false);
        Ok(())
    }

    /// Adds a failed test that is named after the innermost suite.
    fn fail_suite(&mut self) -> Result<(), String> {
        let name = self.open_suites.last().map(|suite| suite.name.as_str());
        let name = name.filter(|name| !name.is_empty()).unwrap_or("the suite");
        let test = Test {
            name: name.to_owned(),
            status: TestStatus::Failed,
        };
        self.add(test, Default::default(), Repeats::DistinctTests)
    }

    fn add(&mut self, test: Test, location: [String; 3], repeats: Repeats) -> Result<(), String> {
        if self.cases.len() == TEST_LIMIT {
            return Err(format!("it has over {TEST_LIMIT} tests"));
        }
        self.cases.push(TestCase {
            test,
            suite: self.open_suites.last().map_or(0, |suite| suite.number),
            location,
            repeats,
            is_retried: false,
            message: String::new(),
        });
        Ok(())
    }

    /// Sets the open test's status. A failure outweighs a skip, as when a teardown fails.
    fn mark(&mut self, status: TestStatus) {
        if let Some(TestCase { test, .. }) = self.cases.last_mut() {
            test.status = if self.is_todo {
                TestStatus::Skipped
            } else {
                test.status.min(status)
            };
        }
    }

    fn add_text(&mut self, text: &str) -> Result<(), String> {
        if let Some(trace) = &mut self.trace {
            *trace += text;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<(), String> {
        if let Some((trace, case)) = self.trace.take().zip(self.cases.last_mut()) {
            case.explain(&trace);
        }
        self.case_depth.take_if(|depth| *depth == self.depth);
        if let Some(suite) = self.open_suites.last().filter(|s| s.depth == self.depth) {
            if suite.declared_failures > self.failures - suite.failures_before {
                let mut cases = self.cases[suite.cases_before..].iter_mut();
                match cases.rfind(|case| case.test.status == TestStatus::Failed) {
                    // The suite counts more failures than it lists, so no retry cancels this.
                    Some(failed) => failed.repeats = Repeats::DistinctTests,
                    None => self.fail_suite()?,
                }
            }
            self.open_suites.pop();
        }
        self.depth = self.depth.saturating_sub(1);
        Ok(())
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Result<String, String> {
    let Some(found) = element
        .try_get_attribute(name)
        .map_err(|error| error.to_string())?
    else {
        return Ok(String::new());
    };
    let value = found.normalized_value(XmlVersion::Implicit1_0);
    Ok(value.map_err(|error| error.to_string())?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = r#"<?xml version="1.0"?>
<testsuites><testsuite name="s">
  <testcase classname="m" name="a &lt; b"/>
  <testcase classname="m" name="fails"><failure message="no"><![CDATA[<error/>]]></failure></testcase>
  <testsuite><testcase name="later"><skipped/></testcase></testsuite>
  <testcase name="retried"><flakyFailure><error/></flakyFailure></testcase>
</testsuite></testsuites>"#;

    #[test]
    fn outcomes_are_read_through_nesting_entities_and_windows_line_endings() {
        let tests = parse(format!("\u{feff}{}", REPORT.replace('\n', "\r\n")).as_bytes()).unwrap();
        let read: Vec<_> = tests
            .iter()
            .map(|case| format!("{} {}", case.test.name, case.test.status))
            .collect();
        assert_eq!(
            read,
            [
                "m::a < b passed",
                "m::fails failed",
                "later skipped",
                "retried passed"
            ]
        );
    }

    #[test]
    fn a_report_cut_anywhere_is_malformed() {
        for end in 0..REPORT.len() {
            assert!(parse(&REPORT.as_bytes()[..end]).is_err(), "{end}");
        }
        assert!(
            parse(b"<html></html>")
                .unwrap_err()
                .to_string()
                .contains("<html>")
        );
    }

    #[test]
    fn fuzz() {
        let other = r#"<testsuite name="s"><error/><testcase name="a" status="notrun"><skipped type="todo"/></testcase></testsuite>"#;
        belay_fuzz::fuzz(5000, &[REPORT, other], |bytes| parse(bytes).is_ok());
    }
}
