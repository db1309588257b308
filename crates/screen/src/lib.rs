//! Finds private files and secrets before they leave the machine or enter git.
//!
//! Internal to Belay: this interface can change in any release.
//!
//! [`Privacy`](belay_history::redaction::Privacy) lists the reasons why something is private.
//! [`Screen`](files::Screen) applies the rules to a run's files and commits, and
//! [`TextScreen`](belay_history::redaction::text_screen::TextScreen) to text. Each caller decides
//! only what to do with a private thing: a review withholds it, a push refuses it, and `drive`
//! gives it back to the author. `docs/privacy.md` has the rules.

pub mod commits;
pub mod files;
pub mod secret;
pub mod untouched;
