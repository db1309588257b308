//! What must not leave the machine.

use serde_json::json;

use super::*;

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

#[test]
fn a_secret_refuses_the_push_until_it_is_gone_and_its_earlier_version_stays_home() {
    let (shared, token) = (Shared::folder(), token());
    let one = shared.machine("one");
    begin(&one);
    one.write(
        "src/key.rs",
        format!("// A key.\r\nconst KEY: &str = \"{token}\";\r\n"),
    );
    one.write(".env", "COLOUR=periwinkle\n");
    one.write("binary", [b"\0\xff", token.as_bytes()].concat());
    assert_eq!(
        one.error("push --snapshots", "secret_found"),
        "nothing was pushed, since there may be a secret in .env, binary:1, src/key.rs:2"
    );
    assert!(shared.files("").is_empty());

    one.sh(&format!("belay note {token}; belay check -- cat src/key.rs; belay push; cp .env copy; belay checkpoint; rm -r src .env copy binary"));
    let withheld = one.json("push --snapshots")["withheld"].take();
    assert_eq!(
        Vec::from_iter(items(&withheld).map(|secret| text(&secret["path"]))),
        [".env", "binary", "copy", "src/key.rs"]
    );
    assert_lacks(&shared.contents(), &token);
    assert_lacks(&shared.contents(), "periwinkle");
    shared
        .machine("two")
        .sh("belay pull go; belay fork last ../there");
}

#[test]
fn the_remotes_own_key_an_attachment_and_a_large_file_are_scanned_too() {
    let shared = Shared::folder();
    let one = shared.machine("one");
    begin(&one);
    one.write("own", S3_KEY[1].1);
    one.write("large", format!("{}{}", "\n".repeat(300_000), token()));
    one.write("../plan.md", token());
    one.belay("attach ../plan.md --type plan");
    assert_has(
        &one.error("push --snapshots", "secret_found"),
        "large:300001, own:1, runs/go/plan.md:1",
    );
}

#[test]
fn what_was_committed_before_the_run_or_is_allowed_is_no_secret() {
    let (shared, token) = (Shared::folder(), token());
    let one = shared.machine("one");
    one.sh(&format!(
        "echo {token} > sample; git add .; git commit -qm sample"
    ));
    begin(&one);
    one.sh(&format!(
        "echo more >> sample; mkdir fixtures; echo {token}x > fixtures/key"
    ));
    assert!(
        one.error("push --snapshots", "secret_found")
            .ends_with("in fixtures/key:1")
    );
    one.error("push --snapshots --allow .", "usage");
    let pushed = one.at("fixtures").json("push --snapshots --allow key");
    assert_eq!(
        (&pushed["hasFiles"], &pushed["withheld"]),
        (&json!(true), &json!([]))
    );
}

#[test]
fn a_file_that_git_keeps_only_through_a_program_stays_home_even_unedited() {
    let shared = Shared::folder();
    let one = shared.machine("one");
    one.sh("git config filter.veil.clean 'sed s/periwinkle/veiled/'; git config filter.veil.smudge 'sed s/veiled/periwinkle/'
        echo 'vault filter=veil' > .gitattributes; echo periwinkle > vault; git add .; git commit -qm vault");
    begin(&one);
    assert!(
        one.error("push --snapshots", "secret_found")
            .ends_with("in vault")
    );
    assert!(shared.files("").is_empty());
    assert_eq!(one.json("push --snapshots --allow vault")["hasFiles"], true);
}

#[test]
fn an_environment_file_is_as_secret_under_a_later_name() {
    let shared = Shared::folder();
    let one = shared.machine("one");
    begin(&one);
    one.sh("echo COLOUR=periwinkle > .env; belay checkpoint; mv .env ../; belay push --snapshots; mv ../.env settings");
    assert!(
        one.error("push --snapshots", "secret_found")
            .ends_with("in settings")
    );
    assert_lacks(&shared.contents(), "periwinkle");
}
