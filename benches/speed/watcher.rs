//! What Belay's watcher costs, and Watchman to compare it with.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::measure::{self, race, report};
use crate::repository::Repository;
use crate::repository::program;

const IDLE: Duration = Duration::from_secs(30);

/// The watcher that a repository's hooks have started.
pub struct Watcher<'a> {
    repository: &'a Repository,
    process: u64,
}

/// A Watchman server, and an index of git's that has it as its fsmonitor.
pub struct Watchman<'a> {
    repository: &'a Repository,
    server: Child,
}

impl<'a> Watcher<'a> {
    /// Begins a turn, and waits until the watcher has scanned the tree.
    pub fn start(repository: &'a Repository) -> Self {
        repository.watched_hook("UserPromptSubmit", "");
        let doctor = || {
            let mut doctor = repository.command(&program("belay"), "doctor");
            doctor.env("PATH", repository.path_without_agents());
            String::from_utf8(doctor.env_remove("BELAY_WATCH").output().unwrap().stdout).unwrap()
        };
        assert!(
            (0..30).any(|_| doctor().contains("has recorded")),
            "{}",
            doctor()
        );
        let files = fs::read_dir(repository.path("../.local/state/belay/watchers")).unwrap();
        let lock = files.flatten().find_map(|file| fs::read(file.path()).ok());
        let holder: serde_json::Value = serde_json::from_slice(&lock.unwrap()).unwrap();
        Self {
            repository,
            process: holder["id"].as_u64().unwrap(),
        }
    }

    /// The time of the hook after a tool that has edited one file.
    pub fn hook_after_edit(&self) -> Duration {
        self.repository.watched_hook("PreToolUse", "Bash");
        self.repository.edit();
        self.repository.watched_hook("PostToolUse", "Bash").wall
    }

    /// The first number after `label` in one of the process's files.
    fn figure(&self, file: &str, label: &str) -> f64 {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.process)).unwrap();
        let mut words = text.split_once(label).unwrap().1.split_whitespace();
        words.next().unwrap().parse().unwrap()
    }

    pub fn peak_megabytes(&self) -> f64 {
        self.figure("status", "VmHWM:") * 1024.0 / 1e6
    }
}

impl<'a> Watchman<'a> {
    pub fn start(repository: &'a Repository) -> Self {
        let own =
            |name: &str| format!("--{name}={}", repository.path("../watchman.").display()) + name;
        let mut server = repository.command("watchman", "--foreground --no-save-state");
        server.args(["sockname", "logfile", "statefile", "pidfile"].map(own));
        let server = server
            .stderr(Stdio::null())
            .spawn()
            .expect("this part needs Watchman");
        let watchman = Self { repository, server };
        // Git's own hook for Watchman, with this server in the place of the user's.
        let options = format!("--no-spawn {}", own("sockname"));
        let hook = repository.path(".git/hooks/fsmonitor-watchman.sample");
        let script = fs::read_to_string(&hook).unwrap();
        let script = script
            .replace("'watchman ", &format!("'watchman {options} "))
            .replace(
                "qx/watchman ",
                &format!("qx/watchman {} ", options.replace('/', "\\/")),
            );
        fs::write(hook, script).unwrap();
        let watch = || {
            repository
                .command("watchman", &format!("{options} watch"))
                .arg(repository.path(""))
                .output()
                .unwrap()
        };
        assert!((0..100).any(|_| {
            sleep(Duration::from_millis(50));
            String::from_utf8_lossy(&watch().stdout).contains("inotify")
        }));
        fs::copy(
            repository.path(".git/index"),
            repository.path(".git/monitored"),
        )
        .unwrap();
        // These store Watchman's clock and the untracked cache in the index.
        for _ in 0..3 {
            measure::run(&mut watchman.git("status --porcelain"));
        }
        let marks = watchman.git("ls-files -f").output().unwrap().stdout;
        assert!(
            marks.ends_with(b"\n")
                && marks
                    .split(|byte| *byte == b'\n')
                    .filter(|line| line.starts_with(b"H"))
                    .count()
                    < 10,
            "git does not trust Watchman"
        );
        watchman
    }

    fn git(&self, arguments: &str) -> Command {
        let settings =
            "-c core.fsmonitor=.git/hooks/fsmonitor-watchman.sample -c core.untrackedCache=true";
        let mut git = self
            .repository
            .command("git", &format!("{settings} {arguments}"));
        git.env("GIT_INDEX_FILE", ".git/monitored");
        git
    }

    pub fn git_status(&self) -> Duration {
        measure::run(&mut self.git("--no-optional-locks status --porcelain")).wall
    }
}

impl Drop for Watchman<'_> {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

pub fn idle() {
    let repository = Repository::with_files(50_000);
    repository.enable_hooks();
    let watcher = Watcher::start(&repository);
    watcher.hook_after_edit();
    sleep(Duration::from_secs(2));
    // It has one thread, and this is that thread's time in nanoseconds.
    let busy = || watcher.figure("schedstat", "");
    let before = busy();
    sleep(IDLE);
    let share = (busy() - before) / IDLE.as_nanos() as f64;
    report(
        "an idle watcher",
        format!("{:.3}% of a core", share * 100.0),
    );
    report(
        "its peak memory",
        format!("{:.0} MB", watcher.peak_megabytes()),
    );
}

pub fn large_beside_small() {
    let [small, large] = [5_000, 500_000].map(Repository::with_files);
    let [small, large] = [&small, &large].map(|repository| {
        repository.enable_hooks();
        repository.belay("checkpoint");
        Watcher::start(repository)
    });
    let [few, many] = race(
        300,
        [&|| small.hook_after_edit(), &|| large.hook_after_edit()],
    );
    report(
        "a hook on 5,000 files, then on 500,000",
        format!("{few:.1} ms, then {many:.1} ms, {:.2}x", many / few),
    );
    report(
        "peak memory of that watcher",
        format!("{:.0} MB", large.peak_megabytes()),
    );
}
