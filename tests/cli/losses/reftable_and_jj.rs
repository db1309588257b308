//! Repositories whose references are in a reftable, and those that Jujutsu manages.

use serde_json::json;

use super::GIT_STATE;
use crate::support::Sandbox;
use crate::support::files::paths;

#[test]
#[ignore = "needs git 2.45"]
fn a_reftable_repository_is_recorded_rewound_closed_and_recovered() {
    let repo = Sandbox::plain();
    repo.sh("git init -q --ref-format=reftable; printf '[checks.test]\nrun = \"true\"\n' > belay.toml; echo a > a; echo b > b");
    assert_eq!(
        repo.json("checkpoint")["fingerprint"]["git"]["branch"],
        "main"
    );
    repo.sh("git add .; git commit -qm base; git clone -q . ../other; belay start work; git switch -qc feature");
    let step = repo.step();
    repo.sh("echo mine > a; git commit -qam mine
        cd ../other; echo theirs > b; git -c user.email=other@belay.invalid commit -qam theirs
        cd ../work; git pull -q --no-rebase --no-edit ../other");
    assert_eq!(repo.json("status")["run"], "work");
    assert_eq!(
        paths(&repo.json(&format!("rewind {step} --yes"))["changed"]),
        ["a"]
    );
    repo.sh("git checkout -q a; git revert --no-commit HEAD^1");
    assert_eq!(repo.json("status")["operation"], "revert");
    repo.sh("git revert --abort; belay check; belay close --yes; belay verify runs/archive/work.json --at HEAD
        belay fork 2 ../fork; belay -C ../fork status; belay checkpoint");
    let git = repo.sh(GIT_STATE);
    repo.sh("rm -rf .git; belay recover --yes");
    assert_eq!(repo.sh(GIT_STATE), git);
}

#[test]
#[ignore = "needs Jujutsu in BELAY_TEST_JJ"]
fn a_jj_commit_is_no_divergence_and_a_jj_repository_is_recovered() {
    for layout in ["--colocate", "--no-colocate"] {
        let repo = Sandbox::plain();
        repo.set_variable("JJ_USER", "Test");
        repo.set_variable("JJ_EMAIL", "jj@belay.invalid");
        repo.sh(&format!(
            "ln -s {} ~/bin/jj; jj git init {layout}; echo a > a; jj commit -m base",
            std::env::var("BELAY_TEST_JJ").unwrap()
        ));
        let step = repo.step_after("echo work >> a; echo new > c");
        repo.sh("jj commit -m work");
        assert_eq!(repo.json("status")["reasons"], json!([]), "{layout}");
        repo.step_after("echo more >> a; jj commit -m more");
        let log = repo.sh("jj log --no-graph -T description; belay checkpoint > /dev/null");
        repo.sh("rm -rf ~/work; cd; belay recover work --yes");
        repo.sh("rm -rf .jj; belay recover --yes");
        assert_eq!(repo.sh("jj log --no-graph -T description"), log);
        repo.belay(&format!("rewind {step} --yes"));
        assert_eq!(repo.read("a"), "a\nwork\n", "{layout}");
    }
}
