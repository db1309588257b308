//! Recording leaves the repository as it was, however it is set up.

mod large;
mod layouts;
pub mod nested;
mod repository;
mod version_control;
