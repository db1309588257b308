//! The ways in which a check can be led to another checkout, on a project of shell scripts.

use super::{SYSTEMS, System, add_worktree, declare, put_on_path};
use crate::checks::assert_has;
use crate::support::Sandbox;

const BREAK: &str = "echo 'exit 1' >> src/calc";

fn project() -> Sandbox {
    let repo = Sandbox::repo();
    repo.write(".gitignore", "node_modules\n/dist\n/data\n/.trees\n.env\n");
    repo.sh("mkdir src; echo '#!/bin/sh' > src/calc; chmod +x src/calc");
    repo
}

/// A name, what is done in the first checkout, the check, and what is done in the second.
const LINKS_AND_PATHS: [(&str, &str, &str, &str); 8] = [
    ("its command", "", "sh ~/work/src/calc", ""),
    ("its command", "", "cd ../work && src/calc", ""),
    (
        "run.sh",
        "echo \"sh '$PWD/src/calc'\" > run.sh",
        "sh run.sh",
        "",
    ),
    ("`calc`", "ln -s $PWD/src/calc ~/bin", "calc", ""),
    (
        "bin/calc",
        "echo \"exec $PWD/src/calc\" > ~/bin/calc; chmod +x ~/bin/calc",
        "calc",
        "",
    ),
    (
        "node_modules/calc",
        "mkdir node_modules; ln -s ../src node_modules/calc",
        "node_modules/calc/calc",
        "ln -s ../work/node_modules .",
    ),
    (
        "@it/calc",
        "",
        "node_modules/@it/calc/calc",
        "mkdir -p node_modules/@it; ln -s ~/work/src node_modules/@it/calc",
    ),
    (
        ".env",
        "echo LIB=$PWD/src > .env",
        ". ./.env; $LIB/calc",
        "cp ../work/.env .",
    ),
];

#[test]
fn broken_code_never_passes_on_that_of_another_checkout() {
    for (_, first, run, second) in LINKS_AND_PATHS {
        let repo = project();
        repo.sh(first);
        declare(&repo, run);
        let other = add_worktree(&repo, "../other");
        other.sh(&format!("{BREAK}\n{second}"));
        assert_ne!(System::Host.check(&other).0, "passed", "{run}");
    }
}

#[test]
#[ignore = "needs user namespaces and setpriv"]
fn a_reference_is_followed_into_this_checkout_or_else_named() {
    for (holder, first, run, second) in LINKS_AND_PATHS {
        let repo = project();
        repo.sh(first);
        declare(&repo, run);
        let other = add_worktree(&repo, "../other");
        other.sh(second);
        // With the same files in both, any system can tell that the pass is right.
        System::UserWithoutNamespaces.assert_check(&other, "passed");
        repo.sh(BREAK);
        System::User.assert_check(&other, "passed");
        repo.sh("git checkout -q src");
        other.sh(BREAK);
        for system in SYSTEMS {
            let (status, said) = system.check(&other);
            let expected = if system.has_namespaces() {
                "failed"
            } else {
                "refused"
            };
            assert_eq!(status, expected, "{run} as {system:?}: {said}");
            if !system.has_namespaces() {
                assert_has(&said, holder);
                assert_has(&said, "`work`");
            }
        }
    }
}

#[test]
fn variables_lead_to_this_checkout_in_a_worktree_a_clone_and_a_fork() {
    for make in [
        "git worktree add -q ../other",
        "git clone -q . ../other",
        "belay fork 1 ../other",
    ] {
        let repo = project();
        repo.sh("mkdir data; echo rows > data/table; ln -s work ~/alias");
        put_on_path(&repo, "src");
        repo.set_variable("LIB", &repo.sh("echo /nowhere:$HOME/alias/src"));
        repo.set_variable("DATA", &repo.sh("echo $PWD/data"));
        declare(&repo, "calc; ${LIB#*:}/calc; grep rows $DATA/table");
        repo.sh(&format!("{make}; {BREAK}"));
        let other = repo.at("../other");
        System::Host.assert_check(&other, "passed");
        repo.sh("git checkout -q src");
        other.sh(BREAK);
        System::Host.assert_check(&other, "failed");
        assert!(
            !System::Host
                .run(&other, "belay check -- calc")
                .status
                .success()
        );
        assert!(
            !System::Host
                .run(&other, "belay check --stand-in test")
                .status
                .success()
        );
    }
}

#[test]
fn the_main_worktree_does_not_pass_on_a_linked_one() {
    let repo = project();
    declare(&repo, "calc");
    add_worktree(&repo, ".trees/other").sh("ln -s $PWD/src/calc ~/bin");
    repo.sh(BREAK);
    assert_ne!(System::Host.check(&repo).0, "passed");
}

#[test]
fn another_project_is_left_alone() {
    let repo = project();
    repo.sh("git init -q ../tool; cd ../tool; echo true > run; git add .; git commit -qm tool");
    declare(&repo, "sh ~/tool/run");
    System::Host.assert_check(&add_worktree(&repo, "../other"), "passed");
}

#[test]
fn the_build_output_of_another_checkout_gives_no_pass() {
    for (run, link) in [
        ("~/work/dist/calc", ""),
        ("dist/calc", "ln -s ../work/dist ."),
    ] {
        let repo = project();
        declare(&repo, run);
        repo.sh("cp -r src dist");
        let other = add_worktree(&repo, "../other");
        other.sh(&format!("{BREAK}\n{link}"));
        assert_ne!(System::Host.check(&other).0, "passed", "{run}");
    }
}

#[test]
fn a_replay_does_not_run_the_live_checkout() {
    let repo = project();
    put_on_path(&repo, "src");
    declare(&repo, "calc");
    repo.sh("echo 'test -e \"${0%/*}/../.env\"' >> src/calc; git commit -qam needy; : > .env; belay check");
    let (is_verified, said) = System::Host.replay(&repo);
    assert!(!is_verified);
    assert_has(&said, "it failed this time");
}

#[test]
#[ignore = "needs user namespaces and setpriv"]
fn a_check_in_a_namespace_behaves_as_any_other() {
    for (system, user) in [(System::Root, 0), (System::User, 1000)] {
        for place in ["../other, a:b", ".trees/other"] {
            let repo = project();
            repo.sh("mkdir data node_modules; echo KEY=1 > .env");
            declare(
                &repo,
                ". ./.env; ~/work/src/calc; test ! -e ~/work/a; grep -r new ~/work/src
                pwd -P > ~/seen; id -u >> ~/seen; git branch --show-current >> ~/seen
                git status --short src >> ~/seen; git worktree prune; git worktree list | wc -l >> ~/seen
                echo kept > data/log; test -O data/log; echo kept > node_modules/cache",
            );
            repo.sh("git worktree add -q .trees/third");
            let other = add_worktree(&repo, place);
            other.sh(
                "rm a; echo new > src/new; ln -s ~/work/.env ~/work/data ~/work/node_modules .",
            );
            system.assert_check(&other, "passed");
            let root = other.sh("pwd -P");
            assert_eq!(
                repo.read("../seen"),
                format!("{root}\n{user}\nother\n?? src/new\n3\n")
            );
            assert_eq!(
                repo.sh("cat a data/log node_modules/cache; git status --short"),
                "a\nkept\nkept"
            );

            other.write(
                "belay.toml",
                "[checks.test]\nrun = 'ls ~/work/src; sleep 600'\ntimeout = '1s'",
            );
            system.assert_check(&other, "timed_out");
        }
    }
}

#[test]
#[ignore = "needs user namespaces and setpriv"]
fn a_worktree_without_references_gets_no_user_namespace_and_no_refusal() {
    let repo = project();
    let install = "mkdir node_modules; ln -s ../src node_modules/calc";
    declare(
        &repo,
        "node_modules/calc/calc; test $(readlink /proc/self/ns/user) = $OUTER",
    );
    repo.sh(&format!("{install}; {BREAK}"));
    let other = add_worktree(&repo, ".trees/other");
    other.sh(install);
    for system in SYSTEMS {
        let output = system.run(
            &other,
            "sh -c 'OUTER=$(readlink /proc/self/ns/user) belay check'",
        );
        assert!(output.status.success(), "{system:?}: {output:?}");
    }
}
