//! Adding to a remote what it lacks of a run.

use std::io::Write;
use std::time::Duration;

use belay_evidence::receipt::{OUTPUT, StoredReceipt};
use belay_history::redaction::Privacy;
use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::Repo;
use belay_history::run_names::public_name;
use belay_history::step::{Cause, Step};
use belay_history::usage::meter;
use belay_history::{current, lifecycle, open, pinned_step, scan, steps, task_terms, work};
use belay_records::{Digest, Slug, codes};
use belay_review::round;
use belay_runs::handed_over;
use belay_screen::secret::Secret;
use belay_store::{Durability, EntryKind, Mark, Run, TrackedRun};
use belay_worktree::{RepoPath, Skipped};
use serde::Serialize;

use crate::content::{self, ChosenContent};
use crate::digests::{Digests, kind_of};
use crate::pack::{ContentKind, Label};
use crate::prompts::{Goal, without_prompts};
use crate::reference::{PushedState, Reference};
use crate::remote::{Remote, RemoteComparison};
use crate::upload::Upload;
use crate::{Error, Result, commits};

/// How long to wait for another transfer of the same run to end.
const LOCK_TIMEOUT: Duration = Duration::from_secs(600);
/// How often a push is tried. Each lost race is another writer's success, so more means a fault.
const ATTEMPTS: usize = 50;

/// What a push sends besides the journal, receipts, output and reviews.
#[derive(Debug, Clone, Copy)]
pub enum PushContent<'a> {
    Nothing,
    /// Uncommitted files and attachments. A secret in one that is not `allowed` refuses the push.
    Snapshots {
        allowed: &'a [RepoPath],
    },
    /// Those and the commits, except any with a secret. The run keeps its name, or is not pushed.
    Task,
}

codes! {
    /// What a push did to the remote.
    pub enum PushOutcome: "outcome of a push" {
        Pushed = "pushed",
        UpToDate = "up_to_date",
        /// The remote has all of the local run, and more.
        Behind = "behind",
    }
}

/// The report on one pushed run.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pushed {
    pub run: Slug,
    /// The run's name on the remote. It differs from `run` if other work has that name there.
    pub name: Slug,
    pub remote: String,
    pub outcome: PushOutcome,
    /// The last step that the remote has.
    pub step: u32,
    pub new_steps: u32,
    pub bytes: u64,
    /// Whether the remote has every uncommitted file of that step.
    pub has_files: bool,
    /// The versions of files that were not sent, each with the reason.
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

/// A consistent view of the run, since steps may be added to it during the push.
struct RunToPush {
    run: Run,
    digests: Digests,
    last: Step,
    green: Vec<u8>,
    /// The id and JSON of each round of review that has ended, oldest first.
    rounds: Vec<(String, Vec<u8>)>,
}

/// Returns the current run, after recording a step with its present commit and files.
pub fn run_to_push(repo: &Repo, push_content: PushContent<'_>) -> Result<Run> {
    let run = current::current_run(repo)?;
    if steps::is_imported(repo, &run)? {
        return Err(belay_history::Error::NoSnapshot(run.slug).into());
    }
    // Later, this would add to a run that another machine may have gone on with.
    meter::catch_up(repo);
    let home = open::at_run(repo, &run.slug)?;
    if current::checked_out_run(&home)?.run.as_ref() == Some(&run.slug) {
        record_before_push(&home, &run, push_content)?;
    }
    let run = repo.store().run(run.id)?.unwrap_or(run);
    if run.is_hidden {
        Err(Error::NothingToPush)
    } else {
        Ok(run)
    }
}

fn record_before_push(repo: &Repo, run: &Run, push_content: PushContent<'_>) -> Result<()> {
    if lifecycle::closed_at(repo, run)?.is_none() {
        return Ok(pinned_step::take(repo, Cause::Checkpoint).map(drop)?);
    } else if matches!(push_content, PushContent::Nothing) {
        return Ok(());
    }
    match work::uncommitted_work(repo, &scan::read_only(repo, run)?) {
        edits if edits.is_empty() => Ok(()),
        edits => Err(Error::EditedSinceClose(run.slug.clone(), edits)),
    }
}

pub(crate) fn lock_for_transfer(repo: &Repo, slug: &Slug) -> Result<[belay_store::Lock; 2]> {
    let store = repo.store();
    Ok([
        store.lock(&format!("transfer {slug}"), LOCK_TIMEOUT)?,
        store.keep_blobs()?,
    ])
}

/// Sends what the remote lacks of `run`, under another name if the remote's copy has diverged.
pub fn push(
    repo: &Repo,
    remote: &Remote,
    run: &Run,
    push_content: PushContent<'_>,
) -> Result<Pushed> {
    let store = repo.store();
    let _lock = lock_for_transfer(repo, &run.slug)?;
    let local = store.read(|| read_run_to_push(repo, remote, run))?;
    let tracked = store.tracked_run(&remote.id(), run.id)?;
    let first = public_name(repo, run)?;
    let second =
        Slug::suggest(&format!("{:.40}-{}", first.as_str(), remote.machine)).unwrap_or_default();
    let mut names = [first, second.clone()]
        .into_iter()
        .chain((2..).map(|number| second.numbered(number)));
    let (mut name, mut known) = tracked.map_or_else(
        || (names.next().unwrap_or_default(), 0),
        |tracked| (tracked.name, tracked.push),
    );
    for _ in 0..ATTEMPTS {
        let latest = match remote.compare(&name, known, &local.digests)? {
            RemoteComparison::Absent => None,
            RemoteComparison::Within(latest) => Some(*latest),
            RemoteComparison::Beyond(_) | RemoteComparison::Apart
                if matches!(push_content, PushContent::Task) =>
            {
                return Err(Error::PushedElsewhere(name));
            }
            RemoteComparison::Beyond(latest) => {
                return pushed(repo, remote, &local, name, &latest, PushOutcome::Behind);
            }
            RemoteComparison::Apart => {
                (name, known) = (names.find(|other| *other != name).unwrap_or_default(), 0);
                continue;
            }
        };
        let found = latest.as_ref().map_or(0, |latest| latest.push);
        if let Some(pushed) = push_onto(repo, remote, &local, &name, latest, push_content)? {
            let tracked = TrackedRun {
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
            store.write(Durability::Crash, |tx| tx.track(&remote.id(), &tracked))?;
            return Ok(pushed);
        }
    }
    Err(Error::PushedElsewhere(name))
}

fn read_run_to_push(repo: &Repo, remote: &Remote, run: &Run) -> Result<RunToPush> {
    let store = repo.store();
    let last = steps::last_step(repo, run)?;
    let ended = round::rounds(repo, run)?
        .into_iter()
        .filter(|round| round.ending.is_some());
    let rounds = ended.map(|round| {
        Ok((
            round.id.to_string(),
            serde_json::to_vec(&(&round, round::manifest(repo, &round.id)?))?,
        ))
    });
    Ok(RunToPush {
        run: run.clone(),
        digests: Digests::of(store, run, remote)?,
        green: serde_json::to_vec(&store.marked_between(run.id, Mark::Green, 1, last.number)?)?,
        rounds: rounds.collect::<Result<_>>()?,
        last,
    })
}

/// Tries to add one push after `latest`. Returns `None` if another push came first.
fn push_onto(
    repo: &Repo,
    remote: &Remote,
    local: &RunToPush,
    name: &Slug,
    latest: Option<Reference>,
    push_content: PushContent<'_>,
) -> Result<Option<Pushed>> {
    let RunToPush {
        run, digests, last, ..
    } = local;
    let before = latest
        .as_ref()
        .map(|latest| latest.pushed_state.clone())
        .unwrap_or_default();
    let mut after = PushedState {
        entries: digests.count(),
        digest: digests.last(),
        steps: last.number,
        ..before.clone()
    };
    let mut content = content_to_push(repo, local, push_content, &mut after)?;
    let allowed = match push_content {
        PushContent::Snapshots { allowed } => allowed,
        PushContent::Nothing | PushContent::Task => &[],
    };
    content::screen_names(repo, run, last, before.steps, allowed)?;

    let mut upload = Upload::new(remote);
    for (done, blob) in content.blobs.iter().enumerate() {
        repo.progress
            .report("Sending files", done, content.blobs.len());
        upload.content(ContentKind::Blobs, *blob, |out| {
            Ok(repo.store().copy_blob(blob, out)?)
        })?;
    }
    repo.progress.report("Sending files", 0, 0);
    for (&id, bytes) in &content.listings {
        upload.record(&Label::Listing { id }, bytes)?;
    }
    let withheld = &mut content.earlier_secrets;
    let without_output = send_journal(repo, &mut upload, run, &before, after.entries, withheld)?;
    for (id, round) in &local.rounds {
        if after.rounds.insert(id.clone(), Digest::of(round)) != Some(Digest::of(round)) {
            upload.record(&Label::Round, round)?;
        }
    }
    if after.green.replace(Digest::of(&local.green)) != after.green {
        upload.record(&Label::Green, &local.green)?;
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
                pushed_state: after,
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
        ..pushed(repo, remote, local, name.clone(), &reference, outcome)?
    }))
}

fn content_to_push(
    repo: &Repo,
    RunToPush { run, last, .. }: &RunToPush,
    push_content: PushContent<'_>,
    pushed_state: &mut PushedState,
) -> Result<ChosenContent> {
    match push_content {
        PushContent::Nothing => Ok(ChosenContent::default()),
        PushContent::Snapshots { allowed } => {
            match content::choose_content(repo, run, last, allowed, pushed_state)? {
                content if content.present_secrets.is_empty() => Ok(content),
                content => Err(Error::Secrets(content.present_secrets)),
            }
        }
        PushContent::Task => {
            let mut content = content::choose_content(repo, run, last, &[], pushed_state)?;
            match commits::pack_commits(repo, run, last, pushed_state.commits)? {
                Some(Ok(commits)) => {
                    _ = content
                        .blobs
                        .insert(pushed_state.commits.insert(commits).pack)
                }
                Some(Err(secret)) => content.present_secrets.push(secret),
                None => {}
            }
            Ok(content)
        }
    }
}

/// Sends the journal entries from `before` to `end`, with their files and artifacts. Returns the
/// receipts whose output is gone. Output that quotes a private file is added to `withheld` instead.
fn send_journal(
    repo: &Repo,
    upload: &mut Upload<'_>,
    run: &Run,
    before: &PushedState,
    end: u32,
    withheld: &mut Vec<Secret>,
) -> Result<Vec<String>> {
    let goal = if task_terms::is_goal_a_prompt(repo, run)? {
        Goal::Prompt
    } else {
        Goal::Public
    };
    let mut screen = None;
    let store = repo.store();
    let total = (end - before.entries) as usize;
    let mut files = store.file_changes_after(run.id, before.steps)?;
    let mut done = 0;
    let mut step = before.steps;
    let mut sent = std::collections::BTreeSet::new();
    let mut without_output = Vec::new();
    store.each_entry(run.id, before.entries, |entry| -> Result<_> {
        repo.progress.report("Sending steps", done, total);
        if done == total {
            return Ok(false);
        }
        let kind = kind_of(&entry)?;
        let body = entry.body.as_bytes();
        let body = if upload.remote.sends_prompts {
            body.into()
        } else {
            without_prompts(kind, body, goal)
        };
        upload.record(&Label::Entry { kind }, &body)?;
        if kind == EntryKind::Step {
            step += 1;
            for (path, row) in files.remove(&step).unwrap_or_default() {
                upload.record(
                    &Label::File,
                    &row.map_or(path.clone(), |row| [path, row].join(&0)),
                )?;
            }
        } else if kind == EntryKind::Receipt {
            let StoredReceipt { receipt, .. } = serde_json::from_str(&entry.body)?;
            for (name, artifact) in &receipt.artifacts {
                let content_kind = if name == OUTPUT {
                    ContentKind::Output
                } else {
                    ContentKind::Blobs
                };
                let copy =
                    |out: &mut dyn Write| copy_content(repo, content_kind, &artifact.digest, out);
                if !sent.insert((content_kind, artifact.digest)) {
                    continue;
                }
                let screen = match &mut screen {
                    Some(screen) => screen,
                    none => none.insert(TextScreen::new(repo)?),
                };
                if content_kind == ContentKind::Output
                    && screen.finds_value_in(|out| copy(out).map(drop))?
                {
                    let what = format!("the output of {}", receipt.run_id);
                    withheld.push(Secret::all_of(what, Privacy::Secret));
                } else if !upload.content(content_kind, artifact.digest, |out| Ok(copy(out)?))? {
                    without_output.push(receipt.run_id.to_string());
                }
            }
        }
        done += 1;
        Ok(true)
    })?;
    repo.progress.report("Sending steps", total, total);
    Ok(without_output)
}

fn copy_content(
    repo: &Repo,
    content_kind: ContentKind,
    digest: &Digest,
    out: &mut dyn Write,
) -> belay_history::Result<bool> {
    if content_kind == ContentKind::Blobs {
        return Ok(repo.store().copy_blob(digest, out)?);
    }
    let path = repo.store().output_path(digest);
    match std::fs::File::open(&path).and_then(|mut file| std::io::copy(&mut file, out)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
        copied => copied
            .map(|_| true)
            .map_err(belay_history::Error::file(&path)),
    }
}

fn pushed(
    repo: &Repo,
    remote: &Remote,
    local: &RunToPush,
    name: Slug,
    reference: &Reference,
    outcome: PushOutcome,
) -> Result<Pushed> {
    let PushedState {
        steps,
        snapshots,
        withheld,
        entries,
        ..
    } = &reference.pushed_state;
    let snapshot = steps::snapshot_of(repo, &local.run, &local.last)?;
    let from_before = handed_over::files_from_before(repo, &local.run, &snapshot)?;
    let mut needed = snapshot
        .blobs()
        .filter(|(path, _)| !from_before.contains(*path));
    let has_files = if snapshots == steps {
        needed.all(|(_, blob)| !withheld.contains(&blob))
    } else {
        needed.next().is_none() && *steps == local.last.number
    };
    Ok(Pushed {
        run: local.run.slug.clone(),
        name,
        remote: remote.label().to_owned(),
        outcome,
        step: *steps,
        new_steps: 0,
        bytes: 0,
        has_files,
        withheld: Vec::new(),
        skipped: snapshot.not_portable(),
        without_output: Vec::new(),
        push: reference.push,
        entries: *entries,
        uid: reference.uid.clone(),
    })
}
