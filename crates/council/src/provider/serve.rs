//! A model server that Belay starts, and stops by dropping it.

use std::fs::File;
use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use belay_platform::ProcessGroup;
use reqwest::Method;
use tokio::time::{Instant, sleep};

use super::http::Client;
use crate::settings::Endpoint;

const POLL: Duration = Duration::from_millis(50);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const LOG_TAIL_BYTES: u64 = 2000;

pub(super) struct Server(ProcessGroup);

impl Server {
    /// Starts the server and waits until it is ready. Returns `None` if one answers already.
    pub async fn start(
        endpoint: &Endpoint,
        client: &Client,
        deadline: Instant,
    ) -> Result<Option<Self>, String> {
        if is_ready(endpoint, client).await {
            return Ok(None);
        }
        let (mut group, log) =
            spawn(&endpoint.serve).map_err(|error| format!("could not be started: {error}"))?;
        while !is_ready(endpoint, client).await {
            if let Ok(Some(status)) = group.leader.try_wait() {
                return Err(format!("ended with {status}: {}", log_tail(&log)));
            }
            if Instant::now() >= deadline {
                return Err(format!(
                    "did not answer at its `base_url` in time: {}",
                    log_tail(&log)
                ));
            }
            sleep(POLL).await;
        }
        Ok(Some(Self(group)))
    }

    pub fn if_running(mut self) -> Option<Self> {
        self.0.is_running().then_some(self)
    }

    pub fn id(&self) -> u32 {
        self.0.leader.id()
    }
}

fn spawn(argv: &[String]) -> io::Result<(ProcessGroup, File)> {
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::NotFound)?;
    let log = tempfile::tempfile()?;
    let mut command = Command::new(super::command::locate(program)?);
    // A relative path in the user's settings must not name a file of the repository under review.
    command
        .args(arguments)
        .current_dir(belay_platform::home_dir().unwrap_or("/".into()));
    command
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?);
    Ok((ProcessGroup::spawn(command)?, log))
}

/// Whether the server answers. While it loads its model, it answers 503.
async fn is_ready(endpoint: &Endpoint, client: &Client) -> bool {
    let Ok(request) = client.request(Method::GET, endpoint, "models") else {
        return false;
    };
    let response = request.timeout(PROBE_TIMEOUT).send().await;
    response.is_ok_and(|response| response.status() != reqwest::StatusCode::SERVICE_UNAVAILABLE)
}

fn log_tail(log: &File) -> String {
    let start = log
        .metadata()
        .map_or(0, |meta| meta.len().saturating_sub(LOG_TAIL_BYTES));
    let mut bytes = vec![0; LOG_TAIL_BYTES as usize];
    let length = belay_platform::read_at(log, &mut bytes, start).unwrap_or(0);
    super::command::last_lines(&bytes[..length])
}
