//! Files that a step did not capture, and so must not be deleted by going to it.

use serde_json::json;

use crate::hooks::{Agent, hooked_repo};
use crate::support::Sandbox;
use crate::support::files::paths;

/// Makes the steps what release 0.1.0 stored, as far as going back can tell.
fn forget_inventories(repo: &Sandbox) {
    let sql = "DELETE FROM blobs WHERE digest IN
               (SELECT unhex(body ->> '$.inventory.blob') FROM journal WHERE step IS NOT NULL)";
    repo.database().execute(sql, []).unwrap();
}

#[test]
fn the_only_copy_of_a_moved_file_stays_and_is_named() {
    for (before, moving, path) in [
        ("echo rows > app.db", "mv app.db app.sqlite3", "app.sqlite3"),
        (
            "echo rows > app.db",
            "mv app.db new; echo more >> new; rm b",
            "new",
        ),
        ("echo rows > app.db", "mv app.db a", "a"),
        ("echo rows > data/x", "mv data/x x", "x"),
        (
            "echo rows > data/x",
            "mv data kept; echo more >> kept/x; rm b",
            "kept/x",
        ),
        ("echo rows > ../download", "mv ../download x", "x"),
    ] {
        for command in ["undo 2", "rewind 1"] {
            let repo = Sandbox::repo();
            repo.step_after(&format!(
                "printf '*.db\\ndata/\\n' > .gitignore; mkdir data; {before}"
            ));
            repo.step_after(&format!("{moving}; echo new > c"));
            let left = &repo.json(&format!("{command} --yes"))["left"];
            assert_eq!(
                left[0],
                json!({"path": path, "reason": "older"}),
                "{moving}"
            );
            assert!(repo.read(path).starts_with("rows"));
            assert!(repo.exists("b") && !repo.exists("c"));
        }
    }
}

#[test]
fn so_does_one_that_the_person_made_after_the_last_step() {
    let repo = hooked_repo();
    repo.write(".gitignore", "*.db");
    let chat = repo.chat(Agent::ClaudeCode).asked("Rename the database");
    repo.write("app.db", "rows");
    chat.shell("mv app.db app.sqlite3");
    repo.belay("undo last --yes");
    assert_eq!(repo.read("app.sqlite3"), "rows");
}

#[test]
fn a_captured_file_is_moved_back_and_an_unpacked_one_goes() {
    for script in [
        "mv a c",
        "git mv a c; echo edit >> c",
        "mv a c; git checkout -q a",
        "ln a c",
        "touch -t 200101010000 ../old; cp -p ../old c",
        "rm x.db; echo new > c; echo db > x.db",
    ] {
        let repo = Sandbox::repo();
        repo.sh("echo '*.db' > .gitignore; echo db > x.db");
        repo.assert_rewinds(script);
    }
}

const RULE_FILES: [&str; 5] = [
    ".gitignore",
    "d/.gitignore",
    "d/data/.gitignore",
    ".git/info/exclude",
    "../ignore",
];

fn hidden_by(file: &str) -> Sandbox {
    let repo = Sandbox::repo();
    repo.write(file, "*.csv\n.gitignore\n");
    repo.step_after(
        "git config core.excludesFile ~/ignore; mkdir -p d/data; echo mine > d/data/x.csv",
    );
    repo
}

#[test]
fn what_a_rule_hid_stays_once_the_rule_is_gone() {
    for file in RULE_FILES {
        for command in ["undo 2", "rewind 1"] {
            let repo = hidden_by(file);
            repo.step_after(&format!("rm {file}; echo new > c"));
            // As an editor saves it.
            repo.sh("echo saved > ../saved; mv ../saved d/data/x.csv");
            let left = &repo.json(&format!("{command} --yes"))["left"];
            assert_eq!(
                left[0],
                json!({"path": "d/data/x.csv", "reason": "ignored_then"})
            );
            assert!(repo.exists("d/data/x.csv") && !repo.exists("c"), "{file}");
        }
    }
}

#[test]
fn a_step_without_an_inventory_goes_by_the_age_of_files() {
    for file in RULE_FILES {
        let repo = hidden_by(file);
        forget_inventories(&repo);
        repo.sh(&format!(
            "sleep 0.05; rm {file}; echo more >> d/data/x.csv; echo new > c; mv a moved"
        ));
        assert_eq!(
            paths(&repo.json("rewind 1 --yes")["left"])[0],
            "d/data/x.csv"
        );
        assert_eq!(repo.sh("ls; cat d/data/x.csv"), "a\nb\nd\nmine\nmore");
    }
}

#[test]
fn a_newly_ignored_file_is_not_shown_as_deleted() {
    let repo = Sandbox::repo();
    repo.step_after("mkdir out d; echo x | tee x.log gone.log out/new d/kept d/gone; git add d; git commit -qm d");
    repo.sh(
        "printf '*.log\\nout/\\nd/\\n' > .git/info/exclude; rm gone.log d/gone
        git rm -qr --cached d; git commit -qm untracked",
    );
    let kinds = |changed: &serde_json::Value| {
        let describe = |file: &serde_json::Value| format!("{} {}", file["change"], file["path"]);
        Vec::from_iter(changed.as_array().unwrap().iter().map(describe))
            .join(", ")
            .replace('"', "")
    };
    let wanted = "deleted d/gone, skipped d/kept, deleted gone.log, skipped out/new, skipped x.log";
    assert_eq!(kinds(&repo.json("status")["unrecorded"]), wanted);
    repo.step();
    for command in ["show 2", "diff 1 2"] {
        assert_eq!(kinds(&repo.json(command)["changed"]), wanted, "{command}");
    }
    assert_eq!(repo.json("status")["dirty"], false);

    repo.sh("echo later > x.log; belay undo 2 --yes");
    assert_eq!(repo.sh("cat x.log gone.log d/gone"), "later\nx\nx");
}

#[test]
fn the_brief_does_not_call_a_newly_ignored_file_deleted() {
    let repo = Sandbox::repo();
    repo.sh("echo rows > app.db; belay checkpoint --goal Go --next On; echo app.db > .gitignore");
    let brief = repo.belay("resume");
    assert!(
        brief.contains("app.db") && !brief.contains("deleted"),
        "{brief}"
    );
}
