//! `belay bisect`.

use serde_json::Value;

use crate::support::{Sandbox, wait_until};

fn declare(folder: &Sandbox, run: &str, more: &str) {
    folder.write(
        "belay.toml",
        format!("[checks.test]\nrun = '{run}'\n{more}"),
    );
    folder.belay("start work");
}

fn scratch_folders(folder: &Sandbox) -> String {
    folder.sh("find ~ -maxdepth 1 -name 'belay-scratch-*'")
}

#[track_caller]
fn inconclusive(folder: &Sandbox) -> String {
    let output = folder.belay_command("--json bisect test").output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &found["step"]),
        (Some(1), &Value::Null)
    );
    found["inconclusive"].as_str().unwrap().to_owned()
}

#[test]
fn a_break_that_was_undone_is_not_named() {
    let repo = Sandbox::repo();
    declare(&repo, "! grep -q bad a b", "");
    repo.belay("check");
    let undone = repo.step_after("echo bad > a");
    for number in 0..4 {
        repo.step_after(&format!("echo {number} > c"));
    }
    repo.belay(&format!("undo {undone} --yes"));
    let guilty = repo.step_after("echo bad > b");

    assert_eq!(repo.json("bisect test")["step"], guilty);
}

#[test]
fn the_guilty_step_is_named_and_undoing_it_is_green_again() {
    let repo = Sandbox::repo();
    repo.sh("echo 'sum() { echo $(($1 + $2)); }' > lib.sh");
    declare(
        &repo,
        ". ./lib.sh; echo junk >> b; test $(sum 1 2) = 3",
        "exclude = ['b']",
    );
    repo.belay("check");
    repo.step_after("echo 1 > a; git add a");
    let guilty = repo.step_after("echo 'sum() { echo $(($1 - $2)); }' > lib.sh");
    repo.step_after("echo 2 > c");
    repo.sh("echo 3 > a; ! belay check");

    let git = "find .git -type f ! -path '.git/belay/*' -exec cksum {} + | sort";
    let before = (repo.files(), repo.sh(git));
    let found = repo.json("bisect test");
    assert_eq!(found["step"], guilty);
    assert_eq!(
        found["checkpoint"]["artifactIds"][0],
        format!("step:{guilty}")
    );
    assert_eq!((repo.files(), repo.sh(git)), before);
    assert_eq!(scratch_folders(&repo), "");
    repo.sh(&format!("belay undo {guilty} -y; belay check"));
    assert_eq!(repo.read("a"), "3\n");
}

#[test]
fn setup_supplies_build_output_and_even_read_only_ones_are_removed() {
    let repo = Sandbox::repo();
    repo.sh("echo build > .gitignore; mkdir build; : > build/x");
    declare(&repo, "test -e build/x; grep a a", "");
    let guilty = repo.step_after("belay check; echo z > a");
    assert!(inconclusive(&repo).contains("setup"));
    declare(
        &repo,
        "test -e build/x; grep a a",
        "setup = 'mkdir -p build; touch build/x; chmod 500 build'",
    );
    assert_eq!(repo.json("bisect test")["step"], guilty);
    assert_eq!(scratch_folders(&repo), "");
}

#[test]
fn a_cache_keyed_on_size_and_second_is_not_fooled() {
    let repo = Sandbox::repo();
    repo.sh("echo cache > .gitignore");
    declare(
        &repo,
        "mkdir -p cache; c=cache/$(date -r a +%s); test -e $c || cp a $c; grep -v z $c",
        "",
    );
    repo.step_after("echo x > a");
    let guilty = repo.step_after("echo z > a");
    assert_eq!(repo.json("bisect test")["step"], guilty);
}

#[test]
fn files_folders_and_links_swap_places_even_without_a_repository() {
    for folder in [Sandbox::repo(), Sandbox::plain()] {
        folder.sh("echo ok > x; mkdir ~/outside; echo mine > ~/outside/y");
        declare(&folder, "test ! -L x; grep -r ok x", "");
        folder.step_after("rm x; mkdir x; echo ok > x/y");
        let guilty = folder.step_after("rm -r x; ln -s ~/outside x");
        folder.step_after("rm x; echo bad > x");
        assert_eq!(folder.json("bisect test")["step"], guilty);
        assert_eq!(folder.read("../outside/y"), "mine\n");
    }
}

#[test]
fn a_check_that_never_or_always_passes_convicts_no_step() {
    for (run, why) in [("false", "does not pass there"), ("true", "it passes")] {
        let repo = Sandbox::repo();
        declare(&repo, run, "");
        repo.step_after("echo 1 > a");
        assert!(inconclusive(&repo).contains(why));
    }
}

#[test]
fn a_flaky_check_convicts_no_step() {
    for (edit, passing_tries) in [("echo 1 > a", "2"), (":", "[23]")] {
        let repo = Sandbox::repo();
        declare(
            &repo,
            &format!("echo >> ~/tries; wc -l < ~/tries | grep \"{passing_tries}\""),
            "",
        );
        repo.step_after(edit);
        assert!(inconclusive(&repo).contains("both passed and failed"));
    }
}

#[test]
fn a_signal_leaves_no_scratch_folder() {
    for signal in ["INT", "TERM", "HUP"] {
        let repo = Sandbox::repo();
        declare(&repo, ": > ~/started; sleep 600", "");
        let mut bisect = repo.belay_command("bisect test");
        let mut bisect = bisect.stderr(std::process::Stdio::null()).spawn().unwrap();
        wait_until("the check starts", || repo.exists("../started"));
        assert_ne!(scratch_folders(&repo), "");
        repo.sh(&format!("kill -{signal} {}", bisect.id()));
        assert!(!bisect.wait().unwrap().success());
        assert_eq!(scratch_folders(&repo), "", "{signal}");
    }
}

#[test]
fn a_folder_that_one_try_leaves_does_not_fail_the_next() {
    let repo = Sandbox::repo();
    declare(&repo, "mkdir out out/deep; grep -q a a", "");
    let guilty = repo.step_after("echo x > a");
    assert_eq!(repo.json("bisect test")["step"], guilty);
}
