//! Working on pull requests and issues.
//!
//! An item is *served* if the repository has Belay work on it, usually by a label. It then gets a
//! local run like a task's, and what must outlive the store is in a *ledger* on the forge. To
//! *seal* the item is to close that run and commit its bundle.

pub(crate) mod action;
pub(crate) mod answer;
pub(crate) mod check_out;
pub(crate) mod comment_text;
pub(crate) mod effects;
pub(crate) mod facts;
mod fetched_pull;
mod goal;
mod item;
pub(crate) mod join;
mod ledger;
mod link;
mod posts;
mod problem;
pub(crate) mod publish;
mod read;
mod reply;
pub(crate) mod worktree;
pub(crate) mod write;

pub(crate) use self::action::{ForgeCache, claim_of_number};
pub use self::comment_text::reason_text_for_forge;
pub(crate) use self::facts::Checkout;
pub use self::fetched_pull::FetchedPull;
pub(crate) use self::item::ForgeItem;
pub(crate) use self::ledger::{AppliedReply, Event, Objection};
pub use self::link::{Link, token_variables};
pub use self::problem::Problem;
pub use self::publish::would_write;
pub(crate) use self::read::ForgeReader;
