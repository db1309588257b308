//! The log of a run, by turn or by step.

pub mod by_step;
pub mod by_turn;
