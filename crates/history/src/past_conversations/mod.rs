//! Importing the conversations that agents had here before Belay recorded them.
//!
//! Each becomes a run with turns, replies and cost. Its steps are the transcript's edits, and have
//! no snapshot.

mod importer;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use belay_agents::event::ConversationId;
use belay_agents::past::{Content, Fault, PastConversation};
use belay_records::Slug;
use belay_records::internal::Agent;
use belay_store::{Durability, RunId};
use belay_worktree::Worktree;
use jiff::Timestamp;
use serde::Serialize;

use self::importer::{ImportProgress, Importer};
use crate::Result;
use crate::clock::id_from;
use crate::prompts::Prompt;
use crate::redaction::text_screen::TextScreen;
use crate::repo::Repo;
use crate::step::PromptId;

/// How long to wait for another import.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
/// The most problems that are named.
const PROBLEMS_NAMED: usize = 50;

/// The conversations that the agents have kept of this repository.
#[derive(Default)]
pub struct Found {
    /// Those with something to import, oldest first.
    pub new: Vec<NewConversation>,
    /// How many were recorded by hooks, or imported before.
    pub known: usize,
    problems: Problems,
}

pub struct NewConversation {
    pub conversation: PastConversation,
    /// The time of its first prompt.
    pub began: Timestamp,
    /// How many of its turns came before hooks began to record it. `None` if they never did.
    unrecorded_turns: Option<u64>,
}

/// What an import added.
#[derive(Debug, Default, Serialize)]
pub struct Imported {
    /// The runs that are new or have grown, the latest first.
    pub runs: Vec<Slug>,
    pub turns: usize,
    pub steps: usize,
    /// How many conversations were recorded by hooks, or imported before.
    pub known: usize,
    pub problems: Vec<Problem>,
}

/// A part of a transcript that was passed over, with how often that happened.
#[derive(Debug, Clone, Serialize)]
pub struct Problem {
    /// Where it happened first.
    pub file: String,
    pub line: Option<u64>,
    pub message: String,
    pub count: usize,
}

/// The problems so far. An unknown kind of record is one problem, however many files have it.
#[derive(Default)]
struct Problems(BTreeMap<(Option<PathBuf>, String), Problem>);

impl Problems {
    fn add(&mut self, file: &Path, line: Option<u64>, fault: &Fault) {
        let is_of_file = !matches!(fault, Fault::UnknownKind(_));
        let message = fault.to_string();
        let key = (is_of_file.then(|| file.to_owned()), message.clone());
        if self.0.len() < PROBLEMS_NAMED || self.0.contains_key(&key) {
            let first = || Problem {
                file: file.display().to_string(),
                line,
                message,
                count: 0,
            };
            self.0.entry(key).or_insert_with(first).count += 1;
        }
    }
}

/// The uid of the run that a conversation becomes, so that a second import finds it.
fn uid_of(agent: Agent, id: &ConversationId) -> String {
    id_from(&format!("{agent} {id}"))
}

/// The repository's worktrees.
fn roots(repo: &Repo) -> Vec<PathBuf> {
    let others =
        belay_worktree::WorktreeLocation::around(repo.root()).map(|here| here.other_worktrees());
    let others = others.into_iter().flatten();
    others
        .chain([repo.root().to_owned()])
        .map(|root| root.canonicalize().unwrap_or(root))
        .collect()
}

/// The conversations that the agents began in this repository. It reads only where each began.
fn begun_here(repo: &Repo, problems: &mut Problems) -> Vec<PastConversation> {
    let roots = roots(repo);
    let mut is_own = HashMap::new();
    let mut conversations = Vec::new();
    for found in Agent::ALL
        .into_iter()
        .flat_map(|agent| belay_agents::past_of(agent).past_conversations(&roots))
    {
        match found {
            Ok(conversation) => {
                // A folder below the root may be another repository's.
                let is_ours = |dir: &PathBuf| {
                    Worktree::discover(dir).map_or(true, |it| {
                        roots.iter().any(|root| root == it.root()) || !it.is_repository()
                    })
                };
                if *is_own
                    .entry(conversation.dir.clone())
                    .or_insert_with_key(is_ours)
                {
                    conversations.push(conversation);
                }
            }
            Err(unreadable) => {
                problems.add(&unreadable.path, None, &Fault::Unreadable(unreadable.cause))
            }
        }
    }
    conversations
}

/// A key for the start of a prompt, which is the same in a transcript and as a hook stored it.
fn start_of(prompt: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(belay_records::internal::text::one_line(prompt, 60).as_bytes())
}

/// How many turns a conversation had before the first that hooks recorded, which began `at` with
/// `start`. It is 0 unless that is sure. A fork begins with turns that are among `recorded`.
fn turns_before(
    conversation: &PastConversation,
    (at, start): (Timestamp, u64),
    recorded: &HashSet<u64>,
) -> u64 {
    let mut turns = 0;
    for record in belay_agents::past_of(conversation.agent).records(&conversation.transcript) {
        if let Content::Prompt { text, .. } = &record.content {
            if start_of(text) == start {
                return turns;
            }
            if record.at > Some(at) || turns == 0 && recorded.contains(&start_of(text)) {
                break;
            }
            turns += 1;
        }
    }
    0
}

/// Finds this repository's past conversations, and tells the new ones from those that it has.
pub fn find(repo: &Repo) -> Result<Found> {
    let store = repo.store();
    let mut found = Found::default();
    let conversations = begun_here(repo, &mut found.problems);
    let uids = HashMap::<_, _>::from_iter(store.runs()?.into_iter().map(|run| (run.id, run.uid)));
    let mut first_recorded = HashMap::new();
    let mut recorded_texts = HashSet::new();
    store.each_of_kind(|run, prompt: Prompt| {
        let uid = uid_of(prompt.agent, &prompt.conversation);
        if uids.get(&run) != Some(&uid) {
            let own = (prompt.at, start_of(&prompt.text));
            recorded_texts.insert(own.1);
            first_recorded
                .entry(uid)
                .and_modify(|first| *first = own.min(*first))
                .or_insert(own);
        }
    })?;
    for conversation in conversations {
        let uid = uid_of(conversation.agent, &conversation.id);
        let progress = store
            .run_with_uid(&uid)?
            .map(|run| store.last_entry::<ImportProgress>(run.id));
        let whole_size = progress
            .transpose()?
            .flatten()
            .and_then(|progress| progress.whole_size);
        let unrecorded_turns = first_recorded
            .get(&uid)
            .map(|first| turns_before(&conversation, *first, &recorded_texts));
        let is_known = match unrecorded_turns {
            Some(turns) => turns == 0 || whole_size.is_some(),
            None => whole_size == Some(conversation.bytes()),
        };
        if is_known {
            found.known += 1;
            continue;
        }
        let mut faults = Vec::new();
        let records = belay_agents::past_of(conversation.agent).records(&conversation.transcript);
        let began = records.into_iter().find_map(|record| match record.content {
            Content::Prompt { .. } => Some(record.at.unwrap_or_else(|| repo.now())),
            Content::Fault(fault) if faults.len() < PROBLEMS_NAMED => {
                faults.push((record.line, fault));
                None
            }
            _ => None,
        });
        match began {
            Some(began) => found.new.push(NewConversation {
                conversation,
                began,
                unrecorded_turns,
            }),
            None => faults.iter().for_each(|(line, fault)| {
                found
                    .problems
                    .add(&conversation.transcript.path, *line, fault)
            }),
        }
    }
    // A fork has copies of its parent's prompts, which go to whichever is imported first.
    found.new.sort_by_cached_key(|new| {
        (
            new.began,
            new.conversation
                .transcript
                .path
                .metadata()
                .and_then(|it| it.modified())
                .ok(),
        )
    });
    Ok(found)
}

/// Imports what [`find`] found. It can be killed at any moment, and goes on where it was.
pub fn import(repo: &Repo, found: Found) -> Result<Imported> {
    repo.require_config()?;
    let store = repo.store();
    let _lock = store.lock("import", LOCK_TIMEOUT)?;
    let mut shared = Shared {
        repo,
        roots: roots(repo),
        screen: TextScreen::new(repo)?,
        prompts: HashMap::new(),
        problems: found.problems,
        imported: Imported {
            known: found.known,
            ..Imported::default()
        },
        bytes_done: 0,
        bytes: found.new.iter().map(|new| new.conversation.bytes()).sum(),
    };
    store.each_of_kind(|run, prompt: Prompt| _ = shared.prompts.insert(key_of(&prompt.id), run))?;
    let mut runs = Vec::new();
    for new in &found.new {
        runs.extend(Importer::import(&mut shared, new)?);
        shared.bytes_done += new.conversation.bytes();
    }
    repo.progress.report(importer::TASK, 0, 0);
    runs.reverse();
    store.write(Durability::PowerLoss, |tx| {
        runs.iter().try_for_each(|run| tx.put_run_last(run.id))
    })?;
    Ok(Imported {
        runs: runs.into_iter().map(|run| run.slug).collect(),
        problems: shared.problems.0.into_values().collect(),
        ..shared.imported
    })
}

/// What the imports of all conversations share.
struct Shared<'a> {
    repo: &'a Repo,
    roots: Vec<PathBuf>,
    screen: TextScreen,
    /// The run that has each prompt, by [`key_of`].
    prompts: HashMap<u64, RunId>,
    problems: Problems,
    imported: Imported,
    bytes_done: u64,
    bytes: u64,
}

/// A key for a prompt that takes less memory than its id.
fn key_of(prompt: &PromptId) -> u64 {
    xxhash_rust::xxh3::xxh3_64(prompt.as_str().as_bytes())
}
