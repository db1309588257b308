//! Keeping the rules that a person set in force, until a person approves an agent's change.
//!
//! Whoever takes the step lock notes who has changed `belay.toml` since it was last read. A
//! [`Repo`]'s configuration is that file, with the approved rules in the place of weakened ones.

mod upstream;

use std::collections::BTreeSet;

use belay_agents::event::Tool;
use belay_platform::{Durability, FileMetadata};
use belay_records::Digest;
use belay_worktree::HeadLogPosition;
use serde::{Deserialize, Serialize};

use crate::command::{self, RECORDING_VARIABLE};
use crate::config::rules::{self, RuleChange, Rules, RulesFile};
use crate::config::{self, FILE_NAME};
use crate::conversation::active;
use crate::repo::Repo;
use crate::state_file::{StateFile, has_temporary_store};
use crate::step::Cause;
use crate::worktree_hooks::WorktreeHooks;
use crate::{Error, Result};

/// The rules that one worktree's `belay.toml` had when last read, and those held in their place.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RulesState {
    /// The digest of the file's text.
    pub(crate) digest: Option<Digest>,
    head_log: HeadLogPosition,
    rules: Rules,
    /// The approved form of each rule that an agent has weakened.
    pub(crate) held: Rules,
    /// The rules that an agent added in this turn. It may still rework them.
    drafts: BTreeSet<String>,
}

/// Who changed the file, if it has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Editor {
    /// An agent is known to have made the change.
    Agent,
    /// An agent if one has a tool running, or a program is being recorded; else the person.
    WhoeverIsAtWork,
}

/// An agent's changes to the rules that await a person's approval.
pub fn unapproved_changes(repo: &Repo) -> &[RuleChange] {
    &repo.config.unapproved
}

/// Fails if an agent's tool or a recorded program is the caller. Neither may approve its own
/// change.
pub fn require_a_person(repo: &Repo) -> Result<()> {
    if std::env::var_os(RECORDING_VARIABLE).is_some() || active::has_agent_as_caller(repo)? {
        return Err(Error::NotAPerson);
    }
    Ok(())
}

/// Notes who changed the rules. An MCP server calls this at its start and before each call. Without
/// hooks nothing else reports its agent's edits, so those since its start count as the agent's.
pub fn note_rules_for_mcp(repo: &Repo, is_call: bool) -> Result<()> {
    let has_hooks = WorktreeHooks::around(repo.root()).is_some_and(|hooks| hooks.is_enabled());
    if is_call && !has_hooks {
        save(repo, Editor::Agent)
    } else {
        save(repo, Editor::WhoeverIsAtWork)
    }
}

/// Replaces the weakened rules in `repo.config` with the approved ones. Call it when a [`Repo`] is
/// opened. It writes nothing.
pub(crate) fn enforce_approved_rules(repo: &mut Repo) -> Result<()> {
    let known = rules_state_file(repo)?.read();
    let state = advance(repo, known, Editor::WhoeverIsAtWork)?;
    repo.config.unapproved = state.changes();
    rules::enforce(&state.held, &mut repo.config)
}

/// Notes who changed the rules. Call it under the step lock, before a tool's start or end is noted.
pub(crate) fn note_rules(repo: &Repo) -> Result<()> {
    save(repo, Editor::WhoeverIsAtWork)
}

/// Attributes a change of the rules to `tool`, which has ended, if it can have made it. Call this
/// before [`note_rules`], since the tool's start or approval may never have been reported.
pub fn note_rules_after(repo: &Repo, tool: &Tool) -> Result<()> {
    let path = repo.root().join(FILE_NAME);
    let is_named = |named: &std::path::PathBuf| {
        let real = repo.root().join(named).canonicalize().ok();
        named.ends_with(FILE_NAME) || real.is_some() && real == path.canonicalize().ok()
    };
    let can_reach =
        tool.shell.is_some() || tool.paths.is_empty() || tool.paths.iter().any(is_named);
    // The person may have edited it while the tool waited for approval.
    let written = path
        .metadata()
        .ok()
        .map(|meta| meta.changed_at().as_second());
    let times = written.zip(tool.running_since);
    let is_earlier = times.is_some_and(|(written, since)| written + HOOK_DELAY < since.as_second());
    if can_reach && !is_earlier {
        save(repo, Editor::Agent)?;
    }
    Ok(())
}

/// How many seconds earlier a tool may have begun than its hook makes it seem.
const HOOK_DELAY: i64 = 4;

fn save(repo: &Repo, editor: Editor) -> Result<()> {
    if has_temporary_store(repo) {
        return Ok(());
    }
    let file = rules_state_file(repo)?;
    let known: Option<RulesState> = file.read();
    let state = advance(repo, known.clone(), editor)?;
    if known.as_ref() == Some(&state) {
        return Ok(());
    }
    let is_holding = !state.held.is_empty();
    if is_holding && let Some(digest) = state.digest {
        held_file(repo, digest)?.write(&state.held, Durability::Synced)?;
    }
    file.write(
        &state,
        if is_holding {
            Durability::Synced
        } else {
            Durability::Unsynced
        },
    )
}

/// Updates `known` to the file's present content, and attributes any change to `editor`.
fn advance(repo: &Repo, known: Option<RulesState>, editor: Editor) -> Result<RulesState> {
    let head_log = repo.worktree.head_log_position();
    let path = repo.root().join(FILE_NAME);
    let file = RulesFile::of(config::read_text(&path, FILE_NAME));
    let is_agent = || Ok::<_, Error>(editor == Editor::Agent || is_agent_at_work(repo)?);
    let mut state = match known {
        Some(known) => known,
        None if is_agent()? => RulesState::at_head(repo, head_log)?,
        None => RulesState::default(),
    };
    if !state.held.is_empty()
        && let Some(digest) = state.digest
        && !held_file(repo, digest)?.exists()
    {
        // It was approved in another worktree.
        state.held.clear();
    }
    if !state.drafts.is_empty() && !is_agent()? && !active::has_turn_under_way(repo)? {
        state.drafts.clear();
    }
    if state.digest != Some(file.digest) {
        match (is_agent()?, file.rules()) {
            (true, rules) => {
                let rules = rules.unwrap_or_default();
                let upstream = upstream::keys_from_upstream(repo, state.head_log, &rules)?;
                state.apply_agent_edit(rules, &upstream);
            }
            (false, Some(rules)) => state.apply_person_edit(rules),
            (false, None) => {}
        }
        // A version that an agent wrote stays unapproved, whoever checks it out, merges it or
        // rewinds to it.
        let held: Option<Rules> = held_file(repo, file.digest)?.read();
        state.held.extend(held.unwrap_or_default());
        state.digest = Some(file.digest);
    }
    state.head_log = head_log;
    Ok(state)
}

impl RulesState {
    /// The state to start from when none is stored: the rules in the last commit count as approved.
    fn at_head(repo: &Repo, head_log: HeadLogPosition) -> Result<Self> {
        let head = repo.worktree.head()?.commit;
        let file = head.map(|head| upstream::committed(repo, head.id));
        let rules = file.transpose()?.and_then(|file| file.rules());
        Ok(Self {
            rules: rules.unwrap_or_default(),
            head_log,
            ..Self::default()
        })
    }

    /// Applies an agent's edit. A rule that it may have weakened is held in its approved form,
    /// unless the rule is a draft or its key is in `upstream`.
    fn apply_agent_edit(&mut self, rules: Rules, upstream: &BTreeSet<String>) {
        let mut approved = std::mem::take(&mut self.rules);
        approved.append(&mut self.held);
        approved.retain(|key, _| !self.drafts.contains(key));
        let is_draft = |key: &&String| !approved.contains_key(*key) && !upstream.contains(*key);
        self.drafts = rules.keys().filter(is_draft).cloned().collect();
        approved
            .retain(|key, rule| !upstream.contains(key) && rules::may_weaken(rule, rules.get(key)));
        (self.rules, self.held) = (rules, approved);
    }

    /// Applies a person's edit, which approves the rules that it changes and no others.
    fn apply_person_edit(&mut self, rules: Rules) {
        let is_untouched = |key: &String| self.rules.get(key) == rules.get(key);
        self.held.retain(|key, _| is_untouched(key));
        self.drafts.retain(is_untouched);
        self.rules = rules;
    }

    pub(crate) fn changes(&self) -> Vec<RuleChange> {
        let change = |(key, approved): (&String, &serde_json::Value)| RuleChange {
            key: key.clone(),
            approved: approved.clone(),
            proposed: self.rules.get(key).cloned(),
        };
        self.held.iter().map(change).collect()
    }
}

fn is_agent_at_work(repo: &Repo) -> Result<bool> {
    // Only an agent's sandbox has a store that it cannot use.
    let is_sandboxed =
        has_temporary_store(repo) && belay_store::Store::exists(repo.worktree.store_dir()?);
    if is_sandboxed || std::env::var_os(RECORDING_VARIABLE).is_some() {
        return Ok(true);
    }
    let change = belay_worktree::RepoPath::new(FILE_NAME).map(|path| belay_worktree::Change {
        path,
        before: belay_worktree::Entry::Absent,
        after: belay_worktree::Entry::Absent,
    });
    let author = active::load(repo)?.at_work(&Cause::DuringTool, change.as_slice());
    let run = repo.store().latest_run_in(repo.worktree.name())?;
    let programs = run
        .map(|run| command::running_commands(repo, &run))
        .transpose()?;
    Ok(author.is_some() || programs.is_some_and(|programs| !programs.is_empty()))
}

/// The file that holds this worktree's [`RulesState`].
pub(crate) fn rules_state_file(repo: &Repo) -> Result<StateFile> {
    StateFile::of_worktree(&repo.worktree, "rules")
}

/// The file that holds the approved rules which the `belay.toml` with the digest `text` weakens.
pub(crate) fn held_file(repo: &Repo, text: Digest) -> Result<StateFile> {
    StateFile::shared(&repo.worktree, "unapproved", text)
}
