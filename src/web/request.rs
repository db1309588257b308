//! A page request: its parameters, and the server's state that it can read.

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

use super::pages::{self, SizeCache};
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};

/// The state that all requests share.
pub struct ServerState {
    pub root: PathBuf,
    pub name: String,
    pub sizes: SizeCache,
    pub team: Option<Team>,
}

/// One request, with its query or form fields.
pub struct PageRequest {
    pub state: Arc<ServerState>,
    fields: HashMap<String, String>,
}

impl ServerState {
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
            sizes: SizeCache::default(),
            team,
        }
    }
}

impl PageRequest {
    /// The trimmed value of a field. An empty field counts as not given.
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

    /// The `skip` field: how many items of a list come before this page.
    pub fn skip(&self) -> Outcome<usize> {
        Ok(self.optional::<u32>("skip")?.unwrap_or(0) as usize)
    }

    /// Opens the repository anew, without creating a store.
    pub fn repo(&self) -> Outcome<Repo> {
        let location = Location {
            dir: self.state.root.clone(),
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

/// Makes the response on a thread of its own, since the libraries block. A failure becomes an error
/// page.
pub async fn respond(
    state: Arc<ServerState>,
    fields: HashMap<String, String>,
    make: impl FnOnce(&PageRequest) -> Outcome<Response> + Send + 'static,
) -> Response {
    let request = PageRequest { state, fields };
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
