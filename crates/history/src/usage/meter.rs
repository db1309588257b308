//! Following a conversation's transcript, and giving each call in it to the turn that made it.
//!
//! The state is in a file outside all repositories, because a conversation can move among them
//! and each call must count once. It holds no text of the conversation.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use belay_agents::event::ConversationId;
use belay_agents::usage::{self, ModelCall, Row, TranscriptCursor, UsageSource};
use belay_records::Digest;
use belay_records::internal::Agent;
use belay_records::internal::text;
use belay_store::Durability;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Share, UsageReport};
use crate::conversation::{self, Conversation};
use crate::repo::Repo;
use crate::step::PromptId;
use crate::{Error, Result};

/// A meter that has not been used for this long is deleted, as Claude Code's transcripts are.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
/// How many of a conversation's latest turns can still be given a call or a share.
const TURNS_KEPT: usize = 500;
/// How many of them remember the ids of their calls.
const TURNS_WITH_CALLS: usize = 8;
/// The most bytes that are stored of a call's id, and of a model's name.
const NAME_LIMIT: usize = 100;

/// One conversation's meter, locked for this process.
pub struct Meter {
    file: File,
    path: PathBuf,
    state: State,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    conversation: Option<(Agent, ConversationId)>,
    transcript: Option<TranscriptCursor>,
    /// Oldest first.
    turns: Vec<MeteredTurn>,
}

#[derive(Serialize, Deserialize)]
struct MeteredTurn {
    began: Timestamp,
    /// Where its usage is stored. `None` until it has reached a repository that is recorded.
    place: Option<Place>,
    /// The weight of its calls that no figure of the agent's covers yet.
    uncovered: f64,
    /// The weight of each of its calls, by id, so that one which is reported again counts once.
    calls: HashMap<String, f64>,
}

impl MeteredTurn {
    fn new(began: Timestamp) -> Self {
        Self {
            began,
            place: None,
            uncovered: 0.0,
            calls: HashMap::new(),
        }
    }

    fn weigh(&mut self, call: &ModelCall) {
        let counted = self.calls.entry(call.id.clone()).or_default();
        let added = (usage::weight(call) - *counted).max(0.0);
        *counted += added;
        self.uncovered += added;
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Place {
    /// The uid of the run.
    run: String,
    prompt: PromptId,
}

pub(crate) fn folder() -> Option<PathBuf> {
    Some(belay_platform::state_dir()?.join("belay/meters"))
}

fn path_of(name: &str) -> Option<PathBuf> {
    Some(folder()?.join(format!("{:.32}", Digest::of(name.as_bytes()))))
}

impl Meter {
    /// Opens or creates a conversation's meter. `None` if the state folder cannot be written.
    pub fn open(agent: Agent, id: &ConversationId) -> Option<Self> {
        let path = path_of(&conversation::name_of(agent, id))?;
        if !path.exists() {
            belay_platform::create_private_dir(&folder()?).ok()?;
            delete_old_meters();
        }
        let mut meter = Self::at(path).ok()?;
        meter.state.conversation = Some((agent, id.clone()));
        Some(meter)
    }

    fn at(path: PathBuf) -> io::Result<Self> {
        let mut file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)?;
        // Where a file cannot be locked, two readers only store the same calls twice.
        let _ = file.lock();
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let state = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(Self { file, path, state })
    }

    fn save(mut self) -> Result<()> {
        let bytes = serde_json::to_vec(&self.state)?;
        let mut write = || {
            self.file.rewind()?;
            self.file.write_all(&bytes)?;
            self.file.set_len(bytes.len() as u64)
        };
        write().map_err(Error::file(&self.path))
    }

    /// Notes that the person has given a prompt. At the first one, what the transcript has
    /// already is passed over.
    pub fn begin_turn(mut self, source: Option<&UsageSource>, now: Timestamp) -> Result<()> {
        let state = &mut self.state;
        if let (Some(UsageSource::Transcript(path)), Some((agent, _))) =
            (source, &state.conversation)
            && state
                .transcript
                .as_ref()
                .is_none_or(|known| known.path != *path)
        {
            state.transcript = Some(TranscriptCursor::at_end(
                belay_agents::transcripts_of(*agent),
                path.clone(),
                now,
            ));
        }
        state
            .turns
            .drain(..state.turns.len().saturating_sub(TURNS_KEPT));
        if let Some(old) = state.turns.iter_mut().nth_back(TURNS_WITH_CALLS) {
            old.calls.clear();
        }
        state.turns.push(MeteredTurn::new(now));
        self.save()
    }

    /// Stores the calls that are new, if the present turn is this repository's. A turn belongs to
    /// the first repository that asks.
    pub fn collect(mut self, repo: &Repo, source: Option<&UsageSource>) -> Result<()> {
        if !self.claim_turn(repo)? {
            return Ok(());
        }
        let mut rows = Vec::new();
        match source {
            Some(UsageSource::Calls(calls)) => rows.extend(calls.iter().cloned().map(Row::Call)),
            Some(UsageSource::Transcript(path))
                if self
                    .state
                    .transcript
                    .as_ref()
                    .is_none_or(|known| known.path != *path) =>
            {
                let since = self
                    .state
                    .turns
                    .last()
                    .map_or_else(|| repo.now(), |turn| turn.began);
                self.state.transcript = Some(TranscriptCursor::at_start(path.clone(), since));
            }
            _ => {}
        }
        self.store(repo, rows)
    }

    /// Ties the present turn to its prompt in `repo`, unless another repository has it.
    fn claim_turn(&mut self, repo: &Repo) -> Result<bool> {
        let Some((agent, id)) = &self.state.conversation else {
            return Ok(false);
        };
        let name = conversation::name_of(*agent, id);
        let known: Vec<Conversation> = repo.store().conversations(repo.worktree.name(), &name)?;
        let own = known
            .into_iter()
            .find(|conversation| conversation.name() == name);
        let Some(asked) = own.and_then(|conversation| conversation.turn.prompt) else {
            return Ok(false);
        };
        if self.state.turns.is_empty() {
            self.state.turns.push(MeteredTurn::new(asked.at));
        }
        let Some(turn) = self.state.turns.last_mut() else {
            return Ok(false);
        };
        if let Some(place) = &turn.place
            && repo.store().run_with_uid(&place.run)?.is_none()
        {
            return Ok(false);
        }
        turn.place = Some(Place {
            run: asked.run,
            prompt: asked.id,
        });
        Ok(true)
    }

    /// Stores `rows` and the transcript's new ones. The meter moves on only once they are stored.
    fn store(mut self, repo: &Repo, mut rows: Vec<Row>) -> Result<()> {
        let State {
            conversation,
            transcript,
            turns,
        } = &mut self.state;
        if let (Some((agent, id)), Some(transcript)) = (conversation, transcript) {
            rows.extend(transcript.read_new(
                belay_agents::transcripts_of(*agent),
                &id.to_string(),
                repo.now(),
            ));
        }
        // A figure covers only the calls before it.
        let covered = rows.iter().rposition(|row| matches!(row, Row::Cost { .. }));
        let later = rows.split_off(covered.map_or(0, |last| last + 1));
        let mut reports = share_out(turns, rows);
        reports.extend(share_out(turns, later));
        if !reports.is_empty() {
            repo.store().write(Durability::Crash, |tx| -> Result<()> {
                for (uid, report) in &reports {
                    // Another machine is adding to a run that is away.
                    if let Some(run) = tx.run_with_uid(uid)?.filter(|run| !run.is_away()) {
                        tx.append(run.id, report)?;
                    }
                }
                Ok(())
            })?;
        }
        self.save()
    }
}

/// Gives each call to the turn in which it was made, and divides each of the agent's figures among
/// the turns that it covers. Returns the reports, each with the uid of its run.
fn share_out(turns: &mut [MeteredTurn], rows: Vec<Row>) -> Vec<(String, UsageReport)> {
    let mut calls = vec![Vec::<ModelCall>::new(); turns.len()];
    let mut positions = HashMap::new();
    let mut figures = Vec::new();
    for row in rows {
        match row {
            Row::Call(mut call) if call.usage.total() > 0 => {
                call.id = text::one_line(&call.id, NAME_LIMIT);
                let known = turns
                    .iter()
                    .rposition(|turn| turn.calls.contains_key(&call.id));
                let has_begun = |turn: &MeteredTurn| {
                    call.at
                        .is_none_or(|at| at.as_millisecond() >= turn.began.as_millisecond())
                };
                // A call from before the first turn is history that the conversation took over.
                let Some(turn) = known.or_else(|| turns.iter().rposition(has_begun)) else {
                    continue;
                };
                turns[turn].calls.entry(call.id.clone()).or_default();
                call.model = call.model.map(|model| text::one_line(&model, NAME_LIMIT));
                let own = &mut calls[turn];
                let position = *positions
                    .entry((turn, call.id.clone()))
                    .or_insert(own.len());
                match own.get_mut(position) {
                    Some(known) if call.replaces(known) => *known = call,
                    Some(_) => {}
                    None => own.push(call),
                }
            }
            Row::Call(_) => {}
            Row::Cost {
                total_usd,
                added_usd,
            } => figures.push((total_usd, added_usd)),
        }
    }
    for (turn, calls) in turns.iter_mut().zip(&calls) {
        calls.iter().for_each(|call| turn.weigh(call));
    }
    let total_usd = figures.last().map(|(total, _)| *total);
    let added_usd: Option<f64> = figures.iter().map(|(_, added)| *added).sum();
    let uncovered: f64 = turns.iter().map(|turn| turn.uncovered).sum();

    let mut reports = Vec::new();
    for (turn, calls) in turns.iter_mut().zip(calls) {
        let share = total_usd.and_then(|total| {
            let weight = std::mem::take(&mut turn.uncovered);
            let amount =
                added_usd.filter(|added| *added > 0.0 && weight > 0.0)? * weight / uncovered;
            Some(Share {
                of_total: total.try_into().ok()?,
                amount: amount.try_into().ok()?,
            })
        });
        if let Some(place) = turn
            .place
            .as_ref()
            .filter(|_| share.is_some() || !calls.is_empty())
        {
            reports.push((
                place.run.clone(),
                UsageReport {
                    prompt: place.prompt.clone(),
                    calls,
                    share,
                },
            ));
        }
    }
    reports
}

/// Stores what the transcripts of this repository's conversations have gained since their last
/// hook: an agent may write its last call, or its cost, after that. What fails is left to the
/// next time.
pub fn catch_up(repo: &Repo) {
    let paths = repo
        .store()
        .conversation_names()
        .into_iter()
        .flatten()
        .filter_map(|name| path_of(&name));
    for meter in paths.filter(|path| path.exists()).flat_map(Meter::at) {
        let state = &meter.state;
        let place = state.turns.last().and_then(|turn| turn.place.as_ref());
        if state
            .transcript
            .as_ref()
            .is_some_and(TranscriptCursor::has_grown)
            && place
                .is_some_and(|place| matches!(repo.store().run_with_uid(&place.run), Ok(Some(_))))
        {
            let _ = meter.store(repo, Vec::new());
        }
    }
}

fn delete_old_meters() {
    for entry in folder()
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
    {
        let written = entry.metadata().and_then(|meta| meta.modified());
        if written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
