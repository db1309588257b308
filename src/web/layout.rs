//! The frame of every page: the head, the navigation and the search box.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use belay_records::internal::text::printable;
use maud::{DOCTYPE, Markup, html};

use super::address::{ARCHIVE, FEED, RUNS, SEARCH, TEAM};
use super::parts::{Icon, icon};
use super::request::PageRequest;

/// The title and content of a page, without the frame.
pub struct Page {
    title: String,
    /// The address of the tab that the page belongs to.
    section: &'static str,
    is_live: bool,
    body: Markup,
}

impl Page {
    pub fn new(section: &'static str, title: impl ToString, body: Markup) -> Self {
        Self {
            title: title.to_string(),
            section,
            is_live: false,
            body,
        }
    }

    /// Has the browser poll for the page, and show what has changed.
    pub fn live(self) -> Self {
        Self {
            is_live: true,
            ..self
        }
    }

    pub fn live_if(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }

    /// Puts the page into the frame, and makes the HTTP response.
    pub fn respond(self, request: &PageRequest, status: StatusCode) -> Response {
        let name = &request.state.name;
        let team = request.state.team.as_ref().map(|_| (TEAM, "Team"));
        let tabs = team
            .into_iter()
            .chain([(FEED, "Feed"), (RUNS, "Runs"), (ARCHIVE, "Archive")]);
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · " (name) " · Belay" }
                    link rel="icon" href="icon.svg";
                    link rel="stylesheet" href="style.css";
                    script src="app.js" {}
                }
                body {
                    header.top {
                        a.skip href="#main" { "Skip to the content" }
                        a.brand href=(FEED) { img src="icon.svg" alt="" width="24" height="24"; b { "Belay" } span { (name) } }
                        nav aria-label="Sections" {
                            @for (address, label) in tabs {
                                a href=(address) aria-current=[(address == self.section).then_some("page")] { (label) }
                            }
                        }
                        @if self.section != SEARCH {
                            form.find action=(SEARCH) role="search" {
                                (icon(Icon::Search))
                                input #find type="search" name="q" placeholder="Search" aria-label="Search every run" aria-keyshortcuts="/" maxlength="250" required;
                                kbd aria-hidden="true" { "/" }
                            }
                        }
                        button.quiet #theme type="button" aria-label="Switch between light and dark" title="Light or dark" { (icon(Icon::Theme)) }
                        p #outdated role="alert" hidden { (icon(Icon::Warn)) span { "Not updating, so this may be out of date. Is " code { "belay ui" } " still running?" } }
                        span.unseen #said role="status" {}
                    }
                    main #main tabindex="-1" data-live[self.is_live] { (self.body) }
                }
            }
        };
        (status, Html(finish(document))).into_response()
    }
}

/// Turns a document into text, escaping characters that would reorder or hide the text around them.
pub fn finish(document: Markup) -> String {
    printable(&document.into_string().replace("\r\n", "\n")).into_owned()
}
