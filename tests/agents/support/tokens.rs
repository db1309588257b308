//! Comparing the tokens that Belay counted with those that the scripted model reported.

use serde_json::json;

use super::wire::{CACHE_READ, CACHE_WRITE, INPUT, OUTPUT};
use super::{Agent, Project};

/// Asserts that the run used the tokens of so many answers, and returns their total.
#[track_caller]
pub fn assert_tokens(agent: Agent, repo: &Project, answers: usize) -> usize {
    let written = if agent == Agent::Claude {
        CACHE_WRITE
    } else {
        0
    };
    let counts = [INPUT, OUTPUT, CACHE_READ, written].map(|tokens| tokens as usize * answers);
    let [input, output, read, written] = counts;
    assert_eq!(
        repo.json("status")["usage"],
        json!({ "input": input, "output": output, "cacheRead": read, "cacheWrite": written })
    );
    counts.iter().sum()
}
