//! Taking runs to a remote, and bringing them from one. `docs/teams.md` describes the format.
//!
//! A run on a remote is a numbered series of pushes, each of which adds to the one before. A push
//! stores its objects, and then its reference, which only one writer can create.

mod commits;
mod content;
mod digests;
mod download;
mod import;
mod pack;
mod pull;
mod push;
mod reference;
mod remote;
mod settings;
mod take_up;
mod upload;

pub use self::pull::{PullOutcome, Pulled};
pub use self::push::{PushContent, PushOutcome, Pushed};
pub use self::remote::Remote;
pub(crate) use self::settings::{RemoteEntry, RepositorySettings, TeamEntry};
pub use self::settings::{TeamSettings, sharing_variables};
pub use self::take_up::TaskCheckout;
