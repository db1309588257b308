//! Running a receipt's check again, and comparing the outcomes.

use std::collections::BTreeSet;

use belay_history::repo::Repo;
use belay_records::Indicator;
use belay_records::IndicatorState::{Mismatch, Unavailable, Verified};
use belay_records::internal::text::list_within;
use belay_worktree::{Scratch, Snapshot};

use super::ReceiptWithArtifacts;
use super::policy::Policy;
use crate::Result;
use crate::check::process::Listener;
use crate::check::runner;
use crate::isolation::Borrowing;
use crate::receipt::documents::{Outcome, ResultDocument};

/// Computes the `replay` indicator by running the check again on `subject`. The command comes from
/// the policy, never from the receipt.
pub fn replay(
    repo: &Repo,
    loaded: &ReceiptWithArtifacts,
    policy: &Policy,
    subject: &Snapshot,
    inputs: &Indicator,
    listener: &mut dyn Listener,
) -> Result<Indicator> {
    let Some(check) = policy.declared(loaded.check().as_ref()) else {
        return Ok(Unavailable.because(format!("{} does not declare it", policy.source)));
    };
    if inputs.state != Verified {
        return Ok(Unavailable.because("its inputs are not the ones here"));
    }
    // A new checkout, so that the check finds neither leftovers nor what is only installed here.
    let mut scratch = Scratch::new(&repo.worktree)?;
    let result = runner::run_in_scratch(
        repo,
        &mut scratch,
        Borrowing::Nothing,
        subject,
        check.title(),
        &check.definition,
        listener,
    )?;
    let remarks = result.remarks.iter().map(|remark| format!("; {remark}"));
    let remarks = remarks.collect::<String>();
    let words = result.status.words();
    // The verdict is read from the result document, so a matching hash alone proves nothing.
    let recorded = loaded.result_document();
    let recorded = recorded.filter(|recorded| recorded.status == result.status);
    let is_same_hash = loaded.receipt.result.result_hash == Some(result.hash()?);
    Ok(match recorded {
        Some(_) if is_same_hash => {
            Verified.because(format!("it {words} again, with the same outcomes"))
        }
        _ if result.status == Outcome::Refused => {
            Unavailable.because(format!("it could not start here{remarks}"))
        }
        Some(recorded) => {
            let what = differences(&recorded, &result);
            Mismatch.because(format!("other outcomes this time: {what}{remarks}"))
        }
        None => Mismatch.because(format!("it {words} this time{remarks}")),
    })
}

fn differences(recorded: &ResultDocument, replayed: &ResultDocument) -> String {
    let [recorded, replayed] =
        [recorded, replayed].map(|result| BTreeSet::from_iter(&result.tests));
    let differing = recorded.symmetric_difference(&replayed);
    let names = BTreeSet::from_iter(differing.map(|test| &test.name));
    if names.is_empty() {
        "the exit status".to_owned()
    } else {
        list_within(&Vec::from_iter(names), 3, 80)
    }
}
