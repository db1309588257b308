//! The team's feed and search, on a real PostgreSQL.

use std::process::Stdio;

use serde_json::json;

use super::*;
use crate::support::http::Ui;

const HOSTILE: &str = "100% '); DROP SCHEMA belay; -- <script>alert(1)</script> \u{1b}[31m ÉCOLE";

#[test]
#[ignore = "needs PostgreSQL"]
fn the_feed_search_and_page_show_every_repository_and_machine() {
    let shared = Shared::folder().with_team();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    two.sh("git remote set-url origin ../other.git; echo 0 > answer");
    two.belay(&format!(
        "start mend --goal {}",
        shlex::try_quote(HOSTILE).unwrap()
    ));
    two.sh("belay check || true");
    // Both find the database without its tables.
    for mut push in [&one, &two].map(|machine| {
        machine
            .belay_command("push")
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    }) {
        assert!(push.wait().unwrap().success());
    }
    one.sh("git add .; git commit -qm answer; belay check; belay note 'A_note on retries'; belay push; belay push");

    let nowhere = one.at("..");
    let feed = nowhere.json("next --team");
    let row = |run: &Value| {
        ["repository", "run", "machine"]
            .map(|key| text(&run[key]))
            .join(" ")
            + " "
            + text(&run["view"]["reason"])
    };
    assert_eq!(
        Vec::from_iter(items(&feed["runs"]).map(row)),
        ["work go one converged", "other mend two check_failed"]
    );
    assert_lacks(
        &shared.sql("SELECT card FROM belay.runs"),
        one.dir.to_str().unwrap(),
    );
    assert_eq!(
        items(&nowhere.json("next --team --mine")["runs"]).count(),
        1
    );
    let printed = nowhere.belay("next --team");
    assert_has(&printed, "other · pushed");
    assert_lacks(&printed, "\u{1b}");

    let hits = |words: &str| {
        let output = nowhere
            .belay_command(&format!("--json search --team {words}"))
            .output()
            .unwrap();
        let found: Value = serde_json::from_slice(&output.stdout).unwrap();
        Vec::from_iter(
            items(&found["hits"])
                .map(|hit| ["machine", "kind"].map(|key| text(&hit[key])).join(" ")),
        )
        .join(", ")
    };
    assert_eq!(hits("RETRIES a_note"), "one note");
    assert_eq!(hits("école 100% \"');\""), "two goal");
    assert_eq!(
        [
            hits("n_te"),
            hits("A%note"),
            hits("retries --run mend"),
            hits("retries --agent codex")
        ],
        [""; 4]
    );
    assert_eq!(hits("grep --since 1h --limit 1"), "one command");

    let ui = Ui::start(one.belay_command("ui --team --no-open"));
    assert!(ui.url.ends_with("/team"));
    for page in [ui.page("team"), ui.page("search?q=alert")] {
        assert_has(&page, "&lt;script&gt;");
        assert_has(&page, "other");
        assert_lacks(&page, "<script>alert");
    }
    shared.sql("UPDATE belay.runs SET card = '{}' WHERE name = 'mend'");
    assert_eq!(nowhere.json("next --team")["unread"], json!(["other mend"]));
    assert_has(&ui.page("team"), "Not shown");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_verified_and_a_wrong_password_or_newer_tables_are_refused() {
    let shared = Shared::folder().with_team();
    let (one, database) = (shared.machine("one"), shared.database.as_ref().unwrap());
    begin(&one);
    let (name, certificate) = (
        format!("/{}'", database.name),
        format!("&sslrootcert={}'", database.certificate().display()),
    );
    change_settings(&one, &name, &format!("/{}?sslmode=require'", database.name));
    assert_has(
        &one.error("next --team", "remote_unreachable"),
        "UnknownIssuer",
    );
    change_settings(&one, "require'", &format!("require{certificate}"));
    assert_has(
        &one.error("next --team", "remote_unreachable"),
        "not valid for name",
    );
    change_settings(&one, "@127.0.0.1", "@localhost");
    one.belay("push");

    one.set_variable("TEAM", "wrong");
    assert_has(
        &one.error("next --team", "remote_denied"),
        "password authentication failed",
    );
    one.set_variable("TEAM", PASSWORD);
    let before = shared.sql("INSERT INTO belay.migrations VALUES (2); SELECT * FROM belay.runs");
    one.belay("checkpoint");
    assert_has(&one.error("push", "remote_newer"), "version 2");
    assert_eq!(shared.sql("SELECT * FROM belay.runs"), before);

    // All that it held can be pushed again.
    shared.sql("DROP SCHEMA belay CASCADE");
    one.sh("belay push; belay search --team answer");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_feed_follows_a_run_that_is_pushed_anew() {
    let shared = Shared::folder().with_team();
    let one = shared.machine("one");
    begin(&one);
    one.sh("belay push; belay note more; belay push; belay check; belay push");
    shared
        .files("/runs/go/")
        .iter()
        .for_each(|file| std::fs::remove_file(file).unwrap());
    one.sh("echo 41 > answer; fails belay check; belay push");
    assert_eq!(
        one.json("next --team")["runs"][0]["view"]["reason"],
        "check_failed"
    );
}
