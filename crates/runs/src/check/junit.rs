//! Per-test outcomes from a JUnit XML report.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use belay_records::codes;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde::{Deserialize, Serialize};

const SIZE_LIMIT: u64 = 32 << 20;
const TEST_LIMIT: usize = 200_000;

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

/// A report that an execution is about to write.
pub(crate) struct Report {
    path: PathBuf,
    before: Option<[i64; 6]>,
}

fn stamp(meta: &Metadata) -> [i64; 6] {
    let (inode, size) = (meta.ino().cast_signed(), meta.size().cast_signed());
    [
        inode,
        size,
        meta.mtime(),
        meta.mtime_nsec(),
        meta.ctime(),
        meta.ctime_nsec(),
    ]
}

impl Report {
    /// Notes what is at `path` now, so that an earlier report is never taken for a new one.
    pub fn expect(path: &Path) -> Self {
        let before = path.metadata().ok().map(|meta| stamp(&meta));
        let path = path.to_owned();
        Self { path, before }
    }

    /// The tests, or what is wrong with the report.
    pub fn read(&self) -> Result<Vec<Test>, String> {
        let meta = self.path.metadata().map_err(|_| "was not written")?;
        if self.before == Some(stamp(&meta)) {
            return Err("is left from an earlier execution".into());
        }
        if !meta.is_file() || meta.len() > SIZE_LIMIT {
            return Err(format!("is not a file of at most {} MiB", SIZE_LIMIT >> 20));
        }
        parse(&std::fs::read(&self.path).map_err(|error| format!("cannot be read: {error}"))?)
    }
}

fn parse(bytes: &[u8]) -> Result<Vec<Test>, String> {
    if bytes.starts_with(b"\xff\xfe")
        || bytes.starts_with(b"\xfe\xff")
        || bytes.iter().take(4).any(|&b| b == 0)
    {
        return Err("is not UTF-8".into());
    }
    // Runners copy a test's output into the report, whatever its bytes.
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    let mut reader = Reader::from_str(text);
    let mut parser = Parser::default();
    loop {
        let step = match reader.read_event() {
            Ok(Event::Start(element)) => parser.open(&element),
            Ok(Event::Empty(element)) => parser.open(&element).map(|()| parser.close()),
            Ok(Event::End(_)) => {
                parser.close();
                Ok(())
            }
            Ok(Event::Eof) if parser.depth > 0 => Err("it ends too early".into()),
            Ok(Event::Eof) if !parser.has_root => Err("it has no <testsuite>".into()),
            Ok(Event::Eof) => return Ok(parser.tests),
            Ok(_) => Ok(()),
            Err(error) => Err(error.to_string()),
        };
        if let Err(why) = step {
            let read = text.bytes().take(reader.buffer_position() as usize);
            let line = read.filter(|&byte| byte == b'\n').count() + 1;
            return Err(format!("is malformed at line {line}: {why}"));
        }
    }
}

#[derive(Default)]
struct Parser {
    tests: Vec<Test>,
    depth: usize,
    has_root: bool,
    /// The depth of the open `<testcase>`, which is the last of `tests`.
    case_depth: Option<usize>,
    /// Node reports a test marked "todo" as both skipped and failed, and exits with 0.
    is_todo: bool,
    /// The name of the latest `<testsuite>`.
    suite: String,
}

impl Parser {
    fn open(&mut self, element: &BytesStart<'_>) -> Result<(), String> {
        self.depth += 1;
        let tag = element.local_name();
        let tag: &str = tag.as_ref();
        if self.depth == 1 && !matches!(tag, "testsuites" | "testsuite") {
            return Err(format!("it starts with <{tag}>, not <testsuites>"));
        }
        self.has_root = true;
        let is_in_case = self.case_depth == Some(self.depth - 1);
        match tag {
            "testsuite" => self.suite = attribute(element, "name")?,
            "testcase" => {
                let mut parts = vec![
                    attribute(element, "classname")?,
                    attribute(element, "name")?,
                ];
                parts.retain(|part| !part.is_empty());
                parts.dedup();
                // GoogleTest and CTest may say it with this attribute alone.
                let status = match attribute(element, "status")?.as_str() {
                    "fail" | "failed" => TestStatus::Failed,
                    "notrun" | "disabled" | "skipped" => TestStatus::Skipped,
                    _ => TestStatus::Passed,
                };
                self.add(parts.join("::"), status)?;
                (self.case_depth, self.is_todo) = (Some(self.depth), false);
            }
            "failure" | "error" if is_in_case => self.mark(TestStatus::Failed),
            // A suite that could not be loaded or set up has no test to blame.
            "failure" | "error" if self.case_depth.is_none() => {
                self.add(self.suite.clone(), TestStatus::Failed)?;
            }
            "skipped" if is_in_case => {
                self.is_todo |= attribute(element, "type")? == "todo";
                self.mark(TestStatus::Skipped);
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, name: String, status: TestStatus) -> Result<(), String> {
        if self.tests.len() == TEST_LIMIT {
            return Err(format!("it has over {TEST_LIMIT} tests"));
        }
        self.tests.push(Test { name, status });
        Ok(())
    }

    /// A failure outweighs a skip, as when a skipped test's teardown fails.
    fn mark(&mut self, status: TestStatus) {
        if let Some(test) = self.tests.last_mut() {
            test.status = match self.is_todo {
                true => TestStatus::Skipped,
                false => test.status.min(status),
            };
        }
    }

    fn close(&mut self) {
        self.case_depth.take_if(|depth| *depth == self.depth);
        self.depth = self.depth.saturating_sub(1);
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
            .map(|t| format!("{} {}", t.name, t.status))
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
        assert!(parse(b"<html></html>").unwrap_err().contains("<html>"));
    }

    #[test]
    fn fuzz() {
        let other = r#"<testsuite name="s"><error/><testcase name="a" status="notrun"><skipped type="todo"/></testcase></testsuite>"#;
        belay_fuzz::fuzz(5000, &[REPORT, other], |bytes| parse(bytes).is_ok());
    }
}
