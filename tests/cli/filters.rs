//! Line endings, filter programs and Git LFS.

use crate::support::Sandbox;
use crate::support::files::Files;

/// Commits `x` under `setup`, and checks it out again as git would write it.
fn checked_out(setup: &str) -> Sandbox {
    let repo = Sandbox::repo();
    // The pause lets the index vouch for the files, so that they are restored from git.
    repo.sh(&format!(
        "{setup}; printf 'one\\ntwo\\nthree\\n' > x; git add .; git commit -qm x
        rm a b x; git checkout -q .; sleep 0.1; git update-index --force-write-index"
    ));
    repo
}

#[track_caller]
fn assert_exact(repo: &Sandbox) {
    repo.assert_rewinds("rm x");
    repo.sh("touch x");
    let status = repo.json("status");
    assert_eq!(status["dirty"], false);
    assert_eq!(status["drift"], "clean");
    // These bytes would not survive a trip through git.
    repo.write("x", "Mixed\r\nendings\n");
    repo.step_after("git commit -qam mixed");
    assert_eq!(repo.json("status")["dirty"], false);
    repo.assert_rewinds("rm x; git checkout -q x; echo more >> x");
}

#[test]
fn autocrlf_is_no_change_and_raw_bytes_return() {
    let repo = checked_out("git config core.autocrlf true");
    assert!(repo.read("x").ends_with("\r\n"));
    assert_exact(&repo);
}

#[test]
fn an_eol_attribute_is_no_change_and_raw_bytes_return() {
    assert_exact(&checked_out("echo 'x eol=crlf' > .gitattributes"));
}

const UPPER: &str = "echo 'x filter=upper' > .gitattributes
    git config filter.upper.clean 'tr A-Z a-z'; git config filter.upper.smudge 'tr a-z A-Z'";

#[test]
fn a_filter_program_is_no_change_and_raw_bytes_return() {
    let repo = checked_out(UPPER);
    assert!(repo.read("x").starts_with("ONE"));
    assert_exact(&repo);
}

#[test]
fn a_failing_filter_loses_no_edit() {
    let repo = checked_out(UPPER);
    repo.sh(
        "git config filter.upper.clean false; git config filter.upper.required true
        echo edit > x",
    );
    repo.assert_rewinds("rm x");
}

#[test]
fn a_failing_smudge_never_writes_half_a_file() {
    // A filter that was there at the first step would have had its files stored.
    let repo = checked_out("echo 'x filter=upper' > .gitattributes");
    repo.step();
    repo.sh(
        "git config filter.upper.smudge 'head -n 1; false'; git config filter.upper.clean cat
        git config filter.upper.required true; rm x",
    );
    assert!(
        repo.refusal("rewind 1", "repository")
            .contains("filter for x")
    );
}

#[test]
fn a_file_returns_under_the_attributes_of_its_step() {
    checked_out("echo 'x eol=crlf' > .gitattributes").assert_rewinds("rm x .gitattributes");
}

#[test]
fn undo_merges_converted_text() {
    let repo = checked_out("git config core.autocrlf true");
    repo.step();
    repo.step_after(r"printf 'A\r\ntwo\r\nthree\r\n' > x");
    repo.sh(r"printf 'A\r\ntwo\r\nB\r\n' > x; belay undo 2 --yes");
    assert_eq!(repo.read("x"), "one\r\ntwo\r\nB\r\n");
}

const LFS: &str = "git lfs install --local; git lfs track x";

#[test]
#[ignore = "needs git-lfs"]
fn lfs_content_returns_and_not_its_pointer() {
    assert_exact(&checked_out(LFS));
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_storage_is_not_written_and_not_needed_for_a_changed_file() {
    let repo = checked_out(LFS);
    let (files, git) = (repo.files(), Files::of(&repo.path(".git")));
    repo.step();
    repo.step_after("echo edit > x");
    assert_eq!(Files::of(&repo.path(".git")), git);
    repo.sh("rm -r .git/lfs/objects; belay rewind 1 --yes");
    assert_eq!(repo.files(), files);
}

#[test]
#[ignore = "needs git-lfs"]
fn missing_lfs_content_is_named_and_not_fetched() {
    let repo = checked_out(LFS);
    repo.without_spare_copy();
    repo.step();
    repo.sh("rm -r .git/lfs/objects a x");
    assert!(repo.refusal("rewind 1", "content_missing").ends_with(" x"));
}

#[test]
fn a_deleted_file_returns_with_what_git_never_stored_of_it() {
    let repo = Sandbox::repo();
    repo.sh(r"git config filter.strip.clean 'grep -v output'
        printf '*.nb filter=strip\n*.txt text=auto\n' > .gitattributes
        printf 'code\noutput\n' > a.nb; printf 'one\r\n' > crlf.txt; echo plain > lf.txt
        sleep 0.1; git add . 2> /dev/null; git commit -qm filtered");
    repo.step();
    assert_eq!(repo.json("status")["changed"], serde_json::json!([]));

    repo.sh("rm a.nb crlf.txt lf.txt");
    repo.belay("rewind 1 --yes");

    let restored = ["a.nb", "crlf.txt", "lf.txt"].map(|file| repo.read(file));
    assert_eq!(restored, ["code\noutput\n", "one\r\n", "plain\n"]);
}

#[test]
fn a_link_that_git_writes_as_a_file_is_no_change_and_returns_as_one() {
    let repo = Sandbox::repo();
    repo.sh("ln -s a link; git add link; git commit -qm link
        git config core.symlinks false; rm link; git checkout -q link");
    repo.step();
    assert_eq!(repo.json("status")["dirty"], false);
    repo.assert_rewinds("rm link");
}
