//! Recording leaves the repository as it was, however it is set up.

mod large;
mod layouts;
mod nested;
mod repository;
mod version_control;
