//! One real SeaweedFS and one real PostgreSQL for all the tests of a process, from the folder of
//! programs that BELAY_TEST_SERVICES names.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

pub const S3_KEY: [(&str, &str); 2] = [
    ("AWS_ACCESS_KEY_ID", "test-key-id"),
    ("AWS_SECRET_ACCESS_KEY", "the.secret.of.the.bucket"),
];
pub const PASSWORD: &str = "the.password.of.the.team";
const NOBODY: u32 = 65534;

static S3: LazyLock<(String, Child)> = LazyLock::new(start_s3);
static POSTGRES: LazyLock<(u16, PathBuf, Child)> = LazyLock::new(start_postgres);
static NAMES: AtomicUsize = AtomicUsize::new(0);

pub struct Database {
    pub name: String,
    pub port: u16,
}

/// The server's address, and the URL of a remote on it that is still empty.
pub fn new_s3_remote() -> (String, String) {
    (S3.0.clone(), format!("s3://runs/{}", new_name()))
}

impl Database {
    pub fn new() -> Self {
        let (name, port) = (new_name(), POSTGRES.0);
        Self {
            name: "postgres".to_owned(),
            port,
        }
        .sql(&format!("CREATE DATABASE {name}"));
        Self { name, port }
    }

    pub fn url(&self) -> String {
        format!("postgres://team@127.0.0.1:{}/{}", self.port, self.name)
    }

    /// That of the authority which signed the server's, for `localhost`.
    pub fn certificate(&self) -> PathBuf {
        POSTGRES.1.join("authority.crt")
    }

    pub fn sql(&self, statements: &str) -> String {
        let mut psql = Command::new(program("psql"));
        succeed(psql.env_clear().env("PGPASSWORD", PASSWORD).args([
            &self.url(),
            "-XqAt",
            "-c",
            statements,
        ]))
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

fn new_name() -> String {
    format!("test_{}", NAMES.fetch_add(1, Ordering::SeqCst))
}

fn program(name: &str) -> PathBuf {
    Path::new(
        &std::env::var_os("BELAY_TEST_SERVICES").expect("BELAY_TEST_SERVICES, as .ci/run sets it"),
    )
    .join(name)
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout)
        .unwrap()
        .trim_end()
        .to_owned()
}

/// In a new folder, and not as root, which PostgreSQL refuses.
fn shell_in(dir: &Path, script: &str) -> Command {
    let (mut command, path) = (
        Command::new("sh"),
        format!("{}:/usr/bin:/bin", program("").display()),
    );
    command
        .args(["-c", script])
        .current_dir(dir)
        .env_clear()
        .env("PATH", path)
        .env("HOME", dir)
        .envs(S3_KEY);
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(dir, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
    }
    command
}

/// The keeper's input ends with this process, however that ends.
fn keep(dir: &Path, server: &str, stop: &str, mut is_up: Command) -> Child {
    let script = format!(r#"{server} > log 2>&1 & read -r _; {stop}; wait; rm -rf "$HOME""#);
    let keeper = shell_in(dir, &script)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let answers = |_| {
        std::thread::sleep(Duration::from_millis(100));
        is_up.output().unwrap().status.success()
    };
    assert!(
        (0..1200).any(answers),
        "{:?}",
        std::fs::read_to_string(dir.join("log"))
    );
    keeper
}

fn start_s3() -> (String, Child) {
    let dir = tempfile::TempDir::with_prefix("belay-s3-").unwrap().keep();
    let names = ["s3", "master", "volume", "filer"]
        .map(|part| [format!("{part}.port"), format!("{part}.port.grpc")])
        .concat();
    let listeners = Vec::from_iter(
        names
            .iter()
            .map(|_| TcpListener::bind("127.0.0.1:0").unwrap()),
    );
    let ports = Vec::from_iter(
        listeners
            .into_iter()
            .map(|listener| listener.local_addr().unwrap().port()),
    );
    let options = String::from_iter(
        names
            .iter()
            .zip(&ports)
            .map(|(name, port)| format!(" -{name}={port}")),
    );
    let sockets = String::from_iter(
        ports
            .iter()
            .map(|port| format!(" /tmp/seaweedfs-*-{port}.sock")),
    );
    let server = format!(
        "weed server -dir=. -ip=127.0.0.1 -s3 -s3.port.iceberg=0 -master.peers=none -master.telemetry=false \
         -master.volumeSizeLimitMB=1024 -volume.max=20 -volume.minFreeSpace=0{options}"
    );
    let address = format!("127.0.0.1:{}", ports[0]);
    let is_up = format!(
        "s3() {{ curl -sf --aws-sigv4 aws:amz:us-east-1:s3 -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY -H x-amz-content-sha256:UNSIGNED-PAYLOAD -X PUT \"$@\"; }}
         s3 http://{address}/runs; s3 -d up http://{address}/runs/up"
    );
    let keeper = keep(
        &dir,
        &server,
        &format!("kill -9 $!; rm -f{sockets}"),
        shell_in(&dir, &is_up),
    );
    (address, keeper)
}

fn start_postgres() -> (u16, PathBuf, Child) {
    let (dir, port) = (
        tempfile::TempDir::with_prefix("belay-pg-").unwrap().keep(),
        free_port(),
    );
    let certify = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2";
    succeed(&mut shell_in(
        &dir,
        &format!(
            "set -e; echo {PASSWORD} > password
             initdb -D data -U team -A scram-sha-256 --pwfile=password -E UTF8 --no-locale --no-sync
             {certify} -subj /CN=authority -keyout authority.key -out authority.crt
             {certify} -subj /CN=localhost -CA authority.crt -CAkey authority.key -keyout data/server.key -out data/server.crt \
                 -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
             chmod 600 data/server.key"
        ),
    ));
    let server = format!("postgres -D data -h 127.0.0.1 -p {port} -k '' -F -l");
    let keeper = keep(
        &dir,
        &server,
        "kill -s QUIT $!",
        shell_in(
            &dir,
            &format!("pg_isready -h 127.0.0.1 -p {port} -U team -d postgres"),
        ),
    );
    (port, dir, keeper)
}
