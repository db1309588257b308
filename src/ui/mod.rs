//! What a person sees. All outside text passes through [`Paint`], which keeps it text.

pub mod changes;
mod confirm;
mod output;
mod paint;
mod progress;
mod table;
pub mod time;

pub use confirm::confirm;
pub use output::{Output, write_json};
pub use paint::{Cell, Paint, Tone};
pub use progress::Bar;
pub use table::Table;
