//! Warnings about inconsistencies that a schema cannot express. These checks assume nothing about
//! the document, which may also have errors.

use serde_json::Value;

use super::explain::quote;
use super::{Problem, ProblemCode as Code};
use crate::{Bundle, DocumentKind, Trigger};

pub(super) fn find(kind: DocumentKind, document: &Value) -> Vec<Problem> {
    let warnings = match kind {
        DocumentKind::RunBundle => {
            let reviews = document["review_history"]
                .as_array()
                .into_iter()
                .flatten()
                .enumerate();
            let reviews = reviews.flat_map(|(position, review)| {
                [rounds(position, review), verdicts(position, review)]
            });
            [
                slugs(document),
                version(document, "meta"),
                version(document, "index"),
            ]
            .into_iter()
            .chain(reviews)
            .collect()
        }
        DocumentKind::Checkpoint => vec![confidence(document)],
        DocumentKind::RunRecord => vec![capture(document)],
        DocumentKind::CouncilRun => vec![server(document), dropped(document), critic(document)],
        _ => Vec::new(),
    };
    warnings.into_iter().flatten().collect()
}

fn slugs(bundle: &Value) -> Option<Problem> {
    let [ours, theirs] = ["meta", "index"].map(|part| &bundle[part]["slug"]);
    (ours.as_str()? != theirs.as_str()?).then(|| {
        let message = format!(
            "expected {}, as in meta, found {}",
            quote(ours),
            quote(theirs)
        );
        Problem::new(
            Code::SlugsDiffer,
            "/index/slug",
            message,
            "Give both parts the slug of the run.",
        )
    })
}

fn version(bundle: &Value, part: &str) -> Option<Problem> {
    let version = &bundle[part]["schema_version"];
    (version.as_f64()? > f64::from(Bundle::STRICT)).then(|| {
        let message =
            format!("expected 1 or 2, found {version}, so only the legacy rules were applied");
        let hint = "Write 2 for the strict profile. If a newer program wrote it, upgrade Belay.";
        Problem::new(
            Code::FutureVersion,
            format!("/{part}/schema_version"),
            message,
            hint,
        )
    })
}

fn rounds(position: usize, review: &Value) -> Option<Problem> {
    let rounds = &review["rounds"];
    let listed = review["per_round"].as_array()?.len();
    (rounds.as_f64()? != listed as f64).then(|| {
        let message = format!("expected {listed}, the length of per_round, found {rounds}");
        Problem::new(
            Code::RoundsDiffer,
            format!("/review_history/{position}/rounds"),
            message,
            "List every round once, and count them.",
        )
    })
}

fn verdicts(position: usize, review: &Value) -> Option<Problem> {
    let number = |round: &Value| round["round"].as_f64().unwrap_or(0.0);
    let last = review["per_round"]
        .as_array()?
        .iter()
        .max_by(|a, b| number(a).total_cmp(&number(b)))?;
    let last = &last["overall_verdict"];
    let stated = &review["final_verdict"];
    (last.as_str()? != stated.as_str()?).then(|| {
        let message = format!(
            "expected {}, the verdict of the last round, found {}",
            quote(last),
            quote(stated)
        );
        let hint = "Add the round that changed the verdict, or correct this one.";
        Problem::new(
            Code::VerdictsDiffer,
            format!("/review_history/{position}/final_verdict"),
            message,
            hint,
        )
    })
}

fn confidence(checkpoint: &Value) -> Option<Problem> {
    let trigger = &checkpoint["trigger"];
    checkpoint
        .get("confidence")
        .filter(|_| trigger != Trigger::ResumeSync.as_str())
        .map(|_| {
            let message = format!(
                "expected a confidence only with the trigger \"resume-sync\", found it with {}",
                quote(trigger)
            );
            Problem::new(
                Code::StrayConfidence,
                "/confidence",
                message,
                "Remove it, or correct the trigger.",
            )
        })
}

fn capture(receipt: &Value) -> Option<Problem> {
    let first = receipt["capture"]["missing"].as_array()?.first()?;
    (receipt["capture"]["state"] == "complete").then(|| {
        let message = format!(
            "expected \"partial\", since {} is missing, found \"complete\"",
            quote(first)
        );
        Problem::new(
            Code::CompleteButMissing,
            "/capture/state",
            message,
            "Write \"partial\", or empty the list if nothing is missing.",
        )
    })
}

fn server(manifest: &Value) -> Option<Problem> {
    manifest
        .get("sharedServer")
        .and(manifest.get("sharedServerUnavailable"))
        .map(|_| {
            let message = "expected this or sharedServer, found both";
            Problem::new(
                Code::ServerBothWays,
                "/sharedServerUnavailable",
                message,
                "Keep the one that says what happened.",
            )
        })
}

fn dropped(manifest: &Value) -> Option<Problem> {
    manifest["droppedMembers"].as_array()?.is_empty().then(|| {
        let message = "expected at least one member, found an empty list";
        Problem::new(
            Code::NoneDropped,
            "/droppedMembers",
            message,
            "Leave the key out; `belay repair` does that.",
        )
    })
}

fn critic(manifest: &Value) -> Option<Problem> {
    let critic = manifest.get("critic").filter(|critic| critic.is_string())?;
    (!manifest["bench"].as_array()?.contains(critic)).then(|| {
        let message = format!("expected a member of the bench, found {}", quote(critic));
        Problem::new(
            Code::CriticOffBench,
            "/critic",
            message,
            "Add the critic to the bench, or name one who is on it.",
        )
    })
}
