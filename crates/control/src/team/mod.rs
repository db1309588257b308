//! What a team shares: a feed of its pushed runs, and items that its workers lease.

mod card;
mod lease;
mod shift;
mod worker;

pub use self::card::{TeamFeed, TeamRow};
pub(crate) use self::lease::Lease;
pub(crate) use self::worker::TeamWorker;
pub use self::worker::is_shared_task;
