//! Builds the links between pages. Every page is directly below the token, so a relative link keeps
//! it.

use std::fmt::Display;

use belay_records::Slug;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub const FEED: &str = "./";
pub const TEAM: &str = "team";
pub const RUNS: &str = "runs";
pub const RUN: &str = "run";
pub const STEP: &str = "step";
pub const DIFF: &str = "diff";
pub const REWIND: &str = "rewind";
pub const RECEIPT: &str = "receipt";
pub const REVIEW: &str = "review";
pub const REPORT: &str = "report";
pub const ARCHIVE: &str = "archive";
pub const BUNDLE: &str = "bundle";
pub const SEARCH: &str = "search";
pub const WHY: &str = "why";
pub const ANSWER: &str = "answer";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Appends a query parameter to `address`.
pub fn with(address: &str, name: &str, value: impl Display) -> String {
    let mark = if address.contains('?') { '&' } else { '?' };
    format!(
        "{address}{mark}{name}={}",
        utf8_percent_encode(&value.to_string(), RESERVED)
    )
}

/// The address of `page` for the run `slug`.
pub fn of_run(page: &str, slug: &Slug) -> String {
    with(page, "run", slug)
}

pub fn run(slug: &Slug) -> String {
    of_run(RUN, slug)
}

pub fn step(slug: &Slug, number: u32) -> String {
    with(&of_run(STEP, slug), "step", number)
}

/// The address of the run's page, with a timeline that ends at step `until`.
pub fn timeline(slug: &Slug, until: u32) -> String {
    with(&run(slug), "until", until)
}

/// The address of the page that says who wrote `path`: as a run's `step` has it, or as it is now.
pub fn why(slug: Option<&Slug>, step: Option<u32>, path: &belay_worktree::RepoPath) -> String {
    let mut address = slug.map_or(WHY.to_owned(), |slug| of_run(WHY, slug));
    if let Some(step) = step {
        address = with(&address, "step", step);
    }
    with(&address, "path", path.as_path().display())
}

pub fn receipt(id: impl Display) -> String {
    with(RECEIPT, "id", id)
}

pub fn review(id: impl Display) -> String {
    with(REVIEW, "id", id)
}

/// The id of the timeline's row for a text, which its kind and its time identify.
pub fn anchor(kind: impl Display, at: jiff::Timestamp) -> String {
    format!("{kind}-{}", at.as_millisecond())
}
