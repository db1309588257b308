//! What the system reports about each file in some folders, while a check runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use belay_platform::TempFolder;
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{
    Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
};

/// How long the system may take to deliver the events that it has queued.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);
const END: &str = "end";

/// What happened at one path.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Activity {
    /// How often the file got whole new content: written and closed, or renamed into place.
    pub writes: u32,
    /// The file was written to, and not closed since.
    pub is_being_written: bool,
    /// At some time the file was deleted or moved away.
    pub was_removed: bool,
    /// Its times or its mode were set.
    pub was_touched: bool,
}

pub(crate) type Activities = HashMap<PathBuf, Activity>;

/// Records file events in the watched folders until [`Self::finish`].
pub(crate) struct FileEvents {
    watcher: RecommendedWatcher,
    /// A private watched folder. Events come in order, so one from here shows that all earlier ones
    /// have arrived.
    cookie_folder: TempFolder,
    finished: Receiver<Option<Activities>>,
}

impl FileEvents {
    /// Starts with no folder. `None` if the system cannot watch any.
    pub fn start() -> Option<Self> {
        let cookie_folder = TempFolder::new("watch").ok()?;
        let own_folder = cookie_folder.path().canonicalize().ok()?;
        let (finish, finished) = mpsc::channel();
        let end = own_folder.join(END);
        let mut activities = Some(Activities::new());
        let handle = move |event: notify::Result<Event>| match event {
            Ok(event) if event.need_rescan() => activities = None,
            Ok(event) if event.paths.contains(&end) => {
                let _ = finish.send(activities.take());
            }
            Ok(event) => {
                if let (Some(activities), Some(path)) = (&mut activities, event.paths.first()) {
                    record_event(activities, path, event.kind);
                }
            }
            Err(_) => activities = None,
        };
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = Config::default().with_event_kinds(kinds);
        let watcher = RecommendedWatcher::new(handle, config).ok()?;
        Self {
            watcher,
            cookie_folder,
            finished,
        }
        .with_folder(&own_folder)
    }

    /// Records the events in `folder` too. `None` if the system cannot watch it.
    pub fn with_folder(mut self, folder: &Path) -> Option<Self> {
        let watched = self.watcher.watch(folder, RecursiveMode::NonRecursive);
        (watched.is_ok() || folder.read_dir().is_err()).then_some(self)
    }

    /// Stops recording, and returns the activity by absolute path. `None` if any event was lost.
    pub fn finish(self) -> Option<Activities> {
        std::fs::create_dir(self.cookie_folder.path().join(END)).ok()?;
        self.finished.recv_timeout(DELIVERY_TIMEOUT).ok()?
    }
}

fn record_event(activities: &mut Activities, path: &Path, kind: EventKind) {
    let activity = activities.entry(path.to_owned()).or_default();
    match kind {
        // A rename is also reported as separate `From` and `To` events.
        EventKind::Modify(ModifyKind::Name(RenameMode::Both)) => {}
        EventKind::Modify(ModifyKind::Name(RenameMode::To)) => activity.writes += 1,
        EventKind::Modify(ModifyKind::Name(_)) | EventKind::Remove(_) => {
            activity.was_removed = true;
        }
        EventKind::Modify(ModifyKind::Metadata(_)) => activity.was_touched = true,
        EventKind::Modify(_) => activity.is_being_written = true,
        EventKind::Access(AccessKind::Close(AccessMode::Write)) => {
            activity.writes += u32::from(std::mem::take(&mut activity.is_being_written));
        }
        _ => {}
    }
}
