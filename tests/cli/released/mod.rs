//! What each release stored, which every later one must open whole.
//!
//! An archive here holds a repository with its store, its remotes and its spare copy, as `record.sh` left them under
//! that release, and what that release then printed. It is never changed.

use std::path::Path;

use serde_json::Value;

use crate::checks::assert_has;
use crate::support::Sandbox;

/// Later releases may add fields.
#[track_caller]
fn assert_within(old: &Value, new: &Value) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old
            .iter()
            .for_each(|(key, old)| assert_within(old, &new[key])),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => old
            .iter()
            .zip(new)
            .for_each(|(old, new)| assert_within(old, new)),
        _ => assert_eq!(old, new),
    }
}

/// Each archive, unpacked.
fn releases() -> Vec<Sandbox> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/released");
    let files = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let archives =
        Vec::from_iter(files.filter(|path| path.extension().is_some_and(|end| end == "gz")));
    assert!(!archives.is_empty());
    let unpack = |archive: &std::path::PathBuf| {
        let repo = Sandbox::plain().without_agents();
        repo.with_outer_path()
            .sh(&format!("tar -xzof '{}' -C ..", archive.display()));
        repo
    };
    archives.iter().map(unpack).collect()
}

/// The store is intact, and each step gives the files that it gave under its release.
fn assert_whole(repo: &Sandbox) {
    // It also misses the agent's hooks, which are not in the archive.
    assert_has(&repo.sh("belay doctor || true"), "intact");
    for line in repo.read("../sums").lines() {
        let (step, sum) = line.split_once('\t').unwrap();
        repo.belay(&format!("rewind {step} --exact --yes"));
        assert_eq!(
            repo.sh("cat notes large link 2> /dev/null | cksum"),
            sum,
            "{step}"
        );
    }
}

#[test]
fn the_store_the_remote_and_the_bundle_of_each_release_open_whole() {
    for repo in releases() {
        for line in repo.read("../printed").lines() {
            let (arguments, printed) = line.split_once('\t').unwrap();
            assert_within(&printed.parse().unwrap(), &repo.json(arguments));
        }
        let turn = &repo.json("log --all --turns")[0];
        assert_eq!(turn["prompt"], "Edit the notes");
        assert_eq!(turn["changed"][0]["path"], "notes");
        assert_whole(&repo);
        repo.sh("belay verify runs/archive/done.json --require bytes,inputs,proof --at done; belay check; belay gc
            git clone -q . ../clone/work; cd ../clone/work; belay pull open --remote ~/remote; belay fork last ../fork; diff ../fork/notes ~/notes");
    }
}

/// Release 0.1.0 had neither.
#[test]
fn the_git_remote_and_the_spare_copy_of_each_release_open_whole() {
    let mut releases = releases();
    releases.retain(|repo| repo.exists("../origin.git"));
    assert!(!releases.is_empty());
    for repo in releases {
        repo.sh("git clone -qb open ../origin.git ../clone/work; cd ../clone/work; belay pull open --remote origin
            belay fork last ../fork; diff ../fork/notes ~/notes");
        let turns = repo.at("../clone/work").json("log --all --turns");
        assert_eq!(turns[0]["reply"], "I edited them.");

        repo.sh(r#"cd; rm -rf work; belay recover "$(cat place)" --to work --yes; diff work/notes notes"#);
        assert_whole(&repo);
    }
}

#[test]
fn the_store_of_each_release_is_salvaged_page_by_page() {
    for repo in releases() {
        let database = ".git/belay/journal.sqlite";
        let roots = repo.database();
        roots
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
            .unwrap();
        let sql = "SELECT rootpage FROM sqlite_schema WHERE name = 'journal'";
        let root: u32 = roots.query_row(sql, [], |row| row.get(0)).unwrap();
        drop(roots);
        // The schema, and the page that leads to the journal's others.
        let mut bytes = std::fs::read(repo.path(database)).unwrap();
        for page in [1, root as usize] {
            bytes[(page - 1) * 4096..page * 4096].fill(0);
        }
        repo.write(database, bytes);
        assert_has(&repo.sh("belay doctor || true"), "damaged");

        repo.sh("belay doctor --salvage || true");
        assert_whole(&repo);
    }
}

/// The file is a pass in the form of release 0.1.0, with the digest of its built-in configuration.
#[test]
fn an_old_pass_replays_and_a_difference_from_a_newer_rule_is_named() {
    let repo = Sandbox::repo();
    repo.write("pass.json", include_str!("0.1.0-pass.json"));
    let said = repo.sh("belay replay pass.json || true");
    assert_has(&said, "newer rule");
    assert_has(&said, "2 Decisions in 1 pass: 1 differs");
}
