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
    assert!(output_of("belay undo --yes").contains("Simplify the client"));
    assert!(output_of("belay check | tail -n 3").contains("1 new failure"));
    assert!(output_of("belay bisect").contains("Speed up failures"));
    assert!(output_of("belay why retry.sh:2").contains("the server restarts"));
    for scene in sandbox.belay("demo").split("\n# ") {
        assert!(scene.lines().count() <= 24, "{scene}");
    }
    assert_eq!(sandbox.sh("find ~ | sort"), before);
}
