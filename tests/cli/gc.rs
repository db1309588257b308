//! `gc`, and how much room a step takes.

use serde_json::json;

use crate::checks::{assert_has, declaring, text};
use crate::faults::noise;
use crate::lifecycle::age_steps;
use crate::support::Sandbox;

const MONTHS: i64 = 24 * 90;

fn stored(repo: &Sandbox) -> u64 {
    repo.database()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    repo.sh("cat $(find .git/belay -type f ! -name '*-shm') | wc -c")
        .trim()
        .parse()
        .unwrap()
}

/// The steps whose `a` is still there.
fn whole(repo: &Sandbox, last: u32) -> Vec<u32> {
    let has = |step: &u32| {
        repo.belay_command(&format!("show {step}:a"))
            .output()
            .unwrap()
            .status
            .success()
    };
    (1..=last).filter(has).collect()
}

#[test]
fn old_anchors_lose_their_files_and_nothing_else_is_lost() {
    let repo = declaring("grep -q good a", "").without_agents();
    repo.sh("echo first > a; belay checkpoint
        echo good once > a; belay check
        echo told > a; belay checkpoint --goal Goal --next Next
        echo good twice > a; belay check
        echo attached > a; belay checkpoint; belay attach a --type plan; belay note Words
        echo plain > a; belay checkpoint
        echo regretted > a; belay rewind 6 --yes
        echo passing > a; belay checkpoint
        echo latest > a; belay checkpoint");
    assert_has(&repo.belay("gc"), "Nothing to thin");
    age_steps(&repo, MONTHS);
    let looks = || repo.sh("belay log --json; belay export receipts; belay resume; belay log -- a");
    let (before, thinned) = (looks(), json!([{ "run": "main", "upTo": 9 }]));
    assert_eq!(
        (
            repo.json("gc --dry-run")["thinned"].take(),
            whole(&repo, 10).len()
        ),
        (thinned.clone(), 10)
    );

    assert_eq!(repo.json("gc")["thinned"], thinned);
    assert_eq!(whole(&repo, 10), [1, 3, 4, 5, 7, 10]);
    assert_eq!(looks(), before);
    assert_has(&repo.belay("log"), "has thinned the steps up to 9");
    assert_has(&repo.belay("show 2"), "Neither git nor the store");
    for command in ["rewind 2", "undo 10", "fork 6 ../fork", "show 9:a"] {
        assert_has(
            &repo.refusal(command, "content_missing"),
            "`belay gc` has thinned step",
        );
    }
    assert_has(&repo.sh("belay bisect test || true"), "Step 5 broke");
    assert_eq!(repo.json("gc")["thinned"], json!([]));
    repo.sh("belay rewind last-green --yes; belay verify --require bytes,inputs,proof");
}

#[test]
fn bisect_names_no_step_where_the_guilty_one_may_be_thinned() {
    let repo = declaring("grep -q good a", "[limits]\nkeep_days = 0");
    repo.sh("echo good > a; belay check; echo bad > a; belay checkpoint; echo worse > a; belay checkpoint; belay gc");
    assert_has(
        &repo.sh("belay bisect test || true"),
        "one of the steps 2 to 3 broke it",
    );
}

#[test]
fn status_warns_before_the_budget_and_the_oldest_steps_go_until_it_is_kept() {
    let (repo, mut rng) = (
        declaring("true", "[limits]\nstore_mib = 6"),
        fastrand::Rng::with_seed(1),
    );
    let mut last = repo.step();
    while repo.json("status")["store"]["nearlyFull"] == false {
        // Both in the database and beside it.
        repo.write(
            "a",
            noise(&mut rng, if last == 2 { 1_100_000 } else { 400_000 }),
        );
        last = repo.step();
    }
    assert!((5 << 20..6 << 20).contains(&stored(&repo)));
    repo.write("a", noise(&mut rng, 1_100_000));
    last = repo.step();
    assert_has(&repo.belay("status"), "`belay gc` thins old steps");

    let collected = repo.json("gc");
    assert!((4 << 20..5 << 20).contains(&stored(&repo)), "{collected}");
    let up_to = collected["thinned"][0]["upTo"].as_u64().unwrap() as u32;
    assert_eq!(
        whole(&repo, last),
        Vec::from_iter([1].into_iter().chain(up_to + 1..=last))
    );
    assert_eq!(repo.json("status")["store"]["nearlyFull"], false);

    repo.write("belay.toml", "[limits]\nstore_mib = 1\n");
    // Today's steps are not given up for nothing.
    assert_has(&repo.sh("! belay gc"), "Over budget");
    assert!(whole(&repo, last).contains(&(up_to + 1)));
    age_steps(&repo, 48);
    repo.sh("! belay gc");
    assert_eq!(whole(&repo, last), [1, last]);
}

#[test]
fn a_kept_step_outlives_both_belays_gc_and_gits() {
    let repo = declaring("true", "[limits]\nkeep_days = 0");
    repo.sh("echo rewritten > a; git commit -qam draft; belay start go; echo 1 > b; belay checkpoint --goal Keep --next Go");
    let then = repo.files();
    repo.sh("echo 2 > a; git commit -qa --amend -m one; belay checkpoint; echo 3 > a; git commit -qa --amend -m two; belay checkpoint
        git reflog expire --expire=now --all; git gc -q --prune=now; belay gc; belay log -- a; belay rewind 2 --yes");
    assert_eq!(repo.files(), then);
}

#[test]
fn a_closed_run_keeps_its_receipts_and_can_be_opened_again() {
    let repo = declaring("cat a b", "[limits]\nkeep_days = 0");
    repo.sh("git switch -qc go; echo draft > a; belay check; echo done > a; git commit -qam done; belay check; belay close --yes");
    assert_eq!(text(&repo.json("gc")["thinned"][0]["run"]), "go");
    repo.sh("fails belay show 1:a; belay verify runs/archive/go.json --require bytes,inputs,proof");
    repo.assert_rewinds("echo draft > a");
}

#[test]
fn what_a_killed_command_left_goes_once_it_is_old() {
    let repo = declaring("true", "");
    repo.step();
    let stray = format!(".git/belay/blobs/00/{}", "0".repeat(64));
    for path in [".git/belay/tmp/old/file", ".git/belay/tmp/new", &stray] {
        repo.write(path, "x");
    }
    repo.sh("touch -t 202001010000 .git/belay/tmp/old; belay gc");
    assert_eq!(
        repo.sh("find .git/belay/tmp .git/belay/blobs -type f"),
        ".git/belay/tmp/new"
    );
}

#[test]
fn a_step_that_edits_one_line_of_20_kb_takes_under_4_kb() {
    const STEPS: u64 = 40;
    let (repo, mut rng) = (Sandbox::repo(), fastrand::Rng::with_seed(1));
    let line = |rng: &mut fastrand::Rng| format!("{:039x}\n", rng.u128(..));
    let mut lines = Vec::from_iter((0..500).map(|_| line(&mut rng)));
    repo.write("a", lines.concat());
    repo.step();
    let before = stored(&repo);
    for _ in 0..STEPS {
        let at = rng.usize(..lines.len());
        lines[at] = line(&mut rng);
        repo.write("a", lines.concat());
        repo.step();
    }
    assert!(
        stored(&repo) - before <= 4000 * STEPS,
        "{}",
        stored(&repo) - before
    );
    assert_eq!(repo.sh("rm a; belay show last:a") + "\n", lines.concat());
}

#[test]
fn no_worktree_makes_the_store_keep_less_than_another_asks_for() {
    let repo = Sandbox::repo();
    repo.sh("for n in 1 2 3; do echo $n > a; belay checkpoint; done; git worktree add -q ../other");
    let other = repo.at("../other");
    other.write("belay.toml", "[limits]\nkeep_days = 0\n");
    assert_eq!(other.json("gc")["versions"], 0);
    other.error("--run main gc", "usage");
}

#[test]
fn limits_that_cannot_be_read_are_not_taken_for_the_defaults() {
    let repo = Sandbox::repo();
    repo.sh("belay checkpoint; git worktree add -q ../other; belay -C ../other checkpoint");
    repo.write("../other/belay.toml", "[limits]\nkeep_days = 365\n[oops\n");
    let error = repo.error("gc", "invalid_config");
    assert_has(&error, "other, belay.toml, line 3");
}

#[test]
fn a_patch_that_lacks_a_thinned_file_is_no_success() {
    let repo = declaring("true", "[limits]\nkeep_days = 0");
    repo.sh("for n in 1 2 3; do echo $n > a; belay checkpoint; done; belay gc; belay diff 1 3");
    assert_has(&repo.sh("! belay diff 2 3 2>&1"), "the patch lacks a,");
    assert_has(&repo.sh("! belay diff 2 3 --json"), "\"missing\": true");
}

#[test]
fn a_thinned_file_is_missed_even_if_the_other_side_is_binary() {
    let repo = declaring("true", "[limits]\nkeep_days = 0");
    repo.sh("for n in 1 2 '\\000'; do printf $n > a; belay checkpoint; done; belay gc");
    for steps in ["2 3", "3 2"] {
        assert_has(
            &repo.sh(&format!("! belay diff {steps} 2>&1")),
            "the patch lacks a,",
        );
    }
}

#[test]
fn the_first_step_after_a_long_break_can_still_be_undone() {
    let repo = declaring("true", "");
    repo.sh("echo old > new; belay checkpoint; echo too > kept; git add kept; git commit -qm kept; echo precious > new; belay checkpoint");
    age_steps(&repo, MONTHS);
    repo.sh(
        "rm new; git rm -q kept; git commit -q --amend --allow-empty -m gone; belay checkpoint
        git reflog expire --expire=now --all; git gc -q --prune=now; belay gc; belay undo 3 --yes",
    );
    assert_eq!(repo.sh("cat new kept"), "precious\ntoo");
}

#[test]
fn a_worktree_that_has_moved_keeps_its_limits() {
    let repo = declaring("true", "[limits]\nkeep_days = 0");
    repo.sh("git worktree add -q ../moving; cd ../moving; printf '[limits]\\nkeep_days = 365' > belay.toml
        for n in 1 2 3; do echo $n > a; belay checkpoint; done; mv ../moving ../moved");
    assert_has(&repo.refusal("gc", "repository"), "worktrees/moving");
    repo.sh("git -C ../moved worktree repair");
    assert_eq!(repo.json("gc")["thinned"], json!([]));
    repo.sh("rm -r ../moved; git worktree prune");
    assert_eq!(repo.json("gc")["thinned"][0]["run"], "moving");
}
