//! A folder with its own HOME and git configuration.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use serde_json::Value;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT};
use tempfile::TempDir;

const BELAY: &str = env!("CARGO_BIN_EXE_belay");
pub const BELAY_HOOK: &str = env!("CARGO_BIN_EXE_belay-hook");
const GIT_CONFIG: &str = "[user]\nname = Test\nemail = test@belay.invalid
[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false
[protocol \"file\"]\nallow = always\n[advice]\ndetachedHead = false\n";

const TOOLS: &str = "bash cat chmod cksum cp diff env find git grep head kill ln ls mkdir mkfifo mount mv rm \
    sed sh sleep sort tail touch tr unshare wc";

const FAILS: &str = r#"fails() { if "$@"; then echo "succeeded: $*" >&2; return 1; fi; }"#;

#[derive(Clone)]
pub struct Sandbox {
    home: Rc<TempDir>,
    pub dir: PathBuf,
    has_outer_path: bool,
    variables: Rc<RefCell<BTreeMap<String, String>>>,
}

impl Sandbox {
    /// An empty folder with no repository.
    pub fn plain() -> Self {
        let_children_take_signals();
        let home = TempDir::with_prefix("belay-test-").unwrap();
        fs::write(home.path().join(".gitconfig"), GIT_CONFIG).unwrap();
        fs::create_dir(home.path().join("bin")).unwrap();
        std::os::unix::fs::symlink(BELAY, home.path().join("bin/belay")).unwrap();
        std::os::unix::fs::symlink(BELAY_HOOK, home.path().join("bin/belay-hook")).unwrap();
        let rewrite = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/support/rewrite.sh");
        std::os::unix::fs::symlink(rewrite, home.path().join("bin/rewrite")).unwrap();
        let dir = home.path().canonicalize().unwrap().join("work");
        fs::create_dir(&dir).unwrap();
        let home = Rc::new(home);
        Self {
            home,
            dir,
            has_outer_path: true,
            variables: Rc::default(),
        }
    }

    /// A repository on `main` whose one commit has `a` and `b`.
    pub fn repo() -> Self {
        let sandbox = Self::plain();
        sandbox.sh("git init -q; echo a > a; echo b > b; git add .; git commit -qm base");
        sandbox
    }

    /// Cuts PATH down to `belay` and a few plain tools, so that `init`, `uninstall` and `doctor`
    /// cannot find a coding agent of this machine.
    pub fn without_agents(mut self) -> Self {
        let outer = std::env::var_os("PATH").unwrap();
        for tool in TOOLS.split_whitespace() {
            let mut found = std::env::split_paths(&outer).map(|dir| dir.join(tool));
            if let Some(path) = found.find(|path| path.is_file()) {
                std::os::unix::fs::symlink(path, self.home.path().join("bin").join(tool)).unwrap();
            }
        }
        self.has_outer_path = false;
        self
    }

    /// For a terminal, whose own programs are not among those few.
    pub fn with_outer_path(&self) -> Self {
        Self {
            has_outer_path: true,
            ..self.clone()
        }
    }

    /// The same sandbox seen from another folder, such as `../clone`.
    pub fn at(&self, dir: &str) -> Self {
        Self {
            dir: self.path(dir),
            ..self.clone()
        }
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.dir.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn without_spare_copy(&self) {
        self.write(
            self.home.path().join(".config/belay/config.toml"),
            "[spare]\nenabled = false\n",
        );
    }

    /// The same sandbox seen from its home folder, which outlives the project.
    pub fn at_home(&self) -> Self {
        Self {
            dir: self.home.path().canonicalize().unwrap(),
            ..self.clone()
        }
    }

    /// For every program that is started from here on.
    pub fn set_variable(&self, name: &str, value: &str) {
        self.variables
            .borrow_mut()
            .insert(name.to_owned(), value.to_owned());
    }

    /// A program with a cleared environment, and `belay` on its PATH.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let home = self.home.path();
        let outer = std::env::var_os("PATH").unwrap();
        let path = [home.join("bin")]
            .into_iter()
            .chain(std::env::split_paths(&outer).filter(|_| self.has_outer_path));
        let mut command = Command::new(program);
        command
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .env_clear();
        command.env("PATH", std::env::join_paths(path).unwrap());
        command
            .env("HOME", home)
            .env("TMPDIR", home)
            .env("TZ", "UTC");
        command.env("GIT_CEILING_DIRECTORIES", home.canonicalize().unwrap());
        command.env("GIT_CONFIG_NOSYSTEM", "1");
        // A watcher's own steps would make the number of steps a matter of timing.
        command.env(
            "BELAY_WATCH",
            std::env::var_os("BELAY_TEST_WATCH").unwrap_or("off".into()),
        );
        command.envs(&*self.variables.borrow());
        command
    }

    /// Runs a script that must succeed, and returns its output without the last line ending.
    ///
    /// In it, `fails COMMAND` asserts that a command fails. `sh -e` ignores the status of
    /// `! COMMAND`, so that is refused anywhere but at the end.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut commands = script.trim_end().rsplit([';', '\n']).skip(1);
        let ignored = commands.find(|command| command.trim_start().starts_with("! "));
        assert_eq!(ignored, None, "this cannot fail; use `fails`");
        let full = format!("{FAILS}\n{script}");
        let output = self.command("sh").args(["-ec", &full]).output().unwrap();
        stdout_of_success(script, &output).trim_end().to_owned()
    }

    /// `belay`, with arguments split as a shell would.
    pub fn belay_command(&self, arguments: &str) -> Command {
        let mut command = self.command(BELAY);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    /// Runs `belay`, which must succeed, and returns what it printed.
    #[track_caller]
    pub fn belay(&self, arguments: &str) -> String {
        stdout_of_success(arguments, &self.belay_command(arguments).output().unwrap())
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.belay(&format!("--json {arguments}"))).unwrap()
    }

    /// Runs `belay`, which must fail with this error code and a hint, and returns the message.
    #[track_caller]
    pub fn error(&self, arguments: &str, code: &str) -> String {
        let output = self
            .belay_command(&format!("--json {arguments}"))
            .output()
            .unwrap();
        let document: Value = serde_json::from_slice(&output.stdout).expect("one JSON document");
        let error = &document["error"];
        assert_eq!(error["code"], code, "{document:#}");
        assert!(!error["hint"].as_str().unwrap().is_empty());
        let is_usage = matches!(code, "usage" | "confirmation_required");
        assert_eq!(output.status.code(), Some(if is_usage { 64 } else { 1 }));
        error["message"].as_str().unwrap().to_owned()
    }

    /// The store's database, for tests that tamper with it.
    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path(".git/belay/journal.sqlite")).unwrap()
    }

    /// Takes a step, and returns its number.
    #[track_caller]
    pub fn step(&self) -> u32 {
        let checkpoint = self.json("checkpoint");
        let id = checkpoint["artifactIds"][0].as_str().unwrap();
        id.strip_prefix("step:").unwrap().parse().unwrap()
    }
}

/// A script's background job starts with SIGINT ignored, and `nohup` ignores SIGHUP. Children inherit
/// that, but not a handler, so this installs one that does what the signal does by default.
fn let_children_take_signals() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [SIGHUP, SIGINT, SIGQUIT] {
            let always = Arc::new(AtomicBool::new(true));
            signal_hook::flag::register_conditional_default(signal, always).unwrap();
        }
    });
}

#[track_caller]
fn stdout_of_success(what: &str, output: &Output) -> String {
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
    assert!(
        output.status.success(),
        "`{what}`: {}\n{stdout}{stderr}",
        output.status
    );
    stdout.into_owned()
}

/// The deadline only keeps a broken test from hanging; no test measures time.
#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_command_that_should_fail_and_succeeds_fails_its_script() {
    for script in [
        "fails true; true",
        "! true; true",
        "true\n  ! true\ntrue",
        "! true",
    ] {
        let outcome = std::panic::catch_unwind(|| Sandbox::plain().sh(script));
        assert!(outcome.is_err(), "{script}");
    }
    assert_eq!(Sandbox::plain().sh("fails false; echo on; ! false"), "on");
}

#[test]
fn children_take_signals_that_were_ignored_when_the_tests_began() {
    const NAME: &str =
        "support::sandbox::children_take_signals_that_were_ignored_when_the_tests_began";
    let folder = Sandbox::plain();
    if std::env::var_os("BELAY_TEST_IGNORES_SIGNALS").is_some() {
        folder.sh("fails sh -c 'kill -INT $$'; fails sh -c 'kill -HUP $$'");
        return;
    }
    let tests = std::env::current_exe().unwrap();
    let script = format!(
        "trap '' INT HUP; BELAY_TEST_IGNORES_SIGNALS=1 '{}' --exact {NAME}",
        tests.display()
    );
    assert!(folder.sh(&script).contains("1 passed"));
}
