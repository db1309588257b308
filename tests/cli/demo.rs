use crate::support::Sandbox;

#[test]
fn the_demo_needs_no_identity_and_leaves_nothing_behind() {
    let sandbox = Sandbox::plain();
    sandbox.sh("rm ~/.gitconfig");
    let before = sandbox.sh("find ~ | sort");

    let played = sandbox.json("demo");

    let output_of = |command: &str| {
        let mut commands = played["commands"].as_array().unwrap().iter();
        let found = commands.find(|played| played["command"] == command);
        found.unwrap()["output"].as_str().unwrap()
    };
    assert!(output_of("belay resume").contains("uncommitted changes were discarded"));
    assert!(output_of("git log --oneline").contains("Close run add-retry"));
    assert!(output_of("belay bisect test").contains("M retry.sh"));
    assert!(output_of("belay bisect test").contains("Tidy up the client"));
    assert!(output_of("agent tidy-up").contains("- test: stale"));
    assert!(output_of("belay review --gate").contains("Scripted: all three attempts"));
    assert!(output_of("belay log").contains("PASS in round 2"));
    assert_eq!(sandbox.sh("find ~ | sort"), before);
}
