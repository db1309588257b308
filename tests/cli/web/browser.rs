//! Every page in Chromium. With `BELAY_TEST_SCREENSHOTS=DIR` it keeps a picture of each.

use super::scene::scene;
use crate::support::Sandbox;

/// Runs a script of this folder in `repo`, which must succeed.
pub fn run_script(repo: &Sandbox, name: &str, addresses: &[&str]) {
    let modules = std::env::var_os("BELAY_TEST_BROWSER");
    let mut node = repo.with_outer_path().command("node");
    node.arg(format!(
        "{}/tests/cli/web/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .args(addresses)
    .env(
        "NODE_PATH",
        modules.expect("BELAY_TEST_BROWSER names the node_modules folder"),
    )
    .envs(std::env::var_os("BELAY_TEST_SCREENSHOTS").map(|dir| ("SCREENSHOTS", dir)));
    let output = node.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
}

#[test]
#[ignore = "needs Chromium, and Node with playwright-core and axe-core"]
fn every_page_is_walked_and_a_question_answered_with_no_error_and_no_hostile_script() {
    let repo = scene();
    repo.sh(
        "belay report mend --prompts --check-output --out ../report.html; git init -q ../empty",
    );
    let (ui, empty) = (repo.ui(), repo.at("../empty").ui());
    run_script(&repo, "walk.cjs", &[&ui.url, &empty.url]);
    assert_eq!(
        repo.json("--run tune next")["items"][0]["reason"],
        "check_failed"
    );
}
