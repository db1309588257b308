//! Files of documents in the published formats, whoever wrote them.

mod chunks;
pub mod diagnostic;
pub mod document;
pub mod encoding;
mod layout;
mod position;
pub mod repair;
pub mod source;
pub mod syntax;
