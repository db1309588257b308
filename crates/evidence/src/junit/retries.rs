//! Telling the attempts at one test from tests that share a name.
//!
//! Surefire and nextest mark a retry inside one `<testcase>`. Gradle, gotestsum and pytest write a
//! `<testcase>` for each attempt, and nothing but their order says so.

use std::collections::HashMap;

use super::{Repeats, Test, TestCase, TestStatus};

/// Adds the tests of one report to `tests`, each retried one once, and to `flaky` the names of
/// those that passed only on a retry.
pub(crate) fn fold(cases: &[TestCase], tests: &mut Vec<Test>, flaky: &mut Vec<String>) {
    let mut groups: HashMap<_, Vec<&TestCase>> = HashMap::new();
    for case in cases {
        let identity = (case.suite, &case.test.name, &case.location);
        groups.entry(identity).or_default().push(case);
    }
    for group in groups.values() {
        let (cases, is_retried) = match group.split_last() {
            Some((last, earlier)) if are_attempts(earlier, last) => {
                (std::slice::from_ref(last), true)
            }
            _ => (&group[..], false),
        };
        for case in cases {
            if case.test.status == TestStatus::Passed && (is_retried || case.is_retried) {
                flaky.push(case.test.name.clone());
            }
            tests.push(case.test.clone());
        }
    }
}

/// Whether `earlier` are failed attempts, which the outcome of `last` replaces.
fn are_attempts(earlier: &[&TestCase], last: &TestCase) -> bool {
    let has = |status| move |case: &&&TestCase| case.test.status == status;
    let failed = earlier.iter().take_while(has(TestStatus::Failed)).count();
    // A test is run again with its siblings, so it may pass several times in the end.
    let rest_passed = earlier[failed..]
        .iter()
        .all(|case| case.test.status == TestStatus::Passed);
    let is_passed = last.test.status == TestStatus::Passed;
    let mut all = earlier.iter().chain([&last]);
    if earlier.is_empty() || all.any(|case| case.repeats == Repeats::DistinctTests) {
        return false;
    }
    match last.repeats {
        Repeats::BlankAttempts if failed == 0 => rest_passed,
        _ => failed > 0 && rest_passed && is_passed,
    }
}
