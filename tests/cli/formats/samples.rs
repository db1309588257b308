//! Files that other programs wrote.

use super::{problems, report};
use crate::schemas::shared;
use crate::support::Sandbox;

#[test]
#[ignore = "needs ../shared"]
fn every_sample_is_valid_but_the_live_manifest_which_repair_mends() {
    let (folder, samples) = (Sandbox::plain(), shared().join("samples"));
    folder.sh(&format!(
        "cp -R '{0}/checkpoints' '{0}/council' .; chmod -R u+w .",
        samples.display()
    ));
    let found = report(&folder, "validate --strict .");
    assert_eq!(problems(&found), ["13:12 wrong_value /usage"]);
    assert_eq!(found["problems"][0]["file"], "./council/live.json");

    let (before, live) = (folder.files(), folder.read("council/live.json"));
    folder.belay("repair --write .");
    assert_eq!(before.differences(&folder.files()).len(), 1);
    assert_eq!(
        folder.read("council/live.json"),
        live.replace("  \"usage\": null,\n", "")
    );
    folder.belay("validate --strict .");
}
