//! Runs and their steps: recording them, going back to them, and keeping the store in shape.
//!
//! Internal to Belay: this interface can change in any release.

pub mod approve;
pub mod approved_rules;
pub mod artifacts;
pub mod attach;
pub mod base_config;
mod blobs;
pub mod checkpoint;
pub mod clock;
pub mod command;
pub mod command_report;
pub mod committed_text;
pub mod config;
pub mod conversation;
pub mod current;
pub mod draft;
pub mod drift;
mod error;
pub mod fallback_dir;
pub mod gc;
pub mod health;
pub mod hidden_runs;
pub mod imported;
pub mod lifecycle;
pub mod marker;
pub mod notes;
pub mod open;
pub mod overview;
pub mod pinned_step;
pub mod projects;
pub mod prompts;
pub mod record;
pub mod redaction;
pub mod replies;
pub mod repo;
pub mod restore;
pub mod run_names;
pub mod scan;
pub mod shell_words;
pub mod spare_copy;
pub mod state_file;
pub mod step;
pub mod step_lock;
pub mod step_lookup;
pub mod step_ref;
pub mod steps;
pub mod target;
pub mod task_terms;
pub mod thinned;
pub mod turn_changes;
pub mod turns;
pub mod usage;
pub mod work;
pub mod worktree_hooks;

pub use self::error::{Error, Result};
