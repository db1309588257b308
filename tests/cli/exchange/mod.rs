//! `import` and `export`, and using what was imported.

mod archive;
mod documents;
mod drift;
mod export;
mod foreign_receipts;
mod going_on;
mod import;
mod looking;
mod published;
mod renamed_receipts;

use serde_json::Value;

use crate::support::Sandbox;

impl Sandbox {
    /// Imports documents, all of which must be taken, from a file outside the worktree.
    #[track_caller]
    fn import(&self, documents: &[Value]) -> Value {
        self.write("../in.jsonl", lines(documents));
        self.json("import ../in.jsonl")
    }

    #[track_caller]
    fn exported(&self, kind: &str) -> Vec<Value> {
        let text = self.belay(&format!("export {kind}"));
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// What a command prints with `--json` when its answer is no.
    #[track_caller]
    fn denied(&self, arguments: &str) -> Value {
        let output = self
            .belay_command(&format!("--json {arguments}"))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// A clone of this repository, with another HOME and no store.
    fn cloned(&self) -> Self {
        let clone = Self::plain();
        clone.sh(&format!("git clone -q '{}' .", self.dir.display()));
        clone
    }
}

fn lines(documents: &[Value]) -> String {
    documents.iter().map(|one| format!("{one}\n")).collect()
}

/// One field of each item of a list.
fn column<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    let items = list.as_array().unwrap().iter();
    items
        .map(|item| item[key].as_str().unwrap_or("-"))
        .collect()
}
