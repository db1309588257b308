//! Mutations of the four formats, through all that reads them.

use belay_documents::repair::FileRepair;
use belay_documents::source::Source;

use super::seeds::{self, KINDS};

/// How many documents it has, and whether all are valid.
fn read(source: &Source) -> (usize, bool) {
    let (mut documents, mut is_valid) = (0, true);
    let Ok(()) = source.read::<std::convert::Infallible>(None, &mut |document| {
        documents += usize::from(document.is_ok());
        let diagnostics =
            document.map_or_else(|flaw| vec![flaw], |document| document.diagnostics(false));
        assert!(diagnostics.iter().all(|flaw| !flaw.statement().is_empty()));
        is_valid &= !diagnostics.iter().any(|flaw| flaw.is_error());
        Ok(())
    });
    (documents, is_valid)
}

#[test]
fn fuzz_validating_and_repairing() {
    let layouts = |seed| {
        [
            format!("{seed:#}"),
            format!("{seed}\r\n{seed}\n"),
            format!("[{seed},\n{seed}]"),
        ]
    };
    let samples = Vec::from_iter(KINDS.into_iter().flat_map(seeds::of).flat_map(layouts));
    let dir = tempfile::tempdir().unwrap();
    belay_fuzz::fuzz(400, &samples, |bytes| {
        let name = if bytes.len() % 2 == 0 || bytes.starts_with(b"{\n") || bytes.starts_with(b"[") {
            "a.json"
        } else {
            "a.jsonl"
        };
        std::fs::write(dir.path().join(name), bytes).unwrap();
        let source = Source::file(dir.path(), name.as_ref());
        let before = read(&source);
        FileRepair::of(&source, true);
        let after = read(&source);
        assert!(
            after.0 == before.0 && after.1 >= before.1,
            "repair lost or broke a document"
        );
        before.1
    });
}

#[test]
fn fuzz_importing_and_verifying() {
    let samples = Vec::from_iter(
        KINDS
            .into_iter()
            .flat_map(seeds::of)
            .map(|seed| seed.to_string()),
    );
    let repo = crate::support::Sandbox::repo();
    belay_fuzz::fuzz(12, &samples, |bytes| {
        repo.write("../a.json", bytes);
        let exits = ["import ../a.json", "verify ../a.json", "list", "resume"]
            .map(|arguments| repo.belay_command(arguments).output().unwrap());
        assert!(
            exits
                .iter()
                .all(|output| output.status.code().is_some_and(|code| code <= 64)),
            "{exits:?}"
        );
        exits[0].status.success()
    });
}
