//! A flipped byte, which `doctor` finds and salvages around.

use std::fs;

use super::*;

const DATABASE: &str = ".git/belay/journal.sqlite";
const STEPS: u32 = 6;

fn version(step: u32) -> String {
    String::from_iter(
        (0..60).map(|line| format!("line {line} of {}\n", if line == 30 { step } else { 0 })),
    )
}

/// Every step has a goal and its own version of `a`; all of it is in the database's own file.
fn recorded() -> Sandbox {
    let repo = repo();
    for step in 1..=STEPS {
        repo.write("a", version(step));
        repo.belay(&format!("checkpoint --goal goal-{step} --next Go"));
    }
    repo.sh("belay note words; belay check");
    repo.database()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    repo
}

fn flip(repo: &Sandbox, path: &str, place: impl FnOnce(&[u8]) -> usize) {
    let mut bytes = fs::read(repo.path(path)).unwrap();
    let at = place(&bytes);
    bytes[at] ^= 0x04;
    repo.write(path, bytes);
}

/// In every copy, since a page's free space may hold an old one.
fn flip_text(repo: &Sandbox, text: &str) {
    let bytes = fs::read(repo.path(DATABASE)).unwrap();
    let places = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(text.as_bytes()));
    places.for_each(|at| flip(repo, DATABASE, |_| at));
}

/// The last step is remembered in an extended attribute, where the file system has them.
fn has_marker(repo: &Sandbox) -> bool {
    rustix::fs::getxattr(&repo.dir, "user.belay", &mut [0_u8; 0]).is_ok()
}

fn names(salvaged: &serde_json::Value, step: u32) -> bool {
    items(&salvaged["damagedSteps"]).any(|steps| {
        (steps["first"].as_u64()..=steps["last"].as_u64()).contains(&Some(step.into()))
    })
}

fn is_well(repo: &Sandbox) -> bool {
    repo.belay_command("doctor")
        .output()
        .unwrap()
        .status
        .success()
}

/// The steps whose `a` comes back. None comes back wrong.
fn restorable(repo: &Sandbox) -> Vec<u32> {
    let comes_back = |step: &u32| {
        let shown = repo
            .belay_command(&format!("--run main show {step}:a"))
            .output()
            .unwrap();
        assert_ne!(shown.status.code(), Some(101), "{shown:?}");
        assert!(
            !shown.status.success() || shown.stdout == version(*step).as_bytes(),
            "{step}"
        );
        shown.status.success()
    };
    (1..=STEPS).filter(comes_back).collect()
}

#[track_caller]
fn assert_goes_on(repo: &Sandbox) {
    repo.sh("belay checkpoint; echo new > a; belay check; belay status; belay resume; belay log; belay gc; belay rewind last-green --yes");
    assert_intact(repo);
}

#[test]
fn a_changed_step_is_found_and_only_that_step_is_lost() {
    let repo = recorded();
    flip_text(&repo, "goal-3");
    assert_has(
        &repo.sh("belay doctor || true"),
        "a row of `journal` has changed",
    );
    let printed = repo.belay("doctor --salvage");
    assert_has(&printed, "step 3 of main cannot be restored whole");
    assert_eq!(restorable(&repo), [1, 2, 4, 5, 6]);
    assert_has(&repo.belay("log"), "lost to damage");
    repo.refusal("rewind 3", "store_damaged");
    assert_eq!(repo.json("status")["checks"][0]["state"], "passed");
    assert_eq!(
        repo.sh("grep -lc coal-3 .git/belay/damaged/*/journal.sqlite | wc -l")
            .trim(),
        "1"
    );
    repo.sh("mkdir ../remote; belay push --remote ../remote; git clone -q . ../other/work; belay -C ../other/work pull main --remote $HOME/remote");
    assert_goes_on(&repo);
}

#[test]
fn a_changed_path_is_never_restored() {
    let repo = recorded();
    let sql = "UPDATE files SET path = CAST('b' AS BLOB) WHERE since = 2";
    repo.database().execute(sql, []).unwrap();
    for command in ["rewind 2", "undo 2", "undo 3", "fork 2 ../fork"] {
        repo.refusal(command, "store_damaged");
    }
    assert!(!is_well(&repo));
}

#[test]
fn a_damaged_file_that_is_still_on_the_disk_is_stored_again() {
    let repo = recorded();
    repo.write("large", noise(&mut rng(), 1_100_000));
    repo.step();
    for folder in ["blobs", "output"] {
        flip(
            &repo,
            &repo.sh(&format!("find .git/belay/{folder} -type f")),
            |bytes| bytes.len() / 2,
        );
    }
    assert!(!is_well(&repo));
    let salvaged = repo.json("doctor --salvage")["salvaged"].take();
    assert_eq!(
        (
            &salvaged["lostBlobs"],
            &salvaged["lostOutput"],
            &salvaged["damagedSteps"][0]["first"]
        ),
        (&1.into(), &1.into(), &7.into())
    );
    repo.assert_rewinds("rm large");
    assert_eq!(restorable(&repo).len(), STEPS as usize);
}

#[test]
fn a_damaged_header_or_definition_or_run_loses_no_step() {
    let pristine = recorded();
    let bytes = fs::read(pristine.path(DATABASE)).unwrap();
    let uid: String = pristine
        .database()
        .query_row("SELECT uid FROM runs", [], |row| row.get(0))
        .unwrap();
    for words in [
        "SQLite format",
        "TABLE journal",
        "checkpoint TEXT",
        "INDEX journal_by_step",
        &uid,
    ] {
        pristine.sh("rm -f .git/belay/journal.sqlite*");
        pristine.write(DATABASE, &bytes);
        flip_text(&pristine, words);
        assert!(!is_well(&pristine), "{words}");
        assert_eq!(
            pristine.json("doctor --salvage")["salvaged"]["steps"],
            STEPS,
            "{words}"
        );
        assert_eq!(restorable(&pristine).len(), STEPS as usize, "{words}");
    }
}

#[test]
fn a_lost_receipt_leaves_no_check_green() {
    let repo = declaring("test -e ../works", "").without_agents();
    repo.sh("fails belay check; touch ../works; ! belay check");
    let sql = "UPDATE journal SET body = '{' WHERE position = (SELECT min(position) FROM receipts)";
    repo.database().execute(sql, []).unwrap();
    assert_eq!(repo.json("doctor --salvage")["salvaged"]["lostEntries"], 1);
    assert_has(
        text(&repo.json("status")["checks"][0]["summary"]),
        "salvaged since",
    );
}

#[test]
fn a_store_that_is_well_is_left_alone() {
    let repo = recorded();
    assert!(
        repo.json("doctor --salvage")["salvaged"].is_null() && !repo.exists(".git/belay/damaged")
    );
}

#[test]
fn any_flipped_byte_is_found_or_harmless_and_the_store_goes_on() {
    let (repo, mut rng, mut outcomes) = (recorded(), rng(), [0; STEPS as usize + 2]);
    let view = || {
        repo.sh("belay log --json; belay status | sed 1q; belay resume --json | grep -v brief; belay export receipts")
    };
    repo.sh("cp -a .git/belay ../pristine");
    let before = view();
    for _ in cases(8) {
        repo.sh("rm -r .git/belay; cp -a ../pristine .git/belay");
        repo.write("a", version(STEPS));
        // The root folder remembers the steps of the last case.
        let _ = rustix::fs::removexattr(&repo.dir, "user.belay");
        let mut place = 0;
        // Most of so small a database is zeroes that nothing reads.
        flip(&repo, DATABASE, |bytes| {
            place = std::iter::repeat_with(|| rng.usize(..bytes.len()))
                .find(|at| bytes[*at] != 0)
                .unwrap();
            place
        });
        let whole = restorable(&repo).len();
        if is_well(&repo) {
            assert_eq!((whole, view()), (STEPS as usize, before.clone()), "{place}");
            outcomes[STEPS as usize + 1] += 1;
        } else if !repo.sh("belay doctor || true").contains("Upgrade belay") {
            let salvaged = repo.json("doctor --salvage")["salvaged"].take();
            let left = restorable(&repo);
            assert!(
                (1..=STEPS).all(|step| left.contains(&step) || names(&salvaged, step)),
                "{place}: {left:?} {salvaged}"
            );
            outcomes[left.len()] += 1;
            assert_goes_on(&repo);
        }
    }
    println!("flips, by how many steps were salvaged, and then the harmless: {outcomes:?}");
}

#[test]
fn what_a_lost_step_knew_is_not_guessed() {
    let repo = repo();
    repo.sh("belay start only; belay note Words; belay start go; echo 1 > a; belay rewind 1 --yes; echo 2 > a; belay rewind 1 --yes; git commit -q --allow-empty -m on");
    repo.database()
        .execute(
            "UPDATE journal SET body = '{' WHERE step = 4 OR step = 1 AND run = 1",
            [],
        )
        .unwrap();
    assert_eq!(
        repo.json("doctor --salvage")["salvaged"]["lostRuns"][0],
        "only"
    );
    assert_has(
        &repo.refusal("rewind before-rewind", "store_damaged"),
        "step 4",
    );
    assert_has(&repo.refusal("rewind 2", "store_damaged"), "other people's");
    assert_eq!(
        repo.sh("belay rewind 2 --exact --yes > /dev/null; cat a"),
        "1"
    );
}

#[test]
fn a_file_that_the_latest_step_has_lost_is_found() {
    let repo = recorded();
    repo.database()
        .execute("DELETE FROM blobs WHERE size > 700", [])
        .unwrap();
    assert_has(
        &repo.sh("! belay doctor"),
        "the latest step of main lacks a",
    );
}

#[test]
fn no_page_takes_others_with_it() {
    let repo = repo();
    let steps = 40;
    repo.sh(&format!(
        "n=0; while [ $n -lt {steps} ]; do n=$((n + 1)); echo $n > a; belay checkpoint; done"
    ));
    let database = repo.database();
    database
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    let root = "SELECT rootpage FROM sqlite_schema WHERE name = 'journal'";
    let root: u32 = database.query_row(root, [], |row| row.get(0)).unwrap();
    drop(database);
    let pristine = fs::read(repo.path(DATABASE)).unwrap();
    let page = |number: u32| (number as usize - 1) * 4096..number as usize * 4096;
    assert_eq!(pristine[page(root).start], 5, "it leads to other pages");
    let holds = |words: &[u8]| {
        let mut pages = (1..).zip(pristine.chunks(4096));
        let holding = pages.find(|(_, page)| page.windows(words.len()).any(|at| at == words));
        holding.unwrap().0
    };
    for wiped in [1, 2, root, holds(b"CREATE TABLE journal")] {
        let mut bytes = pristine.clone();
        bytes[page(wiped)].fill(0);
        repo.sh("rm -f .git/belay/journal.sqlite*");
        repo.write(DATABASE, bytes);
        let salvaged = repo.json("doctor --salvage")["salvaged"].take();
        assert_eq!(
            (
                &salvaged["steps"],
                &salvaged["lostEntries"],
                items(&salvaged["damagedSteps"]).count()
            ),
            (&steps.into(), &0.into(), 0),
            "page {wiped}"
        );
        assert_eq!(repo.sh("belay show 20:a"), "20");
    }
}

#[test]
fn a_store_that_was_vacuumed_by_hand_is_salvaged_too() {
    let repo = recorded();
    repo.database()
        .execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    flip_text(&repo, "goal-3");
    repo.belay("doctor --salvage");
    assert_eq!(restorable(&repo), [1, 2, 4, 5, 6]);
}

#[test]
#[ignore = "needs extended attributes"]
fn steps_that_a_damaged_log_has_lost_leave_a_mark() {
    let repo = recorded();
    repo.sh("echo lost > a; belay checkpoint; echo lost too > a; belay checkpoint");
    assert!(has_marker(&repo), "TMPDIR has no extended attributes");
    flip(&repo, ".git/belay/journal.sqlite-wal", |_| 100);
    assert_has(&repo.sh("! belay doctor"), "lacks the last step taken here");
    repo.sh("belay checkpoint; belay checkpoint");
    assert_eq!(repo.belay("log").matches("after lost steps").count(), 1);
}

#[test]
#[ignore = "needs extended attributes"]
fn a_backup_that_was_put_back_is_told_what_it_lacks() {
    let repo = recorded();
    repo.sh("cp -a .git/belay ../backup; belay checkpoint; belay checkpoint; rm -r .git/belay; cp -a ../backup .git/belay");
    assert!(has_marker(&repo), "TMPDIR has no extended attributes");
    assert!(!is_well(&repo));
    assert_has(
        &repo.belay("doctor --salvage"),
        "steps 7 to 8 of main cannot",
    );
    assert_eq!(repo.step(), 9);
}

#[test]
fn a_database_that_was_cut_short_is_salvaged_with_its_log_and_says_that_more_may_be_lost() {
    let repo = recorded();
    repo.write("large", noise(&mut rng(), 900_000));
    repo.sh("belay checkpoint; n=0; while [ $n -lt 20 ]; do n=$((n + 1)); belay checkpoint; done");
    repo.database()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    repo.sh("belay note late");
    let file = fs::File::options().write(true).open(repo.path(DATABASE));
    file.unwrap().set_len(50 * 4096).unwrap();
    let salvaged = repo.json("doctor --salvage")["salvaged"].take();
    assert_eq!(salvaged["mayHaveLostMore"], true, "{salvaged}");
    let left = restorable(&repo);
    assert!(
        !left.is_empty() && (1..=STEPS).all(|step| left.contains(&step) || names(&salvaged, step)),
        "{left:?} {salvaged}"
    );
    assert_goes_on(&repo);
}

#[test]
fn a_rewind_stores_a_file_again_before_it_destroys_the_only_good_copy() {
    let repo = repo();
    repo.step();
    repo.write("large", noise(&mut rng(), 1_100_000));
    repo.write("a", version(1));
    let (_, files) = (repo.step(), repo.files());
    flip(&repo, &repo.sh("find .git/belay/blobs -type f"), |bytes| {
        bytes.len() / 2
    });
    let sql = "UPDATE blobs SET data = x'00' WHERE size = ?";
    assert_eq!(
        repo.database().execute(sql, [version(1).len() as u32]),
        Ok(1)
    );
    repo.sh("belay rewind 1 --yes; test ! -e large; belay rewind before-rewind --yes");
    assert_eq!(repo.files(), files);
}

#[test]
fn losing_the_log_does_not_lose_a_failure() {
    let repo = declaring("test ! -e ../broken", "").without_agents();
    repo.belay("check");
    repo.database()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    repo.sh("touch ../broken; fails belay check; rm -f .git/belay/journal.sqlite-wal");
    assert_eq!(repo.json("status")["checks"][0]["state"], "flaky");
}

#[test]
fn a_receipt_that_is_lost_with_its_key_leaves_no_check_green() {
    let repo = declaring("test -e ../works", "").without_agents();
    repo.sh("fails belay check; touch ../works; ! belay check");
    let first = "WHERE position = (SELECT min(position) FROM receipts)";
    let sql =
        format!("UPDATE journal SET body = '{{' {first}; UPDATE receipts SET name = 'x' {first}");
    repo.database().execute_batch(&sql).unwrap();
    repo.belay("doctor --salvage");
    assert_eq!(repo.json("status")["checks"][0]["state"], "stale");
}

#[test]
fn bisect_names_no_step_where_the_guilty_one_may_be_lost() {
    for later in ["echo innocent > b", ":"] {
        let repo = declaring("grep -q good a", "").without_agents();
        repo.sh(&format!(
            "echo good > a; belay check; echo bad > a; belay checkpoint; {later}; belay checkpoint"
        ));
        repo.database()
            .execute("UPDATE journal SET body = '{' WHERE step = 2", [])
            .unwrap();
        repo.belay("doctor --salvage");
        assert_has(
            &repo.sh("! belay bisect test"),
            "one of the steps 2 to 3 broke it",
        );
    }
}

#[test]
fn steps_after_a_salvage_have_the_folders_that_it_dropped() {
    let repo = repo();
    let folder = repo.sh("mkdir sub; echo 1 > sub/x; git add .; git commit -qm one; belay checkpoint > /dev/null; git rev-parse HEAD:sub");
    let sql = format!(
        "UPDATE blobs SET data = x'00' WHERE digest = (SELECT digest FROM git_objects WHERE id = x'{folder}')"
    );
    assert_eq!(repo.database().execute(&sql, []), Ok(1));
    repo.sh("belay doctor --salvage; belay checkpoint
        echo 2 > sub/x; git commit -qam two --amend; belay checkpoint
        git reflog expire --expire=now --all; git gc -q --prune=now; belay rewind 2 --yes");
    assert_eq!(repo.sh("cat sub/x"), "1");
}

#[test]
fn a_lost_step_stands_for_no_later_moment() {
    let repo = declaring("true", "").without_agents();
    repo.sh("belay checkpoint; echo work > w; belay checkpoint");
    let sql = "UPDATE journal SET body = '{' WHERE step = 2";
    assert_eq!(repo.database().execute(sql, []), Ok(1));
    repo.sh("belay doctor --salvage; belay check; rm w; belay rewind last-green --yes");
    assert_eq!(repo.sh("cat w"), "work");
}

#[test]
fn a_failure_outlasts_a_salvage() {
    let repo = declaring("test -e ../works", "").without_agents();
    repo.sh("belay note hello; fails belay check; touch ../works; ! belay check");
    let sql = "UPDATE journal SET body = '{' WHERE kind = 'note'";
    assert_eq!(repo.database().execute(sql, []), Ok(1));
    repo.sh("belay doctor --salvage; ! belay check");
    assert_eq!(repo.json("status")["checks"][0]["state"], "flaky");
}

#[test]
fn a_damaged_object_of_git_does_not_stop_a_salvage() {
    let repo = repo();
    repo.sh(r#"mkdir sub; echo 1 > sub/x; git add .; git commit -qm one; belay note hello; belay checkpoint
        object=.git/objects/$(git rev-parse HEAD:sub | sed 's,..,&/,')
        echo 2 > sub/x; git commit -qam two --amend; belay checkpoint; rm -f $object; touch $object"#);
    let sql = "UPDATE journal SET body = '{' WHERE kind = 'note'";
    assert_eq!(repo.database().execute(sql, []), Ok(1));
    assert_eq!(repo.json("doctor --salvage")["salvaged"]["lostEntries"], 1);
}
