//! Every page in Chromium. With `BELAY_TEST_SCREENSHOTS=DIR` it keeps a picture of each.

use super::scene::scene;

#[test]
#[ignore = "needs Chromium, and Node with playwright-core and axe-core"]
fn every_page_is_walked_and_a_question_answered_with_no_error_and_no_hostile_script() {
    let repo = scene();
    repo.sh(
        "belay report mend --prompts --check-output --out ../report.html; git init -q ../empty",
    );
    let (ui, empty) = (repo.ui(), repo.at("../empty").ui());
    let mut walk = repo.with_outer_path().command("node");
    walk.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/cli/web/walk.cjs"
    ))
    .args([&ui.url, &empty.url]);
    walk.env(
        "NODE_PATH",
        std::env::var_os("BELAY_TEST_BROWSER")
            .expect("BELAY_TEST_BROWSER names the node_modules folder"),
    );
    walk.envs(std::env::var_os("BELAY_TEST_SCREENSHOTS").map(|dir| ("SCREENSHOTS", dir)));
    let output = walk.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
    assert_eq!(
        repo.json("--run tune next")["items"][0]["reason"],
        "check_failed"
    );
}
