//! Whose a line is, through edits and git's operations.

use super::{chat, chat_with_one, function, functions};
use crate::hooks::{Agent, Chat};
use crate::support::Sandbox;

const WITH_ONE: &str = "----1111----";

/// Has a colleague add a function at the top of `code` on `main`, and goes back to the branch.
fn colleague_commits(repo: &Sandbox) {
    repo.sh("git worktree add -q ../theirs main");
    repo.write("../theirs/code", functions("theirs base last"));
    repo.sh("git -C ../theirs -c user.email=other@example.com commit -qam theirs; git worktree remove ../theirs");
}

#[test]
fn an_edit_that_no_step_has_yet_is_the_persons_and_is_not_stored() {
    let repo = &chat_with_one().place;
    let steps = repo.json("status")["step"].clone();
    repo.write("code", functions("base one last own"));
    repo.write("new", "typed by hand\n");
    assert_eq!(
        [repo.writers("code"), repo.writers("new")],
        ["----1111----pppp", "p"]
    );
    assert_eq!(repo.json("status")["step"], steps);
    assert!(repo.json("why new:1")["lines"][0]["step"].is_null());
}

#[test]
fn without_hooks_nobody_is_known_to_have_typed_a_line() {
    let repo = Sandbox::repo();
    repo.belay("start work");
    repo.write("new", "by whom?\n");
    repo.belay("checkpoint");
    repo.belay("run -- sh -c 'echo recorded >> new'");
    assert_eq!(repo.writers("new"), "-a");
    assert_eq!(repo.json("why new:2")["lines"][0]["agent"], "sh");
}

#[test]
fn lines_keep_their_writer_through_gits_operations_whoever_runs_them() {
    for script in [
        "git commit -qam one; git commit -q --amend -m two; git rebase -q main",
        "git commit -qam one; git merge -q --no-edit main",
        "git commit -qam one; git switch -qc other main; git cherry-pick work",
        "git stash -q; git merge -q main; belay checkpoint; git stash pop -q",
        "git commit -qam one; git switch -q main; git merge -q --squash work; git commit -qm all
         git branch -qD work; git reflog expire --expire=now --all; git gc -q --prune=now",
    ] {
        for is_by_agent in [false, true] {
            let chat = chat_with_one();
            colleague_commits(&chat.place);
            chat.prompt("Catch up");
            if is_by_agent {
                chat.shell(script);
            } else {
                chat.place.sh(script);
            }
            assert_eq!(chat.place.writers("code"), "--------1111----", "{script}");
        }
    }
}

#[test]
fn whoever_resolves_a_conflict_gets_only_the_lines_that_they_type() {
    let chat = chat();
    chat.turn("Add one", "code", &functions("one base last"));
    colleague_commits(&chat.place);
    chat.prompt("Merge");
    chat.shell("git commit -qam one; git merge main");
    chat.edit("code", &functions("theirs one glue base last"));
    chat.shell("git commit -qam merged");
    let names = Vec::from_iter(
        chat.place
            .writers("code")
            .into_bytes()
            .chunks(4)
            .map(|lines| lines[..2].to_vec()),
    );
    assert_eq!(names, [b"--", b"11", b"22", b"--", b"--"]);
}

#[test]
fn what_git_brings_back_from_before_belay_is_nobodys() {
    let repo = Sandbox::repo();
    repo.write("code", functions("base old"));
    repo.sh("git add .; git commit -qm old");
    repo.write("code", functions("base"));
    repo.sh("git commit -qam less");
    let chat = repo.hooked().chat(Agent::Codex).asked("Revert it");
    chat.shell("git revert --no-edit HEAD");
    assert_eq!(chat.place.writers("code"), "--------");
}

#[test]
fn a_renamed_file_and_a_moved_block_keep_their_writers() {
    let chat = chat_with_one();
    let repo = &chat.place;
    chat.turn("Reorder", "code", &functions("one last base"));
    assert_eq!(repo.writers("code"), "1111--------");
    chat.shell("git mv code moved");
    assert_eq!(repo.writers("moved"), "1111--------");

    chat.prompt("Cut, then paste");
    chat.edit("moved", &functions("last base"));
    chat.edit("second", &functions("three one"));
    assert_eq!(repo.writers("second"), "33331111");
    chat.prompt("Paste, then cut");
    chat.edit("third", &functions("one last"));
    chat.edit("second", &function("three"));
    chat.edit("moved", &function("base"));
    assert_eq!(repo.writers("third"), "1111----");
}

#[test]
fn a_copy_is_the_copiers_and_leaves_the_original_alone() {
    let chat = chat();
    let repo = &chat.place;
    chat.turn("Copy", "copy", &functions("base last"));
    assert_eq!(
        [repo.writers("copy"), repo.writers("code")],
        ["11111111", "--------"]
    );
    repo.sh("cp copy own");
    assert_eq!(repo.writers("own"), "pppppppp");
    repo.sh("rm own; git add .; git commit -qm copy; git switch -q main");
    assert_eq!(repo.writers("code"), "--------");
}

#[test]
fn a_formatter_takes_no_credit() {
    let chat = chat_with_one();
    let formatted = functions("base one last")
        .replace("    ", "\t")
        .replace(
            "one_of(input, DEFAULT_OPTIONS)",
            "one_of(\n\t\tinput,\n\t\tDEFAULT_OPTIONS,\n\t)",
        )
        .replace("\n\nfn last", "\n\n\nfn last")
        .replace('\n', "\r\n");
    chat.turn("Format", "code", &formatted);
    assert_eq!(chat.place.writers("code"), "----11111111----");
}

#[test]
fn an_undo_gives_lines_back_and_an_agent_that_types_one_again_has_it() {
    let chat = chat();
    let repo = &chat.place;
    chat.turn("One", "value", "x = 1\n");
    chat.turn("Two", "value", "x = 2\n");
    repo.belay("undo --yes");
    assert_eq!(repo.writers("value"), "1");
    chat.turn("Two again", "value", "x = 2\n");
    assert_eq!(repo.writers("value"), "3");
}

#[test]
fn a_step_with_two_agents_at_work_is_nobodys() {
    let chat = chat();
    chat.prompt("One");
    let other = Chat::new(&chat.place, Agent::Codex, "two").asked("Two");
    let calls = [chat.begin("make"), other.begin("make")];
    chat.place.write("code", functions("base last whose"));
    chat.finish(&calls[0]);
    other.finish(&calls[1]);
    assert_eq!(chat.place.writers("code"), "------------");
}

#[test]
fn writers_outlast_the_content_that_gc_deletes() {
    let chat = chat_with_one();
    let repo = &chat.place;
    chat.turn("Add two", "code", &functions("base one last two"));
    chat.turn("Add three", "code", &functions("three base one last two"));
    repo.write("belay.toml", "[limits]\nkeep_days = 0\n");
    assert_ne!(repo.json("gc")["versions"], 0);
    repo.error("show t2:code", "content_missing");
    assert_eq!(repo.writers("code"), "3333----1111----2222");
}

#[test]
fn a_damaged_or_deleted_index_is_built_again() {
    let repo = &chat_with_one().place;
    for harm in [
        "true",
        "rm .git/belay/lines-1.sqlite",
        "yes | head -9000 > .git/belay/lines-1.sqlite",
    ] {
        repo.sh(harm);
        assert_eq!(repo.writers("code"), WITH_ONE, "{harm}");
    }
}

#[test]
fn the_same_content_elsewhere_changes_no_answer_here() {
    let chat = chat_with_one();
    let repo = &chat.place;
    repo.sh("git worktree add -qb twin ../twin main");
    let twin = Chat::new(&repo.at("../twin"), Agent::Codex, "twin").asked("First");
    twin.turn("The same", "code", &functions("base one last"));
    assert_eq!(
        [repo.writers("code"), twin.place.writers("code")],
        [WITH_ONE, "----2222----"]
    );

    repo.sh("git commit -qam one; git switch -qc trial");
    chat.turn("Drop them", "code", &function("last"));
    repo.sh("git commit -qam less");
    chat.turn("Bring them back", "code", &functions("base one last"));
    assert_eq!(repo.writers("code"), "33333333----");
    repo.sh("git commit -qam more; git switch -q work");
    assert_eq!(repo.writers("code"), WITH_ONE);
}

#[test]
fn an_edit_from_before_the_hooks_is_not_the_persons() {
    let repo = Sandbox::repo();
    repo.belay("start work");
    repo.write("code", function("whose"));
    repo.sh("sleep 0.05");
    let chat = repo.hooked().chat(Agent::Codex).asked("Go on");
    assert_eq!(chat.place.writers("code"), "----");
}

#[test]
fn a_command_that_also_has_git_write_keeps_the_files_that_it_edits() {
    let chat = chat_with_one();
    chat.shell("git checkout -q main -- a; echo mine > b");
    assert_eq!(chat.place.writers("b"), "1");
}

#[test]
fn short_lines_of_a_small_file_are_found_after_a_squash_and_a_stash() {
    let chat = chat();
    let repo = &chat.place;
    repo.sh(r"git switch -q main; printf '1\n2\n3\n4\n' > small; git add .; git commit -qm small; git switch -qc short");
    chat.turn("Add", "small", "1\n2\n3\n4\nx\n");
    repo.sh(
        "git commit -qam x; git switch -q main; rewrite 1s/1/0/ small; git commit -qam 0
        git merge -q --squash short; git commit -qm all",
    );
    assert_eq!(repo.writers("small"), "----1");

    chat.turn("Add more", "small", "0\n2\n3\n4\nx\ny\n");
    repo.sh("git stash -q; rewrite 1s/0/9/ small; git commit -qam 9");
    chat.prompt("Look");
    repo.sh("git stash pop -q");
    assert_eq!(repo.json("why small:6")["turns"][0]["prompt"], "Add more");
}

#[test]
fn a_file_that_is_copied_and_later_deleted_has_moved() {
    let chat = chat_with_one();
    chat.turn("Copy it", "copy", &functions("base one last"));
    chat.prompt("Delete the old one");
    chat.shell("rm code");
    assert_eq!(chat.place.writers("copy"), WITH_ONE);
}

#[test]
fn a_file_from_a_colleagues_branch_is_not_the_persons() {
    let chat = chat();
    chat.prompt("Look");
    colleague_commits(&chat.place);
    chat.place.sh("git checkout -q main -- code");
    assert_eq!(chat.place.writers("code"), "------------");
}

#[test]
fn a_colleagues_lines_stay_theirs_in_a_file_that_was_renamed_here() {
    for update in ["git rebase -q main", "git merge -q --no-edit main"] {
        let chat = chat_with_one();
        chat.place
            .sh("git mv code renamed; git commit -qam renamed");
        chat.prompt("Look");
        colleague_commits(&chat.place);
        chat.place.sh(update);
        assert_eq!(
            chat.place.writers("renamed"),
            "--------1111----",
            "{update}"
        );
    }
}
