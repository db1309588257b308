//! Other people's commits that arrive without their history.

use crate::support::Sandbox;

/// Step 1 is at the base. FETCH_HEAD has two commits of a colleague, which add `fix`, delete `b`
/// and change the last line of `n`.
fn fetched() -> Sandbox {
    let repo = Sandbox::repo();
    repo.sh(
        "printf '%s\\n' 1 2 3 4 5 6 7 > n; git add n; git commit -qm n; git tag base
        git clone -q . ../theirs; cd ../theirs; git config user.email colleague@belay.invalid
        echo fix > fix; git add fix; git commit -qm first
        git rm -q b; printf '%s\\n' 1 2 3 4 5 6 T > n; git commit -qam second
        cd ../work; git fetch -q ../theirs",
    );
    repo.step();
    repo
}

const OWN_COMMIT: &str = "printf '%s\\n' O 2 3 4 5 6 7 > n; git commit -qam own";
const PICK: &str = "git cherry-pick base..FETCH_HEAD";
const ROUTES: [&str; 11] = [
    PICK,
    "git cherry-pick -x base..FETCH_HEAD; echo own > c; git add c; git commit -q --amend -m more",
    "git cherry-pick -n base..FETCH_HEAD",
    "git cherry-pick -n base..FETCH_HEAD; git commit -qm picked",
    "git merge --squash FETCH_HEAD",
    "git merge --squash FETCH_HEAD; git commit -q --no-edit",
    "git merge --squash FETCH_HEAD; echo own > c; git add c; git commit -qm squashed",
    "git format-patch --stdout base..FETCH_HEAD | git am -q -3",
    "git rebase -q FETCH_HEAD",
    "git merge -q --no-edit FETCH_HEAD; git reset -q --soft base; git commit -qm all",
    "git cherry-pick base..FETCH_HEAD; belay checkpoint; git rebase -q --force-rebase base",
];

#[track_caller]
fn assert_only_theirs_stays(repo: &Sandbox, route: &str) {
    let wanted = "a\nfix\nn\na\nfix\n1\n2\n3\n4\n5\n6\nT";
    assert_eq!(repo.sh("ls; cat *"), wanted, "{route}");
}

#[test]
fn they_stay_however_they_came() {
    for route in ROUTES {
        for step in ["true", "belay checkpoint"] {
            let repo = fetched();
            repo.sh(&format!("{OWN_COMMIT}; {route}; {step}; echo wreck > a"));
            assert!(repo.belay("rewind 1 --yes").contains("Other people"));
            assert_only_theirs_stays(&repo, route);
        }
    }
}

#[test]
fn they_come_back_after_the_agent_wrecked_them() {
    for route in ROUTES {
        let repo = fetched();
        repo.step_after(route);
        repo.sh("rm fix; echo wreck > n; belay rewind 1 --yes");
        assert_only_theirs_stays(&repo, route);
    }
}

#[test]
fn a_step_that_had_them_comes_back_exactly() {
    for route in ROUTES {
        let repo = fetched();
        repo.step_after(route);
        let step = repo.step_after("rm fix; printf '%s\\n' 1 2 3 4 5 6 mine > n");
        let then = repo.files();
        repo.step_after("git add -A; git commit -qm own; git rebase -q --force-rebase base");
        repo.sh(&format!("echo wreck > a; belay rewind {step} --yes"));
        assert_eq!(repo.files(), then, "{route}");
    }
}

#[test]
fn those_that_were_thrown_away_do_not_return() {
    for route in ROUTES {
        let repo = fetched();
        let then = repo.files();
        repo.step_after(route);
        repo.sh("git reset -q --hard base; echo wreck > a; belay rewind 1 --yes");
        assert_eq!(repo.files(), then, "{route}");
    }
}

#[test]
fn they_stay_across_a_step_that_did_not_note_them() {
    for route in [
        PICK,
        "git format-patch --stdout base..FETCH_HEAD | git am -q",
    ] {
        let repo = fetched();
        repo.step_after(&format!("{route}; rm .git/FETCH_HEAD"));
        // As release 0.1.0 stored it.
        let sql = "UPDATE journal SET body = json_remove(body, '$.upstream') WHERE step = 2;
                   DELETE FROM marks WHERE mark = 'upstream'";
        repo.database().execute_batch(sql).unwrap();
        repo.sh("echo wreck > a; belay rewind 1 --yes");
        assert_only_theirs_stays(&repo, route);
    }
}

#[test]
fn a_squash_whose_conflict_was_resolved_is_not_reverted() {
    let repo = fetched();
    let step = repo.step_after("printf '%s\\n' 1 2 3 4 5 6 O > n; git commit -qam own");
    repo.sh("git merge --squash FETCH_HEAD || echo both > n; git commit -qam squashed");
    let message = repo.refusal(&format!("rewind {step}"), "conflict");
    assert!(message.ends_with(" n"), "{message}");
}

#[test]
fn a_pick_counts_once_when_its_original_arrives_too() {
    for update in [
        "git rebase -q FETCH_HEAD",
        "git merge -q --no-edit -X theirs FETCH_HEAD",
    ] {
        let repo = fetched();
        repo.sh(&format!(
            "cd ../theirs; echo better > fix; git commit -qam third
            cd ../work; git fetch -q ../theirs; {OWN_COMMIT}"
        ));
        let picked = repo.step_after("git cherry-pick FETCH_HEAD~2");
        repo.step_after(update);
        for step in [1, picked] {
            repo.sh(&format!("echo wreck > a; belay rewind {step} --yes"));
            assert_eq!(repo.sh("cat a fix; tail -1 n"), "a\nbetter\nT", "{update}");
        }
    }
}

#[test]
fn mending_their_file_is_the_runs_own_work() {
    for wreck in ["echo wreck > fix", "rm fix"] {
        let repo = fetched();
        repo.sh(&format!(
            "git merge --squash FETCH_HEAD; git commit -qm squashed; {wreck}; git commit -qam wreck"
        ));
        repo.assert_rewinds("echo fix > fix; git add fix; git commit -qm mend");
    }
}

#[test]
fn undoing_their_step_needs_paths() {
    for route in ROUTES {
        let repo = fetched();
        let step = repo.step_after(route);
        repo.refusal(&format!("undo 2..{step}"), "needs_paths");
    }
}

#[test]
fn they_are_no_part_of_the_runs_diff() {
    for route in [PICK, "git merge --squash FETCH_HEAD"] {
        let repo = fetched();
        repo.step_after(route);
        assert_eq!(repo.json("show 2")["upstream"], true);
        assert_eq!(repo.belay("diff"), "");
        repo.step_after("echo own > a");
        assert_eq!(repo.json("show 3")["upstream"], false);
    }
}

#[test]
fn the_runs_own_work_is_reversed_though_it_was_picked_or_squashed() {
    for route in [
        "git cherry-pick side",
        "git merge --squash side; git commit -q --no-edit",
        "git merge --squash side",
        "echo own > c; git add c; git commit -qm c --author 'Agent <agent@belay.invalid>'
        git rebase -q --force-rebase base",
        // The colleague has deleted it too.
        "git rm -q a b; git commit -qm gone",
    ] {
        let repo = fetched();
        repo.sh(
            "cd ../theirs; git switch -qc tidy base; git rm -q b; git commit -qm tidy
            cd ../work; git fetch -q ../theirs tidy:tidy",
        );
        repo.assert_rewinds(&format!(
            "git switch -qc side; {OWN_COMMIT}; git switch -q main; {route}"
        ));
    }
}
