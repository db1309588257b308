//! A bisect and a task use the project's installed dependencies, and never write to them.

use super::{SYSTEMS, System, contents, declare};
use crate::checks::assert_has;
use crate::control::Factory;
use crate::support::Sandbox;

/// The runner is installed, finds the project through a link, and scribbles on its own folder.
const INSTALL: &str = "mkdir -p node_modules/.bin src; echo good > src/calc; ln -s ../src node_modules/calc
    echo 'echo x >> node_modules/cache; rm -f node_modules/old; grep good node_modules/calc/calc' > node_modules/run
    : > node_modules/old; echo node_modules/ >> .gitignore";
const RUN: &str = "sh node_modules/run";

fn bisect(system: System) {
    let repo = Sandbox::repo();
    repo.sh(INSTALL);
    declare(&repo, RUN);
    let guilty = repo.step_after("echo bad > src/calc");
    repo.step_after("echo 1 > a");
    let before = contents(&repo, "node_modules");
    system.assert_bisect_finds(&repo, guilty);
    assert_eq!(contents(&repo, "node_modules"), before, "{system:?}");
    assert_eq!(
        repo.sh("find ~ -maxdepth 1 -name 'belay-*' -type d ! -path ~"),
        ""
    );
}

fn task(system: System) {
    let factory = Factory::new(
        "mkdir -p node_modules/.cache; echo bad > src/calc; test $BELAY_INTENT = implement || echo good too > src/calc",
    );
    factory.sh(INSTALL);
    factory.write("belay.toml", format!("[checks.test]\nrun = '{RUN}'\n"));
    factory.sh("git add -A; git commit -qm project");
    let before = contents(&factory, "node_modules");
    factory.set_variable("LOCAL", crate::review::KEY);
    let output = system.run(
        &factory,
        "belay drive --yes --task go --accept 'grep too node_modules/calc/calc'",
    );
    assert_eq!(
        factory.lines_of("intents").len(),
        2,
        "{system:?}: {output:?}"
    );
    let task = factory.task();
    assert_eq!(
        task.json("status")["checks"][0]["state"],
        "passed",
        "{system:?}: {output:?}"
    );
    assert!(output.status.success(), "{system:?}: {output:?}");
    assert_eq!(contents(&factory, "node_modules"), before, "{system:?}");
    assert_eq!(task.sh("git ls-files node_modules; git status --short"), "");
}

#[test]
fn a_bisect_borrows_dependencies() {
    bisect(System::Host);
}

#[test]
fn a_task_borrows_dependencies() {
    task(System::Host);
}

#[test]
#[ignore = "needs user namespaces and setpriv"]
fn both_borrow_on_every_system() {
    for system in SYSTEMS {
        bisect(system);
        task(system);
    }
}

#[test]
fn a_bisect_borrows_other_ignored_files_if_it_must_but_no_build_output() {
    let repo = Sandbox::repo();
    repo.write(".gitignore", "fixtures\n.env\ndist\n");
    declare(
        &repo,
        "grep 1 fixtures/x .env; echo 2 | tee -a fixtures/x .env; test ! -e dist; grep a a",
    );
    repo.sh("mkdir fixtures dist; echo 1 > fixtures/x; echo 1 > .env; cp a dist");
    let guilty = repo.step_after("echo z > a");
    System::Host.assert_bisect_finds(&repo, guilty);
    assert_eq!(repo.sh("cat fixtures/x .env"), "1\n1");
}

#[test]
fn a_replay_borrows_nothing() {
    let repo = Sandbox::repo();
    repo.sh(INSTALL);
    declare(&repo, "test -e node_modules/run");
    repo.belay("check");
    let (is_verified, said) = System::Host.replay(&repo);
    assert!(!is_verified);
    assert_has(&said, "it failed this time");
}

#[test]
fn a_setup_can_fetch_ignored_files_from_the_live_checkout() {
    let repo = Sandbox::repo();
    repo.set_variable("MAIN", repo.dir.to_str().unwrap());
    repo.sh("echo .env > .gitignore; echo KEY=1 > .env");
    repo.write(
        "belay.toml",
        "[checks.test]\nrun = 'grep KEY .env'\nsetup = 'cp $MAIN/.env .'",
    );
    repo.sh("git add .; git commit -qm project; belay check");
    let (is_verified, said) = System::Host.replay(&repo);
    assert!(is_verified, "{said}");
}
