//! The table of pages, and the error pages.

mod answer;
mod archive;
mod changes;
mod feed;
mod receipt;
mod report;
mod review;
mod run;
mod runs;
mod search;
mod strip;
mod team;
mod timeline;
mod why;

use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use maud::html;

pub use self::answer::answer;
pub use self::report::standalone_report;
pub use self::strip::SizeCache;
use super::address;
use super::layout::Page;
use super::parts::{capitalize, prose};
use super::request::PageRequest;
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};

type Make = fn(&PageRequest) -> Outcome<Page>;

/// Each page's address, and the function that renders it.
pub const ALL: [(&str, Make); 14] = [
    ("", feed::page),
    (address::TEAM, team::page),
    (address::RUNS, runs::page),
    (address::RUN, run::page),
    (address::STEP, changes::step),
    (address::DIFF, changes::diff),
    (address::REWIND, changes::rewind),
    (address::RECEIPT, receipt::page),
    (address::REVIEW, review::page),
    (address::REPORT, report::of_run),
    (address::BUNDLE, report::of_bundle),
    (address::ARCHIVE, archive::page),
    (address::SEARCH, search::page),
    (address::WHY, why::page),
];

/// The response for an address that has no page.
pub fn unknown(request: &PageRequest, uri: &Uri) -> Response {
    // Below a deeper path the frame's relative links would break, so reply in plain text.
    if uri.path().matches('/').count() > 2 {
        return (StatusCode::NOT_FOUND, "There is no such page.\n").into_response();
    }
    failed(
        request,
        &Failure::new(
            ErrorCode::UnknownPath,
            "there is no such page",
            "Start from the feed.",
        ),
    )
}

/// The error page for `failure`, with a fitting HTTP status.
pub fn failed(request: &PageRequest, failure: &Failure) -> Response {
    let (status, title) = match failure.code {
        _ if failure.is_not_found() => (StatusCode::NOT_FOUND, "Not found"),
        ErrorCode::UnknownPath => (StatusCode::NOT_FOUND, "Not found"),
        ErrorCode::Usage => (StatusCode::BAD_REQUEST, "That cannot be done"),
        ErrorCode::NotAsked | ErrorCode::AlreadyClosed => {
            (StatusCode::CONFLICT, "Nothing was answered")
        }
        ErrorCode::NotAPerson => (StatusCode::FORBIDDEN, "Nothing was answered"),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "This cannot be shown"),
    };
    let body = html! {
        div.card.empty {
            h1 { (title) }
            p.lead { (prose(capitalize(&failure.message))) "." }
            p { (prose(&failure.hint)) }
            a.button href=(address::FEED) { "Go to the feed" }
        }
    };
    Page::new("", title, body).respond(request, status)
}
