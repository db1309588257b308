//! What a checkpoint says.

use belay_records::Trigger;
use serde_json::{Value, json};

use crate::support::Sandbox;

#[test]
fn all_six_triggers_are_stored_and_only_a_sync_has_a_confidence() {
    let repo = Sandbox::repo();
    assert_eq!(Trigger::NAMES.len(), 6);
    for &trigger in Trigger::NAMES {
        let without = format!("checkpoint --trigger {trigger}");
        let with = format!("{without} --confidence 0.7");
        let (good, bad) = match trigger {
            "resume-sync" => (with, without),
            _ => (without, with),
        };
        assert_eq!(repo.json(&good)["trigger"], trigger);
        repo.error(&bad, "usage");
    }
    for bad in ["NaN", "1.1", "0,5"] {
        repo.error(
            &format!("checkpoint --trigger resume-sync --confidence {bad}"),
            "usage",
        );
    }
}

#[test]
fn the_same_id_twice_stores_one_step() {
    let repo = Sandbox::repo();
    repo.belay("checkpoint --id once-more");
    let first = repo.json("checkpoint --id once");
    repo.write("a", "later");
    assert_eq!(repo.json("checkpoint --id once"), first);
    assert!(
        repo.belay("checkpoint --id once")
            .contains("nothing was recorded")
    );
    assert_eq!(repo.json("show once")["step"], 2);
    repo.error("show onc", "unknown_step");
    assert_eq!(repo.step(), 3);
}

#[test]
fn the_phase_is_inherited_and_changing_it_is_a_transition() {
    let repo = Sandbox::repo();
    for (arguments, expected) in [
        ("", ["implement", "manual"]),
        ("--phase review", ["review", "phase-transition"]),
        ("--phase review", ["review", "manual"]),
        ("", ["review", "manual"]),
    ] {
        let checkpoint = repo.json(&format!("checkpoint {arguments}"));
        assert_eq!(
            ["phase", "trigger"].map(|key| checkpoint[key].clone()),
            expected
        );
    }
}

#[test]
fn the_dirty_hash_follows_content_alone() {
    let repo = Sandbox::repo();
    let hash_after = |script| {
        repo.sh(script);
        repo.json("checkpoint")["fingerprint"]["git"]["dirtyHash"].clone()
    };
    let one = hash_after("echo 1 > n");
    assert_ne!(hash_after("echo 2 > n"), one);
    assert_eq!(hash_after("echo 1 > n; git add n"), one);
    assert_eq!(hash_after("git commit -qm n"), Value::Null);
}

#[test]
fn phase_artifacts_come_from_globs_and_attachments() {
    let repo = Sandbox::repo();
    repo.write(
        "belay.toml",
        "[artifacts]\nplan = '{slug}.md'\ncontracts = ['api/*.json']",
    );
    repo.sh("mkdir api; touch main.md api/x.json api/y.txt; belay attach a --type design");
    let artifacts = &repo.json("checkpoint")["fingerprint"]["phaseArtifacts"];
    assert_eq!([&artifacts["plan"], &artifacts["design"]], ["main.md", "a"]);
    assert_eq!(artifacts["contracts"], json!(["api/x.json"]));
}

#[test]
fn a_skipped_file_is_named_wherever_the_step_is_shown() {
    let repo = Sandbox::repo();
    repo.write("belay.toml", "[limits]\nuntracked_file_mib = 1");
    repo.write("huge.bin", vec![0; 2 << 20]);
    repo.step();
    for command in ["checkpoint", "status", "resume", "show"] {
        assert!(repo.belay(command).contains("huge.bin"), "{command}");
        assert!(
            repo.json(command).to_string().contains("huge.bin"),
            "{command}"
        );
    }
    repo.error("show 1:huge.bin", "content_missing");
}
