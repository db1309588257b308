//! When a watcher starts, and when it ends.

use super::*;

#[test]
fn it_ends_when_its_project_is_gone_or_no_longer_recorded() {
    for change in [
        "rm -rf work",
        "rm -rf work/.git",
        "mv work moved",
        "rm work/.git/belay/hooks-enabled",
        "rm -r .local/state/belay/watchers",
        "cp -a work/.git git; rm -rf work/.git; mv git work/.git",
    ] {
        let repo = watched_repo();
        watched_chat(&repo).edit("a", "1");
        let watcher = repo.watcher();
        repo.at_home().sh(change);
        wait_for_end(watcher);
    }
}

#[test]
fn it_ends_when_its_binary_is_gone() {
    let repo = watched_repo();
    repo.sh("cp $(command -v belay) ~/other");
    let chat = repo.chat(Agent::ClaudeCode);
    let mut hook = repo.command(repo.at_home().path("other"));
    hook.args(["hook", "claude-code"]);
    chat.through(hook, &chat.payload(Event::Start));
    let watcher = repo.watcher();
    repo.sh("rm ~/other");
    wait_for_end(watcher);
}

#[test]
fn it_ends_some_time_after_the_last_hook() {
    let repo = watched_repo();
    repo.step();
    repo.belay(&format!("watch {} --linger 0", repo.dir.display()));
    assert_eq!(repo.sh("ls ~/.local/state/belay/watchers"), "");
}

#[test]
fn uninstall_leaves_no_process() {
    for flags in ["", "--here"] {
        let repo = watched_repo();
        let chat = watched_chat(&repo);
        let watcher = repo.watcher();
        repo.belay(&format!("uninstall --yes {flags}"));
        assert_eq!(repo.sh("find ~/.local/state -path '*watchers/*'"), "");
        wait_for_end(watcher);
        chat.shell("true");
        assert_eq!(repo.watchers(), [0; 0]);
    }
}

#[test]
fn either_settings_file_turns_it_off() {
    for file in ["belay.toml", "../.config/belay/config.toml"] {
        let repo = watched_repo();
        let chat = watched_chat(&repo);
        let watcher = repo.watcher();
        repo.write(file, "[watch]\nenabled = false\n");
        chat.edit("a", "1");
        wait_for_end(watcher);
        chat.edit("a", "2");
        assert_has(&repo.watcher_findings(), "off");
        assert!(
            repo.edits()
                .ends_with(&["claude-code: a", "claude-code: a"].map(String::from))
        );
    }
}

#[test]
fn it_holds_none_of_the_agents_pipes() {
    let repo = watched_repo();
    let start = repo.chat(Agent::ClaudeCode).sending(Event::Start);
    // This returns once every writer has closed the pipe.
    repo.sh(&format!("{start} 3>&1"));
    assert!(is_alive(repo.watcher()));
}
