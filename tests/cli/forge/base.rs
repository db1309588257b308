//! The default branch that counts is the forge's, whatever the clone has.

use super::*;

const WORKFLOW: &str = "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/scan.yml";

#[test]
fn settings_that_the_clone_has_not_pulled_hold() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    served.publish_settings("[forge]\nmerge = 'auto'\nrequired = []\n");
    served.push("maintainer", "main", "rewrite s/auto/person/ belay.toml");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    served.belay("answer 2 merge");
    served.push(
        "maintainer",
        "main",
        "echo \"[checks.new]\nrun = 'false'\" >> belay.toml",
    );
    assert_eq!(
        served.drive("--once").feed["items"][0]["evidence"][0],
        "new"
    );
    assert!(!served.rig.is_merged(2));
}

#[test]
fn nothing_is_served_while_they_cannot_be_fetched() {
    let served = Served::converged(Kind::Github);
    served.belay("answer 2 merge");
    served.push("maintainer", "main", "echo other > b");
    served.rig.requests();
    served
        .rig
        .spoil(ends_with("GET", "/info/refs"), Response::error(502, ""));
    assert_eq!(served.drive("").ending(), (1, "forge_unreachable"));
    assert_eq!(served.rig.writes(), [""; 0]);
}

#[test]
fn deleting_what_the_clone_never_had_is_a_change() {
    for (added, path) in [
        (WORKFLOW, ".github/workflows/scan.yml"),
        (
            "mkdir -p runs/archive; echo {} > runs/archive/old.json",
            "runs/archive/old.json",
        ),
    ] {
        let served = Served::new(Kind::Github, SOLVE);
        served.push("maintainer", "main", added);
        served
            .rig
            .label(served.propose("maintainer", "mine", SOLVE).0);
        assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
        served.push("maintainer", "mine", &format!("rm {path}"));
        assert_eq!(served.drive("").ending(), (0, "protected_path"));
        assert_has(&served.told(1), path);
    }
}

#[test]
fn so_is_what_only_the_clones_default_branch_has() {
    let (served, branch) = (Served::new(Kind::Github, SOLVE), "mine");
    let url = served.rig.git_url("maintainer");
    served.sh(&format!(
        "{WORKFLOW}; git add -A; git commit -qm scan; git push -q {url} main:{branch}"
    ));
    served
        .rig
        .label(served.propose("maintainer", branch, SOLVE).0);
    assert_eq!(served.drive("").ending(), (0, "protected_path"));
}

#[test]
fn its_name_is_asked_of_the_forge() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    served.sh("git branch -m main mine; git update-ref -d refs/remotes/origin/main");
    assert_has(&served.belay("next"), "git remote set-head origin --auto");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
}
