//! A rewind that was killed between two files.

use std::process::Stdio;

use crate::checks::assert_has;
use crate::hooks::{Agent, Event, hooked_repo};
use crate::support::{Files, Sandbox};

const FILES: usize = 200;

/// Returns the files before the rewind and those that it was to bring.
fn half_rewound(repo: &Sandbox, command: &str) -> [Files; 2] {
    let write_all = |text| (0..FILES).for_each(|number| repo.write(format!("d/{number:03}"), text));
    let (first, last) = (repo.path("d/000"), repo.path(format!("d/{}", FILES - 1)));
    let is_old = |path| std::fs::read(path).unwrap() == b"old";
    write_all("old");
    let (_, to) = (repo.step(), repo.files());
    // Tried again whenever the kill comes too late.
    loop {
        write_all("new");
        let (step, from) = (repo.step(), repo.files());
        let arguments = command.replace("STEP", &step.to_string());
        let mut child = repo
            .belay_command(&arguments)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        while !is_old(&first) {
            assert!(
                child
                    .try_wait()
                    .unwrap()
                    .is_none_or(|status| status.success())
            );
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        if !is_old(&last) {
            return [from, to];
        }
        repo.belay("status");
    }
}

#[test]
fn the_next_command_finishes_it_and_it_can_be_taken_back() {
    let repo = Sandbox::repo();
    let [from, to] = half_rewound(&repo, "undo STEP --yes");
    assert_has(
        &repo.sh("belay list 2>&1"),
        "was cut short, and is finished now",
    );
    assert_eq!(repo.files(), to);
    repo.belay("rewind before-rewind --yes");
    assert_eq!(repo.files(), from);
}

#[test]
fn so_does_the_next_hook() {
    let repo = hooked_repo();
    let [_, to] = half_rewound(&repo, "rewind 1 --yes");
    let answer = repo
        .chat(Agent::Codex)
        .try_send(Event::Prompt("Go on with it"));
    assert_has(&answer.warning().unwrap(), "is finished now");
    assert_eq!(repo.files(), to);
}

#[test]
fn a_file_that_was_edited_since_stays_and_is_named() {
    let repo = Sandbox::repo();
    let [_, to] = half_rewound(&repo, "rewind 1 --yes");
    assert_has(
        &repo.sh("echo mine > d/199; echo too > a; belay status 2>&1"),
        "changed them since: d/199",
    );
    assert_eq!(
        Vec::from_iter(repo.files().differences(&to)),
        ["a", "d/199"].map(std::path::Path::new)
    );
    repo.belay("undo last --yes");
    assert_eq!(repo.sh("cat a d/199"), "too\nmine");
}

#[test]
fn on_another_commit_nothing_is_touched() {
    let repo = Sandbox::repo();
    half_rewound(&repo, "rewind 1 --yes");
    let files = repo.files();
    assert_has(
        &repo.sh("git commit -q --allow-empty -m on; belay list 2>&1"),
        "HEAD has moved since",
    );
    assert_eq!(
        (repo.sh("belay list 2>&1 > /dev/null"), repo.files()),
        (String::new(), files)
    );
}

#[test]
fn one_that_was_taken_back_by_hand_stays_so() {
    let repo = Sandbox::repo();
    let [from, _] = half_rewound(&repo, "rewind 1 --yes");
    let said = repo.sh("for file in d/*; do printf new > $file; done; belay status 2>&1");
    assert_has(&said, "the files are as they were");
    assert_eq!(repo.files(), from);
}

#[test]
fn repeating_one_that_changed_nothing_does_it() {
    let repo = Sandbox::repo();
    let [_, to] = half_rewound(&repo, "undo last --yes");
    repo.sh("for file in d/*; do printf new > $file; done; belay undo last --yes");
    assert_eq!(repo.files(), to);
}

#[test]
fn repeating_it_does_not_reverse_it_and_asking_for_that_does() {
    let repo = Sandbox::repo();
    let [_, to] = half_rewound(&repo, "undo last --yes");
    assert_has(&repo.sh("belay undo last --yes"), "Nothing to do");
    assert_eq!(repo.files(), to);

    let [from, _] = half_rewound(&repo, "rewind 1 --yes");
    repo.sh("belay rewind before-rewind --yes");
    assert_eq!(repo.files(), from);
}

#[test]
fn gc_in_another_worktree_keeps_what_it_is_to_write() {
    let repo = crate::checks::declaring("true", "[limits]\nkeep_days = 0");
    repo.sh("git worktree add -q ../other; belay checkpoint");
    let [_, to] = half_rewound(&repo, "rewind 2 --yes");
    repo.sh("belay -C ../other gc; belay status");
    assert_eq!(repo.files(), to);
}
