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

use crate::digests::{Digests, extended};
use crate::download::Download;
use crate::import::PulledRecords;
use crate::pack::Label;
use crate::reference::{PushedState, Reference};
use crate::remote::Remote;
use crate::{Error, Result, commits, push};

codes! {
    pub enum PullOutcome: "outcome of a pull" {
        New = "new",
        Extended = "extended",
        UpToDate = "up_to_date",
        /// The run here has all of it, and more.
        Ahead = "ahead",
        /// The run of that name here went another way, or is another run. Both are kept.
        Apart = "apart",
    }
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pulled {
    /// On the remote.
    pub name: Slug,
    /// Here.
    pub run: Slug,
    pub outcome: PullOutcome,
    pub state: State,
    pub step: u32,
    pub new_steps: u32,
    pub bytes: u64,
    /// That pushed it last.
    pub machine: Slug,
    pub branch: Option<String>,
    /// Whether a worktree here is at work on it.
    pub has_worktree: bool,
    /// It had one, whose files are older than what was pulled.
    #[serde(skip)]
    pub has_left_worktree: bool,
    /// To be fetched with git before the work can go on.
    pub missing_commits: Vec<GitId>,
    /// Uncommitted at the last step, and not pushed.
    pub missing_files: Vec<RepoPath>,
    /// What the run here was renamed to, to make room for a shared task.
    #[serde(skip)]
    pub set_aside: Option<Slug>,
}

/// Where the pushes that are not here yet go.
struct Plan {
    /// The run of that name here, with its journal.
    here: Option<(Run, Digests)>,
    /// They go on from `here`, or are part of it.
    is_joined: bool,
    start: PushedState,
    news: Vec<Reference>,
    latest: Reference,
}

impl Plan {
    /// Whether the run here ends in the middle of a push, as when the remote was filled anew.
    fn passes_through_here(&self, download: &Download<'_>) -> Result<bool> {
        let Some((_, here)) = &self.here else {
            return Ok(false);
        };
        let mut digest = None;
        let mut is_met = false;
        for push in &self.news {
            download.each_record(&push.packs, |label, body| {
                if let Label::Entry { kind } = label {
                    digest = Some(extended(digest, kind, body));
                    is_met |= digest == here.last();
                }
                Ok(())
            })?;
        }
        Ok(is_met)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    AmongAll,
    /// It becomes the run that `fork` takes.
    ByName,
    /// It keeps its name, and an earlier attempt here gives way.
    AsTask,
}

pub fn pull(repo: &Repo, remote: &Remote, name: &Slug) -> Result<Pulled> {
    pull_as(repo, remote, name, Wanted::ByName)?.ok_or_else(|| Error::NotOnRemote {
        name: name.clone(),
        place: format!("{} in {}", remote.repository, remote.label()),
    })
}

/// `None` if no push of it has ended.
pub fn pull_among_all(repo: &Repo, remote: &Remote, name: &Slug) -> Result<Option<Pulled>> {
    pull_as(repo, remote, name, Wanted::AmongAll)
}

pub(crate) fn pull_task(repo: &Repo, remote: &Remote, name: &Slug) -> Result<Option<Pulled>> {
    pull_as(repo, remote, name, Wanted::AsTask)
}

fn pull_as(repo: &Repo, remote: &Remote, name: &Slug, wanted: Wanted) -> Result<Option<Pulled>> {
    let store = repo.store();
    let _lock = push::lock_for_transfer(repo, name)?;
    let Some(mut plan) = plan_pull(repo, remote, name)? else {
        return Ok(None);
    };
    let mut download = Download::new(repo, remote, name)?;
    download.fetch_with_content(&Vec::from_iter(
        plan.news.iter().flat_map(|push| push.packs.clone()),
    ))?;
    plan.is_joined = plan.is_joined || plan.passes_through_here(&download)?;
    let joined = plan.here.as_ref().filter(|_| plan.is_joined);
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
            None => make_room(tx, repo, name, &plan, wanted)?,
        };
        let mut import = PulledRecords::new(tx, &download, &run, &plan.start)?;
        plan.news.iter().try_for_each(|push| import.add(push))?;
        import
            .inputs
            .iter()
            .try_for_each(|inputs| receipt::clear_green_marks(tx, repo, *inputs))?;
        // Its worktree here has older files, which the next step would take for new work.
        if pushed_state.steps > steps_before || run.is_away() {
            let branch = plan
                .latest
                .branch
                .as_deref()
                .filter(|name| Worktree::is_branch_name(name));
            tx.bind_run(run.id, Run::AWAY, branch)?;
            if wanted != Wanted::ByName {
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
        outcome: match (&plan.here, joined) {
            (None, _) => PullOutcome::New,
            (_, None) => PullOutcome::Apart,
            (_, Some((_, digests))) if digests.count() > pushed_state.entries => PullOutcome::Ahead,
            // Its own pushes are read again once the remote goes by another address.
            (_, Some((_, digests)))
                if digests.count() == pushed_state.entries
                    && plan.news.iter().all(|push| push.machine == remote.machine) =>
            {
                PullOutcome::UpToDate
            }
            _ => PullOutcome::Extended,
        },
        state: overview::run_called(repo, &run.slug)?.state,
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
    let here = run
        .map(|run| {
            store
                .read(|| Digests::of(store, &run))
                .map(|digests| (run, digests))
        })
        .transpose()?;
    let first = if known <= last { known.max(1) } else { 1 };
    let mut news = remote.references(name, first..=last)?;
    let Some(latest) = news.last().cloned() else {
        return Ok(None);
    };
    let is_joined = |news: &[Reference]| {
        here.as_ref().is_some_and(|(_, digests)| {
            digests.has(&latest.pushed_state)
                || news.iter().any(|push| {
                    push.pushed_state.entries == digests.count() && digests.has(&push.pushed_state)
                })
        })
    };
    let start = if first == known && is_joined(&news) {
        news.remove(0).pushed_state
    } else {
        news.splice(..0, remote.references(name, 1..=first - 1)?);
        return Ok(Some(Plan {
            is_joined: is_joined(&news),
            here,
            start: PushedState::default(),
            news,
            latest,
        }));
    };
    Ok(Some(Plan {
        is_joined: true,
        here,
        start,
        news,
        latest,
    }))
}

/// Also returns the new name of a run that gave way.
fn make_room(
    tx: &Transaction<'_>,
    repo: &Repo,
    name: &Slug,
    Plan { here, latest, .. }: &Plan,
    wanted: Wanted,
) -> Result<(Run, Option<Slug>)> {
    let store = repo.store();
    let mut set_aside = None;
    let beside = |word: &str| {
        run_names::free_slug(
            repo,
            &Slug::suggest(&format!("{:.40}-{word}", name.as_str())).unwrap_or_default(),
            |_| false,
        )
    };
    if let Some((old, _)) = here.as_ref().filter(|_| wanted == Wanted::AsTask) {
        let slug = set_aside.insert(beside("aside")?).clone();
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
        Some(_) => beside(latest.machine.as_str())?,
    };
    // Its bundle tells it by this, so only a second copy gets another.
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
