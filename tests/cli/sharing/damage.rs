//! A remote that is damaged, newer or hostile.

use std::fs;

use belay_records::Digest;
use serde_json::json;

use super::*;

fn pushed() -> (Shared, Sandbox) {
    let shared = Shared::folder();
    let one = shared.machine("one");
    begin(&one);
    one.belay("push --snapshots");
    (shared, one)
}

/// Rewrites the records of the only push, with digests that fit.
fn forge(shared: &Shared, change: impl FnOnce(&mut Vec<(Value, Vec<u8>)>)) {
    let pack = shared.files("/objects/").remove(0);
    let (bytes, mut parts) = (
        zstd::decode_all(&fs::read(&pack).unwrap()[..]).unwrap(),
        Vec::new(),
    );
    let mut rest = &bytes[..];
    while let Some((length, after)) = rest.split_first_chunk() {
        let (part, after) = after.split_at(u32::from_be_bytes(*length) as usize);
        parts.push(part.to_vec());
        rest = after;
    }
    let mut records = Vec::from_iter(
        parts
            .chunks(2)
            .map(|pair| (serde_json::from_slice(&pair[0]).unwrap(), pair[1].clone())),
    );
    change(&mut records);
    let parts = records
        .into_iter()
        .flat_map(|(label, body)| [label.to_string().into_bytes(), body]);
    let bytes = Vec::from_iter(
        parts.flat_map(|part| [(part.len() as u32).to_be_bytes().to_vec(), part].concat()),
    );
    replace_object(shared, zstd::encode_all(&bytes[..], 1).unwrap());
}

fn replace_object(shared: &Shared, object: Vec<u8>) {
    let (reference, pack) = (
        shared.files("/runs/").remove(0),
        shared.files("/objects/").remove(0),
    );
    let digest = Digest::of(&object);
    fs::remove_file(&pack).unwrap();
    shared.hub.write(
        pack.ancestors()
            .nth(2)
            .unwrap()
            .join(format!("{digest:.2}/{digest}")),
        object,
    );
    let text = fs::read_to_string(&reference).unwrap();
    let body = text.split_once('\n').unwrap().1.replace(
        pack.file_name().unwrap().to_str().unwrap(),
        &digest.to_string(),
    );
    fs::write(
        reference,
        format!("belay-run 1 {}\n{body}", Digest::of(body.as_bytes())),
    )
    .unwrap();
}

fn file_record(records: &mut [(Value, Vec<u8>)]) -> &mut Vec<u8> {
    &mut records
        .iter_mut()
        .find(|(label, _)| label["is"] == "file")
        .unwrap()
        .1
}

fn rename(record: &mut Vec<u8>, path: &str) {
    record.splice(
        ..record.iter().position(|byte| *byte == 0).unwrap(),
        path.bytes(),
    );
}

#[test]
fn a_changed_cut_or_missing_object_is_named_and_nothing_of_it_is_kept() {
    let (shared, one) = pushed();
    one.sh("belay note more; belay push");
    let two = shared.machine("two");
    for path in [
        shared.files("/objects/").remove(0),
        shared.files("/runs/").remove(0),
    ] {
        let whole = fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() - 5] ^= 1;
        for damaged in [
            Some(flipped),
            Some(whole[..whole.len() / 2].to_vec()),
            Some(Vec::new()),
            None,
        ] {
            damaged
                .map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes))
                .unwrap();
            assert_has(
                &two.error("pull go", "remote_damaged"),
                path.file_name().unwrap().to_str().unwrap(),
            );
            assert_eq!(two.json("list"), json!([]));
        }
        fs::write(&path, whole).unwrap();
    }
    assert_eq!(pull(&two, "go")["outcome"], "new");
}

#[test]
fn a_newer_run_is_left_alone_and_keeps_no_other_from_being_pulled() {
    let (shared, one) = pushed();
    let path = shared.files("/runs/").remove(0);
    fs::write(&path, "belay-run 3 whatever\nfollows").unwrap();
    let before = shared.contents();
    assert_has(&one.error("push", "remote_newer"), "format version 3");
    assert_eq!(shared.contents(), before);

    one.sh("belay start other; belay push");
    let output = shared
        .machine("two")
        .belay_command("--json pull")
        .output()
        .unwrap();
    let pulled: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (
            output.status.code(),
            &pulled["runs"][0]["run"],
            &pulled["failed"][0]["error"]["code"]
        ),
        (Some(1), &json!("other"), &json!("remote_newer"))
    );
}

#[test]
fn no_pulled_path_leaves_the_worktree() {
    let (shared, _one) = pushed();
    let two = shared.machine("two");
    for path in [
        "../out",
        "/out",
        "a/../../out",
        ".git/hooks/pre-commit",
        "a/.GIT/config",
        "git~1/config",
        ".g\u{200c}it/config",
        "",
    ] {
        forge(&shared, |records| rename(file_record(records), path));
        assert_has(
            &two.error("pull go", "remote_damaged"),
            "would leave the worktree",
        );
    }
}

#[test]
fn nor_does_one_through_a_pulled_link() {
    let shared = Shared::folder();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    two.sh("mkdir ../outside");
    one.sh("ln -s ../outside door; echo x > file; belay start go; belay push --snapshots");
    forge(&shared, |records| {
        let record = records
            .iter_mut()
            .find(|(_, body)| body.starts_with(b"file\0"))
            .unwrap();
        rename(&mut record.1, "door/file");
    });
    let forked = two.sh("belay pull go > /dev/null; belay fork last ../there 2>&1 || true");
    assert_has(&forked, "error:");
    assert_eq!(two.sh("ls ../outside"), "");
}

#[test]
fn records_that_are_not_what_they_say_are_refused() {
    type Change = fn(&mut Vec<(Value, Vec<u8>)>);
    let changes: [(Change, &str); 5] = [
        (|records| records[0].1[0] ^= 1, "does not have its digest"),
        (
            |records| records.retain(|(label, _)| label["kind"] != "step"),
            "does not hold what it says",
        ),
        (
            |records| records.push((json!({ "is": "entry", "kind": "closure" }), b"{}".to_vec())),
            "cannot be read",
        ),
        (
            |records| records.push((json!({ "is": "program" }), Vec::new())),
            "cannot be unpacked",
        ),
        (
            |records| file_record(records).truncate(12),
            "snapshot cannot be read",
        ),
    ];
    for (change, cause) in changes {
        let (shared, _one) = pushed();
        forge(&shared, change);
        let two = shared.machine("two");
        assert_has(&two.error("pull go", "remote_damaged"), cause);
        assert_eq!(two.json("list"), json!([]));
    }
}

#[test]
fn damaged_output_is_not_pushed_and_lost_output_is_named() {
    let (shared, one) = pushed();
    let receipt = one.json("check")[0]["runId"].take();
    one.sh("echo forged >> .git/belay/output/$(ls .git/belay/output)");
    one.error("push", "store_damaged");
    assert_eq!(shared.files("/runs/").len(), 1);
    one.sh("rm .git/belay/output/*");
    assert_eq!(one.json("push")["withoutOutput"], json!([receipt]));
}

#[test]
fn fuzz_pulled_records() {
    let (shared, one) = pushed();
    one.sh("belay note Words; belay check");
    shared.hub.sh("rm -r ../remote/*");
    one.belay("push --snapshots");
    let (two, mut original) = (shared.machine("two"), Vec::new());
    forge(&shared, |records| original.clone_from(records));
    let as_text = |(label, body): &(Value, Vec<u8>)| json!([label, String::from_utf8_lossy(body)]);
    let sample = Value::from_iter(original.iter().map(as_text)).to_string();
    belay_fuzz::fuzz(20, &[sample], |bytes| {
        let Ok(changed) = serde_json::from_slice::<Vec<(Value, String)>>(bytes) else {
            return false;
        };
        forge(&shared, |records| {
            *records = changed
                .into_iter()
                .map(|(label, body)| (label, body.into()))
                .collect()
        });
        two.sh("rm -rf .git/belay ../there; git worktree prune");
        let exits = ["pull go", "fork last ../there", "--run go log"]
            .map(|arguments| two.belay_command(arguments).output().unwrap());
        assert!(
            exits
                .iter()
                .all(|output| matches!(output.status.code(), Some(0 | 1))),
            "{exits:?}"
        );
        assert_has(&two.belay("doctor"), "No problem");
        exits[0].status.success()
    });
}

#[test]
fn a_small_object_that_unpacks_to_gigabytes_is_refused_in_little_memory() {
    let (shared, _) = pushed();
    let mebibyte = zstd::encode_all(&vec![0; 1 << 20][..], 1).unwrap();
    replace_object(&shared, mebibyte.repeat(4096));
    crate::faults::assert_refuses(
        &shared.machine("two"),
        "belay pull go --json",
        "remote_damaged",
    );
}
