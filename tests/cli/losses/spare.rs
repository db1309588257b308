//! The spare copy: its size, its upkeep, and a state folder that fails.

use serde_json::json;

use super::{GIT_STATE, project};
use crate::checks::assert_has;
use crate::faults::noise;
use crate::hooks::assert_lacks;
use crate::support::{Sandbox, Terminal};

const AMEND_AND_PRUNE: &str = "git rm -qf a; git commit -q --amend -m x; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now";

fn spare_bytes(repo: &Sandbox) -> u64 {
    repo.json("gc --dry-run")["spareBytes"].as_u64().unwrap()
}

fn commit_noise(repo: &Sandbox, seed: u64) {
    repo.write("noise", noise(&mut fastrand::Rng::with_seed(seed), 400_000));
    repo.sh("git add noise; git commit -qm noise");
}

/// A project whose state folder is on another file system, which lasts as long as the guard.
fn on_two_file_systems() -> (Sandbox, tempfile::TempDir) {
    let (repo, state) = (project(), tempfile::tempdir_in("/dev/shm").unwrap());
    repo.set_variable("XDG_STATE_HOME", state.path().to_str().unwrap());
    repo.sh("fails ln a $XDG_STATE_HOME/a");
    (repo, state)
}

#[test]
fn a_step_outlives_an_amend_and_a_prune_in_one_command() {
    let repo = project();
    repo.at_work().shell(AMEND_AND_PRUNE);
    repo.belay("gc");
    assert_eq!(repo.belay("show 1:a"), "a\nunpushed\n");
}

#[test]
fn it_takes_almost_nothing_beside_git_and_gc_drops_what_no_step_needs() {
    let repo = project();
    repo.sh("rm .env");
    commit_noise(&repo, 1);
    repo.step();
    assert!(spare_bytes(&repo) < 20_000);
    // Git's old objects are now the copy's alone.
    repo.step_after("git gc -q");
    assert!(spare_bytes(&repo) > 400_000);
    repo.belay("gc");
    assert!(spare_bytes(&repo) < 20_000);
    // Git writes the same pack anew.
    repo.sh("cd .git/objects/pack; for pack in *.pack; do cp $pack new; mv -f new $pack; done");
    repo.belay("gc");
    assert!(spare_bytes(&repo) < 20_000);
    repo.sh("git switch -qc draft; belay start draft");
    commit_noise(&repo, 2);
    repo.step();
    repo.step_after(
        "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    repo.step();
    repo.belay("gc");
    assert!(spare_bytes(&repo) > 400_000);
    // A budget takes nothing of the last day.
    repo.write("belay.toml", "[limits]\nspare_mib = 0\n");
    repo.belay("gc");
    assert!(spare_bytes(&repo) > 400_000);
    repo.write("belay.toml", "[limits]\nkeep_days = 0\n");
    repo.belay("gc");
    assert!(spare_bytes(&repo) < 20_000);
    let git = repo.sh(GIT_STATE);
    repo.step();
    repo.sh("rm -rf .git; belay recover --yes");
    assert_eq!(repo.sh(GIT_STATE), git);
}

#[test]
fn it_follows_a_project_that_moves_and_a_copy_gets_its_own() {
    let repo = project();
    repo.step();
    repo.sh("cd; mv work moved; belay -C moved checkpoint; cp -a moved copy; cd copy; echo copy > wip; belay checkpoint");
    let home = repo.at_home();
    home.error("recover work --yes", "no_spare_copy");
    home.sh("rm -rf moved copy; belay recover moved --yes; belay recover copy --yes");
    assert_eq!(
        home.sh("cat moved/wip copy/wip copy/.env"),
        "wip\ncopy\nREGION=north"
    );
}

#[test]
fn it_is_dropped_keep_days_after_its_project_is_gone() {
    let repo = project();
    repo.sh("cd; for days in 0 1; do git init -q p$days; printf \"[limits]\nkeep_days = $days\n\" > p$days/belay.toml; belay -C p$days checkpoint; done");
    assert_eq!(repo.json("gc")["dropped"], json!([]));
    repo.sh("rm -rf ~/p0 ~/p1");
    assert_eq!(
        repo.json("gc")["dropped"],
        json!([repo.at_home().path("p0")])
    );
    repo.belay("recover ../p1 --yes");
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_project_on_a_volume_that_is_not_mounted_is_not_gone() {
    let repo = project();
    repo.write("../script", "cd; mkdir disk volume; mount --bind disk volume; git init -q volume/p
        printf '[limits]\nkeep_days = 0\n' > volume/p/belay.toml; belay -C volume/p checkpoint > /dev/null");
    repo.with_outer_path().sh("unshare -rm sh -e ../script");
    assert_eq!(repo.json("gc")["dropped"], json!([]));
    let again = "cd; mount --bind disk volume; rm -rf volume/p; belay -C work gc";
    assert_has(
        &repo
            .with_outer_path()
            .sh(&format!("unshare -rm sh -ec '{again}'")),
        "volume/p",
    );
}

#[test]
fn a_state_folder_that_cannot_be_used_stops_no_recording_and_status_says_so() {
    let repo = project();
    repo.sh("rm -rf ~/.local; touch ~/.local");
    let chat = repo.at_work();
    chat.edit("a", "recorded");
    assert_eq!(repo.belay("show last:a"), "recorded");
    let status = repo.belay("status");
    assert_has(&status, "steps and unpushed commits have no spare copy");
    assert_has(&status, "ignored files have no spare copy");
    repo.sh("rm ~/.local");
    chat.shell("true");
    assert_eq!(
        repo.json("status")["spare"],
        json!({"unprotected": [], "lostAt": null})
    );
}

#[test]
#[ignore = "needs a mount namespace"]
fn neither_does_one_that_is_full_or_read_only() {
    let repo = project();
    repo.write("../script", "mkdir -p ~/.local; mount -t tmpfs -o size=2m none ~/.local; belay checkpoint
        cat /dev/zero > ~/.local/filler 2> /dev/null || true
        echo full | tee a .env; git commit -qam full; belay checkpoint; belay status | grep -c 'no spare copy'
        rm ~/.local/filler; mount -o remount,ro ~/.local
        echo locked | tee a .env; git commit -qam locked; belay checkpoint; belay status | grep -c 'no spare copy'
        mount -o remount,rw ~/.local; belay checkpoint; rm -rf .git .env; belay recover --yes; git log -1 --format=%s; cat .env");
    let printed = repo.with_outer_path().sh("unshare -rm sh -e ../script");
    assert_eq!(
        printed.lines().filter(|line| *line == "2").count(),
        2,
        "{printed}"
    );
    assert!(printed.ends_with("locked\nlocked"), "{printed}");
}

#[test]
#[ignore = "needs a second file system at /dev/shm"]
fn on_another_file_system_it_has_what_no_remote_has() {
    let (repo, _state) = on_two_file_systems();
    repo.sh("rm .env");
    commit_noise(&repo, 1);
    repo.sh("git push -q origin main; echo again >> a; git commit -qm again a; git gc -q");
    let chat = repo.at_work();
    assert!(spare_bytes(&repo) < 800_000);
    repo.sh(&format!(
        "test -z \"$(find {}/git -size +100k)\"",
        repo.spare_dir()
    ));
    chat.shell("echo loose > c; git add c; git commit -qm loose c");
    let (files, git) = (repo.files(), repo.sh(GIT_STATE));
    chat.wreck("rm -rf ~/work; mv ~/origin ~/offline");
    let home = repo.at_home();
    assert_has(
        &home.sh("fails belay recover work --yes"),
        "could not be fetched",
    );
    assert_eq!(repo.read("wip"), "wip\n");
    home.sh("mv offline origin; belay recover work --yes");
    assert_eq!((repo.files(), repo.sh(GIT_STATE)), (files, git));
}

#[test]
#[ignore = "needs a second file system at /dev/shm"]
fn on_another_file_system_it_outlives_a_prune_and_the_loss_of_the_remote() {
    let (repo, _state) = on_two_file_systems();
    repo.sh("git gc -q");
    let chat = repo.at_work();
    chat.shell(AMEND_AND_PRUNE);
    chat.shell("git remote remove origin");
    repo.belay("gc");
    chat.wreck("rm -rf ~/work ~/origin");
    repo.at_home().belay("recover work --yes");
    assert_eq!(
        repo.sh("git fsck --no-dangling; belay show 1:a"),
        "a\nunpushed"
    );
}

#[test]
fn doctor_shows_its_size_and_its_damage() {
    let repo = project();
    repo.step();
    assert_has(&repo.belay("doctor"), "links aside");
    repo.sh(&format!(
        "cd {}/git/objects/pack; for f in *.pack; do rm $f; touch $f; done",
        repo.spare_dir()
    ));
    assert_has(&repo.sh("fails belay doctor"), "is cut short");
}

#[test]
fn after_uninstall_a_loss_starts_no_recording() {
    let repo = project();
    let chat = repo.at_work();
    assert_has(&repo.belay("uninstall --here --yes"), "--delete-spare");
    assert_eq!(chat.wreck("rm -rf .git"), "");
    assert!(!repo.exists(".belay"));
    assert_eq!(repo.json("recover --yes")["damage"], json!([]));
    assert_eq!(repo.json("status")["hooksEnabled"], false);
    assert_eq!(
        repo.json("uninstall --here --yes --delete-spare")["sparesDeleted"],
        1
    );
    assert_lacks(&repo.sh("ls ~/.local/state/belay/spare"), "work");
}

#[test]
#[ignore = "needs tmux"]
fn uninstall_offers_to_delete_it() {
    let repo = project();
    repo.step();
    let spare = repo.spare_dir();
    let terminal = Terminal::open(&repo.with_outer_path());
    terminal.enter("PATH=~/bin belay uninstall --here");
    terminal.wait_for("Go ahead?");
    terminal.enter("y");
    terminal.wait_for("Delete them too?");
    terminal.enter("y");
    terminal.wait_for("are deleted");
    assert!(!repo.exists(spare));
}

#[test]
fn an_older_backup_does_not_take_the_copy_of_a_lost_project() {
    let repo = project();
    repo.step();
    repo.step_after("cp -a ~/work ~/backup; git commit -qam newer");
    repo.sh("cd; rm -rf work; belay -C backup checkpoint; belay recover work --yes");
    assert_eq!(repo.sh("git log -1 --format=%s"), "newer");
}

#[test]
fn ignored_files_are_kept_while_upkeep_has_the_copy_locked() {
    let repo = project();
    let chat = repo.at_work();
    let lock = std::fs::File::open(format!("{}/lock", repo.spare_dir())).unwrap();
    lock.lock().unwrap();
    repo.write(".env", "newer");
    chat.shell("rm .env");
    repo.belay("undo last --yes");
    assert_eq!(repo.read(".env"), "newer");
}

#[test]
fn a_project_that_is_renamed_or_gives_way_to_another_is_no_incident() {
    let repo = project();
    let chat = repo.at_work();
    assert_eq!(chat.wreck("cd; mv work renamed"), "");
    chat.warning_of(crate::hooks::Event::End);
    repo.at_home()
        .sh("rm -rf renamed; git init -q work; git -C work commit -q --allow-empty -m other");
    assert!(repo.at_work().shell("echo x > x").context().is_none());
    assert!(!repo.exists(".git/belay"));
    assert_has(&repo.belay("status"), "--discard");
    assert_eq!(repo.json("recover --discard --yes")["discarded"], 1);
    assert_lacks(&repo.belay("status"), "recover");
}
