//! The screen that all passes before it leaves the machine or enters git. `docs/privacy.md` has its
//! rules.
//!
//! [`Privacy`] is the one list of what is private. [`Screen`] applies it to a run's files and commits,
//! and [`TextScreen`] to text. Each way out decides only what becomes of a private thing: a review
//! withholds it, a push refuses it, and `drive` gives it back to the author.

pub mod commits;
pub mod files;
pub mod secret;
pub mod untouched;
