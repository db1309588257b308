//! Git-ai's notes and Agent Trace records.

use serde_json::json;

use super::{chat_with_one, functions};
use crate::hooks::{Chat, assert_lacks};
use crate::turns::assert_has;

/// Two commits: turn 1's function, and then one by the person in a file whose name has a space.
fn two_commits() -> Chat {
    let chat = chat_with_one();
    chat.place.sh("git commit -qam one");
    chat.place.write("by hand", functions("own"));
    chat.place.sh("git add .; git commit -qm own");
    chat
}

#[test]
fn a_clone_with_only_the_notes_tells_agent_from_person() {
    let repo = &two_commits().place;
    repo.error("export git-ai", "confirmation_required");
    assert_eq!(repo.sh("git for-each-ref refs/notes"), "");
    assert_eq!(
        repo.json("export git-ai --yes")["written"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    let note = repo.sh("git notes --ref ai show HEAD~");
    let session = format!("{:.14}", belay_records::Digest::of(b"claude:one"));
    assert_has(&note, &format!("code\n  s_{session}::t_"));
    assert_has(&note, " 5-8\n---\n");
    assert_lacks(&note, "Add one");
    assert_lacks(&note, "Done");

    repo.sh("git clone -q . ../clone; git -C ../clone fetch -q origin refs/notes/ai:refs/notes/ai");
    let clone = repo.at("../clone");
    clone.sh("git mv code renamed; git commit -qm rename; rewrite '1{x;s/^/top/;G;}' renamed");
    assert_eq!(
        [clone.writers("renamed"), clone.writers("'by hand'")],
        ["-----aaaa----", "pppp"]
    );
    assert_eq!(
        clone.json("why renamed:6")["lines"][0]["agent"],
        "claude-code"
    );
}

#[test]
fn a_note_that_is_there_stays_and_a_malformed_one_is_named() {
    let repo = &two_commits().place;
    repo.sh(
        r"printf 'code\n  abcdef0 1-x\n  abcdef0 6\n---\n{' | git notes --ref ai add -F - HEAD~",
    );
    let before = repo.sh("git notes --ref ai show HEAD~");
    assert_eq!(
        repo.json("export git-ai --yes")["kept"],
        json!([repo.sh("git rev-parse HEAD~")])
    );
    assert_eq!(repo.sh("git notes --ref ai show HEAD~"), before);
    assert_eq!(repo.json("export git-ai")["written"], json!([]));

    repo.sh("rm -r .git/belay");
    assert_eq!(repo.writers("code"), "-----a------");
    assert_has(&repo.belay("why code"), "is malformed");
}

#[test]
fn agent_trace_has_a_record_for_each_commit_and_one_for_the_rest() {
    let chat = two_commits();
    let repo = &chat.place;
    chat.turn("Add more", "more", "more\n");
    let records = repo.json("export agent-trace");
    let file = |path: &str, kind: &str, first: u32, last: u32| {
        let ranges = json!([{ "start_line": first, "end_line": last }]);
        json!([{ "path": path, "conversations": [{ "contributor": { "type": kind }, "ranges": ranges }] }])
    };
    let files = Vec::from_iter(
        records
            .as_array()
            .unwrap()
            .iter()
            .map(|record| record["files"].clone()),
    );
    assert_eq!(
        files,
        [
            file("code", "ai", 5, 8),
            file("by hand", "human", 1, 4),
            file("more", "ai", 1, 1)
        ]
    );
    assert_eq!(records[1]["vcs"]["revision"], repo.sh("git rev-parse HEAD"));
    assert!(records[2]["vcs"].is_null());
    let text = repo.belay("export agent-trace");
    assert_eq!(text.lines().count(), 3);
    assert_lacks(&text, "Add ");
}
