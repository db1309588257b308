//! Reading and writing git-ai's notes, which say who wrote the lines that a commit adds.
//!
//! A note has each file's path, below it lines such as `  KEY 1-4,9`, then `---` and JSON that says
//! whose each key is. Those that Belay writes hold no prompt and no reply.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::ops::RangeInclusive;

use belay_history::repo::Repo;
use belay_records::Digest;
use belay_records::internal::Agent;
use belay_records::internal::text::one_line;
use belay_worktree::{BlamedLine, Commit, CommitInfo, GitId, Objects};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::commits::{self, FileWriters};
use super::writers::{By, Writer};
use crate::Result;

pub const REFERENCE: &str = "refs/notes/ai";
const SCHEMA: &str = "authorship/3.0.0";
const DIVIDER: &str = "---";
/// Git-ai's name for Claude Code. Its names for the other agents are Belay's.
const CLAUDE: &str = "claude";
/// Two keys that real notes have, though the format does not name them.
const HUMAN: &str = "human";
const SOME_AGENT: &str = "ai_agent";
const UNKNOWN_MODEL: &str = "unknown";
const NAME_LIMIT: usize = 100;

/// One commit's note.
#[derive(Debug, Default)]
pub struct Note {
    /// For each path, the ranges of its lines with their keys.
    files: HashMap<String, Vec<(RangeInclusive<u32>, String)>>,
    metadata: Metadata,
    /// What is wrong with the parts that were left out.
    pub faults: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Metadata {
    prompts: HashMap<String, Session>,
    sessions: HashMap<String, Session>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Session {
    agent_id: AgentId,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct AgentId {
    tool: Option<String>,
    model: Option<String>,
}

impl Note {
    /// Reads as much of a note as is sound.
    pub fn parse(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let mut note = Self::default();
        let lines = Vec::from_iter(text.trim_start_matches('\u{feff}').lines());
        // JSON has no such line, but a file may have this name.
        let Some(divider) = lines.iter().rposition(|line| *line == DIVIDER) else {
            note.faults.push(format!("it has no `{DIVIDER}` line"));
            return note;
        };
        match serde_json::from_str(&lines[divider + 1..].join("\n")) {
            Ok(metadata) => note.metadata = metadata,
            Err(_) => note.faults.push("its JSON cannot be read".to_owned()),
        }
        let mut path = None;
        for (number, line) in (1..)
            .zip(&lines[..divider])
            .filter(|(_, line)| !line.trim().is_empty())
        {
            let Some(entry) = line.strip_prefix("  ") else {
                let quoted = line
                    .strip_prefix('"')
                    .and_then(|rest| rest.strip_suffix('"'));
                path = Some(quoted.unwrap_or(line));
                continue;
            };
            match path.zip(parse_entry(entry)) {
                Some((path, ranges)) => note
                    .files
                    .entry(path.to_owned())
                    .or_default()
                    .extend(ranges),
                None => note
                    .faults
                    .push(format!("its line {number} is no key with ranges of lines")),
            }
        }
        note
    }

    /// Who wrote a line of the note's commit, if the note says.
    pub fn writer_of(&self, path: &str, line: u32) -> Option<Writer> {
        let (_, key) = self
            .files
            .get(path)?
            .iter()
            .rfind(|(range, _)| range.contains(&line))?;
        if key.starts_with("h_") || key == HUMAN {
            return Some(Writer::of_kind(By::Person));
        }
        let Metadata { prompts, sessions } = &self.metadata;
        let session = sessions
            .get(key.split("::").next()?)
            .or_else(|| prompts.get(key));
        let name = |name: &Option<String>| name.as_deref().map(|name| one_line(name, NAME_LIMIT));
        let tool = session.and_then(|session| name(&session.agent_id.tool));
        let model = session.and_then(|session| name(&session.agent_id.model));
        Some(Writer {
            agent: tool.map(|tool| {
                if tool == CLAUDE {
                    Agent::ClaudeCode.to_string()
                } else {
                    tool
                }
            }),
            model: model.filter(|model| !model.is_empty() && model != UNKNOWN_MODEL),
            ..Writer::of_kind(By::Agent)
        })
    }
}

fn parse_entry(entry: &str) -> Option<Vec<(RangeInclusive<u32>, String)>> {
    let (key, ranges) = entry.trim().split_once(' ')?;
    let is_id = key
        .bytes()
        .all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    if !is_id
        && !key.starts_with("s_")
        && !key.starts_with("h_")
        && ![HUMAN, SOME_AGENT].contains(&key)
    {
        return None;
    }
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some((first.parse().ok()?..=last.parse().ok()?, key.to_owned()))
    };
    ranges.split(',').map(range).collect()
}

/// The repository's notes, each read once.
pub(super) struct Notes<'a> {
    objects: Objects<'a>,
    tip: Option<Commit>,
    read: HashMap<GitId, Note>,
    pub problems: Vec<String>,
}

impl<'a> Notes<'a> {
    pub fn of(repo: &'a Repo) -> Self {
        Self {
            objects: repo.objects(),
            tip: repo.worktree.revision(REFERENCE),
            read: HashMap::new(),
            problems: Vec::new(),
        }
    }

    pub fn writer_of(&mut self, line: &BlamedLine) -> Result<Option<Writer>> {
        let Some(tip) = self.tip else {
            return Ok(None);
        };
        let note = match self.read.entry(line.commit) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let note = match self.objects.note(tip, line.commit) {
                    Ok(bytes) => bytes.map(|bytes| Note::parse(&bytes)).unwrap_or_default(),
                    Err(_) => Note {
                        faults: vec!["git lacks its text".to_owned()],
                        ..Note::default()
                    },
                };
                if let Some(fault) = note.faults.first() {
                    self.problems.push(format!(
                        "the git-ai note on {:.8} is malformed: {fault}",
                        line.commit
                    ));
                }
                new.insert(note)
            }
        };
        Ok(line
            .path
            .as_path()
            .to_str()
            .and_then(|path| note.writer_of(path, line.line)))
    }
}

/// The notes that an export would write.
#[derive(Debug, Default, Serialize)]
pub struct NotesPlan {
    /// Oldest first.
    pub written: Vec<NewNote>,
    /// The commits that have a note already, which stays.
    pub kept: Vec<GitId>,
}

#[derive(Debug, Serialize)]
pub struct NewNote {
    pub commit: GitId,
    #[serde(skip)]
    pub subject: String,
    /// How many lines it names a writer for.
    pub lines: u32,
    #[serde(skip)]
    text: String,
}

/// Composes a note for each of the branch's commits that has none, and has a known writer.
pub fn plan(repo: &Repo) -> Result<NotesPlan> {
    let (objects, tip) = (repo.objects(), repo.worktree.revision(REFERENCE));
    let mut plan = NotesPlan::default();
    for mut writers in commits::of_branch(repo)? {
        // The format has no way to write such a path.
        writers
            .files
            .retain(|file| !file.path.contains(['\n', '\r']));
        let Some((commit, info)) = writers.commit.filter(|_| !writers.files.is_empty()) else {
            continue;
        };
        if tip
            .map(|tip| objects.note(tip, commit.id))
            .transpose()?
            .flatten()
            .is_some()
        {
            plan.kept.push(commit.id);
            continue;
        }
        let ranges = writers.files.iter().flat_map(|file| &file.ranges);
        plan.written.push(NewNote {
            commit: commit.id,
            lines: ranges
                .map(|(lines, _)| lines.end() + 1 - lines.start())
                .sum(),
            text: compose(commit.id, &info, &writers.files),
            subject: info.subject,
        });
    }
    Ok(plan)
}

pub fn write(repo: &Repo, plan: &NotesPlan) -> Result<()> {
    for note in &plan.written {
        repo.worktree.add_note(REFERENCE, note.commit, &note.text)?;
    }
    Ok(())
}

fn key(prefix: &str, text: &str) -> String {
    format!("{prefix}_{:.14}", Digest::of(text.as_bytes()))
}

fn compose(commit: GitId, info: &CommitInfo, files: &[FileWriters]) -> String {
    let mut text = String::new();
    let (mut sessions, mut humans) = (BTreeMap::new(), BTreeMap::new());
    for file in files {
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        for (lines, writer) in &file.ranges {
            let key = match writer.agent.as_deref() {
                Some(agent) => {
                    let tool = if agent == Agent::ClaudeCode.as_str() {
                        CLAUDE
                    } else {
                        agent
                    };
                    let id = writer.conversation.as_deref().unwrap_or(agent);
                    let model = writer.model.as_deref().unwrap_or(UNKNOWN_MODEL);
                    let session = key("s", &format!("{tool}:{id}"));
                    sessions.insert(
                        session.clone(),
                        json!({ "agent_id": { "tool": tool, "id": id, "model": model } }),
                    );
                    format!(
                        "{session}::{}",
                        key("t", &format!("{commit} {id} {:?}", writer.step))
                    )
                }
                None => {
                    // The commit names its committer already, so the note tells nothing new of them.
                    let human = key("h", &info.committer);
                    humans.insert(human.clone(), json!({ "author": info.committer }));
                    human
                }
            };
            entries
                .entry(key)
                .or_default()
                .push(match (lines.start(), lines.end()) {
                    (first, last) if first == last => first.to_string(),
                    (first, last) => format!("{first}-{last}"),
                });
        }
        let needs_quotes = file.path.contains([' ', '\t']) || file.path == DIVIDER;
        let quote = if needs_quotes { "\"" } else { "" };
        let _ = writeln!(text, "{quote}{}{quote}", file.path);
        for (key, ranges) in entries {
            let _ = writeln!(text, "  {key} {}", ranges.join(","));
        }
    }
    let metadata = json!({
        "schema_version": SCHEMA,
        "base_commit_sha": commit,
        "prompts": {},
        "sessions": sessions,
        "humans": humans,
    });
    format!("{text}{DIVIDER}\n{metadata:#}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: &str = "\"a b\"\n  s_1::t_2 1-2,4\n  h_3 5\n  human 6\nc\n  abcdef0 7\n---\n{\"sessions\":{\"s_1\":{\"agent_id\":{\"tool\":\"claude\",\"model\":\"m\"}}},\"prompts\":{}}\n";

    #[test]
    fn each_kind_of_key_is_read_and_other_lines_are_nobodys() {
        for text in [
            NOTE.to_owned(),
            format!("\u{feff}{}", NOTE.replace('\n', "\r\n")),
        ] {
            let note = Note::parse(text.as_bytes());
            let by = |path, line| {
                note.writer_of(path, line)
                    .map(|writer| (writer.by, writer.agent))
            };
            assert_eq!(by("a b", 4), Some((By::Agent, Some("claude-code".into()))));
            assert_eq!(
                [by("a b", 5), by("c", 7)],
                [Some((By::Person, None)), Some((By::Agent, None))]
            );
            assert_eq!(by("a b", 6), by("a b", 5));
            assert_eq!((by("a b", 3), note.faults.len()), (None, 0));
        }
    }

    #[test]
    fn fuzz() {
        belay_fuzz::fuzz(2000, &[NOTE], |bytes| {
            Note::parse(bytes).writer_of("a b", 1).is_some()
        });
    }
}
