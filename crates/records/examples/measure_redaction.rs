//! Measures redaction. `docs/redaction.md` has the commands and the figures.
//!
//! - `labelled ROOT LABELS`: how many labelled secrets go. LABELS is a report of CredSweeper, whose
//!   paths start at ROOT.
//! - `ordinary`: how many lines change in the files whose paths are on standard input.
//!
//! Each miss and each changed line goes to standard error.
#![allow(clippy::print_stdout, clippy::print_stderr)]

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::path::Path;

use belay_records::Redactor;
use serde::Deserialize;

#[derive(Deserialize)]
struct Finding {
    line_data_list: Vec<Label>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Label {
    path: String,
    line_num: usize,
    value: String,
}

fn main() -> Result<(), Box<dyn Error>> {
    let redactor = Redactor::new([], &[])?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [part, root, labels] if part == "labelled" => labelled(&redactor, root.as_ref(), labels),
        [part] if part == "ordinary" => ordinary(&redactor),
        _ => Err("give `labelled ROOT LABELS` or `ordinary`".into()),
    }
}

/// A finding counts by its first label, once, if the file's bytes have that value on that line.
fn labelled(redactor: &Redactor, root: &Path, labels: &str) -> Result<(), Box<dyn Error>> {
    let findings: Vec<Finding> = serde_json::from_slice(&fs::read(labels)?)?;
    let labels = findings
        .iter()
        .filter_map(|finding| finding.line_data_list.first());
    let (mut total, mut removed) = (0_u32, 0_u32);
    for label in labels.collect::<BTreeSet<_>>() {
        let text = String::from_utf8_lossy(&fs::read(root.join(&label.path))?).into_owned();
        let count_in = |text: &str| {
            let line = text.lines().nth(label.line_num.saturating_sub(1));
            line.unwrap_or_default().matches(&label.value).count()
        };
        if count_in(&text) == 0 {
            continue;
        }
        total += 1;
        if count_in(&redactor.lines(&text)) < count_in(&text) {
            removed += 1;
        } else {
            eprintln!("{}:{}: {:.60}", label.path, label.line_num, label.value);
        }
    }
    let percent = 100.0 * f64::from(removed) / f64::from(total);
    println!("{removed} of {total} labelled secrets removed: {percent:.1}%");
    Ok(())
}

/// Files that are not UTF-8 are left out.
fn ordinary(redactor: &Redactor) -> Result<(), Box<dyn Error>> {
    let (mut total, mut changed) = (0_u32, 0_u32);
    for path in std::io::stdin().lines() {
        let path = path?;
        let Ok(text) = fs::read_to_string(&path) else {
            continue;
        };
        for (line, clean) in text.lines().zip(redactor.lines(&text).lines()) {
            total += 1;
            if line != clean {
                changed += 1;
                eprintln!("{path}: {:.160}", line.trim());
            }
        }
    }
    let rate = 10_000.0 * f64::from(changed) / f64::from(total);
    println!("{changed} of {total} lines changed: {rate:.2} in 10,000");
    Ok(())
}
