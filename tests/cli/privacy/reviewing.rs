//! What a review keeps from its seats, and what it tells the person.

use serde_json::json;

use super::*;

/// A run begun after `before`, in which `during` and one ordinary edit were done.
fn council(before: &str, during: &str) -> Council {
    let council = Council::new(|_| None);
    add_reading_seat(&council);
    council.sh(&format!(
        "rm lib.rs; words='{WORDS}'; {before}\nbelay start go; echo ordinary edit > a; {during}"
    ));
    council
}

#[test]
fn a_private_file_reaches_no_seat_and_is_named_as_a_gap() {
    let vault = format!("{ENCRYPT}; echo $words > vault/x; git add .; git commit -qm vault");
    let ignoring =
        "printf '.env\\nmine\\nsecrets/\\n' > .gitignore; git add .; git commit -qm rules";
    for (before, during, path) in [
        (&*vault, "echo more >> vault/x", "vault/x"),
        (&vault, "cp vault/x copy", "copy"),
        (&vault, "git mv vault/x moved", "moved"),
        (&vault, "rm .gitattributes; echo more >> vault/x", "vault/x"),
        (ignoring, "echo $words > mine; git add -f mine", "mine"),
        (
            ignoring,
            "echo $words > mine; git add -f mine; git commit -qm x",
            "mine",
        ),
        (ignoring, "echo $words > mine; : > .gitignore", "mine"),
        (ignoring, "echo A=$words > .env; cp .env backup", "backup"),
        (
            ignoring,
            "echo A=$words > .env; sed 's/$/\\r/' .env > copy; echo B=another >> copy",
            "copy",
        ),
        (
            ignoring,
            "echo A=$words > ../outside; ln -s ../outside .env; cat .env > copy",
            "copy",
        ),
        (
            ignoring,
            "printf 'A=%s\\nB=q7Zx4Kw9Lm2Pv8\\n' \"$words\" > .env; mv .env moved",
            "moved",
        ),
        (
            ignoring,
            "mkdir secrets; echo $words > secrets/db; cp secrets/db copy",
            "copy",
        ),
        ("echo $words > logins", "mv logins moved", "moved"),
        ("git update-index --skip-worktree b", "echo $words > b", "b"),
        (
            "git update-index --assume-unchanged b",
            "echo $words > b",
            "b",
        ),
        ("true", "echo $words > id_ed25519", "id_ed25519"),
        ("true", "echo $words > tls.pem", "tls.pem"),
        ("true", "echo $words > .netrc", ".netrc"),
        ("true", "echo \"_auth=$words\" > .npmrc", ".npmrc"),
    ] {
        let council = council(before, during);
        let held = council.review("--models a,reader");
        let read = sent(&council) + &council.read("../read");
        assert_has(&read, "ordinary edit");
        assert!(!read.contains(WORDS), "after `{during}`");
        assert_eq!(
            held.manifest["verdict"]["reasons"],
            json!([format!("not every reviewer saw {path}")]),
            "after `{during}`"
        );
    }
}

#[test]
fn a_private_file_that_is_none_of_the_work_is_named_and_is_no_gap() {
    let vault = format!("{ENCRYPT}; echo $words > vault/x; git add .; git commit -qm vault");
    for (before, during, path) in [
        ("echo $words > logins", "true", "logins"),
        (
            "git update-index --skip-worktree b; echo $words > b",
            "true",
            "b",
        ),
        (&vault, "rm vault/x", "vault/x"),
    ] {
        let council = council(before, during);
        let (_, printed) = council.printed("--models a,reader");
        assert_has(&printed, "PASS");
        assert_has(&printed, &format!("{path} stayed home"));
        assert_lacks(&(sent(&council) + &council.read("../read")), WORDS);
    }
}

#[test]
fn an_untracked_file_from_before_joins_the_change_once_it_is_added() {
    let council = council("echo $words > draft", "true");
    council.review("");
    assert_eq!(council.json("status")["review"]["state"], "fresh");
    council.sh("git add draft");
    assert_eq!(council.json("status")["review"]["state"], "stale");
    council.review("");
    assert_has(&sent(&council), WORDS);
}

#[test]
fn new_files_written_by_hand_are_reviewed_and_stay_in_the_change() {
    let council = Council::new(|_| None);
    for edit in ["echo one > a", "echo two > a"] {
        council.sh(edit);
        assert_eq!(council.review("").manifest["subject"]["files"], 2);
    }

    let council = Council::new(|_| None);
    council.sh("git switch -qc work; echo one > a; git commit -qam work");
    assert_eq!(council.review("").manifest["subject"]["files"], 1);
}

#[test]
fn ordinary_files_that_resemble_private_ones_are_reviewed() {
    let council = council(
        "printf '.env\\nout.txt\\n' > .gitignore; git add .; git commit -qm rules",
        "echo PORT=3000 > .env.example; cp .env.example .env; echo save-exact=true > .npmrc
        printf 'First set\\nPORT=3000\\nthen run it\\n' > README; echo some output > out.txt; cp out.txt golden.txt",
    );
    let held = council.review("");
    assert_eq!(held.ending(), ("complete", 0, "PASS"));
    assert_eq!(held.manifest["subject"]["files"], 5);
}

#[test]
fn a_given_diff_or_document_passes_the_same_screen() {
    let vault = format!(
        "{ENCRYPT}; echo $words > vault/x; echo A=$words > .env; git add .; git commit -qm vault
        git config diff.crypt.textconv cat; echo 'vault/** diff=crypt' >> .git/info/attributes"
    );
    let council = council(
        &vault,
        "echo more >> vault/x; git mv .env moved; echo B=2 >> moved; git diff HEAD > ../all.diff",
    );
    assert_has(&council.read("../all.diff"), WORDS);
    assert_eq!(council.review("--diff ../all.diff").ending().2, "WARN");
    council.refusal("--prompt-file vault/x", "nothing_to_review");
    assert_lacks(&sent(&council), WORDS);
}

#[test]
fn a_secret_in_a_files_name_reaches_no_seat() {
    let council = Council::new(|_| None);
    council.belay("start work");
    council.write("a", "something to review");
    council.write(format!("session-{}.json", token()), "{}");
    assert_eq!(council.review("").ending().2, "WARN");
    assert_has(&sent(&council), "session-[redacted]");
    assert_lacks(&sent(&council), &token());
}

#[test]
fn a_secret_that_the_change_adds_is_shown_to_the_person() {
    let token = token();
    let council = council(
        &format!("echo old {token}x > b; git commit -qam fixture"),
        &format!("printf 'one\\nkey = {token}y\\n' > settings; echo again {token}x >> b"),
    );
    assert_has(
        &council.printed("").1,
        "there may be a secret in settings:2;",
    );
    assert_lacks(&sent(&council), &token);
}

#[test]
fn only_the_default_branch_can_allow_a_file() {
    let allow = "printf '[secrets]\\nallow = [\"*.pem\"]\\n' > belay.toml";
    let own = council("true", &format!("{allow}; echo $words > test.pem"));
    own.review("");
    assert_lacks(&sent(&own), WORDS);

    let allowed = council(
        &format!("{allow}; git add .; git commit -qm allow"),
        "echo $words > test.pem",
    );
    assert_eq!(allowed.review("").ending().2, "PASS");
    assert_has(&sent(&allowed), WORDS);
}

#[test]
fn edits_that_no_seat_can_see_are_a_gap() {
    let submodule = "git clone -q . ../lib; git submodule -q add ../lib lib; git commit -qm lib";
    for (before, during) in [
        (submodule, "echo hidden > lib/a"),
        (submodule, "cd lib; echo hidden > a; git commit -qam hidden"),
        ("git clone -q . lib", "echo hidden > lib/a"),
        ("true", "printf '\\0' > lib"),
        ("true", "head -c 11000000 /dev/zero | tr '\\0' x > lib"),
    ] {
        assert_eq!(
            council(before, during).review("").manifest["verdict"]["reasons"],
            json!(["not every reviewer saw lib"]),
            "after `{during}`"
        );
    }
    let council = council(submodule, "echo hidden > lib/a; git diff > ../all.diff");
    assert_eq!(council.review("--diff ../all.diff").ending().2, "WARN");
}

#[test]
fn the_question_names_all_that_is_sent() {
    let council = council("true", "belay checkpoint --goal Ship --next Review");
    council.set_user_config("");
    let mut command = council.review_command("");
    for name in ["OPENAI", "OPENROUTER"] {
        command.env(format!("{name}_API_KEY"), name);
        command.env(format!("{name}_BASE_URL"), &council.models.url);
    }
    let asked = String::from_utf8(command.output().unwrap().stderr).unwrap();
    for part in ["1 file: a", "prompts", "any file of the project"] {
        assert_has(&asked, part);
    }
    assert!(council.models.calls().is_empty());
}
