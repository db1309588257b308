//! `belay recover`.

use serde_json::json;

use super::{GIT_STATE, project};
use crate::checks::assert_has;
use crate::hooks::{Event, assert_lacks};
use crate::support::Sandbox;

#[test]
fn a_deleted_project_comes_back_whole_and_is_recorded_again() {
    let repo = project();
    repo.sh("git submodule -q add ../origin sub; echo inner > sub/wip; git init -q web; echo app > web/app
        git worktree add -q .trees/task; echo .trees >> .git/info/exclude; echo task > .trees/task/wip
        belay -C .trees/task checkpoint; chmod 700 .; printf '#!/bin/sh\n' > .git/hooks/pre-push");
    let chat = repo.at_work();
    let (files, git) = (repo.files(), repo.sh(GIT_STATE));
    assert_has(&chat.wreck("rm -rf ~/work"), "is gone. `belay recover ");
    let home = repo.at_home();
    assert_has(&home.error("recover", "no_spare_copy"), "no spare copy");
    home.error("recover work", "confirmation_required");
    assert!(!home.exists("work"));
    assert_eq!(home.json("recover work --yes")["ignored"], json!([".env"]));
    assert_eq!((repo.files(), repo.sh(GIT_STATE)), (files, git));
    assert_eq!(repo.sh("git -C sub status -s; git -C .trees/task status -s; ls .git/hooks; find . -prune -perm 700"), "?? wip\n?? wip\npre-push\n.");
    assert_has(&repo.belay("log"), "Tidy up");
    assert_has(&repo.belay("log"), "recovered the project");
    assert_has(&repo.belay("recover"), "Nothing to recover");
    chat.shell("rm wip .env");
    repo.belay("undo last --yes");
    assert_eq!(repo.sh("cat wip .env"), "wip\nREGION=north");
    repo.spare_dir();
}

#[test]
fn a_shell_in_the_deleted_folder_can_recover_it() {
    let repo = project();
    repo.step();
    assert_has(
        &repo.sh("rm -rf ~/work; belay recover --yes"),
        "Your shell is still",
    );
    assert_eq!(repo.read("wip"), "wip\n");
}

#[test]
fn the_person_is_told_twice_and_later_work_and_its_run_stay() {
    let repo = project();
    let chat = repo.at_work();
    let git = repo.sh("git for-each-ref");
    assert_has(&chat.wreck("rm -rf .git wip"), "belay recover");
    chat.edit("b", "later\n");
    chat.edit("new", "later\n");
    assert_has(
        &chat.warning_of(Event::Stop { is_retry: false }),
        "belay recover",
    );
    assert_eq!(chat.warning_of(Event::Start), "");
    assert_has(&repo.belay("status"), "`belay recover`");
    let recovered = repo.json("recover --yes");
    assert_eq!(
        recovered["left"],
        json!([{"path": "b", "reason": "changed_since"}])
    );
    assert_eq!(repo.sh("cat b new wip"), "later\nlater\nwip");
    assert_eq!(repo.sh("git for-each-ref"), git);
    let later = recovered["newRuns"][0].as_str().unwrap();
    assert_eq!(
        repo.belay(&format!("--run {later} show last:new")),
        "later\n"
    );
    assert_eq!(repo.belay("show 1:b"), "b\nedited\n");
    assert!(!repo.exists(".belay"));
    assert_lacks(&repo.belay("status"), "recover`");
    assert_has(&repo.sh("belay doctor || true"), "intact");
    repo.spare_dir();
}

#[test]
fn a_new_clone_gives_way_and_keeps_its_commits_and_its_edits() {
    let repo = project();
    let chat = repo.at_work();
    assert_has(
        &chat.wreck("cd; rm -rf work; git clone -q origin work"),
        "belay recover",
    );
    chat.shell("echo later > later; git add later; git commit -qm later; echo draft > draft");
    let recovered = repo.json("recover --yes");
    assert_eq!(recovered["newBranches"], json!(["replaced/main"]));
    assert_eq!(
        repo.sh("cat a b wip draft .env; git log -1 --format=%s; git show replaced/main:later"),
        "a\nunpushed\nb\nedited\nwip\ndraft\nREGION=north\nnever pushed\nlater"
    );
    assert_eq!(repo.sh("git status -s"), " M b\n?? draft\n?? wip");
    assert_eq!(repo.belay("show before-rewind:later"), "later\n");
    assert!(repo.exists(recovered["replaced"].as_str().unwrap()));
}

#[test]
fn commits_on_top_of_the_old_ones_stay_on_their_branch() {
    let repo = project();
    repo.sh("git push -q origin main");
    repo.at_work().wreck(
        "cd; rm -rf work; git clone -q origin work; cd work; git rm -q a; git commit -qm later",
    );
    repo.belay("recover --yes");
    assert_eq!(
        repo.sh("git log -1 --format=%s; git status -s; git branch"),
        "later\n M b\n?? wip\n* main\n  side"
    );
}

#[test]
fn a_project_that_is_lost_twice_comes_back_with_the_work_in_between() {
    let repo = project();
    let chat = repo.at_work();
    chat.wreck("rm -rf .git");
    chat.edit("b", "between\n");
    chat.wreck("rm -rf ~/work");
    repo.at_home().belay("recover work --yes");
    assert_eq!(
        repo.sh("cat b; git log -1 --format=%s"),
        "between\nnever pushed"
    );
}

#[test]
fn any_part_of_git_that_is_deleted_is_named_and_comes_back() {
    for part in [
        "*",
        "objects",
        "objects/pack/*",
        "objects/??",
        "refs",
        "refs/heads/* .git/packed-refs",
        "HEAD",
        "belay",
        "belay/journal*",
    ] {
        let repo = project();
        let chat = repo.at_work();
        let (files, git) = (
            repo.files(),
            repo.sh("git for-each-ref refs/heads; git status -sb"),
        );
        let said = chat.wreck(&format!("rm -rf .git/{part}"));
        // A step reads no old commit, so it does not miss them.
        assert!(
            said.contains("belay recover") || part == "objects/pack/*",
            "{part}: {said}"
        );
        repo.belay("recover --yes");
        assert_eq!(
            (
                repo.files(),
                repo.sh("git fsck --no-dangling; git for-each-ref refs/heads; git status -sb")
            ),
            (files, git),
            "{part}"
        );
        assert_has(&repo.belay("log"), "Tidy up");
    }
}

#[test]
fn a_deleted_branch_comes_back_though_git_has_pruned_it() {
    let repo = project();
    let chat = repo.at_work();
    chat.shell("git branch merged; true");
    chat.shell(
        "git branch -qD side merged; git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    repo.belay("gc");
    assert_eq!(repo.json("recover --yes")["branches"], json!(["side"]));
    assert_eq!(
        repo.sh("git fsck --no-dangling; git show side:side"),
        "side"
    );
}

#[test]
fn it_goes_to_a_new_folder_and_shares_nothing_with_the_original() {
    let repo = project();
    repo.step();
    repo.write("../taken/x", "");
    repo.error("recover --yes --to ../taken", "in_the_way");
    repo.belay("recover --yes --to ../again");
    let again = repo.at("../again");
    assert_eq!(
        (again.files(), again.sh(GIT_STATE)),
        (repo.files(), repo.sh(GIT_STATE))
    );
    let before = repo.sh("git reflog; belay --json log");
    again.step_after("git commit -qam again");
    assert_eq!(repo.sh("git reflog; belay --json log"), before);
    repo.sh(
        "rm -rf ~/work ~/again; cd; belay recover work --yes --to third; belay recover again --yes",
    );
    assert_eq!(
        repo.at_home()
            .sh("git -C third log -1 --format=%s; git -C again log -1 --format=%s"),
        "never pushed\nagain"
    );
}

#[test]
fn a_folder_without_git_comes_back_too() {
    let folder = Sandbox::plain();
    folder.step_after("mkdir d; echo x > d/x");
    folder.sh("rm -rf ~/work; cd; belay recover work --yes");
    assert_eq!(folder.belay("show 1:d/x") + &folder.read("d/x"), "x\nx\n");
}

#[test]
fn a_damaged_copy_is_named_and_the_rest_comes_back() {
    for (damage, named, survivor) in [
        (": > project.json", "list of contents", "wip"),
        ("rm store/journal*", "no steps", "a"),
        (
            "for f in store/journal*; do head -c 3000 /dev/zero | tr '\\0' x > $f; done",
            "no steps",
            "a",
        ),
        (
            "f=git/objects/$(cat ~/blob); rm $f; echo noise > $f",
            "lacks the content of a",
            "wip",
        ),
        ("rm -r ignored/content", ".env", "wip"),
    ] {
        let repo = project();
        repo.step_after("git rev-parse HEAD:a | sed 's,..,&/,' > ~/blob");
        let (home, spare) = (repo.at_home(), repo.spare_dir());
        home.sh(&format!("rm -rf work; cd {spare}; {damage}"));
        assert_has(&home.sh("fails belay recover work --yes"), named);
        assert!(repo.exists(survivor), "{damage}");
        repo.sh("git log side; belay checkpoint");
    }
}

#[test]
fn rewritten_branches_and_cleared_stashes_come_back_after_a_prune() {
    let repo = project();
    repo.sh("git init -q web; cd web; git commit -q --allow-empty -m inner");
    let chat = repo.at_work();
    chat.shell("git branch -f side main; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now
        cd web; rm -rf .git; git init -q");
    repo.belay("gc");
    assert_eq!(
        repo.json("recover --yes")["branches"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    let subjects =
        "git fsck --no-dangling; git for-each-ref --format='%(subject)' refs/heads/recovered";
    let found = repo.sh(&format!("{subjects}; cd web; {subjects}"));
    assert!(
        found.starts_with("on the side\nWIP on main") && found.ends_with("\ninner"),
        "{found}"
    );
    assert_has(&repo.belay("recover"), "Nothing to recover");
}

#[test]
fn a_repository_that_is_replaced_twice_loses_no_commit() {
    let repo = project();
    let chat = repo.at_work();
    for attempt in ["first", "second"] {
        chat.wreck(&format!(
            "rm -rf .git; git init -q; git add -A; git commit -qm {attempt}"
        ));
    }
    assert_eq!(repo.json("recover --yes")["hasOlderCopy"], true);
    assert_eq!(repo.json("recover --yes")["hasOlderCopy"], false);
    let commits = repo.sh("git log -1 --format=%s; git log --branches --format=%s");
    assert!(
        commits.starts_with("never pushed")
            && commits.contains("first")
            && commits.contains("second"),
        "{commits}"
    );
}

#[test]
fn a_deleted_linked_worktree_comes_back() {
    let repo = project();
    repo.sh("git worktree add -q ../task; cd ../task; echo task > wip; echo KEY=2 > .env; belay checkpoint");
    repo.sh("rm -rf ../task; belay recover ../task --yes");
    assert_eq!(
        repo.sh("cd ../task; cat wip .env; git status -s"),
        "task\nKEY=2\n?? wip"
    );
    repo.sh("git worktree remove --force ../task");
    assert_has(
        &repo.error("recover ../task --yes", "usage"),
        "linked worktree",
    );
}

#[test]
fn what_only_git_excluded_stays_out_of_the_steps_once_git_is_gone() {
    let repo = project();
    repo.sh("echo diary >> .git/info/exclude; mkdir -p ~/.config/git; echo own > ~/.config/git/ignore; touch diary own");
    repo.at_work().wreck("rm -rf .git");
    repo.belay("show last:wip");
    for file in ["diary", "own"] {
        repo.error(&format!("show last:{file}"), "unknown_path");
    }
}
