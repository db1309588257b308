//! Extracting what the search index holds from a journal entry.

use std::cell::RefCell;

use belay_evidence::receipt::StoredReceipt;
use belay_history::command::CommandStarted;
use belay_history::notes::Note;
use belay_history::prompts::Prompt;
use belay_history::replies::Reply;
use belay_history::repo::Repo;
use belay_history::step::{Cause, Step};
use belay_history::steps;
use belay_records::RouteKind;
use belay_review::round;
use belay_store::{EntryKind, RawEntry, Run, Text, Touch};
use belay_worktree::{ChangeKind, RepoPath};
use jiff::Timestamp;

use super::HitKind;

/// The texts and changed paths of one journal entry.
pub struct Searchable {
    pub texts: Vec<Text>,
    pub touches: Vec<Touch>,
    /// False if part of the entry could not be read.
    pub is_whole: bool,
}

struct Indexing<'a> {
    repo: &'a Repo,
    run: &'a Run,
    texts: RefCell<Vec<Text>>,
    touches: RefCell<Vec<Touch>>,
}

pub fn searchable(repo: &Repo, run: &Run, entry: &RawEntry) -> Searchable {
    let indexing = Indexing {
        repo,
        run,
        texts: RefCell::default(),
        touches: RefCell::default(),
    };
    let is_whole = indexing.add(entry);
    Searchable {
        texts: indexing.texts.take(),
        touches: indexing.touches.take(),
        is_whole,
    }
}

impl Indexing<'_> {
    /// Adds as much of `entry` as can be read, and returns whether that was all of it.
    fn add(&self, entry: &RawEntry) -> bool {
        fn with<T: serde::de::DeserializeOwned>(
            entry: &RawEntry,
            add: impl FnOnce(T) -> bool,
        ) -> bool {
            serde_json::from_str(&entry.body).is_ok_and(add)
        }
        match entry.kind {
            Some(EntryKind::Step) => with(entry, |step| self.add_step(&step)),
            Some(EntryKind::Receipt) => with(entry, |stored| self.add_receipt(&stored)),
            Some(EntryKind::Prompt) => with(entry, |prompt: Prompt| {
                self.put(Text {
                    agent: Some(prompt.agent.to_string()),
                    ..self.text(
                        HitKind::Prompt,
                        Some(prompt.step.max(1)),
                        prompt.at,
                        prompt.text,
                    )
                })
            }),
            Some(EntryKind::Reply) => with(entry, |reply: Reply| {
                self.put(Text {
                    agent: Some(reply.agent.to_string()),
                    ..self.text(HitKind::Reply, Some(reply.step), reply.at, reply.text)
                })
            }),
            Some(EntryKind::Note) => with(entry, |note: Note| {
                self.put(self.text(HitKind::Note, Some(note.step), note.at, note.text))
            }),
            Some(EntryKind::CommandStarted) => with(entry, |command: CommandStarted| {
                let program = command
                    .line
                    .split(' ')
                    .next()
                    .and_then(|path| path.rsplit('/').next())
                    .map(str::to_owned);
                self.put(Text {
                    agent: program,
                    ..self.text(HitKind::Command, None, command.at, command.line)
                })
            }),
            _ => true,
        }
    }

    fn text(&self, kind: HitKind, step: Option<u32>, at: Timestamp, text: String) -> Text {
        Text {
            run: self.run.id,
            kind: kind.to_string(),
            step,
            at: at.as_millisecond(),
            agent: None,
            id: None,
            text,
        }
    }

    fn put(&self, text: Text) -> bool {
        if !text.text.is_empty() {
            self.texts.borrow_mut().push(text);
        }
        true
    }

    fn add_step(&self, step: &Step) -> bool {
        let put = |kind, text| {
            self.put(Text {
                agent: step.maker().map(str::to_owned),
                ..self.text(kind, Some(step.number), step.at(), text)
            })
        };
        if let Some(soft) = &step.checkpoint.soft {
            put(
                HitKind::Goal,
                Vec::from_iter(
                    [&soft.goal, &soft.next_step]
                        .into_iter()
                        .chain(&soft.risks)
                        .map(String::as_str),
                )
                .join("\n"),
            );
        }
        // An editing tool's input is only the path again.
        if let Some(tool) = step.author.as_ref().and_then(|author| author.tool.as_ref())
            && step.cause == Cause::AfterTool
            && !step.sample.iter().any(|(_, path)| *path == tool.input)
        {
            put(HitKind::Command, tool.input.clone());
        }
        let Some(changes) = self.changes(step) else {
            return false;
        };
        for (change, path) in &changes {
            self.touches.borrow_mut().push(Touch {
                path: path.as_bytes().to_vec(),
                step: step.number,
                change: change.to_string(),
            });
        }
        put(
            HitKind::Path,
            Vec::from_iter(
                changes
                    .iter()
                    .map(|(_, path)| String::from_utf8_lossy(path.as_bytes())),
            )
            .join("\n"),
        )
    }

    fn changes(&self, step: &Step) -> Option<Vec<(ChangeKind, RepoPath)>> {
        let plain = |(kind, path): &(ChangeKind, String)| {
            Some((
                *kind,
                RepoPath::new(path.as_str()).filter(|_| !path.starts_with('"'))?,
            ))
        };
        let sample: Vec<_> = step.sample.iter().filter_map(plain).collect();
        if sample.len() == step.changed || step.cause == Cause::Imported {
            return Some(sample);
        }
        let Self { repo, run, .. } = self;
        let before = steps::snapshot_before(repo, run, step).ok()?;
        let after = steps::snapshot_of(repo, run, step).ok()?;
        let changes = repo.objects().compare(&before, &after).ok()?;
        Some(
            changes
                .into_iter()
                .map(|change| (change.kind(), change.path))
                .collect(),
        )
    }

    /// Adds a check's command, or a review round's findings, which are final once it has a receipt.
    fn add_receipt(
        &self,
        StoredReceipt {
            receipt, summary, ..
        }: &StoredReceipt,
    ) -> bool {
        let put = |kind, id: &str, text| {
            self.put(Text {
                id: Some(id.to_owned()),
                ..self.text(kind, Some(summary.step), summary.at, text)
            })
        };
        match (receipt.route.kind, receipt.event.strip_prefix("review-")) {
            (RouteKind::EvaluateTest | RouteKind::Mcp, _) => put(
                HitKind::Command,
                receipt.run_id.as_str(),
                summary.command.clone(),
            ),
            (RouteKind::Ask, Some(id)) => {
                let Some(manifest) = id
                    .parse()
                    .ok()
                    .and_then(|id| round::manifest(self.repo, &id).ok())
                else {
                    return false;
                };
                for finding in manifest.tally.iter().flat_map(|tally| &tally.findings) {
                    let raised = &finding.raised;
                    put(
                        HitKind::Finding,
                        id,
                        format!(
                            "{} {}: {}\n{}",
                            raised.severity,
                            raised.place(),
                            raised.claim,
                            raised.rationale
                        ),
                    );
                }
                true
            }
            _ => true,
        }
    }
}
