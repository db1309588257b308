//! Putting Belay into the agents' settings, and taking it out again.

mod agents;
mod edit;
mod json;
mod jsonc;
mod lines;
mod obstacles;
mod plugin;
mod probe;
mod project;
mod toml;
mod wiring;

pub use self::agents::{approval, detect, title, user_dir};
pub use self::edit::Edit;
pub use self::probe::probe;
pub use self::project::starter_config;
pub use self::wiring::{Scope, Wiring};
