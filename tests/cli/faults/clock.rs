//! A clock that jumps back.

use super::*;

#[test]
#[ignore = "needs faketime"]
fn what_came_later_still_counts_as_later() {
    let repo = declaring("grep good a", "");
    let at = |offset: &str, script: &str| {
        repo.write("../script", script);
        repo.sh(&format!(
            "NO_FAKE_STAT=1 faketime -f {offset} sh -e ../script"
        ))
    };
    at(
        "+400d",
        "belay start go --goal Old; echo good > a; belay check; echo kept > b; belay checkpoint",
    );
    // The same size, and by this clock long before the last look.
    at(
        "-400d",
        "echo evil > a; belay checkpoint --goal New --next Mend; echo more > b; belay checkpoint; echo b > b; belay checkpoint",
    );
    let status = repo.json("status");
    assert_eq!(
        (
            &status["goal"],
            &status["step"],
            &status["checks"][0]["state"]
        ),
        (&"New".into(), &6.into(), &"stale".into())
    );
    assert_eq!(repo.json("resume")["soft"]["goal"], "New");
    assert_eq!(repo.json("gc")["thinned"], serde_json::json!([]));
    assert_eq!(repo.sh("belay show 5:b; belay show last:a"), "more\nevil");
    repo.sh("belay log; belay next; belay rewind last-green --yes; git commit -qam good; belay close --yes; belay verify runs/archive/go.json");
}
