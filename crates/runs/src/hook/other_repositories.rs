//! Following one conversation through several repositories.
//!
//! An agent reports a prompt and the end of a turn only where it stands. So a file outside all
//! repositories holds the prompt while its turn lasts, and lists the worktrees that have had it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belay_agents::event::{ConversationId, Tool};
use belay_history::conversation;
use belay_history::prompts;
use belay_history::repo::Repo;
use belay_history::worktree_hooks::{self, WorktreeHooks};
use belay_platform::{Durability, Readers};
use belay_records::Digest;
use belay_records::internal::Agent;
use belay_spare::StoredPath;
use belay_worktree::glob_matches;

use super::{messages, tool_paths};

/// The most repositories that one tool is recorded in. Each takes a scan.
const REPOSITORIES: usize = 24;
/// The most entries of a folder that are looked at for repositories.
const ENTRIES: usize = 500;
/// A turn's file that is older than this was left by an agent that died.
const LONGEST_TURN: Duration = Duration::from_secs(24 * 3600);

/// A conversation's present turn. Failing to store it costs only the prompt and the gate in other
/// repositories, so that is never an error.
#[derive(Debug, Default)]
pub struct SharedTurn {
    file: Option<PathBuf>,
    /// The person's prompt, redacted.
    pub prompt: Option<String>,
    /// The roots of the worktrees that the turn has reached.
    pub roots: Vec<PathBuf>,
}

impl SharedTurn {
    pub fn load(agent: Agent, conversation: &ConversationId) -> Self {
        let name = Digest::of(conversation::name_of(agent, conversation).as_bytes());
        let file = worktree_hooks::turns_dir().map(|dir| dir.join(format!("{name:.32}")));
        // The first line is the prompt, and each other one a root. All are JSON.
        let text = file
            .as_ref()
            .and_then(|file| fs::read_to_string(file).ok())
            .unwrap_or_default();
        let mut lines = text.lines();
        let prompt = lines
            .next()
            .and_then(|line| serde_json::from_str(line).ok());
        let roots = lines.filter_map(|line| serde_json::from_str::<StoredPath>(line).ok());
        Self {
            prompt,
            roots: roots.map(|root| root.0).collect(),
            file,
        }
    }

    /// Whether `text`, which an agent reports as a prompt, has words of the person's.
    pub fn is_begun_by(text: &str) -> bool {
        !messages::has_objection(text) && !messages::strip_belay_text(text).is_empty()
    }

    /// Begins a turn. `repo` is where the agent stands, if that is recorded; its secrets are redacted.
    pub fn begin(&mut self, text: &str, dir: &Path, repo: Option<&Repo>) {
        // Nothing is written for someone who has enabled no repository.
        let is_in_use = |file: &&PathBuf| repo.is_some() || file.with_file_name("").exists();
        let Some(file) = self.file.as_ref().filter(is_in_use) else {
            return;
        };
        let text = messages::strip_belay_text(text);
        let prompt = repo.map_or_else(
            || prompts::storable_outside_repository(dir, &text),
            |repo| prompts::storable_prompt(repo, &text),
        );
        let line = serde_json::Value::from(prompt).to_string();
        let _ =
            belay_platform::write_file(file, line.as_bytes(), Readers::Owner, Durability::Unsynced);
        self.roots.clear();
        for other in fs::read_dir(file.with_file_name(""))
            .into_iter()
            .flatten()
            .flatten()
        {
            let written = other.metadata().and_then(|meta| meta.modified());
            if written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > LONGEST_TURN)) {
                let _ = fs::remove_file(other.path());
            }
        }
    }

    /// Notes that the turn has reached the worktree at `root`.
    pub fn add(&mut self, root: &Path) {
        let Some(file) = self
            .file
            .as_ref()
            .filter(|_| self.roots.iter().all(|known| known != root))
        else {
            return;
        };
        self.roots.push(root.to_owned());
        // Appended, since hooks of parallel tools may do this at once.
        let append = || {
            let line = format!("\n{}", serde_json::to_string(&StoredPath::from(root))?);
            belay_platform::create_private_dir(&file.with_file_name(""))?;
            File::options()
                .create(true)
                .append(true)
                .open(file)?
                .write_all(line.as_bytes())
        };
        let _ = append();
    }

    pub fn end(self) {
        let _ = self.file.map(fs::remove_file);
    }
}

/// The worktrees outside `own` that `tool` can be seen to touch. `find` gives the recorded worktree
/// that holds a path.
pub fn reached_by(
    tool: &Tool,
    own: Option<&Path>,
    find: &dyn Fn(&Path) -> Option<WorktreeHooks>,
) -> Vec<WorktreeHooks> {
    let is_outside = |path: &PathBuf| own.is_none_or(|root| !path.starts_with(root));
    let mut places = BTreeSet::from_iter(
        tool_paths::working_folders(tool)
            .into_iter()
            .filter(is_outside),
    );
    for path in tool_paths::named(tool)
        .into_iter()
        .map(|argument| argument.path)
        .filter(is_outside)
    {
        let Some(existing) = path.ancestors().find(|path| path.exists()) else {
            continue;
        };
        places.insert(existing.to_owned());
        // A folder stands for the repositories in it, and a glob for those that it matches.
        let next = path
            .strip_prefix(existing)
            .ok()
            .and_then(|rest| rest.iter().next());
        let glob = next.map_or("*".into(), |name| name.to_string_lossy());
        if glob.contains(['*', '?', '[']) {
            let entries = fs::read_dir(existing)
                .into_iter()
                .flatten()
                .flatten()
                .take(ENTRIES);
            let matching =
                entries.filter(|entry| glob_matches(&glob, entry.file_name().as_encoded_bytes()));
            places.extend(
                matching
                    .map(|entry| entry.path())
                    .filter(|folder| folder.join(".git").exists()),
            );
        }
    }
    let mut reached = Vec::from_iter(places.iter().filter_map(|place| find(place)));
    reached.sort_by(|a, b| a.root().cmp(b.root()));
    reached.dedup_by(|a, b| a.root() == b.root());
    reached.truncate(REPOSITORIES);
    reached
}
