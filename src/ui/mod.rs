//! Output for people. All untrusted text passes through [`Paint`], which escapes control
//! characters.

pub mod changes;
pub mod checks;
mod confirm;
pub mod cost;
pub mod diagnostics;
pub mod edits;
pub mod feed;
pub mod hooks;
pub mod hunks;
mod live;
pub mod log;
pub mod markdown;
mod output;
mod paint;
mod progress;
pub mod report;
pub mod review;
pub mod search;
pub mod spare;
pub mod steps;
mod table;
mod terminal_filter;
pub mod time;
pub mod why;

pub use confirm::confirm;
pub use live::LiveOutput;
pub use output::{Output, write_json, write_json_text};
pub use paint::{Cell, Paint, Tone};
pub use progress::Bar;
pub use table::Table;
pub use terminal_filter::TerminalFilter;
