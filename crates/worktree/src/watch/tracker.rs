//! Following a worktree's file events, so that a scan costs what has changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use belay_platform::{FolderEvent, FolderEvents, Pollable, WatchId, wait_for_any, wait_for_input};
use belay_records::codes;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::kept_walk::KeptWalk;
use crate::git::index::{Index, Staged};
use crate::scan::walk::Walked;
use crate::worktree::LOOSE_STORE;
use crate::{GitId, Objects, RepoPath, Result, Worktree};

/// How long the event of a cookie may take. Some file systems never send one.
const COOKIE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long events pile up after some were read, so that a busy program does not keep a core busy.
const PAUSE: Duration = Duration::from_millis(20);
/// How often unordered events are looked for.
const UNORDERED_TICK: Duration = Duration::from_millis(250);

codes! {
    /// Why events cannot stand for a full scan. They then only say when to scan.
    pub enum WatchProblem: "problem of a watch" {
        Unordered = "unordered",
        Network = "network",
        TooManyFolders = "too_many_folders",
        Silent = "silent",
    }
}

/// Keeps a worktree's index and folders in memory, and learns from events which have changed. A scan
/// of a worktree that is [tracked by it](Worktree::track_by) gives what a full scan would. The
/// exception is a write that makes no event, to a file that is neither uncommitted nor known as linked.
#[derive(Clone)]
pub struct ChangeTracker(Arc<Shared>);

struct Shared {
    root: PathBuf,
    events: Option<FolderEvents>,
    /// Stands in for `events`, and only sets `has_activity`.
    _unordered: Option<RecommendedWatcher>,
    has_activity: Arc<AtomicBool>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The worktree's walk, and that of each repository inside it, by root.
    walks: BTreeMap<PathBuf, KeptWalk>,
    indexes: BTreeMap<PathBuf, KeptIndex>,
    /// The watches on the folders that hold HEAD and its log.
    head_watches: Vec<WatchId>,
    problem: Option<WatchProblem>,
    missed: Vec<RepoPath>,
    read_at: Option<Instant>,
}

struct KeptIndex {
    index: Arc<Index>,
    /// The tree that `staged` is the difference from.
    tree: Option<GitId>,
    staged: Arc<Staged>,
}

impl ChangeTracker {
    /// A tracker for the worktree at `root`. It watches each folder once a scan has listed it, so an
    /// ignored folder costs nothing.
    pub fn new(root: &Path) -> Self {
        let events = FolderEvents::new().ok();
        let has_activity = Arc::new(AtomicBool::new(false));
        let problem = events.is_none().then_some(WatchProblem::Unordered);
        Self(Arc::new(Shared {
            root: root.to_owned(),
            _unordered: problem.and_then(|_| watch_unordered(root, Arc::clone(&has_activity))),
            events,
            has_activity,
            state: Mutex::new(State {
                problem,
                ..State::default()
            }),
        }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why every scan is a full one, if it is.
    pub fn problem(&self) -> Option<WatchProblem> {
        self.state().problem
    }

    /// How many folders it knows. That is none before the first scan.
    pub fn folder_count(&self) -> usize {
        self.state()
            .walks
            .values()
            .map(KeptWalk::folder_count)
            .sum()
    }

    /// Whether a file or HEAD may have changed since the last call.
    pub fn take_activity(&self) -> bool {
        self.0.has_activity.swap(false, Ordering::Relaxed)
    }

    /// The files that changed with no event, and that a full scan has found since the last call.
    pub fn take_missed(&self) -> Vec<RepoPath> {
        std::mem::take(&mut self.state().missed)
    }

    /// Makes the next scan a full one.
    pub fn forget(&self) {
        self.state().forget();
    }

    /// Takes in events until some have come, `other` has input, or `timeout` is over. Returns whether
    /// `other` has input.
    pub fn wait(&self, other: &dyn Pollable, timeout: Duration) -> bool {
        let Some(events) = &self.0.events else {
            return wait_for_input(other, timeout.min(UNORDERED_TICK));
        };
        let pause = self
            .state()
            .read_at
            .and_then(|at| PAUSE.checked_sub(at.elapsed()));
        if let Some(pause) = pause {
            return wait_for_input(other, pause.min(timeout));
        }
        let [has_input, has_events] = wait_for_any([other, events], timeout);
        if has_events {
            let mut state = self.state();
            self.read_events(&mut state, None);
            state.read_at = Some(Instant::now());
        }
        has_input
    }

    /// Takes in the queued events. Returns whether the folder of `cookie` was touched, or events were
    /// lost: either way, nothing from before that is left to learn.
    fn read_events(&self, state: &mut State, cookie: Option<WatchId>) -> bool {
        let mut has_cookie = false;
        let mut has_activity = false;
        let take_in = |event: FolderEvent<'_>| match event {
            FolderEvent::Entry {
                watch,
                name,
                is_folder,
            } => {
                has_activity |= name == b"HEAD" && state.head_watches.contains(&watch);
                for walk in state.walks.values_mut() {
                    has_activity |= walk.note_entry(watch, name, is_folder);
                }
            }
            FolderEvent::Touched(watch) => has_cookie |= Some(watch) == cookie,
            FolderEvent::Ended(watch) => state
                .walks
                .values_mut()
                .for_each(|walk| walk.note_end(watch)),
            FolderEvent::Overflow => {
                state.forget();
                has_cookie = true;
                has_activity = true;
            }
        };
        if let Some(events) = &self.0.events {
            events.read(take_in);
        }
        self.0
            .has_activity
            .fetch_or(has_activity, Ordering::Relaxed);
        has_cookie
    }

    /// Takes in the event of every change so far, and returns whether that is certain. Events come in
    /// order, so it causes one and waits for it. The cookie is a touch of the store's folder: a new
    /// file there would keep `rm -rf` from deleting the project.
    fn synchronise(&self, state: &mut State, worktree: &Worktree) -> bool {
        self.read_events(state, None);
        let Some(events) = &self.0.events else {
            return false;
        };
        let git_dir = worktree.repo.as_ref().map(gix::Repository::git_dir);
        let folders = git_dir
            .into_iter()
            .flat_map(|dir| [dir.to_owned(), dir.join("logs")]);
        state.head_watches = folders.flat_map(|folder| events.watch(&folder)).collect();
        let cookie = events.watch_for_touches(&worktree.store_dir);
        let Some(cookie) = cookie.ok().filter(|_| {
            state.problem.is_none() && belay_platform::touch(&worktree.store_dir).is_ok()
        }) else {
            return false;
        };
        let deadline = Instant::now() + COOKIE_TIMEOUT;
        while !self.read_events(state, Some(cookie)) {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                state.problem = Some(WatchProblem::Silent);
                return false;
            };
            wait_for_input(events, left);
        }
        true
    }

    /// The worktree's index, and where it differs from `tree`. Both are read only if they have changed.
    pub(crate) fn index(
        &self,
        objects: &Objects<'_>,
        tree: Option<GitId>,
    ) -> Result<(Arc<Index>, Arc<Staged>)> {
        let worktree = objects.worktree;
        let kept = self.state().indexes.remove(&worktree.root);
        let kept = match kept.filter(|kept| kept.index.is_current(worktree)) {
            Some(kept) if kept.tree == tree => kept,
            kept => {
                let index = kept.map_or_else(
                    || Index::load(worktree).map(Arc::new),
                    |kept| Ok(kept.index),
                )?;
                KeptIndex {
                    staged: Arc::new(index.staged(objects, tree)?),
                    index,
                    tree,
                }
            }
        };
        let found = (Arc::clone(&kept.index), Arc::clone(&kept.staged));
        self.state().indexes.insert(worktree.root.clone(), kept);
        Ok(found)
    }

    /// What a walk of `worktree` finds, which is the tracked one or a repository inside it.
    pub(crate) fn walk(
        &self,
        worktree: &Worktree,
        index: &Arc<Index>,
        expected: &[&RepoPath],
    ) -> Result<Walked> {
        let state = &mut *self.state();
        // An inner repository is walked just after the outer one, for the same request.
        if worktree.root == self.0.root && !self.synchronise(state, worktree) {
            state.forget();
        }
        // Other programs need watches too, so none is held once the user has run out.
        let events = self
            .0
            .events
            .as_ref()
            .filter(|_| state.problem != Some(WatchProblem::TooManyFolders));
        let kept = state.walks.entry(worktree.root.clone()).or_default();
        let (walked, mut missed) = kept.update(worktree, index, expected, events)?;
        if let Some(problem) = kept.problem.take() {
            state.problem = Some(problem);
            if problem == WatchProblem::TooManyFolders {
                state.forget();
            }
        }
        self.remove_released_watches(state);
        if !missed.is_empty() {
            // A change during the walk has its event by now.
            self.read_events(state, None);
            missed.retain(|path| {
                state
                    .walks
                    .get(&worktree.root)
                    .is_some_and(|kept| !kept.has_news_of(path))
            });
            let inner = worktree.root.strip_prefix(&self.0.root).ok();
            let inner = inner.and_then(|inner| RepoPath::new(inner.as_os_str().as_encoded_bytes()));
            state.missed.extend(missed.into_iter().map(|path| {
                inner
                    .as_ref()
                    .map_or(path.clone(), |inner| inner.join(&path))
            }));
        }
        Ok(walked)
    }

    /// Ends the watches on folders that have left the worktree, or are ignored now.
    fn remove_released_watches(&self, state: &mut State) {
        let released = Vec::from_iter(
            state
                .walks
                .values_mut()
                .flat_map(|walk| std::mem::take(&mut walk.released)),
        );
        for watch in released {
            if let Some(events) = &self.0.events
                && !state.walks.values().any(|walk| walk.uses(watch))
            {
                events.unwatch(watch);
            }
        }
        state.walks.retain(|_, walk| walk.folder_count() > 0);
    }
}

impl State {
    fn forget(&mut self) {
        self.walks.values_mut().for_each(|walk| walk.forget(b""));
    }
}

/// Sets `has_activity` at each event below `root`, with whatever the system has for that.
fn watch_unordered(root: &Path, has_activity: Arc<AtomicBool>) -> Option<RecommendedWatcher> {
    let top = root.to_owned();
    // Each step writes to the store, and sets the marker on the root.
    let is_content = move |path: &PathBuf| {
        *path != top
            && !path
                .iter()
                .any(|name| name == ".git" || name == LOOSE_STORE)
    };
    let handle = move |event: notify::Result<notify::Event>| {
        if event.map_or(true, |event| {
            event.need_rescan() || event.paths.iter().any(&is_content)
        }) {
            has_activity.store(true, Ordering::Relaxed);
        }
    };
    let mut watcher = RecommendedWatcher::new(
        handle,
        Config::default().with_event_kinds(EventKindMask::CORE),
    )
    .ok()?;
    watcher.watch(root, RecursiveMode::Recursive).ok()?;
    Some(watcher)
}
