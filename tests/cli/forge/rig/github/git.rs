//! The stand-in's repositories, one for each owner, served by `git http-backend`.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;

use super::super::{Request, Response, wire};
use super::{ACCOUNTS, can_write, token_of};

pub struct Repositories {
    dir: TempDir,
    /// By owner, then by branch.
    heads: BTreeMap<String, BTreeMap<String, String>>,
}

impl Repositories {
    pub fn new() -> Self {
        let repositories = Self {
            dir: TempDir::with_prefix("belay-github-").unwrap(),
            heads: BTreeMap::new(),
        };
        repositories.create("maintainer");
        repositories
    }

    pub fn create(&self, owner: &str) {
        std::fs::create_dir_all(self.dir.path().join(owner).join("app.git")).unwrap();
        self.run(owner, "init -q --bare -b main").unwrap();
    }

    pub fn head(&self, owner: &str, branch: &str) -> Option<String> {
        self.heads.get(owner)?.get(branch).cloned()
    }

    pub fn heads_like(&self, start: &str) -> impl Iterator<Item = (&String, &String)> {
        self.heads["maintainer"]
            .iter()
            .filter(move |(name, _)| name.starts_with(start))
    }

    /// What it printed, if it succeeded.
    pub fn run(&self, owner: &str, arguments: &str) -> Option<String> {
        let mut command = self.git();
        command.current_dir(self.dir.path().join(owner).join("app.git"));
        let output = command.args(arguments.split(' ')).output().unwrap();
        output
            .status
            .success()
            .then(|| String::from_utf8(output.stdout).unwrap().trim().to_owned())
    }

    pub fn read_heads(&mut self, owner: &str) {
        let listed = self
            .run(
                owner,
                "for-each-ref --format=%(refname:lstrip=2):%(objectname) refs/heads",
            )
            .unwrap();
        let pairs = listed.lines().filter_map(|line| line.split_once(':'));
        self.heads.insert(
            owner.to_owned(),
            pairs
                .map(|(name, id)| (name.to_owned(), id.to_owned()))
                .collect(),
        );
    }

    /// Like a private repository's, it gives nothing without a token.
    pub fn serve(&mut self, request: &Request) -> Response {
        let pair =
            BASE64_STANDARD.decode(request.header("authorization").trim_start_matches("Basic "));
        let pair = pair.unwrap_or_default();
        let Some(account) = ACCOUNTS
            .into_iter()
            .find(|account| pair.ends_with(token_of(account).as_bytes()))
        else {
            return Response::error(401, "").with("www-authenticate", "Basic realm=\"GitHub\"");
        };
        let owner = request.path().split('/').nth(1).unwrap();
        if request.target.ends_with("git-receive-pack") && owner != account && !can_write(account) {
            return Response::error(403, "");
        }
        let mut command = self.git();
        command.env("GIT_PROJECT_ROOT", self.dir.path()).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "user"),
            ("REQUEST_METHOD", &request.method),
            ("PATH_INFO", request.path()),
            (
                "QUERY_STRING",
                request.target.split_once('?').unwrap_or_default().1,
            ),
            ("CONTENT_TYPE", request.header("content-type")),
            ("CONTENT_LENGTH", &request.body.len().to_string()),
            ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
            ("GIT_PROTOCOL", request.header("git-protocol")),
        ]);
        let mut child = command
            .arg("http-backend")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(&request.body)
            .unwrap();
        let output = child.wait_with_output().unwrap().stdout;
        let mut body = &output[..];
        let headers = wire::read_headers(&mut body).unwrap();
        if request.is_write() {
            self.read_heads(owner);
        }
        let status = headers
            .get("status")
            .map_or(200, |status| status[..3].parse().unwrap());
        Response {
            status,
            headers,
            body: body.to_vec(),
        }
    }

    fn git(&self) -> Command {
        let mut command = Command::new("git");
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", self.dir.path())
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command.args([
            "-c",
            "user.name=Forge",
            "-c",
            "user.email=forge@belay.invalid",
            "-c",
            "receive.autogc=false",
        ]);
        command
    }
}
