//! Two clones that serve one repository, under the team's leases.

use super::*;
use crate::sharing::Shared;

#[test]
#[ignore = "needs PostgreSQL"]
fn an_issue_gets_one_author_and_one_pull_request() {
    let (shared, served) = (
        Shared::folder().with_team(),
        Served::with_issue(Kind::Github, &format!("sleep 1; {SOLVE}")),
    );
    shared.enrol(&served, "one", "60s");
    let origin = served.sh("git remote get-url origin");
    served.sh(&format!(
        "git clone -q {} ../second; git -C ../second remote set-url origin {origin}",
        served.rig.git_url("maintainer")
    ));
    let start = |dir| {
        served
            .drive_command("--team")
            .current_dir(served.path(dir))
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap()
    };
    for worker in [start("."), start("../second")] {
        assert_eq!(Driven::of(worker).exit, 0);
    }
    assert_eq!(
        (served.intents(), served.rig.list("pulls?state=all").len()),
        ("implement".to_owned(), 1)
    );
    assert_eq!(served.verdicts(2), ["PASS"]);
    assert_eq!(served.reason(2), "awaiting_merge");
}
