//! The hook definition, in the real `pre-commit`.

use super::seeds::{checkpoint, small};
use crate::support::Sandbox;

#[test]
#[ignore = "needs Python with pre-commit"]
fn the_hook_passes_only_bundles_and_looks_only_at_the_archive() {
    let (repo, hooks) = (
        Sandbox::repo(),
        include_str!("../../../.pre-commit-hooks.yaml"),
    );
    repo.write("../hooks/.pre-commit-hooks.yaml", hooks);
    repo.sh("cd ../hooks; git init -q; git add .; git commit -qm hooks");
    repo.write("package.json", "{}");
    let python = std::env::var_os("BELAY_TEST_PYTHON").unwrap_or("python3".into());
    for (document, status, words) in [
        (small(), 0, "Passed"),
        (checkpoint(), 1, "runs/archive/a.json:1:1: error"),
    ] {
        repo.write("runs/archive/a.json", document.to_string());
        repo.sh("git add .");
        let mut command = repo.command(&python);
        command.args([
            "-m",
            "pre_commit",
            "try-repo",
            "../hooks",
            "belay-validate-system",
        ]);
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        assert!(
            String::from_utf8_lossy(&output.stdout).contains(words),
            "{output:?}"
        );
    }
}
