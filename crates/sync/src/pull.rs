//! Adding to the store what a remote has of a run. No file of any worktree is touched.

use belay_evidence::receipt;
use belay_history::clock::unique_id;
use belay_history::lifecycle::{Closure, State};
use belay_history::repo::Repo;
use belay_history::{overview, run_names, steps};
use belay_records::{Slug, codes};
use belay_runs::handed_over;
use belay_store::{Durability, Run, TrackedRun, Transaction};
use belay_worktree::{GitId, RepoPath, Worktree};
use serde::Serialize;

use crate::digests::Digests;
use crate::download::Download;
use crate::import::PulledRecords;
use crate::pack::Label;
use crate::reference::{PushedState, Reference};
use crate::remote::Remote;
use crate::{Error, Result, commits, push};

codes! {
    /// What a pull did to the local run.
    pub enum PullOutcome: "outcome of a pull" {
        New = "new",
        Extended = "extended",
        UpToDate = "up_to_date",
        /// The local run has all that the remote has, and more.
        Ahead = "ahead",
        /// The local run of that name has diverged, or is another run. Both are kept.
        Apart = "apart",
    }
}

/// The report on one pulled run.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pulled {
    /// The run's name on the remote.
    pub name: Slug,
    /// The run's local name.
    pub run: Slug,
    pub outcome: PullOutcome,
    pub state: State,
    pub step: u32,
    pub new_steps: u32,
    pub bytes: u64,
    /// The machine that pushed the run last.
    pub machine: Slug,
    pub branch: Option<String>,
    /// Whether the run is checked out in a local worktree.
    pub has_worktree: bool,
    /// True if the pull detached the run from its worktree, whose files were older.
    #[serde(skip)]
    pub has_left_worktree: bool,
    /// The commits that must be fetched with git before the work can go on.
    pub missing_commits: Vec<GitId>,
    /// The files that were uncommitted at the last step, and were not pushed.
    pub missing_files: Vec<RepoPath>,
    /// The new name of the local run, if it was renamed to make room for a shared task.
    #[serde(skip)]
    pub set_aside: Option<Slug>,
}

/// The pushes that a pull must add, and the local run that they may extend.
struct Plan {
    /// The local run of that name, with the digests of its journal.
    local: Option<(Run, Digests)>,
    /// True if the pushes continue the local run, or are part of it.
    continues_local: bool,
    start: PushedState,
    new_pushes: Vec<Reference>,
    latest: Reference,
}

impl Plan {
    /// Whether the local journal ends in the middle of a push, as when the remote was refilled.
    fn passes_through_local(&self, download: &Download<'_>) -> Result<bool> {
        let Some((_, local)) = &self.local else {
            return Ok(false);
        };
        let mut digest = None;
        let mut is_met = false;
        for push in &self.new_pushes {
            download.each_record(&push.packs, |label, body| {
                if let Label::Entry { kind } = label {
                    digest = Some(download.remote.chain_digest(digest, kind, body));
                    is_met |= digest == local.last();
                }
                Ok(())
            })?;
        }
        Ok(is_met)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum PullMode {
    /// One of many runs is pulled. It does not become the run that `fork` takes.
    AmongAll,
    /// The user named the run. It becomes the run that `fork` takes.
    ByName,
    /// A shared task is pulled. It keeps its name, and a diverged local run is renamed.
    AsTask,
}

/// Pulls the run that the user named. Fails if the remote does not have it.
pub fn pull(repo: &Repo, remote: &Remote, name: &Slug) -> Result<Pulled> {
    pull_as(repo, remote, name, PullMode::ByName)?.ok_or_else(|| Error::NotOnRemote {
        name: name.clone(),
        place: format!("{} in {}", remote.repository, remote.label()),
    })
}

/// Pulls one run as part of pulling them all. Returns `None` if no push of it has finished.
pub fn pull_among_all(repo: &Repo, remote: &Remote, name: &Slug) -> Result<Option<Pulled>> {
    pull_as(repo, remote, name, PullMode::AmongAll)
}

pub(crate) fn pull_task(repo: &Repo, remote: &Remote, name: &Slug) -> Result<Option<Pulled>> {
    pull_as(repo, remote, name, PullMode::AsTask)
}

fn pull_as(repo: &Repo, remote: &Remote, name: &Slug, mode: PullMode) -> Result<Option<Pulled>> {
    let store = repo.store();
    let _lock = push::lock_for_transfer(repo, name)?;
    let Some(mut plan) = plan_pull(repo, remote, name)? else {
        return Ok(None);
    };
    let mut download = Download::new(repo, remote, name)?;
    download.fetch_with_content(&Vec::from_iter(
        plan.new_pushes.iter().flat_map(|push| push.packs.clone()),
    ))?;
    plan.continues_local = plan.continues_local || plan.passes_through_local(&download)?;
    let joined = plan.local.as_ref().filter(|_| plan.continues_local);
    let steps_before = joined
        .map(|(run, _)| steps::last_step(repo, run))
        .transpose()?
        .map_or(0, |step| step.number);
    let Reference {
        pushed_state, push, ..
    } = &plan.latest;

    let (run, set_aside) = store.write(Durability::PowerLoss, |tx| -> Result<_> {
        let (run, set_aside) = match joined {
            Some((run, digests))
                if store.entry_count(run.id)? != digests.count()
                    && pushed_state.entries > digests.count() =>
            {
                return Err(Error::RecordedMeanwhile(run.slug.clone()));
            }
            Some((run, _)) => (run.clone(), None),
            None => make_room(tx, repo, name, &plan, mode)?,
        };
        let mut import = PulledRecords::new(tx, &download, &run, &plan.start)?;
        plan.new_pushes
            .iter()
            .try_for_each(|push| import.add(push))?;
        import
            .inputs
            .iter()
            .try_for_each(|inputs| receipt::clear_green_marks(tx, repo, *inputs))?;
        // Detach the run: its worktree has older files, which the next step would take for new
        // work.
        if pushed_state.steps > steps_before || run.is_away() {
            let branch = plan
                .latest
                .branch
                .as_deref()
                .filter(|name| Worktree::is_branch_name(name));
            tx.bind_run(run.id, Run::AWAY, branch)?;
            if mode != PullMode::ByName {
                tx.put_run_last(run.id)?;
            }
        }
        tx.track(
            &remote.id(),
            &TrackedRun {
                name: name.clone(),
                run: run.id,
                push: *push,
                entries: pushed_state.entries,
            },
        )?;
        Ok((store.run(run.id)?.unwrap_or(run), set_aside))
    })?;
    let bytes = download.bytes_received;
    download.discard();
    pushed_state.commits.map_or(Ok(()), |commits| {
        commits::unpack_commits(repo, &run, commits)
    })?;

    let last = steps::last_step(repo, &run)?;
    Ok(Some(Pulled {
        name: name.clone(),
        outcome: match (&plan.local, joined) {
            (None, _) => PullOutcome::New,
            (_, None) => PullOutcome::Apart,
            (_, Some((_, digests))) if digests.count() > pushed_state.entries => PullOutcome::Ahead,
            // This machine's own pushes are read again if the remote's address has changed.
            (_, Some((_, digests)))
                if digests.count() == pushed_state.entries
                    && plan
                        .new_pushes
                        .iter()
                        .all(|push| push.machine == remote.machine) =>
            {
                PullOutcome::UpToDate
            }
            _ => PullOutcome::Extended,
        },
        state: overview::overview_of(repo, &run.slug)?.state,
        step: last.number,
        new_steps: pushed_state.steps.saturating_sub(steps_before),
        bytes,
        machine: plan.latest.machine.clone(),
        has_worktree: !run.is_away(),
        has_left_worktree: run.is_away() && joined.is_some_and(|(run, _)| !run.is_away()),
        missing_commits: steps::commits_lacking(repo, &run, &last)?,
        missing_files: steps::files_lacking(
            repo,
            &handed_over::as_handed_over(repo, &run, steps::snapshot_of(repo, &run, &last)?)?,
        )?,
        branch: run.branch,
        run: run.slug,
        set_aside,
    }))
}

fn plan_pull(repo: &Repo, remote: &Remote, name: &Slug) -> Result<Option<Plan>> {
    let store = repo.store();
    let tracked = store.tracked_name(&remote.id(), name)?;
    let known = tracked.as_ref().map_or(0, |tracked| tracked.push);
    let last = match remote.latest(name, known)? {
        0 => return Ok(None),
        last => last,
    };
    let run = tracked.map_or_else(|| store.run_named(name), |tracked| store.run(tracked.run))?;
    let local = run
        .map(|run| {
            store
                .read(|| Digests::of(store, &run, remote))
                .map(|digests| (run, digests))
        })
        .transpose()?;
    let first = if known <= last { known.max(1) } else { 1 };
    let mut new_pushes = remote.references(name, first..=last)?;
    let Some(latest) = new_pushes.last().cloned() else {
        return Ok(None);
    };
    let continues_local = |new_pushes: &[Reference]| {
        local.as_ref().is_some_and(|(_, digests)| {
            digests.has(&latest.pushed_state)
                || new_pushes.iter().any(|push| {
                    push.pushed_state.entries == digests.count() && digests.has(&push.pushed_state)
                })
        })
    };
    let start = if first == known && continues_local(&new_pushes) {
        new_pushes.remove(0).pushed_state
    } else {
        new_pushes.splice(..0, remote.references(name, 1..=first - 1)?);
        return Ok(Some(Plan {
            continues_local: continues_local(&new_pushes),
            local,
            start: PushedState::default(),
            new_pushes,
            latest,
        }));
    };
    Ok(Some(Plan {
        continues_local: true,
        local,
        start,
        new_pushes,
        latest,
    }))
}

/// Creates the local run under a free name. Also returns the new name of a run that was set aside.
fn make_room(
    tx: &Transaction<'_>,
    repo: &Repo,
    name: &Slug,
    Plan { local, latest, .. }: &Plan,
    mode: PullMode,
) -> Result<(Run, Option<Slug>)> {
    let store = repo.store();
    let mut set_aside = None;
    let free_name_with = |word: &str| {
        run_names::free_slug(
            repo,
            &Slug::suggest(&format!("{:.40}-{word}", name.as_str())).unwrap_or_default(),
            |_| false,
        )
    };
    if mode == PullMode::AsTask
        && let Some((old, _)) = local
    {
        let slug = set_aside.insert(free_name_with("aside")?).clone();
        tx.update_run(&Run {
            slug,
            ..old.clone()
        })?;
        tx.bind_run(old.id, Run::AWAY, old.branch.as_deref())?;
        tx.append(
            old.id,
            &Closure::Parked {
                step: steps::last_step(repo, old)?.number,
            },
        )?;
    }
    let slug = match store.run_named(name)? {
        None => name.clone(),
        Some(_) => free_name_with(latest.machine.as_str())?,
    };
    // A bundle identifies its run by the uid, so only a second copy gets a new one.
    let is_taken = store.runs()?.iter().any(|run| run.uid == latest.uid);
    let uid = if is_taken {
        unique_id()
    } else {
        latest.uid.clone()
    };
    Ok((
        tx.create_run(&slug, &uid, latest.created_at, Run::AWAY, None)?,
        set_aside,
    ))
}
