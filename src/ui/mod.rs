//! What a person sees. All outside text passes through [`Paint`], which keeps it text.

pub mod changes;
pub mod checks;
mod confirm;
pub mod edits;
pub mod feed;
pub mod flaws;
mod harmless;
pub mod hooks;
mod live;
pub mod markdown;
mod output;
mod paint;
mod progress;
pub mod report;
pub mod review;
pub mod search;
pub mod steps;
mod table;
pub mod time;

pub use confirm::confirm;
pub use harmless::Harmless;
pub use live::Live;
pub use output::{Output, write_json, write_json_text};
pub use paint::{Cell, Paint, Tone};
pub use progress::Bar;
pub use table::Table;
