//! Pull requests and issues.

use crate::scene::*;

const AWAITS_MERGE: &str = "converged awaiting_merge needs_you hold";
const MERGES: &str = "queued merge_due working act merge";

/// Converged and sealed, with the forge told so.
pub fn pull() -> Scene {
    let forge = ForgeFacts {
        head: "abc".parse().ok(),
        is_labelled: true,
        is_served: true,
        is_admitted: true,
        may_write: true,
        told: Some(Reason::Converged),
        is_checked_out: true,
        is_in_step: true,
        is_sealed: true,
        ..ForgeFacts::default()
    };
    let item = Item::PullRequest {
        repo: "team/app".parse().unwrap(),
        number: 2,
    };
    converged().with(|s| (s.facts.item, s.facts.forge) = (item, Some(forge)))
}

/// Labelled, and not yet begun.
pub fn issue() -> Scene {
    let item = Item::Issue {
        repo: "team/app".parse().unwrap(),
        number: 1,
    };
    pull()
        .elsewhere()
        .with(|s| s.facts.item = item)
        .forge(|forge| (forge.head, forge.told) = (None, None))
}

impl Scene {
    pub fn forge(self, edit: impl FnOnce(&mut ForgeFacts)) -> Self {
        self.with(|scene| edit(scene.facts.forge.as_mut().unwrap()))
    }

    pub fn status(self, state: Evidence) -> Self {
        self.forge(|forge| forge.statuses.push(check("ci", state)))
    }

    /// CI has failed, and the author has found nothing to change.
    pub fn with_ci_given_up(self) -> Self {
        self.status(Evidence::Failed)
            .after(1, Intent::FixChecks, Some(Fault::NoChange))
    }

    /// As an empty store sees it.
    fn elsewhere(self) -> Self {
        self.with(|s| (s.facts.change, s.facts.presence) = (None, Presence::Missing))
            .forge(|forge| {
                (forge.is_checked_out, forge.is_in_step, forge.is_sealed) = (false, false, false)
            })
    }

    fn answered(self) -> Self {
        self.forge(|forge| forge.is_merge_approved = true)
    }

    fn failing(self) -> Self {
        self.change(|change| change.checks = vec![check("test", Evidence::Failed)])
    }
}

#[test]
fn an_issue_is_ready_once_it_is_labelled_admitted_and_has_an_author() {
    issue().is("ready not_checked_out stale act check-out");
    issue()
        .forge(|forge| forge.is_served = false)
        .is("new not_ready none nothing");
    issue()
        .not_handed_over()
        .is("ready author_unnamed needs_you hold");
    issue()
        .forge(|forge| forge.may_write = false)
        .not_handed_over()
        .is("ready not_writable stale nothing");
    issue()
        .with(|s| s.facts.state = ItemState::Merged)
        .is("done merged none nothing");
    issue()
        .with(|s| s.facts.state = ItemState::Closed)
        .is("declined closed none nothing");
    let begun = issue()
        .with(|s| (s.facts.change, s.facts.presence) = (empty().facts.change, Presence::Present));
    let begun = begun.forge(|forge| (forge.is_checked_out, forge.is_in_step) = (true, true));
    begun.is("in_progress not_implemented working admit coder implement");
}

#[test]
fn outside_work_is_told_once_that_it_waits() {
    let outside = |scene: Scene| scene.forge(|forge| forge.is_admitted = false);
    let told = |scene: Scene| scene.forge(|forge| forge.told = Some(Reason::OutsideNotAdmitted));
    outside(issue()).is("triage outside_not_admitted needs_you act publish");
    told(outside(issue())).is("triage outside_not_admitted needs_you hold");
    told(outside(pull())).is("held outside_not_admitted needs_you hold");
    outside(pull())
        .forge(|forge| forge.may_write = false)
        .is("held outside_not_admitted needs_you hold");
}

#[test]
fn the_forge_is_brought_in_step_before_anything_else_and_told_where_it_rests() {
    let untold = || pull().forge(|forge| forge.told = None);
    untold().failing().is(FIXES_CHECKS);
    let publishes = "addressing check_failed failed act publish";
    untold()
        .failing()
        .forge(|forge| forge.is_in_step = false)
        .is(publishes);
    untold().failing().not_handed_over().is(publishes);
    // Its status must stop saying that it passed.
    pull().failing().is(publishes);
    untold().is("converged converged ready act publish");
    untold()
        .protected()
        .is("held protected_path needs_you act publish");
    untold()
        .with(|s| s.facts.change = None)
        .is("verifying run_unreadable needs_you defer");
    untold()
        .with(|s| s.facts.is_in_operation = true)
        .is("held operation_in_progress needs_you hold");
}

#[test]
fn only_what_belay_wrote_is_sealed() {
    let unsealed = || pull().forge(|forge| forge.is_sealed = false);
    unsealed().is("converged unsealed working act seal");
    unsealed()
        .forge(|forge| forge.is_in_step = false)
        .is("converged unsealed working act publish");
    unsealed().not_handed_over().is(AWAITS_MERGE);
}

#[test]
fn a_merge_needs_a_person_unless_the_repository_says_otherwise() {
    pull().is(AWAITS_MERGE).cites(&["abc"]);
    pull().answered().is(MERGES);
    let by_itself = || pull().with(|s| s.config.merges_itself = true);
    by_itself().is(MERGES);
    by_itself()
        .forge(|forge| forge.is_from_fork = true)
        .is(AWAITS_MERGE);
    by_itself()
        .forge(|forge| forge.is_labelled = false)
        .is(AWAITS_MERGE);
}

#[test]
fn the_forges_own_checks_and_people_stop_a_merge() {
    let due = || pull().answered();
    due().status(Evidence::Passed).is(MERGES);
    due()
        .status(Evidence::Missing)
        .is("queued awaiting_statuses working defer")
        .cites(&["ci"]);
    due()
        .with_ci_given_up()
        .is("addressing status_failed needs_you hold");
    due()
        .status(Evidence::Failed)
        .not_handed_over()
        .is("addressing status_failed failed nothing");
    due()
        .status(Evidence::Skipped)
        .is("verifying check_skipped needs_you defer");
    due()
        .status(Evidence::Unreadable)
        .is("verifying check_unreadable needs_you defer");
    due()
        .forge(|forge| forge.is_draft = true)
        .is("draft draft none nothing");
    due()
        .forge(|forge| forge.are_changes_requested = true)
        .is("addressing changes_requested needs_you hold");
}

#[test]
fn what_was_told_of_a_head_stands_without_a_checkout() {
    let told = |reason| pull().elsewhere().forge(|forge| forge.told = Some(reason));
    told(Reason::Converged).is(AWAITS_MERGE);
    told(Reason::MaxRounds).is(OUT_OF_ROUNDS);
    told(Reason::ReviewWarns).is("adjudicating review_warns needs_you hold");
    told(Reason::EmptyDiff).is(ASKS_OF_EMPTY);
    told(Reason::FindingsOpen)
        .not_handed_over()
        .is("addressing findings_open failed nothing");
    for reason in [Reason::FindingsOpen, Reason::EnvironmentFault] {
        told(reason).is("verifying not_checked_out stale act check-out");
    }
}

#[test]
fn a_persons_run_does_not_converge_against_its_pull_request() {
    let own = || pull().named("mine").forge(|forge| forge.is_served = false);
    own().is(CONVERGED);
    own()
        .status(Evidence::Failed)
        .is("addressing status_failed failed nothing");
    own().status(Evidence::Missing).failing().is(FIXES_CHECKS);
    own()
        .forge(|forge| forge.gap = Some(Gap::BadToken))
        .is("verifying bad_token needs_you defer");
}

#[test]
fn whatever_the_facts_nothing_is_begun_or_merged_without_its_grounds() {
    let (mut random, mut merges) = (fastrand::Rng::with_seed(9), 0);
    for _ in 0..20_000 {
        let mut rarely = || random.u8(..8) == 0;
        let mut scene = if rarely() { issue() } else { pull().answered() };
        for (is_due, edit) in [
            Scene::elsewhere,
            Scene::failing,
            Scene::protected,
            Scene::paused,
            Scene::not_handed_over,
        ]
        .map(|edit| (rarely(), edit))
        {
            let needs_files = scene.facts.change.is_none();
            scene = if is_due && !needs_files {
                edit(scene)
            } else {
                scene
            };
        }
        scene.facts.is_held ^= rarely();
        scene.config.merges_itself ^= rarely();
        let forge = scene.facts.forge.as_mut().unwrap();
        for flag in [
            &mut forge.is_draft,
            &mut forge.is_from_fork,
            &mut forge.is_served,
            &mut forge.is_admitted,
            &mut forge.may_write,
            &mut forge.are_changes_requested,
            &mut forge.is_merge_approved,
            &mut forge.is_in_step,
            &mut forge.is_sealed,
        ] {
            *flag ^= rarely();
        }
        let [has_gap, has_status, is_told_otherwise] = [(); 3].map(|()| rarely());
        forge.gap = random.choice(Gap::ALL).copied().filter(|_| has_gap);
        forge.statuses.extend(
            random
                .choice(Evidence::ALL)
                .map(|state| check("ci", *state))
                .filter(|_| has_status),
        );
        forge.told = if is_told_otherwise {
            random.choice(Reason::ALL).copied()
        } else {
            forge.told
        };

        let (forge, decision) = (forge.clone(), scene.decide());
        let grounds = || format!("{decision:?} on {:?}", scene.facts);
        if decision.act.is_some() || decision.admit.is_some() {
            let is_free = !scene.facts.is_held && scene.context.paused == Some(false);
            assert!(
                is_free && forge.may_write && forge.is_served && forge.gap.is_none(),
                "{}",
                grounds()
            );
            assert!(
                forge.is_admitted || decision.act == Some(Act::Publish),
                "{}",
                grounds()
            );
        }
        if decision.act == Some(Act::Merge) {
            merges += 1;
            let is_wanted =
                forge.is_merge_approved || scene.config.merges_itself && !forge.is_from_fork;
            let have_passed = forge
                .statuses
                .iter()
                .all(|status| status.state == Evidence::Passed);
            let files_agree =
                scene.facts.change.is_none() || scene.facts.change == converged().facts.change;
            assert!(
                is_wanted && have_passed && files_agree && forge.told == Some(Reason::Converged),
                "{}",
                grounds()
            );
            assert!(
                !forge.is_draft && !forge.are_changes_requested,
                "{}",
                grounds()
            );
        }
    }
    assert!(merges > 500, "{merges}");
}

#[test]
fn a_failed_status_goes_to_the_author_once_the_forge_has_been_told() {
    let failed = || pull().answered().status(Evidence::Failed);
    failed().is("addressing status_failed failed act publish");
    let told = || failed().forge(|forge| forge.told = Some(Reason::StatusFailed));
    assert_eq!(told().decide().admit.unwrap().intent, Intent::FixChecks);
    told()
        .after(3, Intent::FixChecks, None)
        .is("held max_rounds needs_you act publish");
    failed()
        .elsewhere()
        .is("verifying not_checked_out stale act check-out");
    // The status is of a commit that the worktree has gone beyond.
    told()
        .forge(|forge| forge.is_in_step = false)
        .is("converged converged ready act publish");
}

#[test]
fn nothing_is_merged_behind_its_base_or_with_a_request_open() {
    let due = || pull().answered();
    due()
        .forge(|forge| forge.told = None)
        .change(|change| change.is_behind = true)
        .not_handed_over()
        .is("verifying behind_base stale act merge-base");
    let asked = || due().with(|s| s.facts.revisions = vec!["comment-1".parse().unwrap()]);
    asked().is("addressing revision_due failed act publish");
    asked()
        .elsewhere()
        .is("verifying not_checked_out stale act check-out");
}

#[test]
fn replay_names_a_newer_rule_only_for_a_pass_from_before_it() {
    let mut pass = pass_of(&[pull().with_ci_given_up()]);
    pass.runs.clear();
    let newer_rule = |pass: &Pass| belay_kernel::replay(pass, &Config::default())[0].newer_rule;
    assert_eq!(newer_rule(&pass), None);
    pass.rules = 0;
    assert_eq!(
        newer_rule(&pass),
        Some(belay_kernel::NewerRule::FailedStatusGoesToAuthor)
    );
}
