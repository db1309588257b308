//! The loopback web server of `belay ui`, and the HTML report, which shares its components.

mod address;
mod ansi;
mod guard;
mod highlight;
mod layout;
mod pages;
mod parts;
mod patch;
mod request;

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Form, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use axum::{Router, middleware};
use belay_history::overview;
use belay_history::repo::Repo;
use belay_records::Slug;
use belay_sync::team::Team;

use self::guard::Guard;
pub use self::pages::standalone_report;
use self::request::{PageRequest, ServerState};
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};

const STYLE: &str = include_str!("assets/style.css");
const ASSETS: [(&str, &str, &str); 3] = [
    ("style.css", "text/css; charset=utf-8", STYLE),
    (
        "app.js",
        "text/javascript; charset=utf-8",
        include_str!("assets/app.js"),
    ),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];
const FORM_LIMIT: usize = 16 << 10;
/// The most pages that are rendered at once.
const WORKERS: usize = 8;

/// A web server that has its port, and is not yet serving.
pub struct Server {
    listener: TcpListener,
    guard: Arc<Guard>,
    state: Arc<ServerState>,
}

impl Server {
    /// Opens the port, or any free one. With `run`, the server's URL leads to that run's page.
    pub fn bind(
        repo: &Repo,
        run: Option<&Slug>,
        team: Option<Team>,
        port: Option<u16>,
    ) -> Outcome<Self> {
        let first_page = run
            .map(|slug| overview::overview_of(repo, slug).map(|_| address::run(slug)))
            .transpose()?
            .or(team.as_ref().map(|_| address::TEAM.to_owned()));
        let port = port.unwrap_or(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            let cause = match error.kind() {
                ErrorKind::AddrInUse => format!("port {port} is in use"),
                _ => format!("port {port} cannot be opened: {error}"),
            };
            Failure::new(
                ErrorCode::Io,
                cause,
                "Choose another with --port, or leave that out to get a free one.",
            )
        })?;
        let guard = Guard::new(
            listener.local_addr()?.port(),
            first_page.unwrap_or_default(),
        )?;
        Ok(Self {
            listener,
            guard: Arc::new(guard),
            state: Arc::new(ServerState::of(repo, team)),
        })
    }

    pub fn url(&self) -> String {
        self.guard.url()
    }

    /// A URL that works once. It is for a browser's command line, which other users of the machine
    /// can read.
    pub fn single_use_url(&self) -> io::Result<String> {
        self.guard.issue_ticket()
    }

    /// Serves until the process ends. The server holds no unsaved state, so any signal may end it.
    pub fn serve(self) -> io::Result<()> {
        let path = |name: &str| format!("/{}/{name}", self.guard.token());
        let mut router = Router::new().route(
            &path(address::ANSWER),
            handler(MethodFilter::POST, pages::answer),
        );
        for (name, page) in pages::ALL {
            router = router.route(
                &path(name),
                handler(MethodFilter::GET, move |request| {
                    Ok(page(request)?.respond(request, StatusCode::OK))
                }),
            );
        }
        for (name, kind, text) in ASSETS {
            router = router.route(&path(name), get(([(CONTENT_TYPE, kind)], text)));
        }
        let router = router
            .fallback(|State(state), uri: Uri| {
                request::respond(state, HashMap::new(), move |request| {
                    Ok(pages::unknown(request, &uri))
                })
            })
            .layer(DefaultBodyLimit::max(FORM_LIMIT))
            .layer(middleware::from_fn_with_state(
                self.guard,
                guard::check_request,
            ))
            .with_state(self.state);
        self.listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(WORKERS)
            .build()?;
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, router).await
        })
    }
}

fn handler(
    method: MethodFilter,
    make: impl Fn(&PageRequest) -> Outcome<Response> + Clone + Send + Sync + 'static,
) -> MethodRouter<Arc<ServerState>> {
    on(method, move |State(state), Form(fields)| async move {
        request::respond(state, fields, make).await.into_response()
    })
}
