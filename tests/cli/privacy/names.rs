//! No word of a prompt reaches git, or names anything on a remote.

use super::*;
use crate::hooks::{Agent, hooked_repo};

const PROMPT: &str = "Use hunter2 for the Quuxcorp staging login";

#[track_caller]
fn assert_no_word_in(whole: &str) {
    for word in ["hunter2", "uuxcorp"] {
        assert_lacks(whole, word);
    }
}

/// Adds all that a bundle can carry, pushes the run and closes it.
fn finish(repo: &Sandbox, flags: &str) {
    repo.sh(&format!(
        "printf '[checks.test]\\nrun = \"true\"\\n' > belay.toml; git add .; git commit -qm work
        echo plan > ../plan; belay attach ../plan --type plan; belay note Noted; belay check
        mkdir ../remote; belay push --remote ../remote; belay {flags} close --yes; belay verify; belay push --remote ../remote"
    ));
    assert_no_word_in(&all_of_git(repo));
    assert_no_word_in(&repo.sh("find ../remote"));
    assert_eq!(items(&repo.json("list")).count(), 1);
}

#[test]
fn a_run_that_a_hook_opens_is_listed_with_its_prompt_and_committed_without() {
    let repo = hooked_repo();
    repo.chat(Agent::ClaudeCode).asked(PROMPT).edit("a", "1");
    assert_has(&repo.belay("list"), PROMPT);
    assert_has(&repo.belay("status"), PROMPT);
    finish(&repo, "");
}

#[test]
fn a_run_that_an_earlier_release_named_after_its_prompt_is_renamed_when_it_closes() {
    // A folder that is gone leaves a run with such a name, and nothing to account for it.
    let (repo, name) = (hooked_repo(), "use-hunter2-for-the-quuxcorp-staging");
    repo.at("..").sh(&format!(
        "git -C work switch -q --detach; mv work {name}; mkdir work"
    ));
    repo.at(&format!("../{name}"))
        .chat(Agent::Codex)
        .edit("a", "1");
    repo.sh(&format!("cd ..; rm -r work; mv {name} work"));
    assert_eq!(repo.json("status")["run"], name);
    finish(&repo, &format!("--run {name}"));
}

#[test]
fn a_task_is_committed_under_the_name_that_it_was_given_or_under_none() {
    let factory = Factory::new(SOLVE);
    let driven = factory.drive(&format!("--task '{PROMPT}'"));
    assert_eq!(driven.ending(), (0, "converged"));
    assert_has(&factory.belay("next"), PROMPT);
    factory.sh("cd ../work.tasks/*; belay close --yes");
    assert_no_word_in(&all_of_git(&factory));

    factory.drive(&format!("--task '{PROMPT}' --name log-in"));
    assert_eq!(
        factory.sh("git log --format=%s main..log-in"),
        "log-in: change answer"
    );
    factory.error("drive --task one --task two --name only", "usage");
}
