//! The part of a result that stays out of its artifact, and so out of bundles: the failures'
//! messages, and the long list of tests that a runner printed as passed or skipped.

use std::collections::BTreeMap;

use belay_history::repo::Repo;
use belay_records::Digest;
use serde::{Deserialize, Serialize};

use super::documents::ResultDocument;
use crate::Result;
use crate::junit::{Test, TestStatus};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Details {
    passed: Vec<String>,
    skipped: Vec<String>,
    messages: BTreeMap<String, String>,
}

pub(super) fn split_off(result: &mut ResultDocument) -> Details {
    let mut details = Details {
        messages: std::mem::take(&mut result.messages),
        ..Details::default()
    };
    if result.printed.is_some() {
        for test in std::mem::take(&mut result.tests) {
            match test.status {
                TestStatus::Passed => details.passed.push(test.name),
                TestStatus::Skipped => details.skipped.push(test.name),
                TestStatus::Failed => result.tests.push(test),
            }
        }
    }
    details
}

impl Details {
    /// Stores them, if there are any, as a difference from the blob `like`.
    pub fn store(&self, repo: &Repo, like: Option<Digest>) -> Result<Option<Digest>> {
        if self.passed.is_empty() && self.skipped.is_empty() && self.messages.is_empty() {
            return Ok(None);
        }
        let bytes = serde_json::to_vec(self)?;
        Ok(Some(repo.store().put_blob_like(&mut &bytes[..], like)?.0))
    }

    pub fn add_to(self, result: &mut ResultDocument) {
        for (names, status) in [
            (self.passed, TestStatus::Passed),
            (self.skipped, TestStatus::Skipped),
        ] {
            result
                .tests
                .extend(names.into_iter().map(|name| Test { name, status }));
        }
        result.tests.sort();
        result.messages = self.messages;
    }
}
