//! Submodules and nested repositories are in the steps of the project around them.

use serde_json::json;

use crate::checks::assert_has;
use crate::hooks::assert_lacks;
use crate::no_harm::nested::with_submodule;
use crate::support::Sandbox;
use crate::support::files::paths;

/// With uncommitted work in the submodule `sub`, in `web`, which has commits, and in `web/new`.
fn project() -> Sandbox {
    let repo = with_submodule();
    repo.sh("echo edit >> sub/a; echo wip > sub/wip
        git init -q web; cd web; echo app > app; echo .env > .gitignore; git add .; git commit -qm app
        echo hours > draft; echo KEY=1 > .env; git init -q new; echo first > new/x");
    repo.hooked()
}

#[test]
fn undo_returns_their_files_and_their_git_folders() {
    let repo = project();
    let chat = repo.at_work();
    let before = repo.files();
    for command in [
        "rm sub/b web/app web/new/x; echo broken > sub/a",
        "git -C sub reset -q --hard; git -C web clean -ffdxq",
        "rm -rf web",
        "rm -rf sub .git/modules",
        "git submodule -q deinit -f sub",
        "rm -rf web/.git",
    ] {
        chat.shell(command);
        repo.belay("undo last --yes");
        assert_eq!(repo.files(), before, "{command}");
        let state = repo.sh("for inner in sub web; do git -C $inner fsck --no-dangling; git -C $inner status -s; done");
        assert_eq!(state, " M a\n?? wip\n?? draft\n?? new/", "{command}");
    }
}

#[test]
fn a_diff_shows_their_files_and_a_report_does_not() {
    let repo = project();
    let chat = repo.at_work();
    chat.edit("sub/b", "an-inner-line\n");
    let step = repo.json("show last");
    assert_eq!(
        (paths(&step["changed"]), &step["byAgent"]),
        (vec!["sub/b"], &json!(true))
    );
    assert_has(&repo.belay("diff -- sub/b"), "+an-inner-line");
    assert_eq!(repo.belay("show 1:web/new/x"), "first\n");
    assert_lacks(
        &repo.sh("belay report --out ../report.html; cat ../report.html"),
        "an-inner-line",
    );
}

#[test]
fn an_agent_that_stands_inside_one_is_recorded_unless_it_is_ignored() {
    let repo = project();
    repo.at("web").at_work().shell("rm draft");
    repo.belay("undo last --yes");
    assert_eq!(repo.read("web/draft"), "hours\n");
    repo.step_after("echo web > .gitignore");
    repo.at("web")
        .chat(crate::hooks::Agent::Codex)
        .asked("A private matter")
        .shell("rm draft");
    assert_lacks(&repo.belay("log"), "private matter");
}

#[test]
fn a_rewind_keeps_the_commits_of_others_and_reverts_ones_own() {
    let repo = project();
    let step = repo.step();
    repo.sh("cd ../lib; echo theirs > b; git -c user.email=other@belay.invalid commit -qam theirs
        cd ../work/sub; git pull -q; echo mine > own; git add own; git commit -qm mine; git checkout -q a");
    let rewound = repo.json(&format!("rewind {step} --yes"));
    assert_eq!(paths(&rewound["changed"]), ["sub/a", "sub/own"]);
    assert_eq!(
        rewound["left"],
        json!([{"path": "sub", "reason": "submodule"}])
    );
    repo.belay(&format!("rewind {step} --yes --exact"));
    assert_eq!(repo.read("sub/b"), "b\n");
}

#[test]
fn their_files_come_back_by_their_own_attributes() {
    let repo = project();
    repo.sh("echo '* text eol=crlf' > .gitattributes");
    repo.assert_rewinds("rm sub/b web/app");
}

#[test]
fn gc_keeps_what_a_kept_step_has_inside_them() {
    let repo = project();
    repo.write("belay.toml", "[limits]\nkeep_days = 0\n");
    // The same bytes are in a step that is thinned.
    repo.sh("belay checkpoint; echo shared > x; belay checkpoint; mv x web/x; belay checkpoint --goal Keep --next Go
        rm web/x; belay checkpoint; belay checkpoint; belay gc");
    assert_eq!(repo.belay("show 3:web/x"), "shared\n");
}

#[test]
fn one_in_an_ignored_folder_comes_back_with_its_commits() {
    let repo = project();
    repo.sh("echo web > .gitignore");
    let chat = repo.at_work();
    let before = repo.files();
    chat.shell("rm -rf web");
    repo.belay("undo last --yes");
    assert_eq!(
        (repo.files(), repo.sh("git -C web log --format=%s")),
        (before.clone(), "app".to_owned())
    );
    chat.wreck("rm -rf ~/work");
    repo.at_home().belay("recover work --yes");
    assert_eq!(
        (repo.files(), repo.sh("git -C web log --format=%s")),
        (before, "app".to_owned())
    );
}

#[test]
fn the_rules_of_the_project_hold_inside_a_nested_one() {
    let repo = project();
    repo.step_after("echo '*.secret' > .gitignore; echo hidden > web/new/a.secret");
    repo.error("show 1:web/new/a.secret", "unknown_path");
    repo.step_after("rm web/new/a.secret");
    repo.belay("undo last --yes");
    assert_eq!(repo.read("web/new/a.secret"), "hidden\n");
}
