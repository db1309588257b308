//! Passes, roles and their effects. Internal to Belay: this interface can change in any release.
//!
//! A [`Controller`] reads facts, has the kernel decide, and carries the decisions out. An item's
//! state is never stored: only what was done to it, and what people answered.

mod answer;
mod apply;
mod cancel;
mod drive;
mod error;
mod eval;
mod facts;
mod forge;
mod history;
mod item;
mod pause;
mod protected;
mod replay;
mod role;
mod row;
mod run_evidence;
mod secrets;
mod settings;
mod survey;
mod task;
mod task_worktree;
mod team;
mod threads;
mod undecided;
mod work;

pub use answer::{PendingAnswer, pause};
pub use belay_kernel::{Bounds, Difference};
pub use drive::{Drive, Event};
pub use error::{Error, Explain, Result};
pub use eval::{CaseResult, Evaluation};
pub use forge::{FetchedPull, Link, Problem, said_on_forge, token_variables};
pub use history::JobReport;
pub use item::refuse_while_driven;
pub use replay::{Replayed, replay};
pub use role::program::ROLE_VARIABLE;
pub use row::{ItemName, Row};
pub use survey::{Controller, Survey};
pub use task::{Author, require_criteria};
pub use team::{TeamFeed, TeamRow, is_shared_task};
