//! `push`, `pull` and a team, on a folder and on real SeaweedFS and PostgreSQL.

/// A test on each kind of remote, of each function named.
macro_rules! on_each_remote {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn folder() {
                super::$name(super::Shared::folder());
            }

            #[test]
            #[ignore = "needs SeaweedFS"]
            fn s3() {
                super::$name(super::Shared::s3());
            }
        }
    )+};
}

mod crashes;
mod damage;
mod git_remote;
mod hand_over;
mod secrets;
mod settings;
mod team;
mod two_machines;
mod workers;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::control::{assert_has, assert_lacks, items, text};
use crate::forge::rig::wire::{self, Request, Response};
use crate::support::services::{self, Database, PASSWORD, S3_KEY};
use crate::support::{Sandbox, wait_until};

type Intercept = Box<dyn FnMut(&Request, &dyn Fn() -> Response) -> Option<Response> + Send>;

/// A bare repository, and a remote for its runs.
pub struct Shared {
    hub: Sandbox,
    /// The lines of the remote's table.
    entry: String,
    pub database: Option<Database>,
    intercept: Arc<Mutex<Option<Intercept>>>,
}

impl Shared {
    pub fn folder() -> Self {
        let hub = Sandbox::repo();
        hub.write(
            "belay.toml",
            "[checks.test]\nrun = 'echo the answer is $(cat answer); grep -q 42 answer'\n",
        );
        hub.sh(
            "git add .; git commit -qm checks; git clone -q --bare . ../work.git; mkdir ../remote",
        );
        let entry = format!("url = '{}'\n", hub.path("../remote").display());
        Self {
            hub,
            entry,
            database: None,
            intercept: Arc::default(),
        }
    }

    /// Behind a proxy, which [`Self::intercept`] steers.
    pub fn s3() -> Self {
        let (shared, (server, url)) = (Self::folder(), services::new_s3_remote());
        let intercept = Arc::clone(&shared.intercept);
        let proxy = wire::serve(move |request| {
            let forward = || wire::send(&server, request).unwrap();
            let intercepted = intercept
                .lock()
                .unwrap()
                .as_mut()
                .map(|intercept| intercept(request, &forward));
            intercepted.unwrap_or_else(|| Some(forward()))
        });
        Self {
            entry: format!("url = '{url}'\nendpoint = 'http://{proxy}'\n"),
            ..shared
        }
    }

    pub fn with_team(self) -> Self {
        Self {
            database: Some(Database::new()),
            ..self
        }
    }

    fn intercept(
        &self,
        intercept: impl FnMut(&Request, &dyn Fn() -> Response) -> Option<Response> + Send + 'static,
    ) {
        *self.intercept.lock().unwrap() = Some(Box::new(intercept));
    }

    /// A clone with a HOME of its own.
    fn machine(&self, name: &str) -> Sandbox {
        let machine = Sandbox::plain().without_agents();
        machine.sh(&format!(
            "git clone -q --no-local {} .",
            self.hub.path("../work.git").display()
        ));
        self.enrol(&machine, name, "60s");
        machine
    }

    /// Adds to the settings that it has.
    pub fn enrol(&self, machine: &Sandbox, name: &str, lease: &str) {
        let own = std::fs::read_to_string(machine.path(CONFIG)).unwrap_or_default();
        let team = self.database.iter().map(|database| {
            format!(
                "[team]\nurl = '{}'\npassword_env = 'TEAM'\nlease = '{lease}'\n",
                database.url()
            )
        });
        machine.write(
            CONFIG,
            format!(
                "machine = '{name}'\n{own}[remotes.shared]\n{}{}",
                self.entry,
                String::from_iter(team)
            ),
        );
        for (name, value) in S3_KEY.into_iter().chain([("TEAM", PASSWORD)]) {
            machine.set_variable(name, value);
        }
    }

    fn sql(&self, statements: &str) -> String {
        self.database.as_ref().unwrap().sql(statements)
    }

    /// Of a folder: the files with `part` in their path, sorted.
    fn files(&self, part: &str) -> Vec<PathBuf> {
        let found = self.hub.sh("find ../remote -type f | sort");
        found
            .lines()
            .filter(|path| path.contains(part))
            .map(|path| self.hub.path(path))
            .collect()
    }

    /// Of a folder: all that it holds, unpacked.
    fn contents(&self) -> String {
        let read = |path: PathBuf| {
            let bytes = std::fs::read(path).unwrap();
            String::from_utf8_lossy(&zstd::decode_all(&bytes[..]).unwrap_or(bytes)).into_owned()
        };
        self.files("").into_iter().map(read).collect()
    }
}

const CONFIG: &str = "../.config/belay/config.toml";

fn change_settings(machine: &Sandbox, from: &str, to: &str) {
    let text = machine.read(CONFIG);
    assert_has(&text, from);
    machine.write(CONFIG, text.replace(from, to));
}

/// The run `go`, on the branch of that name, with an uncommitted answer.
fn begin(machine: &Sandbox) {
    machine.sh("git switch -qc go; belay start go --goal 'Find the answer'; echo 42 > answer; belay checkpoint");
}

fn pull(machine: &Sandbox, name: &str) -> Value {
    machine.json(&format!("pull {name}"))["runs"][0].take()
}

/// The ids of a run's steps.
fn steps(machine: &Sandbox, run: &str) -> Vec<String> {
    items(&machine.json(&format!("--run {run} log")))
        .map(|step| text(&step["id"]).to_owned())
        .collect()
}

/// Bytes that no compression shrinks, and in which no secret is seen.
fn noise(size: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes.iter_mut().for_each(|byte| *byte |= 0x80);
    bytes
}
