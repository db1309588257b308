//! Adding to a remote what it lacks of a run.

use std::io::Write;
use std::time::Duration;

use belay_records::{Digest, Slug, codes};
use belay_store::{Durability, Kind, Mark, Run, Tracked};
use belay_worktree::{RepoPath, Skipped};
use serde::Serialize;

use super::Remote;
use super::content::Content;
use super::digests::{Digests, kind_of};
use super::pack::{Label, Shelf};
use super::reference::{Holding, Reference};
use super::remote::Standing;
use super::upload::Upload;
use crate::evidence::OUTPUT;
use crate::screen::{Privacy, Secret, TextScreen, public_name};
use crate::{Cause, Error, Result, Step, Stored, Workspace};

/// For another transfer of the same repository's runs to end.
const PATIENCE: Duration = Duration::from_secs(600);
/// Each lost race is another writer's success, so this many mean that something is wrong.
const ATTEMPTS: usize = 50;

/// What goes along with the journal, receipts, output and reviews.
#[derive(Debug, Clone, Copy)]
pub enum Cargo<'a> {
    Nothing,
    /// Uncommitted files and attachments. A secret in one that is not `allowed` refuses the push.
    Snapshots {
        allowed: &'a [RepoPath],
    },
    /// Those and the commits, less any with a secret. The run keeps its name, or is not pushed.
    Task,
}

codes! {
    pub enum PushOutcome: "outcome of a push" {
        Pushed = "pushed",
        UpToDate = "up_to_date",
        /// The remote has all of it, and more.
        Behind = "behind",
    }
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pushed {
    pub run: Slug,
    /// On the remote, where its own may be taken by another line of work.
    pub name: Slug,
    pub remote: String,
    pub outcome: PushOutcome,
    /// The last step that the remote has.
    pub step: u32,
    pub new_steps: u32,
    pub bytes: u64,
    /// Whether the remote has every uncommitted file of that step.
    pub has_files: bool,
    /// Versions of files that stay home.
    pub withheld: Vec<Secret>,
    /// What that step did not capture.
    pub skipped: Vec<Skipped>,
    /// Receipts whose output is not in the store.
    pub without_output: Vec<String>,
    #[serde(skip)]
    pub push: u32,
    #[serde(skip)]
    pub entries: u32,
    #[serde(skip)]
    pub uid: String,
}

/// The run at one instant, while recording goes on.
struct Present {
    run: Run,
    digests: Digests,
    last: Step,
    green: Vec<u8>,
    /// Those that have ended, oldest first, each with its id.
    rounds: Vec<(String, Vec<u8>)>,
}

impl Workspace {
    /// The current run, with a step that holds its commit and its files as they are now.
    pub fn run_to_push(&self, cargo: Cargo<'_>) -> Result<Run> {
        let run = self.current_run()?;
        let home = self.at_run(&run.slug)?;
        if home.resident()?.run.as_ref() == Some(&run.slug) {
            home.record_before_push(&run, cargo)?;
        }
        let run = self.store().run(run.id)?.unwrap_or(run);
        if run.is_hidden {
            Err(Error::NothingToPush)
        } else {
            Ok(run)
        }
    }

    fn record_before_push(&self, run: &Run, cargo: Cargo<'_>) -> Result<()> {
        if self.closed_at(run)?.is_none() {
            return self.moment(Cause::Checkpoint).map(drop);
        } else if matches!(cargo, Cargo::Nothing) {
            return Ok(());
        }
        match self.uncommitted_work(&self.look(run)?) {
            edits if edits.is_empty() => Ok(()),
            edits => Err(Error::EditedSinceClose(run.slug.clone(), edits)),
        }
    }

    pub(super) fn transfer_turn(&self, slug: &Slug) -> Result<[belay_store::Lock; 2]> {
        let store = self.store();
        Ok([
            store.lock(&format!("transfer {slug}"), PATIENCE)?,
            store.keep_blobs()?,
        ])
    }

    pub fn push(&self, remote: &Remote, run: &Run, cargo: Cargo<'_>) -> Result<Pushed> {
        let (store, _turn) = (self.store(), self.transfer_turn(&run.slug)?);
        let present = store.read(|| self.present(run))?;
        let tracked = store.tracked_run(&remote.id(), run.id)?;
        let first = public_name(self, run)?;
        let second = Slug::suggest(&format!("{:.40}-{}", first.as_str(), remote.machine))
            .unwrap_or_default();
        let mut names = [first, second.clone()]
            .into_iter()
            .chain((2..).map(|number| second.numbered(number)));
        let (mut name, mut known) = tracked.map_or_else(
            || (names.next().unwrap_or_default(), 0),
            |tracked| (tracked.name, tracked.push),
        );
        for _ in 0..ATTEMPTS {
            let latest = match remote.standing(&name, known, &present.digests)? {
                Standing::Absent => None,
                Standing::Within(latest) => Some(*latest),
                Standing::Beyond(_) | Standing::Apart if matches!(cargo, Cargo::Task) => {
                    return Err(Error::PushedElsewhere(name));
                }
                Standing::Beyond(latest) => {
                    return self.pushed(remote, &present, name, &latest, PushOutcome::Behind);
                }
                Standing::Apart => {
                    (name, known) = (names.find(|other| *other != name).unwrap_or_default(), 0);
                    continue;
                }
            };
            let found = latest.as_ref().map_or(0, |latest| latest.push);
            if let Some(pushed) = self.push_onto(remote, &present, &name, latest, cargo)? {
                let tracked = Tracked {
                    name,
                    run: run.id,
                    // Another machine's push may hold files or rounds that are yet to be pulled.
                    push: match found {
                        _ if found == 0 || found == known => pushed.push,
                        _ if found > known => known,
                        _ => 0,
                    },
                    entries: pushed.entries,
                };
                store.write(Durability::Crash, || store.track(&remote.id(), &tracked))?;
                return Ok(pushed);
            }
        }
        Err(Error::PushedElsewhere(name))
    }

    fn present(&self, run: &Run) -> Result<Present> {
        let (store, last) = (self.store(), self.last_step(run)?);
        let ended = self
            .rounds(run)?
            .into_iter()
            .filter(|round| round.ending.is_some());
        let rounds = ended.map(|round| {
            Ok((
                round.id.to_string(),
                serde_json::to_vec(&(&round, self.manifest(&round.id)?))?,
            ))
        });
        Ok(Present {
            run: run.clone(),
            digests: Digests::of(store, run)?,
            green: serde_json::to_vec(&store.marked_between(
                run.id,
                Mark::Green,
                1,
                last.number,
            )?)?,
            rounds: rounds.collect::<Result<_>>()?,
            last,
        })
    }

    /// `None` if another push came first.
    fn push_onto(
        &self,
        remote: &Remote,
        present: &Present,
        name: &Slug,
        latest: Option<Reference>,
        cargo: Cargo<'_>,
    ) -> Result<Option<Pushed>> {
        let Present {
            run, digests, last, ..
        } = present;
        let before = latest
            .as_ref()
            .map(|latest| latest.holding.clone())
            .unwrap_or_default();
        let mut after = Holding {
            entries: digests.count(),
            digest: digests.last(),
            steps: last.number,
            ..before.clone()
        };
        let mut content = self.choose_cargo(present, cargo, &mut after)?;
        let allowed = match cargo {
            Cargo::Snapshots { allowed } => allowed,
            Cargo::Nothing | Cargo::Task => &[],
        };
        self.screen_names(run, last, before.steps, allowed)?;

        let mut upload = Upload::new(remote);
        for (done, blob) in content.blobs.iter().enumerate() {
            self.progress
                .report("Sending files", done, content.blobs.len());
            upload.content(Shelf::Blobs, *blob, |out| {
                Ok(self.store().copy_blob(blob, out)?)
            })?;
        }
        self.progress.report("Sending files", 0, 0);
        for (&id, bytes) in &content.listings {
            upload.record(&Label::Listing { id }, bytes)?;
        }
        let withheld = &mut content.earlier_secrets;
        let without_output =
            self.send_journal(&mut upload, run, &before, after.entries, withheld)?;
        for (id, round) in &present.rounds {
            if after.rounds.insert(id.clone(), Digest::of(round)) != Some(Digest::of(round)) {
                upload.record(&Label::Round, round)?;
            }
        }
        if after.green.replace(Digest::of(&present.green)) != after.green {
            upload.record(&Label::Green, &present.green)?;
        }
        let (reference, outcome) = match latest {
            Some(latest) if after == before => (latest, PushOutcome::UpToDate),
            _ => {
                let reference = Reference {
                    push: latest
                        .as_ref()
                        .map_or(1, |latest| latest.push.saturating_add(1)),
                    machine: remote.machine.clone(),
                    uid: latest.map_or_else(|| run.uid.clone(), |latest| latest.uid),
                    created_at: run.created_at,
                    branch: run.branch.clone(),
                    packs: upload.finish()?,
                    holding: after,
                };
                if !remote.publish(name, &reference)? {
                    return Ok(None);
                }
                (reference, PushOutcome::Pushed)
            }
        };
        Ok(Some(Pushed {
            new_steps: last.number.saturating_sub(before.steps),
            bytes: upload.bytes_sent,
            withheld: [content.present_secrets, content.earlier_secrets].concat(),
            without_output,
            ..self.pushed(remote, present, name.clone(), &reference, outcome)?
        }))
    }

    fn choose_cargo(
        &self,
        Present { run, last, .. }: &Present,
        cargo: Cargo<'_>,
        holding: &mut Holding,
    ) -> Result<Content> {
        match cargo {
            Cargo::Nothing => Ok(Content::default()),
            Cargo::Snapshots { allowed } => {
                match self.choose_content(run, last, allowed, holding)? {
                    content if content.present_secrets.is_empty() => Ok(content),
                    content => Err(Error::Secrets(content.present_secrets)),
                }
            }
            Cargo::Task => {
                let mut content = self.choose_content(run, last, &[], holding)?;
                match self.pack_commits(run, last, holding.commits)? {
                    Some(Ok(commits)) => {
                        _ = content.blobs.insert(holding.commits.insert(commits).pack)
                    }
                    Some(Err(secret)) => content.present_secrets.push(secret),
                    None => {}
                }
                Ok(content)
            }
        }
    }

    /// Returns the receipts whose output is gone. Output that quotes a private file joins `withheld`.
    fn send_journal(
        &self,
        upload: &mut Upload<'_>,
        run: &Run,
        before: &Holding,
        end: u32,
        withheld: &mut Vec<Secret>,
    ) -> Result<Vec<String>> {
        let mut screen = None;
        let (store, total) = (self.store(), (end - before.entries) as usize);
        let mut files = store.file_changes_after(run.id, before.steps)?;
        let (mut done, mut step, mut sent, mut without_output) = (
            0,
            before.steps,
            std::collections::BTreeSet::new(),
            Vec::new(),
        );
        store.each_entry(run.id, before.entries, |entry| -> Result<_> {
            self.progress.report("Sending steps", done, total);
            if done == total {
                return Ok(false);
            }
            let kind = kind_of(&entry)?;
            upload.record(&Label::Entry { kind }, entry.body.as_bytes())?;
            if kind == Kind::Step {
                step += 1;
                for (path, row) in files.remove(&step).unwrap_or_default() {
                    upload.record(
                        &Label::File,
                        &row.map_or(path.clone(), |row| [path, row].join(&0)),
                    )?;
                }
            } else if kind == Kind::Receipt {
                let Stored { receipt, .. } = serde_json::from_str(&entry.body)?;
                for (name, artifact) in &receipt.artifacts {
                    let shelf = if name == OUTPUT {
                        Shelf::Output
                    } else {
                        Shelf::Blobs
                    };
                    let copy =
                        |out: &mut dyn Write| self.copy_content(shelf, &artifact.digest, out);
                    if !sent.insert((shelf, artifact.digest)) {
                        continue;
                    }
                    let screen = match &mut screen {
                        Some(screen) => screen,
                        none => none.insert(TextScreen::new(self)?),
                    };
                    if shelf == Shelf::Output && screen.finds_value_in(|out| copy(out).map(drop))? {
                        let what = format!("the output of {}", receipt.run_id);
                        withheld.push(Secret::all_of(what, Privacy::Secret));
                    } else if !upload.content(shelf, artifact.digest, copy)? {
                        without_output.push(receipt.run_id.to_string());
                    }
                }
            }
            done += 1;
            Ok(true)
        })?;
        self.progress.report("Sending steps", total, total);
        Ok(without_output)
    }

    fn copy_content(&self, shelf: Shelf, digest: &Digest, out: &mut dyn Write) -> Result<bool> {
        if shelf == Shelf::Blobs {
            return Ok(self.store().copy_blob(digest, out)?);
        }
        let path = self.store().output_path(digest);
        match std::fs::File::open(&path).and_then(|mut file| std::io::copy(&mut file, out)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
            copied => copied.map(|_| true).map_err(Error::file(&path)),
        }
    }

    fn pushed(
        &self,
        remote: &Remote,
        present: &Present,
        name: Slug,
        reference: &Reference,
        outcome: PushOutcome,
    ) -> Result<Pushed> {
        let Holding {
            steps,
            snapshots,
            withheld,
            entries,
            ..
        } = &reference.holding;
        let snapshot = self.snapshot(&present.run, &present.last)?;
        let from_before = self.files_from_before(&present.run, &snapshot)?;
        let mut needed = snapshot
            .blobs()
            .filter(|(path, _)| !from_before.contains(*path));
        let has_files = if snapshots == steps {
            needed.all(|(_, blob)| !withheld.contains(&blob))
        } else {
            needed.next().is_none() && *steps == present.last.number
        };
        Ok(Pushed {
            run: present.run.slug.clone(),
            name,
            remote: remote.label().to_owned(),
            outcome,
            step: *steps,
            new_steps: 0,
            bytes: 0,
            has_files,
            withheld: Vec::new(),
            skipped: snapshot.skipped(),
            without_output: Vec::new(),
            push: reference.push,
            entries: *entries,
            uid: reference.uid.clone(),
        })
    }
}
