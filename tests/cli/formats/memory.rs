//! JSON that is small as text and large when parsed gets an answer in 1.5 GB of address space.

use serde_json::{Value, json};

use super::seeds::{receipt, small};
use crate::review::{Answer, Council, assert_has};
use crate::support::Sandbox;

/// The exit status and the `--json` document. A process that is aborted has neither.
#[track_caller]
fn within_memory(repo: &Sandbox, arguments: &str) -> (i32, Value) {
    let script = format!("ulimit -v 1500000; exec belay --json {arguments}");
    let mut command = repo.command("sh");
    command.args(["-c", &script]).env("LOCAL", "key");
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    let status = output.status.code();
    let status = status.unwrap_or_else(|| panic!("{arguments}: {stderr}"));
    (status, serde_json::from_slice(&output.stdout).unwrap())
}

/// A list of at least `bytes`, in which each item is `item`.
fn list_of(item: &str, bytes: usize) -> String {
    let items = format!("{item},").repeat(bytes / (item.len() + 1));
    format!("[{items}{item}]")
}

/// 8 MB of these are over 1 GB when parsed.
fn nested() -> String {
    format!("{}0{}", "[".repeat(100), "]".repeat(100))
}

#[test]
fn a_document_with_too_many_values_is_refused_by_every_command() {
    let repo = Sandbox::repo();
    let in_bundle = format!(
        r#"{{"meta":{{}},"index":{}}}"#,
        list_of(&nested(), 12 << 20)
    );
    for text in [list_of(&nested(), 12 << 20), in_bundle] {
        repo.write("../a.json", text);
        for command in ["validate", "repair", "import", "verify"] {
            let (status, report) = within_memory(&repo, &format!("{command} ../a.json"));
            assert_ne!(status, 0);
            assert_has(&report.to_string(), "too many values");
        }
    }
}

#[test]
fn such_a_line_costs_only_itself() {
    let repo = Sandbox::repo();
    let large = list_of(&nested(), 12 << 20);
    repo.write(
        "../a.jsonl",
        format!("{}\n{large}\n{}\n", small(), receipt()),
    );
    let (_, report) = within_memory(&repo, "validate ../a.jsonl");
    assert_eq!(
        (&report["documents"], &report["errors"]),
        (&json!(2), &json!(1))
    );
}

#[test]
fn all_flaws_are_counted_and_only_the_first_are_kept() {
    let repo = Sandbox::repo();
    repo.write("../a.json", list_of("{}", 3 * 100_000));
    let (_, report) = within_memory(&repo, "import ../a.json");
    assert_eq!(report["refused"], 100_001);
    assert_eq!(report["problems"].as_array().unwrap().len(), 100_000);
    let (_, report) = within_memory(&repo, "repair ../a.json");
    assert_eq!(
        report["files"][0]["problems"].as_array().unwrap().len(),
        100_000
    );
    assert_has(
        &repo.sh("belay validate ../a.json | tail -n 2"),
        "Only the first 100000 problems are listed.\n0 documents in 1 file: 100001 errors",
    );
}

#[test]
fn a_long_key_is_not_repeated_for_every_flaw_below_it() {
    let (repo, mut receipt) = (Sandbox::repo(), receipt());
    let unknown: Value = (0..3000).map(|n| (format!("k{n}"), Value::Null)).collect();
    receipt["artifacts"]["k".repeat(1 << 20)] = unknown;
    repo.write("../a.json", receipt.to_string());
    for command in ["validate", "repair", "import"] {
        assert_eq!(within_memory(&repo, &format!("{command} ../a.json")).0, 1);
    }
}

#[test]
fn of_very_many_objects_that_lack_every_key_only_the_first_is_judged() {
    let repo = Sandbox::repo();
    let items = list_of("{}", 3 * 249_000);
    repo.write(
        "../a.json",
        format!(r#"{{"schema":"view-items/1","items":{items}}}"#),
    );
    assert_eq!(within_memory(&repo, "validate ../a.json").1["errors"], 1);
}

#[test]
fn a_hook_skips_too_many_values_and_refuses_too_many_keys() {
    let repo = crate::hooks::hooked_repo();
    let input = format!(
        r#"{{"command":"true","more":{}}}"#,
        list_of(&nested(), 4 << 20)
    );
    let payload = format!(
        r#"{{"hook_event_name":"PreToolUse","session_id":"s","permission_mode":"bypassPermissions","tool_name":"Bash","tool_input":{input}}}"#
    );
    let answer = |payload: String| {
        repo.write("../payload", payload);
        repo.sh("ulimit -v 1500000; belay hook claude-code < ../payload")
    };
    crate::review::assert_lacks(&answer(payload), "could not record");
    let keys: String = (0..=100_000).map(|n| format!(r#""{n}":0,"#)).collect();
    assert_has(&answer(format!(r#"{{{keys}"a":0}}"#)), "over 100000 keys");
}

#[test]
fn json_inside_a_wrong_string_is_not_parsed() {
    let (repo, mut bundle) = (Sandbox::repo(), small());
    bundle["meta"]["state"] = list_of(&nested(), 12 << 20).into();
    repo.write("../a.json", bundle.to_string());
    let (_, report) = within_memory(&repo, "validate ../a.json");
    assert_eq!(report["problems"][0]["pointer"], "/meta/state");
}

#[test]
fn a_file_of_very_many_lines_is_repaired_without_a_diff() {
    let repo = Sandbox::repo();
    repo.write(
        "../a.json",
        format!("[{}{}]", "\n".repeat(1 << 20), small()),
    );
    let (status, report) = within_memory(&repo, "repair --write ../a.json");
    assert_eq!((status, &report["files"][0]["written"]), (0, &json!(true)));
    assert_has(&report["files"][0]["diff"].to_string(), "too many lines");
}

#[test]
fn a_reply_with_too_many_values_fails_only_its_seat() {
    let large = || list_of(&nested(), 8_000_000);
    let council = Council::new(move |call| match call.model() {
        "c" => Some(Answer::text(format!(r#"{{"findings":{}}}"#, large()))),
        "z" => Some(Answer::Http {
            status: 200,
            headers: Vec::new(),
            body: large(),
        }),
        _ => None,
    });
    let (_, manifest) = within_memory(&council, "review --models a,b,c,z --chair a");
    for seat in 0..2 {
        assert_has(&manifest["degrades"][seat].to_string(), "too many values");
    }
}
