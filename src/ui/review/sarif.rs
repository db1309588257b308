//! A round as SARIF 2.1.0, for code scanning and editors.

use std::collections::BTreeSet;

use belay_council::{DegradeKind, Finding, Manifest, Severity, Tier};
use belay_history::repo::Repo;
use belay_records::Digest;
use belay_review::line_hash::reviewed_line_hash;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{finding_status, findings, paragraph, votes};

const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// Builds the SARIF log of the findings that stand.
pub fn sarif(repo: &Repo, manifest: &Manifest) -> Value {
    let (findings, _) = findings(manifest);
    let rules: BTreeSet<_> = findings.iter().map(|finding| rule(finding)).collect();
    let rules = rules.into_iter().map(
        |id| json!({ "id": id, "shortDescription": { "text": format!("Review finding: {id}") } }),
    );
    let degrades = manifest
        .degrades
        .iter()
        .filter(|entry| entry.kind == DegradeKind::Degrade);
    let degrades = degrades.map(|entry| ("warning", format!("{}: {}", entry.what, entry.why)));
    let notices = degrades.chain(manifest.error.clone().map(|why| ("error", why)));
    let notices = notices.map(|(level, text)| json!({ "level": level, "message": message(&text) }));
    let mut run = json!({
        "tool": { "driver": { "name": "Belay", "version": env!("CARGO_PKG_VERSION"), "rules": Value::from_iter(rules) } },
        "invocations": [{ "executionSuccessful": manifest.verdict.is_some(), "toolExecutionNotifications": Value::from_iter(notices) }],
        "properties": { "review": manifest.run_id, "verdict": manifest.verdict.as_ref().map(|ruling| ruling.verdict) },
    });
    // An empty list says that nothing was found, and would close every alert.
    if manifest.verdict.is_some() {
        let any_file = manifest.coverage.iter().flat_map(|seat| &seat.seen).next();
        // The findings are paid for, so they are printed even where their files cannot be read.
        let hash = |path: &str, line| {
            reviewed_line_hash(repo, &manifest.run_id, path, line).unwrap_or_default()
        };
        run["results"] = findings
            .iter()
            .map(|finding| result(finding, any_file, hash))
            .collect();
    }
    json!({ "version": "2.1.0", "runs": [run] })
}

fn rule(finding: &Finding) -> String {
    belay_records::Slug::suggest(&finding.raised.category)
        .map_or("general".to_owned(), |slug| slug.to_string())
}

/// Builds the result for one finding. Code scanning refuses a result with no location, so an
/// unanchored finding goes on `any_file`.
fn result(
    finding: &Finding,
    any_file: Option<&String>,
    line_hash: impl Fn(&str, u32) -> Option<String>,
) -> Value {
    let raised = &finding.raised;
    let (path, line, prefix) = if raised.unanchored {
        (any_file, None, format!("Unanchored ({}): ", raised.place()))
    } else {
        (raised.path.as_ref(), raised.line, String::new())
    };
    let location = path.map(|path| {
        let uri = utf8_percent_encode(path, NOT_IN_A_PATH).to_string();
        json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": line.unwrap_or(1) } } })
    });
    let text = format!(
        "{prefix}{} {} ({}; {})",
        raised.claim,
        raised.rationale,
        finding_status(finding),
        votes(finding).join("; ")
    );
    // Code scanning tells one alert from another by this alone, with the rule and the file.
    let line_hash = (path.zip(line))
        .and_then(|(path, line)| line_hash(path, line))
        .unwrap_or_else(|| format!("{:.16}:1", Digest::of(raised.claim.as_bytes())));
    json!({
        "ruleId": rule(finding),
        "level": match raised.severity {
            Severity::Blocker | Severity::Major if finding.tier == Tier::Confirmed => "error",
            Severity::Blocker | Severity::Major => "warning",
            Severity::Minor | Severity::Nit => "note",
        },
        "message": message(&text),
        "locations": Value::from_iter(location),
        "partialFingerprints": { "primaryLocationLineHash": line_hash, "belayFinding/v1": raised.permanent_id },
        "properties": { "severity": raised.severity, "tier": finding.tier },
    })
}

/// Builds a message object. Brackets are escaped, since in SARIF they make links.
fn message(text: &str) -> Value {
    json!({ "text": paragraph(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]") })
}
