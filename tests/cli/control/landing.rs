//! `belay land`.

use super::*;

/// Each task adds a file of its own name.
const OWN_FILE: &str = "echo 42 > answer; echo x > ${PWD##*/}.txt";

fn state(factory: &Factory) -> String {
    factory.sh("git for-each-ref refs/heads; git worktree list; git status --short; git -C ../work.tasks/go status --short")
}

#[track_caller]
fn assert_is_cleared_up(factory: &Factory) {
    assert_eq!(factory.sh("git branch; git status --short"), "* main");
    assert_eq!(factory.sh("git worktree list").lines().count(), 1);
    assert_eq!(factory.json("next")["items"], json!([]));
}

#[test]
fn tasks_land_one_after_another_each_checked_with_those_before() {
    let factory = Factory::new(OWN_FILE);
    factory.move_main(SOLVE);
    factory.sh("git clone -q --bare . ../origin; git remote add origin ../origin");
    let published = factory.sh("git ls-remote origin");
    assert_eq!(factory.drive("--task one --task two --task three").exit, 0);
    factory.write("b", "my own edit\n");
    factory.error("land", "confirmation_required");

    let (exit, landed) = factory.land("");
    assert_eq!(
        (exit, column(&landed["items"], "run")),
        (0, vec!["one", "two", "three"]),
        "{landed}"
    );
    assert_eq!(
        factory.sh("git log -3 --first-parent --format=%s"),
        "Merge branch 'three'\nMerge branch 'two'\nClose run one"
    );
    assert_eq!(
        factory.sh("cat one.txt two.txt three.txt b; git checkout -q b"),
        "x\nx\nx\nmy own edit"
    );
    assert_is_cleared_up(&factory);
    assert!(!factory.exists("../work.tasks"));
    assert_eq!(factory.sh("git ls-remote origin"), published);
    factory.belay("verify runs/archive");
    assert_has(&factory.belay("land"), "Nothing is ready");
}

#[test]
fn two_tasks_that_pass_alone_and_fail_together_do_not_both_land() {
    let factory = Factory::new(OWN_FILE);
    factory.move_main(SOLVE);
    factory.commit_settings("[checks.alone]\nrun = '! { test -e first.txt && test -e go.txt; }'\n");
    factory.drive("--task first --task go");
    let tip = factory.sh("git rev-parse go");
    let (exit, landed) = factory.land("");
    assert_eq!(
        (exit, &landed["items"][1]["reason"]),
        (1, &json!("check_failed"))
    );
    assert!(factory.exists("first.txt") && !factory.exists("go.txt"));
    assert_eq!(
        factory.task().sh("git rev-parse HEAD; git status --short"),
        tip
    );
}

#[test]
fn uncommitted_work_in_the_way_changes_nothing() {
    let factory = Factory::converged(OWN_FILE);
    factory.move_main("echo x > other");
    for (work, undo) in [
        ("echo mine > answer", "git checkout -q answer"),
        ("echo mine > go.txt", "rm go.txt"),
        (
            "echo mine > go.txt; echo go.txt > .gitignore",
            "rm go.txt .gitignore",
        ),
    ] {
        factory.sh(work);
        let before = state(&factory);
        let (exit, landed) = factory.land("go");
        assert_eq!(
            (exit, &landed["items"][0]["error"]["code"]),
            (1, &json!("in_the_way")),
            "{work}: {landed}"
        );
        assert_eq!(state(&factory), before);
        factory.sh(&format!("grep -q mine answer go.txt; {undo}"));
    }
    factory.task().write("notes", "half done\n");
    let before = state(&factory);
    assert_eq!(factory.land("go").0, 1);
    assert_eq!(state(&factory), before);
}

#[test]
fn a_base_that_moves_during_the_checks_is_checked_too() {
    for (change, exit) in [("echo x > harmless", 0), ("echo x > poison", 1)] {
        let factory = Factory::new(SOLVE);
        factory.commit_settings("[checks.sound]\nrun = 'test ! -e poison'\n");
        factory.drive("--task go");
        factory.move_main("echo x > other");
        factory.set_hook("post-commit", &format!("rm $0; unset $(git rev-parse --local-env-vars); cd $HOME/work; {change}; git add -A; git commit -qm meanwhile"));
        let landed = factory.land("go");
        assert_eq!(landed.0, exit, "{change}: {}", landed.1);
        assert_eq!(factory.read("answer") == "42\n", exit == 0);
        assert_has(
            &factory.sh("git log --format=%s -- harmless poison"),
            "meanwhile",
        );
    }
}

#[test]
fn after_a_kill_at_any_git_command_the_default_branch_is_whole_and_the_next_land_goes_on() {
    let template = Factory::converged(SOLVE);
    template.move_main("echo x > other");
    let git = template.sh("command -v git");
    // It kills Belay after the git command of the number in HOME/left.
    template.write("../shim/git", format!("#!/bin/sh\n{git} \"$@\"; status=$?\nleft=$(($(cat $HOME/left) - 1)); echo $left > $HOME/left\ntest $left != 0 || kill -9 $(cat $HOME/pid)\nexit $status\n"));
    template.sh("chmod +x ../shim/git; mkdir ../saved; cp -a . ../saved/work; cp -a ../work.tasks ../saved/");
    let factory = template.at("..");
    let mut kills = 0;
    loop {
        factory.sh(&format!(
            "rm -rf work work.tasks; cp -a saved/work saved/work.tasks .; echo {} > left",
            kills + 1
        ));
        let status = template.sh("sh -c 'echo $$ > ../pid; PATH=$HOME/shim:$PATH exec belay land --yes' > /dev/null 2>&1 && echo done || echo killed");
        let whole = template
            .sh("git status --short; cat answer other; ls runs/archive 2> /dev/null || true");
        assert!(
            ["0\nx", "42\nx\ngo.json"].contains(&&*whole),
            "{kills}: {whole}"
        );
        if status == "done" {
            break;
        }
        kills += 1;
        let (exit, landed) = template.land("");
        assert_eq!(
            (exit, template.read("answer")),
            (0, "42\n".into()),
            "{kills}: {landed}"
        );
        assert_is_cleared_up(&template);
    }
    assert!(kills > 6, "{kills}");
}

#[test]
fn a_hook_cannot_slip_an_unchecked_file_in_with_the_bundle() {
    let factory = Factory::converged(SOLVE);
    factory.set_hook("pre-commit", "echo 0 > answer; git add answer");
    let main = factory.sh("git rev-parse main");
    assert_eq!(factory.land("go").0, 1);
    assert_eq!(factory.land("go").0, 1);
    assert_eq!(factory.sh("git rev-parse main"), main);
}

#[test]
fn ignored_files_that_nothing_could_make_again_outlive_the_worktree() {
    let factory = Factory::new(SOLVE);
    factory.move_main("printf '*.local\\nnode_modules\\n' > .gitignore; echo same > copied.local");
    factory.drive("--task go");
    factory.task().sh("echo mine > notes.local; echo same > copied.local; mkdir node_modules; echo x > node_modules/x");
    factory.task().sh("echo 1 > results.local; mkdir -p .pytest_cache/v; echo '*' > .pytest_cache/.gitignore; echo x > .pytest_cache/v/ids");
    factory.drive("--run go");
    // Typed in the very worktree that goes.
    assert_has(&factory.task().belay("land --yes"), "go.ignored");
    assert_eq!(
        factory.sh("cd ../work.tasks; ls -A . go.ignored; cat go.ignored/*"),
        ".:\ngo.ignored\n\ngo.ignored:\nnotes.local\nresults.local\nmine\n1"
    );
}

#[test]
fn closed_work_stays_in_the_feed_until_it_is_merged_or_given_up() {
    let factory = Factory::converged(SOLVE);
    factory.task().belay("close --yes");
    factory.move_main("echo x > other");
    assert_eq!(factory.drive("--run go").ending(), (0, "converged"));
    assert_eq!(factory.land("").0, 0);
    factory.belay("verify runs/archive/go.json");

    let close = |name: &str| {
        factory.sh(&format!("git switch -qc {name}; belay start {name}; echo x > {name}; git add -A; git commit -qm {name}; belay check; belay close --yes"))
    };
    close("mine");
    assert_eq!(factory.row("mine")["reason"], "unmerged");
    factory.sh("git switch -q main");
    factory.move_main("echo y > other");
    assert_has(&factory.belay("next"), "git switch mine && belay land mine");
    factory.sh("git switch -q mine");
    assert_eq!(factory.land("mine").0, 0);
    assert_eq!(
        factory.sh("git show main:mine main:other; git branch --show-current"),
        "x\ny\nmine"
    );

    close("squashed");
    factory.sh("git switch -q main; git merge -q --squash squashed; git commit -qm squash");
    factory.move_main("echo later > squashed");
    close("dropped");
    factory.belay("answer dropped close");
    assert_eq!(factory.json("next")["items"], json!([]));
}

#[test]
fn only_a_person_lands_and_only_what_has_converged() {
    let factory = Factory::new(
        "echo 42 > answer; echo '# mine' >> belay.toml; belay land go --yes 2> $HOME/said || true",
    );
    assert_eq!(factory.drive("--task go").ending(), (1, "protected_path"));
    assert_has(&factory.read("../said"), "person");
    assert_eq!(factory.land("").0, 1);
    let (exit, landed) = factory.land("go");
    assert_eq!(
        (exit, &landed["items"][0]["reason"]),
        (1, &json!("protected_path"))
    );
    assert_eq!(factory.read("answer"), "0\n");
    factory.error("land nothing", "unknown_run");
}

#[test]
fn a_commit_that_a_person_makes_during_the_checks_stays() {
    let factory = Factory::new(SOLVE);
    factory.commit_settings("[checks.meanwhile]\nrun = 'test -e $HOME/armed || exit 0; rm $HOME/armed; echo x > mine; git add mine; git commit -qm mine'\n");
    factory.drive("--task go");
    factory.move_main("echo x > other; touch ../armed");
    assert_eq!(factory.land("go").0, 1);
    assert_eq!(
        factory.task().sh("git log -1 --format=%s; cat mine"),
        "mine\nx"
    );
}

#[test]
fn a_pass_that_needs_an_ignored_file_of_the_task_does_not_land() {
    let factory = Factory::new(&format!("{SOLVE}; echo x > needed.local"));
    factory.move_main("echo '*.local' > .gitignore");
    factory
        .commit_settings("[checks.needs]\nrun = '! grep -q 42 answer || test -e needed.local'\n");
    assert_eq!(factory.drive("--task go").exit, 0);
    let (exit, landed) = factory.land("go");
    assert_eq!((exit, factory.read("answer")), (1, "0\n".into()));
    assert_has(&landed.to_string(), "needs fails without needed.local");
    factory.write("needed.local", "x\n");
    assert_eq!(factory.land("go").0, 0);
}

#[test]
fn a_bundle_that_is_taken_back_leaves_the_run_open() {
    let factory = Factory::converged(SOLVE);
    factory.set_hook("pre-commit", "echo stamp >> b; git add b");
    assert_eq!(factory.land("go").0, 1);
    factory.set_hook("pre-commit", "true");
    assert_eq!(factory.drive("--run go").ending(), (0, "converged"));
    assert_eq!(factory.land("").0, 0);
}

#[test]
fn a_kill_just_after_the_bundles_commit_leaves_no_worktree_for_good() {
    let factory = Factory::converged(SOLVE);
    factory.set_hook("post-commit", "kill -9 $(cat $HOME/pid)");
    factory.sh("sh -c 'echo $$ > ../pid; exec belay land --yes' || true");
    assert_eq!(
        factory.sh("git log -1 --format=%s go; cat answer"),
        "Close run go\n0"
    );
    factory.set_hook("post-commit", "true");
    assert_eq!(factory.land("").0, 0);
    assert_is_cleared_up(&factory);
}

#[test]
fn the_bundles_commit_follows_the_template() {
    let factory = Factory::new(SOLVE);
    factory.commit_settings("[drive]\ncommit_message = 'feat: {subject}'\n");
    factory.drive("--task go");
    assert_eq!(factory.land("").0, 0);
    assert_eq!(factory.sh("git log -1 --format=%s"), "feat: Close run go");
}
