//! An agent's names, and the files that are its own in a project.

use belay_records::internal::Agent;

/// The fixed facts about one agent.
#[derive(Debug)]
pub struct Profile {
    pub agent: Agent,
    /// The agent's display name.
    pub title: &'static str,
    /// The program that starts it without a window.
    pub program: &'static str,
    /// The program of its editor, if it has one.
    pub editor_program: Option<&'static str>,
    /// The folder with its settings in a project.
    pub project_dir: &'static str,
    /// Where in a project it makes worktrees of its own.
    pub worktrees_dir: Option<&'static str>,
    /// Patterns, as in `.gitignore`, of the files through which it runs programs. In a task that
    /// Belay drives, a change to one waits for a person's approval.
    pub protected_paths: &'static [&'static str],
    /// Whether its answer at a second stop of a turn begins with what it said before.
    pub repeats_answers: bool,
}

/// Gives access to an agent's [`Profile`].
pub trait HasProfile {
    fn profile(&self) -> &'static Profile;
}
