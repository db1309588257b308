//! What a step costs.

use std::fs;
use std::io::Write;
use std::time::{Duration, Instant};

use crate::measure::{self, race, report};
use crate::repository::{Repository, megabytes};
use crate::watcher::{Watcher, Watchman};

const ROUNDS: usize = 90;

pub fn on_linux() {
    let archive = std::env::var("BELAY_BENCH_LINUX");
    let repository = Repository::of_archive(
        &archive.expect("this part needs the path of Debian's linux-source archive"),
    );
    let files = repository
        .command("git", "ls-files")
        .output()
        .unwrap()
        .stdout;
    report(
        "files",
        files
            .iter()
            .filter(|byte| **byte == b'\n')
            .count()
            .to_string(),
    );
    on_tree(&repository);
}

pub fn on_tree(repository: &Repository) {
    let first = repository.belay("checkpoint");
    let stored = megabytes(&repository.path(".git/belay"));
    let tree = megabytes(&repository.path("")) - megabytes(&repository.path(".git"));
    report(
        "first checkpoint",
        format!("{:.0} ms", first.wall.as_secs_f64() * 1e3),
    );
    report(
        "  store, beside the files",
        format!("{stored:.1} MB of {tree:.0} MB"),
    );

    fs::copy(
        repository.path(".git/index"),
        repository.path(".git/shadow"),
    )
    .unwrap();
    let after_edit = |work: &dyn Fn() -> Duration| {
        repository.edit();
        work()
    };
    repository.enable_hooks();
    let watcher = Watcher::start(repository);
    let git_status = || {
        after_edit(&|| {
            repository
                .git("--no-optional-locks status --porcelain")
                .wall
        })
    };
    let [status, checkpoint, watched, alone, shadow] = race(
        ROUNDS,
        [
            &git_status,
            &|| after_edit(&|| repository.belay("checkpoint").wall),
            &|| watcher.hook_after_edit(),
            &|| {
                repository.hook("PreToolUse", "Bash");
                after_edit(&|| repository.hook("PostToolUse", "Bash").wall)
            },
            &|| after_edit(&|| shadow_commit(repository)),
        ],
    );
    let beside = |time: f64| format!("{time:.1} ms, {:.3}x", time / status);
    report("git status", beside(status));

    report("belay checkpoint", beside(checkpoint));
    report("belay hook, after a tool", beside(watched));
    report("belay hook, with no watcher", beside(alone));
    let steps = repository.output("log --json");
    // A hook exits with 0 even when it fails.
    assert!(steps.matches("iteration-complete").count() >= 2 * ROUNDS);
    report("git add, write-tree, commit-tree", beside(shadow));
    report(
        "peak memory of the watcher",
        format!("{:.0} MB", watcher.peak_megabytes()),
    );
    // In rounds of its own, since Watchman would take a core from the others after each edit.
    let watchman = Watchman::start(repository);
    let [plain, monitored] = race(
        ROUNDS / 3,
        [&git_status, &|| after_edit(&|| watchman.git_status())],
    );
    report(
        "git status, with Watchman",
        format!("{monitored:.1} ms, {:.3}x", monitored / plain),
    );
    let peak = first
        .peak_megabytes
        .max(repository.belay("checkpoint").peak_megabytes);
    report("peak memory of a checkpoint", format!("{peak:.0} MB"));
}

/// What the spare copy adds to the two hooks of a shell command, and what it takes of the disk.
pub fn spare_copy(files: usize) {
    let modules = std::env::var("BELAY_BENCH_NODE_MODULES")
        .expect("this part needs the path of a node_modules folder");
    let [with, without] = [true, false].map(|enabled| {
        let repository = Repository::with_files(files);
        let settings = repository.path("../.config/belay/config.toml");
        fs::create_dir_all(settings.parent().unwrap()).unwrap();
        fs::write(settings, format!("[spare]\nenabled = {enabled}\n")).unwrap();
        repository.enable_hooks();
        repository.belay("checkpoint");
        if enabled {
            let spare: serde_json::Value =
                serde_json::from_str(&repository.output("gc --dry-run --json")).unwrap();
            let spare = spare["spareBytes"].as_f64().unwrap() / 1e6;
            let git =
                megabytes(&repository.path(".git")) - megabytes(&repository.path(".git/belay"));
            report(
                "spare copy of a fresh clone",
                format!("{:.1} KB, {:.2}% of .git", spare * 1e3, spare / git * 100.0),
            );
        }
        fs::write(
            repository.path(".git/info/exclude"),
            ".env\nnotes/\nnode_modules/\n",
        )
        .unwrap();
        fs::write(repository.path(".env"), "REGION=north\n").unwrap();
        fs::create_dir(repository.path("notes")).unwrap();
        (0..20).for_each(|number| {
            fs::write(repository.path(&format!("notes/{number}.md")), "A note\n").unwrap()
        });
        measure::run(
            repository
                .command("cp", "-R")
                .args([&modules, "node_modules"]),
        );
        // A commit leaves loose objects, whose folders are watched one by one.
        for number in 0..20 {
            repository.edit();
            repository.git(&format!(
                "-c user.name=Bench -c user.email=bench@belay.invalid commit -qam {number}"
            ));
        }
        repository
    });
    let both_hooks = |repository: &Repository| {
        let before = repository.hook("PreToolUse", "Bash").wall;
        repository.edit();
        before + repository.hook("PostToolUse", "Bash").wall
    };
    let [with, without] = race(ROUNDS, [&|| both_hooks(&with), &|| both_hooks(&without)]);
    report(
        "both hooks, without a spare copy",
        format!("{without:.1} ms"),
    );
    report(
        "both hooks, with one",
        format!("{with:.1} ms, {:.2}x", with / without),
    );
}

/// What other tools do: a commit from a second index.
fn shadow_commit(repository: &Repository) -> Duration {
    let git = |arguments: &str| {
        let mut git = repository.command("git", arguments);
        let output = git.env("GIT_INDEX_FILE", ".git/shadow").output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    };
    let start = Instant::now();
    git("add -A");
    let tree = git("write-tree");
    git(&format!(
        "-c user.name=Bench -c user.email=bench@belay.invalid commit-tree -m step {tree}"
    ));
    start.elapsed()
}

pub fn large_file(is_packed: bool) {
    const MEBIBYTES: usize = 512;
    let repository = Repository::with_files(1);
    let mut file = fs::File::create(repository.path("large.bin")).unwrap();
    let (mut random, mut chunk) = (fastrand::Rng::with_seed(2), vec![0; 1 << 20]);
    for _ in 0..MEBIBYTES {
        random.fill(&mut chunk);
        file.write_all(&chunk).unwrap();
    }
    repository.git("-c core.compression=0 add large.bin");
    repository.git("-c user.name=Bench -c user.email=bench@belay.invalid commit -qm large");
    if is_packed {
        repository.git("-c core.compression=0 -c pack.window=0 repack -adq");
    }
    repository.belay("checkpoint");
    file.write_all(b"an edit").unwrap();

    for (what, arguments) in [("checkpoint", "checkpoint"), ("rewind", "rewind 1 --yes")] {
        let usage = repository.belay(arguments);
        report(
            &format!("{what} of an edited {MEBIBYTES} MiB file"),
            format!(
                "{:.1} s, peak memory {:.0} MB",
                usage.wall.as_secs_f64(),
                usage.peak_megabytes
            ),
        );
    }
}
