//! `validate`, `repair` and `schema`.

mod agreement;
mod bad_text;
mod fuzz;
mod inputs;
mod memory;
mod messages;
mod mutants;
mod output;
mod pre_commit;
mod repair_changes;
mod repair_laws;
mod repair_write;
mod samples;
mod seeds;
mod warnings;

use serde_json::Value;

use crate::support::Sandbox;

/// A folder whose one file is `name`.
fn holding(name: &str, bytes: impl AsRef<[u8]>) -> Sandbox {
    let folder = Sandbox::plain();
    folder.write(name, bytes);
    folder
}

/// The report, whose `ok` must agree with the exit status.
#[track_caller]
fn report(folder: &Sandbox, arguments: &str) -> Value {
    let mut command = folder.belay_command(&format!("--json {arguments}"));
    let output = command.output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).expect("one JSON document");
    let status = report["ok"].as_bool().map(|ok| i32::from(!ok));
    assert_eq!(output.status.code(), status, "{report:#}");
    report
}

/// Each problem as `line:column code pointer`.
#[track_caller]
fn problems(report: &Value) -> Vec<String> {
    let describe = |problem: &Value| {
        assert_ne!(problem["hint"], "");
        let [code, pointer] = ["code", "pointer"].map(|key| problem[key].as_str().unwrap_or(""));
        let text = format!("{}:{} {code} {pointer}", problem["line"], problem["column"]);
        text.trim_end().to_owned()
    };
    report["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

fn lines(documents: &[Value]) -> String {
    documents
        .iter()
        .map(|document| format!("{document}\n"))
        .collect()
}

/// `document` with `value` at `pointer`, whose last key may be new.
fn with(mut document: Value, pointer: &str, value: impl Into<Value>) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    document.pointer_mut(parent).unwrap()[key] = value.into();
    document
}

/// The ways in which editors and shells save text.
const SAVINGS: [fn(&str) -> Vec<u8>; 6] = [
    |text| text.into(),
    |text| format!("\u{feff}{text}").into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| utf16(text, u16::to_le_bytes),
    |text| utf16(text, u16::to_be_bytes),
    |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}
