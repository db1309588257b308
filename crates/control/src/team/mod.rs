//! What a team shares: a feed of its pushed runs, and items that its workers lease.

mod card;
mod crew;
mod lease;
mod shift;

pub use self::card::{TeamFeed, TeamRow};
pub(crate) use self::crew::Crew;
pub use self::crew::is_shared_task;
pub(crate) use self::lease::Lease;
