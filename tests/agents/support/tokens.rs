//! Comparing the tokens that Belay counted with those that the scripted model reported.

use serde_json::json;

use super::wire::{CACHE_READ, CACHE_WRITE, INPUT, OUTPUT};
use super::{Agent, Project};

/// The input, output, cache reads and cache writes of so many answers.
fn counts_of(agent: Agent, answers: usize) -> [usize; 4] {
    let written = if agent == Agent::Claude {
        CACHE_WRITE
    } else {
        0
    };
    [INPUT, OUTPUT, CACHE_READ, written].map(|tokens| tokens as usize * answers)
}

/// The input of so many answers with the cache's part, which is how a review counts it.
pub fn whole_input(agent: Agent, answers: usize) -> usize {
    let [input, _, read, written] = counts_of(agent, answers);
    input + read + written
}

/// Asserts that the run used the tokens of so many answers, and returns their total.
#[track_caller]
pub fn assert_tokens(agent: Agent, repo: &Project, answers: usize) -> usize {
    let counts = counts_of(agent, answers);
    let [input, output, read, written] = counts;
    assert_eq!(
        repo.json("status")["usage"],
        json!({ "input": input, "output": output, "cacheRead": read, "cacheWrite": written })
    );
    counts.iter().sum()
}
