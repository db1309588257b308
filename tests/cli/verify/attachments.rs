//! The index has each attached file as it was closed.

use belay_records::Digest;

use super::*;

const DRAFT: &str = "one\ntwo\nthree\n";
const FINAL: &str = "one\ntwo\nthree\nfour\n";

#[test]
fn the_index_has_an_attached_file_as_it_was_closed() {
    for (then, path, text) in [
        ("echo four >> plan.md", "plan.md", FINAL),
        (
            "echo four >> plan.md; echo plan.md > .gitignore",
            "plan.md",
            FINAL,
        ),
        ("mv plan.md done.md", "done.md", DRAFT),
        (
            "mkdir docs; mv plan.md docs; echo four >> docs/plan.md",
            "docs/plan.md",
            FINAL,
        ),
        (
            "rm plan.md; echo one > other; seq 9 >> other",
            "runs/work/plan.md",
            DRAFT,
        ),
    ] {
        let repo = declaring("true");
        repo.write("plan.md", DRAFT);
        repo.sh(&format!(
            "belay attach plan.md --type plan; {then}; git add -A; git commit -qm plan; belay check; belay close -y"
        ));
        let plan = &read_json(&repo, BUNDLE)["index"]["artifacts"][1];
        let digest = Digest::of(text.as_bytes()).to_string();
        assert_eq!(
            [&plan["type"], &plan["path"], &plan["sha"]],
            ["plan", path, &digest],
            "{then}"
        );
    }
}
