//! What a controller needs of runs: their settings on the base branch, how each stands, and a
//! worktree for a task.

mod base;
mod forge;
mod open;
mod served;
mod settings;
mod standing;
mod task;

pub use self::base::BaseConfig;
pub use self::forge::{ForgeEntry, ForgeSettings, Merging, Served, user_forges};
pub use self::open::{CheckedOutRun, OpenRun};
pub use self::settings::{DriveSettings, OwnDriveSettings, RoleSettings, user_drive_settings};
pub use self::standing::{Activity, CheckEvidence, RunEvidence};
