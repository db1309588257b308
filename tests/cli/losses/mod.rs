//! Whatever an agent destroys comes back, in every shape of project.

mod budget;
mod bulk;
mod ignored;
mod inner;
mod random;
mod recover;
mod reftable_and_jj;
mod several;
mod spare;

use crate::hooks::{Agent, Chat, Event};
use crate::support::Sandbox;

impl Sandbox {
    /// A conversation with Claude Code that has had its prompt.
    fn at_work(&self) -> Chat {
        self.chat(Agent::ClaudeCode).asked("Tidy up")
    }

    /// The folder of the only spare copy.
    #[track_caller]
    fn spare_dir(&self) -> String {
        let found = self
            .at_home()
            .sh(r#"ls -d "${XDG_STATE_HOME:-$HOME/.local/state}"/belay/spare/work-*"#);
        assert_eq!(found.lines().count(), 1, "{found}");
        found
    }
}

impl Chat {
    /// Sends an event from the home folder, since the project may be gone. Returns the warning.
    #[track_caller]
    fn warning_of(&self, event: Event<'_>) -> String {
        let hook = self
            .place
            .at_home()
            .belay_command(&format!("hook {}", self.agent.name()));
        self.through(hook, &self.payload(event))
            .warning()
            .unwrap_or_default()
    }

    /// Runs a command between its hooks, and returns what they told the person.
    #[track_caller]
    fn wreck(&self, command: &str) -> String {
        let call = self.shell_call(command);
        let before = self.warning_of(Event::Before(&call));
        let (exit, _) = self.execute(command);
        before + &self.warning_of(Event::After(&call, exit))
    }
}

/// An enabled repository with an ignored `.env`, a branch that no remote has, a stash and an edit.
fn project() -> Sandbox {
    let repo = Sandbox::repo();
    repo.sh("printf '.env\n*.db\nnotes/\nnode_modules/\n' > .gitignore; git add .; git commit -qm ignore
        git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q; git gc -q
        git switch -qc side; echo side > side; git add .; git commit -qm 'on the side'; git switch -q main
        echo unpushed >> a; git commit -qam 'never pushed'
        echo stashed > b; git stash -q; echo edited >> b; echo wip > wip
        echo REGION=north > .env; chmod 600 .env");
    repo.hooked()
}

/// What git knows, less the times of files.
const GIT_STATE: &str = "git fsck --no-dangling; git for-each-ref; git stash list; git reflog; git remote -v; git status -sb";
