//! What a push and an export leave out.

use serde_json::json;

use super::*;
use crate::hooks::Agent;

const PUSH: &str = "push --remote ../remote";

fn repo() -> Sandbox {
    let repo = Sandbox::repo().without_agents();
    repo.sh(
        "mkdir ../remote; printf '.env\\nmine\\n' > .gitignore; git add .; git commit -qm rules",
    );
    repo
}

#[test]
fn a_private_file_refuses_the_snapshots_and_is_named() {
    for (script, path) in [
        ("echo A=$words > .env; cp .env backup", "backup"),
        ("echo $words > mine; git add -f mine", "mine"),
        ("git update-index --skip-worktree b; echo $words > b", "b"),
        ("echo $words > id_rsa", "id_rsa"),
        (
            r#"echo A=b1234 > .env; printf '\037\213\010%s' "$words" > all"#,
            "all",
        ),
        (
            "echo $words > a.tfstate; echo a.tfstate >> .gitignore
            for i in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16; do
            cat a.tfstate a.tfstate > large; cp large a.tfstate; done",
            "large",
        ),
        (
            "echo A=$words > .env; ln -s work/.env ../plan; belay attach ../plan --type plan",
            "runs/go/plan",
        ),
    ] {
        let repo = repo();
        repo.sh(&format!("belay start go; words='{WORDS}'; {script}"));
        let refusal = repo.error(&format!("{PUSH} --snapshots"), "secret_found");
        assert!(refusal.ends_with(&format!("in {path}")), "{refusal}");
        repo.belay(&format!("{PUSH} --snapshots --allow {path}"));
        assert_has(&unpacked(&repo, "../remote"), WORDS);
    }
}

#[test]
fn work_is_handed_over_without_an_untracked_file_from_before() {
    let repo = repo();
    repo.sh(&format!(
        "echo {WORDS} > logins; belay start go; echo work > new"
    ));
    let pushed = repo.json(&format!("{PUSH} --snapshots"));
    assert_eq!(column(&pushed["withheld"], "path"), ["logins"]);
    assert_eq!(pushed["hasFiles"], true);
    assert_lacks(&unpacked(&repo, "../remote"), WORDS);
    let there = repo.sh("git clone -q . ../clone/work; cd ../clone/work
        belay pull go --remote ~/remote > ~/pulled; belay --run go fork last ../go > /dev/null; ls ../go");
    assert_eq!(there, "a\nb\nnew");
    assert_lacks(&repo.read("../pulled"), "logins");
}

#[test]
fn a_value_of_a_private_file_does_not_enter_the_journal() {
    let (repo, value) = (repo(), "k3Jx9QmZ7vB2nW5tY8");
    repo.write(
        "deploy/.netrc",
        format!("machine example.test account {value}\n"),
    );
    repo.belay("init --yes --agent claude-code");
    let chat = repo
        .chat(Agent::ClaudeCode)
        .asked(&format!("Deploy with {value}"));
    chat.shell(&format!("echo {value} > /dev/null; echo work > a"));
    repo.belay(&format!("checkpoint --goal 'Use {value}' --next Go"));
    repo.belay(&format!("check -- sh -c : {value}"));
    repo.belay(PUSH);
    let sent = unpacked(&repo, "../remote");
    assert_has(&sent, "Deploy with [redacted]");
    assert_lacks(&sent, value);
}

#[test]
fn a_value_of_any_env_file_refuses_the_snapshots_in_any_form() {
    let (random, chosen) = ("k3Jx9QmZ7vB2nW5tY8", "correct-horse7!x");
    for script in [
        format!("echo 'sign({chosen})' > a"),
        "echo 'url/correct-horse7%21x' > a".to_owned(),
        format!("echo 'sign({random})' > a; rm deploy/.env"),
    ] {
        let repo = repo();
        repo.write(".git/info/exclude", "deploy/\n");
        repo.write(
            "deploy/.env",
            format!("SALT={random}\nDB_PASSWORD={chosen}\n"),
        );
        repo.belay("init --yes --agent claude-code");
        let chat = repo.chat(Agent::ClaudeCode).asked(&format!("Use {chosen}"));
        chat.shell(&script);
        let refusal = repo.error(&format!("{PUSH} --snapshots"), "secret_found");
        assert_lacks(&refusal, random);
        repo.belay(PUSH);
        assert_lacks(&unpacked(&repo, "../remote"), chosen);
    }
}

#[test]
fn a_secret_in_the_name_of_a_file_refuses_any_push() {
    let (repo, token) = (repo(), token());
    repo.sh(&format!(
        "belay start go; touch {token}.json; belay checkpoint; rm {token}.json"
    ));
    for flags in ["", "--snapshots"] {
        let refusal = repo.error(&format!("{PUSH} {flags}"), "secret_found");
        assert_has(&refusal, "the file [redacted]");
    }
    assert_lacks(&unpacked(&repo, "../remote"), &token);
    repo.sh(
        "printf '[secrets]\\nallow = [\"*.json\"]' > belay.toml; git add .; git commit -qm allow",
    );
    repo.belay(PUSH);
}

#[test]
fn what_a_file_held_while_git_left_it_alone_stays_home_afterwards() {
    let repo = repo();
    repo.sh(&format!(
        "belay start go; git update-index --skip-worktree b; echo {WORDS} > b; belay checkpoint
        echo for all to see > b; git update-index --no-skip-worktree b"
    ));
    let pushed = repo.json(&format!("{PUSH} --snapshots"));
    assert_eq!(column(&pushed["withheld"], "path"), ["b"]);
    assert_has(&unpacked(&repo, "../remote"), "for all to see");
    assert_lacks(&unpacked(&repo, "../remote"), WORDS);
}

#[test]
fn a_push_takes_a_step_first() {
    let repo = repo();
    repo.sh("belay start go; echo work > a; belay checkpoint; git commit -qam work");
    assert_eq!(repo.json(PUSH)["hasFiles"], true);
    assert_has(
        &unpacked(&repo, "../remote"),
        &repo.sh("git rev-parse HEAD"),
    );
    assert_eq!(repo.json(PUSH)["outcome"], "up_to_date");
}

#[test]
fn an_import_is_redacted_when_it_is_passed_on() {
    let (repo, token) = (repo(), token());
    let bundle = json!({
        "meta": { "slug": "theirs", "state": "archived", "created_at": "2019-05-06", "branch": token },
        "index": { "artifacts": [] },
        "working_notes": format!("Log in with {token}."),
    });
    let git =
        json!({ "head": "1".repeat(40), "branch": "main", "dirty": false, "dirtyHash": null });
    let at = "2019-05-06T07:08:09.000Z";
    let checkpoint = json!({
        "id": "c", "featureCode": "theirs", "phase": "build", "createdAt": at, "trigger": "manual",
        "fingerprint": { "capturedAt": at, "git": git },
        "soft": { "goal": format!("Log in with {token}."), "nextStep": "", "risks": [] },
    });
    repo.write("../theirs.json", bundle.to_string());
    repo.write("../checkpoint.json", checkpoint.to_string());
    repo.belay("import ../theirs.json ../checkpoint.json");
    for command in [
        "report theirs",
        "report theirs --format markdown",
        "report ../theirs.json",
        "export checkpoints",
        "--run theirs export bundle",
    ] {
        let printed = repo.belay(command);
        assert_has(&printed, "Log in with");
        assert_lacks(&printed, &token[4..]);
    }
}
