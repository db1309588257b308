//! Pull requests and issues. Each that is served gets a local run like a task's, but what must
//! outlive the store is in a ledger on the forge.

mod action;
mod answer;
mod check_out;
mod direct;
mod effects;
mod facts;
mod goal;
mod join;
mod ledger;
mod link;
mod posts;
mod problem;
mod publish;
mod read;
mod remote;
mod reply;
mod words;
pub(crate) mod worktree;
mod write;

pub(crate) use self::action::{ForgeCache, claim_of_number};
pub use self::direct::FetchedPull;
pub(crate) use self::facts::Checkout;
pub(crate) use self::ledger::{AppliedReply, Event, Objection};
pub use self::link::{Link, token_variables};
pub use self::problem::Problem;
pub(crate) use self::remote::ForgeItem;
pub use self::words::said_on_forge;
