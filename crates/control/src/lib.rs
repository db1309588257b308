//! The controller, which moves work on by itself: the logic of `belay next`, `drive`, `answer` and `land`.
//!
//! Internal to Belay: this interface can change in any release.
//!
//! An *item* is a run, a pull request or an issue. In a *pass*, a [`Controller`] reads facts about
//! each item and has the kernel decide what it needs. That can be a *job*, which is one piece of
//! work by a *role* (an author or a reviewer), or an *act* of the controller's own, such as running
//! the checks. The *feed* lists the items, and who must act next on each.
//!
//! An item's state is never stored: only what was done to it, and what people answered.

mod adjudication;
mod answer;
mod apply;
mod base;
mod cancel;
mod commit;
mod controller;
mod drive;
mod error;
mod eval;
mod event;
mod facts;
mod feed;
mod forge;
mod forge_actions;
mod history;
mod item;
mod item_name;
mod landing;
mod pause;
mod protected;
mod replay;
mod role;
mod run_evidence;
mod secret_check;
mod settings;
mod task;
mod task_worktree;
mod team;
mod team_worker;
mod threads;
mod work;

pub use answer::{PendingAnswer, answer, pause, pending_answer, resolve_item_name, revise};
pub use belay_kernel::{Bounds, Difference, NewerRule};
pub use controller::Controller;
pub use drive::{Drive, drive, dry_run};
pub use error::forge_problem::Problem;
pub use error::{Error, Explain, Result};
pub use eval::{CaseResult, Evaluation, evaluate};
pub use event::Event;
pub use feed::row::Row;
pub use feed::survey::{Survey, job_report, row_of_run, survey};
pub use forge::link::{Link, token_variables};
pub use forge_actions::comment_text::reason_text_for_forge;
pub use forge_actions::fetched_pull::FetchedPull;
pub use forge_actions::publish::would_write;
pub use forge_actions::task_pull::{OpenedPull, open_pull_request, require_publishable};
pub use history::JobReport;
pub use item::refuse_while_driven;
pub use item_name::ItemName;
pub use landing::clear_up::remove_leftover;
pub use landing::plan::{LandingPlan, plan_landing};
pub use landing::{Landing, land};
pub use replay::{Replayed, replay};
pub use role::program::ROLE_VARIABLE;
pub use task::{
    Author, choose_author, found_models, hand_over, has_uncommitted_work, open_task, validate_task,
};
pub use team::feed::{TeamFeed, TeamRow, add_to_team_feed};
pub use team::passes::skipped_task_names;
pub use team::tasks::{is_shared_task, join_team, team_run_names};
