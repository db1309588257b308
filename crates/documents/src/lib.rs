//! Reads, validates and repairs files of documents in the published formats, whoever wrote them.
//!
//! Internal to Belay: this interface can change in any release.

mod chunks;
pub mod diagnostic;
pub mod document;
pub mod encoding;
mod layout;
mod position;
pub mod repair;
pub mod source;
pub mod syntax;
