//! `belay mcp`.

pub mod client;
mod endings;
mod guards;
mod official;
mod tools;

pub use client::Client;
