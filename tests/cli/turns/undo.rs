//! Undoing and rewinding by turn, and telling the agents.

use serde_json::json;

use super::{assert_has, chat, lines};
use crate::hooks::{Agent, Chat, assert_lacks};

#[test]
fn undo_takes_back_turn_after_turn_and_keeps_the_persons_edits() {
    let chat = chat(Agent::ClaudeCode);
    let repo = &chat.place;
    chat.turn("First", "long", &lines(&[(1, "one")]));
    chat.prompt("Second");
    chat.edit("long", &lines(&[(1, "two")]));
    repo.write("long", lines(&[(1, "two"), (10, "mine")]));
    repo.write("b", "mine\n");
    chat.edit("long", &lines(&[(1, "two"), (10, "mine"), (20, "two")]));
    chat.shell("echo new > c; rm a");
    chat.answer("Done.");
    chat.prompt("Only a question");
    chat.answer("An answer.");

    assert_lacks(&repo.belay("diff t2"), "+mine");
    assert_eq!(
        repo.turns()[1]["changed"],
        json!([
            { "path": "a", "change": "deleted" },
            { "path": "c", "change": "added" },
            { "path": "long", "change": "modified" },
        ])
    );
    assert_eq!(repo.json("undo --yes")["turn"], 2);
    assert_eq!(repo.read("long"), lines(&[(1, "one"), (10, "mine")]));
    assert_eq!(repo.sh("ls; cat b"), "a\nb\nlong\nmine");
    assert_eq!(repo.json("undo --yes")["turn"], 1);
    assert_eq!(repo.read("long"), lines(&[(10, "mine")]));
    repo.error("undo --yes", "unknown_step");

    repo.belay("rewind before-rewind --yes");
    assert_eq!(repo.json("show t1")["undone"], false);
    assert_eq!(repo.json("show t2")["undone"], true);
    assert_eq!(repo.json("undo --yes")["turn"], 1);
}

#[test]
fn undo_leaves_the_work_of_another_conversation_even_beside_its_command() {
    let first = chat(Agent::ClaudeCode);
    let repo = &first.place;
    let second = Chat::new(repo, Agent::ClaudeCode, "two").asked("Elsewhere");
    first.prompt("Here");
    first.edit("long", &lines(&[(1, "first")]));
    second.edit("long", &lines(&[(1, "first"), (15, "second")]));
    let tests = second.begin("sleep 100");
    first.edit(
        "long",
        &lines(&[(1, "first"), (15, "second"), (30, "first")]),
    );
    second.finish(&tests);

    let log = repo.belay("log");
    assert_has(&log, "claude-code #1");
    assert_has(&log, "claude-code #2");
    repo.belay("undo --yes");
    assert_eq!(repo.read("long"), lines(&[(15, "second")]));
}

#[test]
fn undo_asks_for_paths_where_two_commands_ran_at_once() {
    let first = chat(Agent::ClaudeCode);
    let second = Chat::new(&first.place, Agent::Codex, "two").asked("Elsewhere");
    first.prompt("Here");
    let other = second.begin("generate");
    first.shell("echo first > a; echo second > b");
    second.finish(&other);
    first.place.error("undo --yes", "needs_paths");
    first.place.belay("undo --yes -- a");
    assert_eq!(first.place.sh("cat a b"), "a\nsecond");
}

#[test]
fn an_undo_that_conflicts_changes_nothing_and_names_the_file() {
    let chat = chat(Agent::Codex);
    let repo = &chat.place;
    chat.prompt("Change both");
    chat.edit("b", "agent\n");
    chat.edit("a", "agent\n");
    repo.write("a", "mine\n");
    assert_has(
        &repo.error("undo --yes", "conflict"),
        "t1 cannot be undone, because other work changed the same lines of a",
    );
    // The person's edit now lies inside the turn.
    chat.edit("a", "agent again\n");
    repo.error("undo --yes", "conflict");
    assert_eq!(repo.sh("cat a b"), "agent again\nagent");
    repo.belay("undo t1 --yes -- b");
    assert_eq!(repo.read("b"), "b\n");
}

#[test]
fn undo_passes_over_a_turn_that_git_or_a_rewind_took_back() {
    let chat = chat(Agent::Gemini);
    let repo = &chat.place;
    for (number, path) in ["c", "d", "e", "a"].iter().enumerate() {
        chat.turn(&format!("Turn {number}"), path, "agent\n");
    }
    repo.sh("git checkout -q a");
    assert_eq!(repo.json("undo --yes")["turn"], 3);
    repo.belay("rewind t1 --yes");
    assert_eq!(repo.sh("ls"), "a\nb\nc\nlong");
    repo.write("d", "mine\n");
    assert_eq!(repo.json("undo --yes")["turn"], 1);
    assert_has(&repo.error("show t9", "unknown_step"), "no turn t9");
    repo.error("undo t1..4 --yes", "usage");
}

#[test]
fn undo_keeps_what_the_turn_pulled_and_returns_an_ignored_file() {
    let chat = chat(Agent::ClaudeCode);
    let repo = &chat.place;
    repo.sh("echo .env > .git/info/exclude; echo KEY=1 > .env; git clone -q . ../theirs");
    repo.write("../theirs/long", lines(&[(30, "theirs")]));
    repo.sh("cd ../theirs; echo x > x; git add .; git -c user.email=other@belay.invalid commit -qm theirs");
    repo.sh("git remote add origin ../theirs; git fetch -q origin");
    chat.prompt("Edit and catch up");
    chat.edit("long", &lines(&[(1, "agent")]));
    chat.shell("git commit -qam agent; git rebase -q origin/main");
    chat.shell("rm .env");
    repo.belay("undo --yes");
    assert_eq!(repo.read("long"), lines(&[(30, "theirs")]));
    assert_eq!(repo.sh("cat x .env"), "x\nKEY=1");
}

#[test]
fn hunks_are_picked_and_split_and_the_rest_can_follow() {
    let chat = chat(Agent::ClaudeCode);
    let repo = &chat.place;
    chat.prompt("Four edits");
    chat.edit("long", &lines(&[(2, "w"), (4, "x"), (15, "y"), (30, "z")]));
    chat.edit("new", "file\n");
    repo.sh("echo n | fails belay undo -p; fails belay undo -p < /dev/null");
    let asked = repo.sh(r"printf 's\nn\nwhat\ny\nn\nY\r\nn\n' | belay undo -p 2>&1");
    assert_has(&asked, "-line 4\n+x\n");
    assert_has(&asked, "delete new");
    assert_eq!(repo.read("long"), lines(&[(2, "w"), (15, "y")]));
    assert!(repo.exists("new"));
    assert_has(
        &chat.prompt("Go on").context().unwrap(),
        "Part of the work on \"Four edits\" was undone",
    );

    assert_eq!(repo.json("undo --yes")["turn"], 1);
    assert_eq!(repo.sh("git status --porcelain"), "");
}

#[test]
fn each_conversation_is_told_once_which_files_changed() {
    for agent in Agent::ALL {
        let chat = chat(agent);
        let other = Chat::new(&chat.place, agent, "two").asked("Look around");
        chat.turn("Break it", "a", "broken\n");
        chat.place.belay("undo --yes");

        let at_prompt = chat.prompt("Go on").context();
        assert_eq!(at_prompt.is_none(), agent == Agent::Cursor);
        let told = at_prompt.or_else(|| chat.shell("true").context()).unwrap();
        assert_has(
            &told,
            "\"Break it\" was undone (undo t2). That changed: a\n",
        );
        assert_eq!(other.shell("true").context(), Some(told), "{agent:?}");
        for chat in [&chat, &other] {
            assert_eq!(chat.shell("true").context(), None);
            assert_eq!(chat.prompt("And on").context(), None);
        }
        let later = Chat::new(&chat.place, agent, "three").asked("Hello");
        assert_eq!(later.shell("true").context(), None);
    }
}

#[test]
fn undo_takes_back_what_a_command_did_whose_end_never_came() {
    let chat = chat(Agent::ClaudeCode);
    chat.turn("Good work", "b", "good\n");
    chat.prompt("Tidy up");
    chat.begin("rm a; npm test");
    chat.place.sh("rm a");
    assert_eq!(chat.place.json("undo --yes")["turn"], 2);
    assert_eq!(chat.place.sh("cat a b"), "a\ngood");
}

#[test]
fn a_turn_that_came_back_can_be_undone_again() {
    let chat = chat(Agent::ClaudeCode);
    let repo = &chat.place;
    chat.turn("Good work", "c", "good\n");
    chat.prompt("Two files");
    chat.shell("echo agent > a; echo agent > b");
    chat.prompt("Undo that");
    chat.shell("belay undo --yes");
    assert_eq!(repo.json("undo --yes")["turn"], 3);
    assert_eq!(repo.json("undo --yes")["turn"], 2);
    repo.belay("rewind before-rewind --yes -- a");
    assert_eq!(repo.json("undo --yes")["turn"], 2);
    assert_eq!(repo.sh("cat a b c"), "a\nb\ngood");
}

#[test]
fn undo_stops_at_a_turn_whose_only_file_cannot_come_back() {
    let chat = chat(Agent::ClaudeCode);
    let repo = &chat.place;
    repo.sh("echo .env > .git/info/exclude; echo K=1 > .env");
    chat.turn("Good work", "a", "good\n");
    chat.turn("Overwrite", ".env", "K=2\n");
    repo.write(".env", "K=3\n");
    assert_has(
        &repo.error("undo --yes", "conflict"),
        "t2 cannot be undone, because .env",
    );
    assert_eq!(repo.sh("cat a .env"), "good\nK=3");
}
