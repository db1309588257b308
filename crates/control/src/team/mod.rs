//! Working in a team: a shared feed of pushed runs, and items that its workers lease.

pub(crate) mod feed;
mod lease;
pub(crate) mod passes;
pub(crate) mod worker;

pub use self::feed::{TeamFeed, TeamRow, list_in_team};
pub(crate) use self::lease::Lease;
pub use self::passes::tasks_left;
pub(crate) use self::worker::TeamWorker;
pub use self::worker::{is_shared_task, join_team, names_in_team};
