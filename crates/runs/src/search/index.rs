//! Bringing the search index up to date with the journal.

use std::collections::HashMap;

use belay_records::RouteKind;
use belay_store::{Kind, RawEntry, Run, SearchIndex, Text, Touch};
use belay_worktree::{ChangeKind, RepoPath};
use jiff::Timestamp;

use super::HitKind;
use crate::command::CommandStarted;
use crate::{Cause, Error, Note, Prompt, Result, Step, Stored, Workspace};

const BATCH: u32 = 2000;

struct Indexing<'a> {
    workspace: &'a Workspace,
    index: &'a SearchIndex,
    run: &'a Run,
}

impl Workspace {
    /// Asks an index that holds the whole journal. One that is damaged is made anew.
    pub(super) fn with_index<T>(&self, ask: impl Fn(&SearchIndex) -> Result<T>) -> Result<T> {
        let attempt = |is_anew| {
            let index = self.store().search_index(is_anew)?;
            self.update_index(&index)?;
            ask(&index)
        };
        match attempt(false) {
            Err(Error::Store(belay_store::Error::Damaged(_) | belay_store::Error::Database(_))) => {
                attempt(true)
            }
            answer => answer,
        }
    }

    fn update_index(&self, index: &SearchIndex) -> Result<()> {
        let (last, first) = (self.store().next_position()? - 1, index.progress()?.0);
        if first > last {
            return Err(belay_store::Error::Damaged(
                "the search index is ahead of the journal".to_owned(),
            )
            .into());
        }
        while let done = index.progress()?.0
            && done < last
        {
            self.progress
                .report("Indexing", (done - first) as usize, (last - first) as usize);
            index.extend(|(mut position, mut gaps)| -> Result<_> {
                let entries = self.store().journal_after(position, BATCH)?;
                let runs: HashMap<_, _> = self
                    .store()
                    .runs()?
                    .into_iter()
                    .map(|run| (run.id, run))
                    .collect();
                for entry in entries {
                    let added = runs.get(&entry.run).map(|run| {
                        Indexing {
                            workspace: self,
                            index,
                            run,
                        }
                        .add(&entry)
                    });
                    gaps += u32::from(added.transpose()? != Some(true));
                    position = entry.position;
                }
                Ok((position, gaps))
            })?;
        }
        Ok(())
    }
}

impl Indexing<'_> {
    /// Returns whether all of it could be read. What cannot must not keep the rest from being found.
    fn add(&self, entry: &RawEntry) -> Result<bool> {
        fn with<T: serde::de::DeserializeOwned>(
            entry: &RawEntry,
            add: impl FnOnce(T) -> Result<bool>,
        ) -> Result<bool> {
            serde_json::from_str(&entry.body).map_or(Ok(false), add)
        }
        match entry.kind {
            Some(Kind::Step) => with(entry, |step| self.add_step(&step)),
            Some(Kind::Receipt) => with(entry, |stored| self.add_receipt(&stored)),
            Some(Kind::Prompt) => with(entry, |prompt: Prompt| {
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
            Some(Kind::Note) => with(entry, |note: Note| {
                self.put(self.text(HitKind::Note, Some(note.step), note.at, note.text))
            }),
            Some(Kind::CommandStarted) => with(entry, |command: CommandStarted| {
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
            _ => Ok(true),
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

    fn put(&self, text: Text) -> Result<bool> {
        if !text.text.is_empty() {
            self.index.add_text(&text)?;
        }
        Ok(true)
    }

    fn add_step(&self, step: &Step) -> Result<bool> {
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
            )?;
        }
        // An editing tool's input is only the path again.
        if let Some(tool) = step.author.as_ref().and_then(|author| author.tool.as_ref())
            && step.cause == Cause::AfterTool
            && !step.sample.iter().any(|(_, path)| *path == tool.input)
        {
            put(HitKind::Command, tool.input.clone())?;
        }
        let Some(changes) = self.changes(step) else {
            return Ok(false);
        };
        for (change, path) in &changes {
            self.index.add_touch(
                self.run.id,
                &Touch {
                    path: path.as_bytes().to_vec(),
                    step: step.number,
                    change: change.to_string(),
                },
            )?;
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
        if sample.len() == step.changed {
            return Some(sample);
        }
        let Self { workspace, run, .. } = self;
        let (before, after) = (
            workspace.snapshot_before(run, step).ok()?,
            workspace.snapshot(run, step).ok()?,
        );
        let changes = workspace.objects().compare(&before, &after).ok()?;
        Some(
            changes
                .into_iter()
                .map(|change| (change.kind(), change.path))
                .collect(),
        )
    }

    /// A round's receipt is the entry that says that its findings are final.
    fn add_receipt(
        &self,
        Stored {
            receipt, summary, ..
        }: &Stored,
    ) -> Result<bool> {
        let put = |kind, id: &str, text| {
            self.put(Text {
                id: Some(id.to_owned()),
                ..self.text(kind, Some(summary.step), summary.at, text)
            })
        };
        match (receipt.route.kind, receipt.event.strip_prefix("review-")) {
            (RouteKind::EvaluateTest, _) => put(
                HitKind::Command,
                receipt.run_id.as_str(),
                summary.command.clone(),
            ),
            (RouteKind::Ask, Some(id)) => {
                let Some(manifest) = id
                    .parse()
                    .ok()
                    .and_then(|id| self.workspace.manifest(&id).ok())
                else {
                    return Ok(false);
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
                    )?;
                }
                Ok(true)
            }
            _ => Ok(true),
        }
    }
}
