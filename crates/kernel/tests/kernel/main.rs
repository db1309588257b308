//! The kernel, rule by rule.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod authoring;
mod base;
mod bounds;
mod checks;
mod convergence;
mod feed;
mod forge;
mod hazards;
mod passes;
mod purity;
mod questions;
mod reviews;
mod scene;
mod standing;
mod tables;
