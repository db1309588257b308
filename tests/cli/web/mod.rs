//! `belay ui`, over HTTP and in a browser.

mod answers;
mod browser;
mod guard;
mod pages;
mod paging;
pub mod scene;
mod turns;

use crate::checks::{assert_has, declaring, red, text};
use crate::hooks::assert_lacks;
use crate::support::Sandbox;
use crate::support::http::Ui;

impl Sandbox {
    pub fn ui(&self) -> Ui {
        Ui::start(self.belay_command("ui --no-open"))
    }
}

/// Each text between `start` and the next `end`.
fn between<'a>(html: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    html.split(start)
        .skip(1)
        .map(|rest| rest.split_once(end).unwrap().0)
        .collect()
}

/// What a page says, without its markup.
fn words(html: &str) -> String {
    html.split('<')
        .filter_map(|piece| Some(piece.split_once('>')?.1))
        .collect()
}

/// The address of the link with this text.
fn link(html: &str, label: &str) -> Option<String> {
    let (before, _) = html.split_once(&format!("\">{label}</a>"))?;
    let address = before.rsplit_once("href=\"")?.1.replace("&amp;", "&");
    address.split('#').next().map(str::to_owned)
}
