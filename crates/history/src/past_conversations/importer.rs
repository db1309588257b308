//! Turning the records of one past conversation into a run.
//!
//! The records are stored in batches, each with the number of records so far. A transcript only
//! grows, so a later import reads that many again without storing them, and goes on from there.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use belay_agents::event::ToolUse;
use belay_agents::past::{Content, Edit, FileEditKind, PastConversation, Record};
use belay_agents::usage::{self, ModelCall, Row};
use belay_records::internal::text::{list_within, one_line};
use belay_records::{Checkpoint, Fingerprint, GitState};
use belay_store::{Durability, EntryKind, JournalEntry, Run, Transaction};
use belay_worktree::{ChangeKind, RepoPath, Snapshot};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{NewConversation, Shared, key_of, uid_of};
use crate::authorship::imported_edit::ImportedEdit;
use crate::clock::id_from;
use crate::prompts::{PROMPT_LIMIT, Prompt};
use crate::record::{FIRST_PHASE, SAMPLE};
use crate::redaction::{self, file_names};
use crate::replies::Reply;
use crate::step::{Author, Cause, PromptId, Step};
use crate::usage::{Share, UsageReport};
use crate::{Error, Result, run_names, steps};

pub(super) const TASK: &str = "Importing (MB)";
/// A batch ends after so many entries, or so many bytes of the transcript. Hooks wait while one is
/// stored.
const BATCH: usize = 500;
const BATCH_BYTES: u64 = 8 << 20;
/// The most calls in one entry.
const CALLS: usize = 200;
/// The most bytes that are stored of a name or an id.
const NAME_LIMIT: usize = 100;

/// A journal entry that says how far a conversation has been imported.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct ImportProgress {
    records: u64,
    /// The size of its transcripts, if they were read to the end.
    pub whole_size: Option<u64>,
}

impl JournalEntry for ImportProgress {
    const KIND: EntryKind = EntryKind::ImportProgress;
}

/// An entry that waits to be stored. Its step number is given then.
enum Pending {
    Prompt(Prompt),
    Step {
        at: Timestamp,
        prompt: PromptId,
        edit: HashedEdit,
    },
    Reply(Reply),
    Usage(UsageReport),
}

/// An edit without its text.
struct HashedEdit {
    tool: String,
    files: Vec<(ChangeKind, RepoPath, Option<ImportedEdit>)>,
}

/// The turn that the records are about.
struct OpenTurn {
    prompt: PromptId,
    reply: Option<(Timestamp, String)>,
    calls: Vec<ModelCall>,
}

pub(super) struct Importer<'a, 'b> {
    shared: &'a mut Shared<'b>,
    conversation: &'a PastConversation,
    began: Timestamp,
    run: Option<Run>,
    branch: Option<String>,
    /// The time of the latest record that has one.
    at: Timestamp,
    records: u64,
    /// How many records an earlier import has stored.
    records_stored: u64,
    prompts: u64,
    /// The prompts that this import has seen. A transcript may repeat one.
    seen: HashSet<u64>,
    /// `None` before the first prompt, and in a turn that is a copy from another conversation.
    turn: Option<OpenTurn>,
    /// The weight of each turn's calls since the agent last named its cost.
    uncovered: Vec<(PromptId, f64)>,
    batch: Vec<Pending>,
    has_grown: bool,
}

impl<'a, 'b> Importer<'a, 'b> {
    /// Imports one conversation. Returns its run, if anything was added to that.
    pub fn import(shared: &'a mut Shared<'b>, new: &'a NewConversation) -> Result<Option<Run>> {
        let conversation = &new.conversation;
        let store = shared.repo.store();
        let run = store.run_with_uid(&uid_of(conversation.agent, &conversation.id))?;
        let progress = run
            .as_ref()
            .map(|run| store.last_entry::<ImportProgress>(run.id));
        let mut importer = Self {
            records_stored: progress.transpose()?.flatten().unwrap_or_default().records,
            shared,
            conversation,
            began: new.began,
            branch: None,
            run,
            at: new.began,
            records: 0,
            prompts: 0,
            seen: HashSet::new(),
            turn: None,
            uncovered: Vec::new(),
            batch: Vec::new(),
            has_grown: false,
        };
        importer.read_all(new.unrecorded_turns)?;
        Ok(importer.run.filter(|_| importer.has_grown))
    }

    /// Reads and stores the conversation, or only its first `turns`.
    fn read_all(&mut self, turns: Option<u64>) -> Result<()> {
        let format = belay_agents::past_of(self.conversation.agent);
        let mut by_subagents = self.read_subagents().into_iter().peekable();
        let mut batch_start = 0;
        for record in format.records(&self.conversation.transcript) {
            // A cost covers the subagents' calls, but says not when it was written.
            let is_cost = matches!(record.content, Content::Usage(Row::Cost { .. }));
            let now = record.at.unwrap_or(self.at);
            while let Some((at, action)) =
                by_subagents.next_if(|(at, _)| *at < now || is_cost && *at == now)
            {
                self.add_action(at, action);
            }
            if matches!(record.content, Content::Prompt { .. }) && Some(self.prompts) == turns {
                self.end_turn();
                break;
            }
            let bytes_read = record.bytes_read;
            self.add(record);
            if self.batch.len() >= BATCH || bytes_read > batch_start + BATCH_BYTES {
                batch_start = bytes_read;
                self.store(None)?;
            }
            let Shared {
                repo,
                bytes_done,
                bytes,
                ..
            } = &self.shared;
            repo.progress.report(
                TASK,
                ((bytes_done + bytes_read).min(*bytes) >> 20) as usize,
                (bytes >> 20) as usize + 1,
            );
        }
        by_subagents.for_each(|(at, action)| self.add_action(at, action));
        self.end_turn();
        self.store(Some(self.conversation.bytes()))
    }

    /// What the subagents did, in the order of time.
    fn read_subagents(&mut self) -> Vec<(Timestamp, Action)> {
        let format = belay_agents::past_of(self.conversation.agent);
        let mut actions = Vec::new();
        for transcript in &self.conversation.subagents {
            let mut at = self.began;
            for record in format.records(transcript) {
                at = record.at.unwrap_or(at);
                match record.content {
                    Content::Edit(edit) => actions.push((at, Action::Edit(self.hash(edit)))),
                    Content::Usage(Row::Call(call)) => actions.push((
                        at,
                        Action::Call(ModelCall {
                            is_subagent: true,
                            ..call
                        }),
                    )),
                    Content::Fault(fault) => {
                        self.shared
                            .problems
                            .add(&transcript.path, record.line, &fault)
                    }
                    Content::Prompt { .. }
                    | Content::Reply(_)
                    | Content::Usage(Row::Cost { .. }) => {}
                }
            }
        }
        actions.sort_by_key(|(at, _)| *at);
        actions
    }

    fn add(&mut self, record: Record) {
        self.at = record.at.unwrap_or(self.at);
        match record.content {
            // It is not counted, since a torn last line may be whole the next time.
            Content::Fault(fault) => {
                self.shared
                    .problems
                    .add(&self.conversation.transcript.path, record.line, &fault)
            }
            Content::Edit(edit) => self.add_action(self.at, Action::Edit(self.hash(edit))),
            Content::Usage(Row::Call(call)) => self.add_action(self.at, Action::Call(call)),
            Content::Usage(Row::Cost {
                total_usd,
                added_usd,
            }) => {
                self.records += 1;
                self.share_out(total_usd, added_usd);
            }
            Content::Prompt { id, text, branch } => {
                self.records += 1;
                self.begin_turn(id, &text, branch);
            }
            Content::Reply(text) => {
                self.records += 1;
                if let Some(turn) = self.turn.as_mut().filter(|_| !text.trim().is_empty()) {
                    turn.reply = Some((self.at, text));
                }
            }
        }
    }

    fn add_action(&mut self, at: Timestamp, action: Action) {
        self.records += 1;
        let Some(turn) = &mut self.turn else {
            return;
        };
        match action {
            Action::Edit(edit) if edit.files.is_empty() => {}
            Action::Edit(edit) => {
                let prompt = turn.prompt.clone();
                self.push(Pending::Step { at, prompt, edit });
            }
            Action::Call(call) if call.usage.total() == 0 => {}
            Action::Call(mut call) => {
                call.id = one_line(&call.id, NAME_LIMIT);
                call.model = call.model.map(|model| one_line(&model, NAME_LIMIT));
                match turn.calls.iter().rposition(|known| known.id == call.id) {
                    Some(known) if call.replaces(&turn.calls[known]) => turn.calls[known] = call,
                    Some(_) => {}
                    None if turn.calls.len() < CALLS => turn.calls.push(call),
                    None => {
                        self.report_calls();
                        self.turn
                            .iter_mut()
                            .for_each(|turn| turn.calls.push(call.clone()));
                    }
                }
            }
        }
    }

    /// Queues an entry, unless an earlier import has stored it.
    fn push(&mut self, entry: Pending) {
        if self.records > self.records_stored {
            self.batch.push(entry);
        }
    }

    fn redact(&self, text: &str, limit: usize) -> String {
        redaction::cut(text.trim(), limit, |text| {
            Ok(self.shared.screen.redact(text))
        })
    }

    fn begin_turn(&mut self, id: Option<String>, text: &str, branch: Option<String>) {
        self.end_turn();
        self.prompts += 1;
        let PastConversation {
            agent,
            id: conversation,
            ..
        } = self.conversation;
        let id = id.unwrap_or_else(|| format!("{conversation} {}", self.prompts));
        let id = PromptId::derived(&format!("{agent} {id}"));
        let holder = self.shared.prompts.get(&key_of(&id));
        if holder.is_some_and(|holder| self.run.as_ref().is_none_or(|run| run.id != *holder))
            || !self.seen.insert(key_of(&id))
        {
            return;
        }
        if let Some(branch) = branch.filter(|branch| !branch.is_empty() && branch != "HEAD") {
            self.branch = Some(one_line(&branch, 2 * NAME_LIMIT));
        }
        if holder.is_none() {
            self.batch.push(Pending::Prompt(Prompt {
                id: id.clone(),
                at: self.at,
                agent: *agent,
                conversation: conversation.clone(),
                step: 0,
                text: self.redact(text, PROMPT_LIMIT),
            }));
        }
        self.turn = Some(OpenTurn {
            prompt: id,
            reply: None,
            calls: Vec::new(),
        });
    }

    fn end_turn(&mut self) {
        self.report_calls();
        if let Some(OpenTurn {
            prompt,
            reply: Some((at, text)),
            ..
        }) = self.turn.take()
            && self.records >= self.records_stored
        {
            let text = self.redact(&text, PROMPT_LIMIT);
            self.batch.push(Pending::Reply(Reply {
                prompt,
                at,
                agent: self.conversation.agent,
                step: 0,
                text,
            }));
        }
    }

    fn report_calls(&mut self) {
        let Some(turn) = self.turn.as_mut().filter(|turn| !turn.calls.is_empty()) else {
            return;
        };
        let (prompt, calls) = (turn.prompt.clone(), std::mem::take(&mut turn.calls));
        let weight = calls.iter().map(usage::weight).sum();
        match self.uncovered.last_mut() {
            Some((last, sum)) if *last == prompt => *sum += weight,
            _ => self.uncovered.push((prompt.clone(), weight)),
        }
        // Storing a call twice changes no total.
        if self.records >= self.records_stored {
            self.batch.push(Pending::Usage(UsageReport {
                prompt,
                calls,
                share: None,
            }));
        }
    }

    /// Divides what the agent's figure has grown by among the turns since its last one.
    fn share_out(&mut self, total_usd: f64, added_usd: Option<f64>) {
        self.report_calls();
        let turns = std::mem::take(&mut self.uncovered);
        let all: f64 = turns.iter().map(|(_, weight)| weight).sum();
        for (prompt, weight) in turns {
            let share = added_usd
                .filter(|added| *added > 0.0 && weight > 0.0)
                .and_then(|added| {
                    Some(Share {
                        of_total: total_usd.try_into().ok()?,
                        amount: (added * weight / all).try_into().ok()?,
                    })
                });
            if share.is_some() {
                self.push(Pending::Usage(UsageReport {
                    prompt,
                    calls: Vec::new(),
                    share,
                }));
            }
        }
    }

    fn hash(&self, edit: Edit) -> HashedEdit {
        let files = edit.files.into_iter().filter_map(|file| {
            let path = self.repo_path(&file.path)?;
            let kind = match file.kind {
                FileEditKind::Created => ChangeKind::Added,
                FileEditKind::Changed => ChangeKind::Modified,
                FileEditKind::Deleted => ChangeKind::Deleted,
            };
            // A short secret could be found again from its hash.
            let is_private = file_names::by_name(path.as_path()).is_some();
            let lines = ImportedEdit::new(
                &path,
                if is_private {
                    Vec::new()
                } else {
                    file.replacements
                },
            );
            Some((kind, path, lines))
        });
        HashedEdit {
            tool: one_line(&edit.tool, NAME_LIMIT),
            files: files.collect(),
        }
    }

    /// `path` from the root of its worktree. `None` if it is in none of the repository's.
    fn repo_path(&self, path: &Path) -> Option<RepoPath> {
        let dir = &self.conversation.dir;
        let mut absolute = dir.canonicalize().unwrap_or_else(|_| dir.clone());
        for component in path.strip_prefix(dir).unwrap_or(path).components() {
            match component {
                Component::ParentDir => _ = absolute.pop(),
                Component::CurDir => {}
                other => absolute.push(other),
            }
        }
        let inside = self
            .shared
            .roots
            .iter()
            .filter_map(|root| absolute.strip_prefix(root).ok());
        let mut inside = PathBuf::from(inside.min_by_key(|rest| rest.components().count())?);
        // A worktree that the agent made for itself may be gone by now.
        if let Some(folder) = belay_agents::profile(self.conversation.agent).worktrees_dir
            && let Ok(rest) = inside.strip_prefix(folder)
        {
            inside = rest.components().skip(1).collect();
        }
        RepoPath::new(inside.as_os_str().as_encoded_bytes())
    }

    /// Stores the batch, with the number of records so far.
    fn store(&mut self, whole_size: Option<u64>) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        if batch.is_empty() && (self.run.is_none() || whole_size.is_none()) {
            return Ok(());
        }
        let repo = self.shared.repo;
        repo.store().write(Durability::Crash, |tx| {
            let run = match self.run.clone() {
                Some(run) => run,
                None => self.create_run(tx)?,
            };
            let mut last = steps::last_step(repo, &run)?.number;
            for entry in batch {
                self.append(tx, &run, &mut last, entry)?;
            }
            tx.append(
                run.id,
                &ImportProgress {
                    records: self.records.max(self.records_stored),
                    whole_size,
                },
            )?;
            self.run = Some(run);
            Ok(())
        })
    }

    fn create_run(&self, tx: &Transaction<'_>) -> Result<Run> {
        let uid = uid_of(self.conversation.agent, &self.conversation.id);
        let slug = run_names::free_slug(
            self.shared.repo,
            &run_names::dated_name(self.began, &uid),
            |_| false,
        )?;
        let run = tx.create_run(&slug, &uid, self.began, Run::AWAY, self.branch.as_deref())?;
        tx.put_run_last(run.id)?;
        steps::append_step(
            tx,
            &run,
            &self.step(&run, 1, self.began)?,
            &Snapshot::default(),
            None,
        )?;
        Ok(run)
    }

    /// Appends one entry after the step `last`.
    fn append(
        &mut self,
        tx: &Transaction<'_>,
        run: &Run,
        last: &mut u32,
        entry: Pending,
    ) -> Result<()> {
        match entry {
            Pending::Usage(report) => tx.append(run.id, &report)?,
            Pending::Prompt(prompt) => {
                self.shared.prompts.insert(key_of(&prompt.id), run.id);
                tx.append(
                    run.id,
                    &Prompt {
                        step: *last,
                        ..prompt
                    },
                )?;
                self.shared.imported.turns += 1;
                self.has_grown = true;
            }
            Pending::Reply(reply) => {
                // An earlier import stored it if the transcript ended there.
                let known = tx.last_entry::<Reply>(run.id)?;
                if known
                    .is_none_or(|known| known.prompt != reply.prompt || known.text != reply.text)
                {
                    tx.append(
                        run.id,
                        &Reply {
                            step: *last,
                            ..reply
                        },
                    )?;
                    self.has_grown = true;
                }
            }
            Pending::Step { at, prompt, edit } => {
                *last += 1;
                let paths = Vec::from_iter(edit.files.iter().map(|(_, path, _)| path));
                let step = Step {
                    changed: edit.files.len(),
                    sample: edit
                        .files
                        .iter()
                        .take(SAMPLE)
                        .map(|(kind, path, _)| (*kind, path.to_string()))
                        .collect(),
                    author: Some(Author {
                        call_began: None,
                        agent: self.conversation.agent,
                        conversation: self.conversation.id.clone(),
                        prompt: Some(prompt),
                        tool: Some(ToolUse {
                            name: edit.tool,
                            input: list_within(&paths, SAMPLE, 150),
                        }),
                    }),
                    ..self.step(run, *last, at)?
                };
                steps::append_step(tx, run, &step, &Snapshot::default(), None)?;
                for mut lines in edit.files.into_iter().filter_map(|(_, _, lines)| lines) {
                    lines.step = *last;
                    tx.append(run.id, &lines)?;
                }
                self.shared.imported.steps += 1;
                self.has_grown = true;
            }
        }
        Ok(())
    }

    /// A step that changes nothing.
    fn step(&self, run: &Run, number: u32, at: Timestamp) -> Result<Step> {
        let id = id_from(&format!("{} {number}", run.uid)).parse();
        let checkpoint = Checkpoint {
            id: id.map_err(|error| Error::usage(format!("{error}"), ""))?,
            feature_code: run.slug.to_string(),
            phase: FIRST_PHASE.to_owned(),
            created_at: at,
            trigger: Cause::Imported.trigger(),
            fingerprint: Fingerprint {
                captured_at: at,
                git: GitState {
                    head: None,
                    branch: self.branch.clone(),
                    dirty: false,
                    dirty_hash: None,
                },
                phase_artifacts: belay_records::PhaseArtifacts::default(),
                test_ref: None,
                build_stream_seq: None,
                flow_id: Some(self.conversation.id.to_string()),
            },
            soft: None,
            artifact_ids: vec![
                format!("step:{number}"),
                format!("agent:{}", self.conversation.agent),
            ],
            confidence: None,
        };
        Ok(Step::bare(number, checkpoint, Cause::Imported))
    }
}

/// What an agent or a subagent did in a turn.
enum Action {
    Edit(HashedEdit),
    Call(ModelCall),
}
