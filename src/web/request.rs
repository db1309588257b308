//! One request: its fields, and a workspace of its own.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::rc::Rc;
use std::str::FromStr;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use belay_history::open;
use belay_history::repo::{Location, Repo};
use belay_records::Slug;
use belay_sync::team::Team;

use super::pages::{self, Sizes};
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};

/// What outlives a request.
pub struct Site {
    pub root: PathBuf,
    pub name: String,
    pub sizes: Sizes,
    pub team: Option<Team>,
}

pub struct PageRequest {
    pub site: Arc<Site>,
    fields: HashMap<String, String>,
}

impl Site {
    pub fn of(repo: &Repo, team: Option<Team>) -> Self {
        let name = repo
            .main_root()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Self {
            root: repo.root().to_owned(),
            name,
            sizes: Sizes::default(),
            team,
        }
    }
}

impl PageRequest {
    /// A field that is left empty counts as not given.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.fields
            .get(name)
            .map(|text| text.trim())
            .filter(|text| !text.is_empty())
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Outcome<Option<T>> {
        let parsed = self.text(name).map(str::parse).transpose();
        parsed.map_err(|error| wrong_field(format!("`{name}` is not right: {error}")))
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Outcome<T> {
        self.optional(name)?
            .ok_or_else(|| wrong_field(format!("`{name}` is missing")))
    }

    /// How many to pass over, in a list of pages.
    pub fn skip(&self) -> Outcome<usize> {
        Ok(self.optional::<u32>("skip")?.unwrap_or(0) as usize)
    }

    pub fn repo(&self) -> Outcome<Repo> {
        let location = Location {
            dir: self.site.root.clone(),
            run: None,
        };
        Ok(open::without_creating(&location, Rc::new(()))?)
    }

    /// The run that the request names, in its own worktree.
    pub fn run(&self) -> Outcome<(Slug, Repo)> {
        let slug = self.required("run")?;
        let repo = open::at_run(&self.repo()?, &slug)?;
        Ok((slug, repo))
    }
}

fn wrong_field(cause: String) -> Failure {
    Failure::new(
        ErrorCode::Usage,
        cause,
        "Go back, and correct it or follow a link.",
    )
}

/// On a thread of its own, since the libraries block.
pub async fn answer(
    site: Arc<Site>,
    fields: HashMap<String, String>,
    make: impl FnOnce(&PageRequest) -> Outcome<Response> + Send + 'static,
) -> Response {
    let request = PageRequest { site, fields };
    let made = tokio::task::spawn_blocking(move || {
        make(&request).unwrap_or_else(|failure| pages::failed(&request, &failure))
    });
    made.await.unwrap_or_else(|_| {
        (
            StatusCode::INTERNAL_SERVER_ERROR,
            "Belay could not make this page. Its terminal says why.\n",
        )
            .into_response()
    })
}
