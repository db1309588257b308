//! Working in a team: a shared feed of pushed runs, and items that its workers lease.

pub(crate) mod feed;
mod lease;
pub(crate) mod passes;
pub(crate) mod worker;

pub use self::feed::{TeamFeed, TeamRow, add_to_team_feed};
pub(crate) use self::lease::Lease;
pub use self::passes::skipped_task_names;
pub(crate) use self::worker::TeamWorker;
pub use self::worker::{is_shared_task, join_team, team_run_names};
