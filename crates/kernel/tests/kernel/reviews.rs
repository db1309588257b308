//! What reviews and their findings say.

use crate::scene::*;

const ASKS_OF_WARNING: &str = "adjudicating review_warns needs_you hold";

#[test]
fn a_missing_review_is_asked_of_its_role() {
    unreviewed().is(REVIEWS).cites(&[COUNCIL]);
    for kind in [RoleKind::Reviewer, RoleKind::Owner] {
        converged()
            .beside(kind, None)
            .is("verifying awaiting_review review admit second review-change");
    }
}

#[test]
fn a_review_that_cannot_be_read_defers_whatever_it_seems_to_say() {
    converged()
        .council(|council| council.is_readable = false)
        .is("verifying review_unreadable needs_you defer")
        .cites(&[COUNCIL]);
}

#[test]
fn a_failed_review_goes_to_the_author_with_its_grave_findings() {
    reviewed(Verdict::Fail)
        .finding("race", Severity::Blocker, Category::Concurrency)
        .finding("typo", Severity::Nit, Category::Other)
        .finding("licence", Severity::Blocker, Category::Human)
        .is(FIXES_FINDINGS)
        .cites(&["council-round", "race"]);
}

#[test]
fn a_grave_finding_outranks_a_pass_and_an_approval() {
    let found = |severity| {
        converged()
            .approving(Concern::Review)
            .finding("f", severity, Category::Tests)
    };
    found(Severity::Major).is(FIXES_FINDINGS);
    found(Severity::Minor).is(CONVERGED);
    reviewed(Verdict::Fail)
        .approving(Concern::Review)
        .is(FIXES_FINDINGS);
}

#[test]
fn findings_are_fixed_before_another_review_is_paid_for() {
    unreviewed()
        .beside(RoleKind::Reviewer, Some(Verdict::Fail))
        .is(FIXES_FINDINGS);
}

#[test]
fn a_human_finding_of_any_severity_waits_for_a_person() {
    for &severity in Severity::ALL {
        let asked = converged()
            .finding("typo", Severity::Nit, Category::Other)
            .finding("licence", severity, Category::Human);
        asked
            .is("adjudicating human_finding needs_you hold")
            .cites(&["council-round", "licence"]);
        asked.approving(Concern::Review).is(CONVERGED);
    }
}

#[test]
fn a_person_is_shown_every_human_finding_that_an_approval_would_settle() {
    converged()
        .finding("licence", Severity::Minor, Category::Human)
        .beside(RoleKind::Owner, Some(Verdict::Pass))
        .change(|change| change.reviews[1].findings = change.reviews[0].findings.clone())
        .cites(&["council-round", "licence", "second-round", "licence"]);
}

#[test]
fn a_warning_is_for_a_person_unless_the_repository_has_said() {
    let warned = |required| reviewed(Verdict::Warn).council(|council| council.required = required);
    warned(None).is(ASKS_OF_WARNING).cites(&["council-round"]);
    warned(None).approving(Concern::Review).is(CONVERGED);
    warned(Some(Verdict::Warn)).is(CONVERGED);
    warned(Some(Verdict::Pass))
        .approving(Concern::Review)
        .is(ASKS_OF_WARNING);
}

#[test]
fn a_renewal_buys_one_more_review_of_a_warning() {
    let renewed = reviewed(Verdict::Warn)
        .after(1, Intent::ReviewChange, None)
        .renewed();
    renewed.is(REVIEWS);
    renewed
        .after(1, Intent::ReviewChange, None)
        .is(ASKS_OF_WARNING);
}

#[test]
fn shadows_and_advisors_stop_nothing() {
    for kind in [RoleKind::Shadow, RoleKind::Advisor] {
        converged()
            .beside(kind, Some(Verdict::Fail))
            .is(CONVERGED)
            .cites(&["test-receipt", "council-round"]);
    }
}
