//! `belay verify`.

mod archive;
mod attachments;
mod bundles;
mod history;
mod policy;
mod receipts;
mod reports;
mod roles;

use serde_json::Value;

use crate::support::Sandbox;

pub const BUNDLE: &str = "runs/archive/work.json";
pub const CARRIED: &str = "/meta/context/belay/receipts/0";

/// The run `work` on a feature branch, committed and not yet checked. `run` is the check `test`.
pub fn declaring(run: &str) -> Sandbox {
    let repo = Sandbox::repo();
    repo.write("belay.toml", format!("[checks.test]\nrun = '{run}'\n"));
    repo.sh(
        "seq 9 > a; git add .; git commit -qm checks; git checkout -qb feature
        belay start work; belay note careful; echo good >> a; git commit -qam work",
    );
    repo
}

pub fn closed() -> Sandbox {
    let repo = declaring("grep good a");
    repo.sh("belay check; belay close -y");
    repo
}

/// With another HOME, so another key, and no store.
fn clone_of(repo: &Sandbox, options: &str) -> Sandbox {
    let clone = Sandbox::plain();
    clone.sh(&format!(
        "git clone -q {options} 'file://{}' .",
        repo.dir.display()
    ));
    clone
}

/// The report, whose `ok` must agree with the exit status.
#[track_caller]
pub fn verify(repo: &Sandbox, arguments: &str) -> Value {
    let mut command = repo.belay_command(&format!("--json verify {arguments}"));
    let output = command.output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).expect("one JSON document");
    let ok = report["ok"]
        .as_bool()
        .unwrap_or_else(|| panic!("{report:#}"));
    assert_eq!(output.status.code(), Some(i32::from(!ok)), "{report:#}");
    report
}

/// Checks the gravest finding, or with "ok" that there is none.
#[track_caller]
pub fn assert_verdict(repo: &Sandbox, arguments: &str, expected: &str) -> Value {
    let report = verify(repo, arguments);
    let found = report["findings"][0]["code"].as_str().unwrap_or("ok");
    assert_eq!(
        (found, report["ok"] == true),
        (expected, expected == "ok"),
        "{report:#}"
    );
    report
}

/// Of the first receipt.
pub fn state<'a>(report: &'a Value, indicator: &str) -> &'a str {
    report["receipts"][0]["checks"][indicator]["state"]
        .as_str()
        .unwrap()
}

pub fn read_json(repo: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&repo.read(path)).unwrap()
}

/// Sets a value in every stored receipt's row, by an SQLite JSON path.
pub fn edit_stored(repo: &Sandbox, path: &str, value: Value) {
    let sql = "UPDATE journal SET body = json_set(body, ?, json(?))
               WHERE position IN (SELECT position FROM receipts)";
    let edited = repo.database().execute(sql, (path, value.to_string()));
    assert!(edited.unwrap() > 0);
}
