//! Against the published schemas and other programs' real files, which are kept outside the
//! repository.

use std::fs;

use serde_json::Value;

use super::documents::{checkpoint, legacy_bundle, narrative, record, review, strict_bundle};
use crate::schemas::{assert_valid, shared};
use crate::support::Sandbox;
use crate::verify::declaring;

#[test]
#[ignore = "needs ../shared"]
fn every_sample_is_taken_once_and_comes_back_as_it_was() {
    for (folder, kind) in [("checkpoints", "checkpoints"), ("council", "reviews")] {
        for entry in fs::read_dir(shared().join("samples").join(folder)).unwrap() {
            let (repo, path) = (Sandbox::repo(), entry.unwrap().path());
            let text = fs::read_to_string(&path).unwrap();
            let documents = serde_json::Deserializer::from_str(&text).into_iter();
            let documents: Vec<Value> = documents.map(Result::unwrap).collect();
            let import = format!("import '{}'", path.display());
            assert_eq!(repo.json(&import)["known"], 0);
            assert_eq!(repo.json(&import)["known"], documents.len());
            assert_eq!(repo.exported(kind), documents);
            if kind == "checkpoints" {
                let resume = repo.json("resume");
                assert_eq!(resume["reasons"][0], "history_unknown");
                assert!(resume["soft"]["goal"].is_string());
            }
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn what_belay_exports_validates() {
    let repo = declaring("true");
    repo.import(&[narrative(&repo, "c")]);
    repo.sh("belay start pay-7; belay note n; belay attach a --type plan; belay check");
    let open = repo.json("export bundle");
    repo.belay("close -y");
    assert_valid("run-bundle", &[open, repo.json("export bundle")]);
    assert_valid("checkpoint", &repo.exported("checkpoints"));
    assert_valid("run-record", &repo.exported("receipts"));
}

#[test]
#[ignore = "needs ../shared"]
fn the_fixtures_are_what_the_schemas_allow() {
    assert_valid("checkpoint", &[checkpoint("c")]);
    assert_valid("run-record", &[record()]);
    assert_valid("council-run", &[review()]);
    assert_valid("run-bundle", &[legacy_bundle("a"), strict_bundle("b")]);
}
