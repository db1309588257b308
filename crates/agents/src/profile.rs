//! An agent's names, and the files that are its own in a project.

use belay_records::internal::Agent;

/// The fixed facts about one agent.
#[derive(Debug)]
pub struct Profile {
    pub agent: Agent,
    /// The agent's display name.
    pub title: &'static str,
    /// The name of the built-in review model that runs it.
    pub model_name: &'static str,
    /// The program that starts it without a window.
    pub program: &'static str,
    /// The program of its editor, if it has one.
    pub editor_program: Option<&'static str>,
    /// The folder with its settings in a project.
    pub project_dir: &'static str,
    /// Where in a project it makes worktrees of its own.
    pub worktrees_dir: Option<&'static str>,
    /// The names, in lower case, of the other files and folders that it loads from a project. A
    /// reviewer's checkout has none of them, since the change under review could instruct its
    /// reviewer through them.
    pub instruction_files: &'static [&'static str],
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

impl Profile {
    /// Whether the agent loads a file or folder of this name, given in lower case.
    pub fn loads(&self, name: &str) -> bool {
        name == self.project_dir || self.instruction_files.contains(&name)
    }
}
