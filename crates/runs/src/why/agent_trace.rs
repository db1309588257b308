//! Records in the Agent Trace format, version 0.1.0. They hold no prompt and no reply.

use belay_history::clock::id_from;
use belay_history::repo::Repo;
use serde_json::{Value, json};

use super::commits::{self, CommitWriters, FileWriters};
use super::writers::{By, Writer};
use crate::Result;

const VERSION: &str = "0.1.0";
/// The providers of the models whose names start so, as the format spells them.
const PROVIDERS: [(&str, &str); 4] = [
    ("claude", "anthropic"),
    ("gpt", "openai"),
    ("codex", "openai"),
    ("gemini", "google"),
];

/// One record for each of the branch's commits that has a known writer, and one for the
/// uncommitted work.
pub fn records(repo: &Repo) -> Result<Vec<Value>> {
    let record = |CommitWriters { commit, files }| {
        let files = Value::from_iter(files.iter().map(file));
        let revision = commit.as_ref().map(|(commit, _)| commit.id.to_string());
        let mut record = json!({
            "version": VERSION,
            "id": id_from(&format!("{revision:?} {files}")),
            "timestamp": commit.map_or_else(|| repo.now(), |(_, info)| info.at),
            "tool": { "name": "belay", "version": env!("CARGO_PKG_VERSION") },
            "files": files,
        });
        if let Some(revision) = revision {
            record["vcs"] = json!({ "type": "git", "revision": revision });
        }
        record
    };
    Ok(commits::of_branch(repo)?.into_iter().map(record).collect())
}

fn file(file: &FileWriters) -> Value {
    let mut conversations = Vec::<(_, Vec<Value>)>::new();
    for (lines, writer) in &file.ranges {
        let key = (contributor(writer), &writer.agent, &writer.conversation);
        let range = json!({ "start_line": lines.start(), "end_line": lines.end() });
        match conversations.iter_mut().find(|(known, _)| *known == key) {
            Some((_, ranges)) => ranges.push(range),
            None => conversations.push((key, vec![range])),
        }
    }
    let conversations = conversations
        .into_iter()
        .map(|((contributor, ..), ranges)| json!({ "contributor": contributor, "ranges": ranges }));
    json!({ "path": file.path, "conversations": Value::from_iter(conversations) })
}

fn contributor(writer: &Writer) -> Value {
    match (writer.by, &writer.model) {
        (By::Agent, Some(model)) => {
            let provider = PROVIDERS.iter().find(|(start, _)| model.starts_with(start));
            let id = provider.map_or(model.clone(), |(_, provider)| format!("{provider}/{model}"));
            json!({ "type": "ai", "model_id": id })
        }
        (By::Agent, None) => json!({ "type": "ai" }),
        (By::Person, _) => json!({ "type": "human" }),
        (By::Unknown, _) => json!({ "type": "unknown" }),
    }
}
