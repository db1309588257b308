//! Files that change while a check runs, and end as they began.

use super::{assert_has, declaring, red, text};
use crate::support::Sandbox;

/// Uncommitted work of every kind. The branch `other` has one more file.
fn working(run: &str) -> Sandbox {
    let repo = declaring(run, "exclude = ['docs']");
    repo.sh(
        "mkdir src docs gone; echo 1 | tee src/x docs/x gone/x; echo '*.tmp' > .gitignore
        git add .; git commit -qm more; cp -R src ~/src
        git switch -qc other; mkdir new; echo 1 > new/extra; git add .; git commit -qm extra
        git switch -q main; echo edited > a; echo new > c; rm -r gone",
    );
    repo
}

#[test]
fn content_that_differed_for_a_while_is_not_pinned() {
    for (script, named) in [
        ("git stash -q; git stash pop -q", "a"),
        ("git stash -qu -- c; git stash pop -q", "c"),
        ("git stash -q -- gone; git stash pop -q", "gone/x"),
        ("git checkout -q gone; rm -r gone", "gone/x"),
        ("git switch -q other; git switch -q main", "new"),
        ("echo x > b; echo b > b", "b"),
        ("cp -p b ~/b; echo x > b; cp -p ~/b b", "b"),
        (
            "sed s/b/x/ b > n.tmp; mv n.tmp b; echo b > n.tmp; mv n.tmp b",
            "b",
        ),
        ("mv b ~/b; mv ~/b b", "b"),
        ("rm b; echo b > b", "b"),
        ("ln b ~/link; echo x > ~/link; echo b > ~/link", "b"),
        (
            "mv src ~/away; mv ~/src src; mv src ~/src; mv ~/away src",
            "src",
        ),
    ] {
        let repo = working(script);
        let missing = &red(&repo, "")["capture"]["missing"][0];
        assert_has(text(missing), &format!("inputs: {named} was rewritten"));
        assert_eq!(
            repo.json("status")["checks"][0]["state"],
            "stale",
            "{script}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_ordinary_runners_do_keeps_a_pass() {
    for script in [
        "touch a b src/x src; touch a",
        "ln b ~/link; chmod +x b; chmod -x b",
        "echo b > b",
        "echo b > n.tmp; mv n.tmp b",
        "echo 1 > src/scratch; mkdir -p t/u; echo 1 > t/u/v; rm -r t src/scratch",
        "echo 2 > docs/x; echo 1 > docs/x; echo 1 > src/cache.tmp",
        "touch scratch; rm scratch; git status; git switch -qc next; git add .; git commit -qm work",
    ] {
        let receipt = &working(script).json("check")[0];
        assert_eq!(receipt["capture"]["state"], "complete", "{script}");
    }
}

#[test]
fn a_stash_that_is_applied_and_put_away_again_is_not_pinned() {
    let repo = declaring("git stash pop -q; test -e fix; git stash -qu", "");
    repo.sh("touch fix; git stash -qu");
    assert_has(text(&red(&repo, "")["capture"]["missing"][0]), "fix was");
}

#[test]
fn a_stash_inside_a_submodule_is_not_pinned() {
    let repo = declaring("cd sub; git stash pop -q; git stash -q", "");
    repo.sh(
        "git clone -q . ../lib; git submodule -q add ../lib sub; git commit -qm sub
        cd sub; echo x > a; git stash -q",
    );
    assert_has(text(&red(&repo, "")["capture"]["missing"][0]), "sub was");
}
