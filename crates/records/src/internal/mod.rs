//! Types and functions that Belay's own crates share. Internal to Belay: this module can change in
//! any release.
#![allow(missing_docs)]

mod agent;
pub mod control;
pub mod generated;
pub mod http;
pub mod json;
pub mod shape;
pub mod text;
mod timeout;

pub use agent::Agent;
pub use timeout::Timeout;

/// Returns a test for words of up to `limit` letters, digits and `marks`. A word may not start with
/// `-`, which could pass for a flag.
pub fn is_word(limit: usize, marks: &'static str) -> impl Fn(&str) -> bool {
    move |text| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || marks.contains(c);
        (1..=limit).contains(&text.len()) && !text.starts_with('-') && text.chars().all(is_allowed)
    }
}

/// Environment variables that git sets inside its hooks. They would lead a program to another
/// repository or index.
pub const GIT_LOCATION_VARIABLES: [&str; 4] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
];

/// Environment variables with forge tokens. No role's process gets them, so only the controller can
/// write to a forge.
pub const FORGE_TOKEN_VARIABLES: [&str; 7] = [
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
    "FORGEJO_TOKEN",
    "GITLAB_TOKEN",
];
