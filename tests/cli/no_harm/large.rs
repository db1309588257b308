//! Large files cost only when they change.

use serde_json::json;

use crate::support::Sandbox;

/// The kernel adds what a child read to its parent's count.
#[cfg(target_os = "linux")]
fn bytes_read_by_a_step(repo: &Sandbox) -> u64 {
    let script = "belay checkpoint > /dev/null; sed -n 's/^rchar: //p' /proc/$$/io";
    repo.sh(script).parse().unwrap()
}

#[test]
fn a_huge_untracked_file_is_named_and_not_read() {
    let repo = Sandbox::repo();
    let huge = std::fs::File::create(repo.path("huge")).unwrap();
    huge.set_len(5 << 30).unwrap();
    #[cfg(target_os = "linux")]
    assert!(bytes_read_by_a_step(&repo) < 1 << 20);
    let ids = &repo.json("checkpoint")["artifactIds"];
    assert!(
        ids.as_array()
            .unwrap()
            .contains(&json!("skipped:too_large:huge"))
    );
    assert_eq!(
        repo.json("status")["skipped"],
        json!([{"path": "huge", "reason": "too_large"}])
    );
}

#[test]
#[cfg(target_os = "linux")]
fn unchanged_files_are_not_read_whether_committed_or_not() {
    let repo = Sandbox::repo();
    (0..500).for_each(|n| repo.write(format!("bin/{n}"), vec![0; 32 << 10]));
    // A file is trusted only once it is safely older than the look at it.
    repo.sh("sleep 0.1; git add bin; git commit -qm binaries; echo edit > a");
    assert!(bytes_read_by_a_step(&repo) < 1 << 20);
    repo.write("untracked", vec![0; 2 << 20]);
    repo.sh("sleep 0.1");
    assert!(bytes_read_by_a_step(&repo) > 2 << 20);
    repo.write("a", "again");
    assert!(bytes_read_by_a_step(&repo) < 1 << 20);
}

#[test]
fn a_large_tracked_file_is_edited_and_rewound() {
    let repo = Sandbox::repo();
    repo.write("large", vec![0; 33 << 20]);
    repo.sh("sleep 0.1; git add large; git commit -qm large");
    repo.assert_rewinds("echo more >> large");
}

#[test]
fn a_tree_large_enough_for_several_threads_is_rewound_whole() {
    let repo = Sandbox::repo();
    (0..1200).for_each(|n| repo.write(format!("{}/{}/{n}", n % 7, n % 5), "x"));
    repo.sh("git add .; git commit -qm many");
    repo.assert_rewinds("rm -r 3; mv 1 4/moved; echo edit | tee 0/0/0 6/4/new");
}
