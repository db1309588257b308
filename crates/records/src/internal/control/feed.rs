//! The feed's rule table, which maps a decision to who acts next and what a person is asked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::{BrokenRule, repeats};
use super::{Actor, Attention, Directive, Ignored, Reason, State};
use crate::internal::shape::one_of;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Feed {
    #[serde(default, skip_serializing)]
    pub schema: Ignored,
    pub next_actor: NextActor,
    pub decision_required: Vec<QuestionRow>,
}

/// The first of these that has a row for a Decision rules it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NextActor {
    pub by_outcome: Vec<OutcomeRow>,
    pub by_attention: Vec<AttentionRow>,
    pub by_state: ByState,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OutcomeRow {
    pub outcome: Vec<Directive>,
    pub actor: Actor,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttentionRow {
    pub attention: Attention,
    pub actor: Rule,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    ByState,
    #[serde(untagged)]
    Actor(Actor),
}

schema_of!(Rule, one_of(&[Actor::NAMES, &["by_state"]].concat()));

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ByState {
    pub rows: Vec<StateRow>,
    pub default: Actor,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StateRow {
    pub state: State,
    pub actor: Actor,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuestionRow {
    pub reason: Reason,
    pub question: Question,
    #[schemars(length(min = 1))]
    pub choices: Vec<Choice>,
}

control_codes! {
    /// What the feed asks a person about an item.
    pub enum Question: "question" {
        AllowanceSpent = "allowance_spent",
        HeldByYou = "held_by_you",
        Paused = "paused",
        GateNeedsYou = "gate_needs_you",
        RecordingNeedsYou = "recording_needs_you",
        NothingToReview = "nothing_to_review",
        TooLarge = "too_large",
        ProtectedPathChanged = "protected_path_changed",
        TestsLost = "tests_lost",
        RevisionDeclined = "revision_declined",
        NoEvidence = "no_evidence",
        ReviewNeedsYou = "review_needs_you",
        APersonIsAsked = "a_person_is_asked",
        FactUnreadable = "fact_unreadable",
        ConfigurationNeedsYou = "configuration_needs_you",
        WorktreeNeedsYou = "worktree_needs_you",

        AdmitOutsideWork = "admit_outside_work",
        MergeNeedsYou = "merge_needs_you",
        ForgeNeedsYou = "forge_needs_you",

        // The format has these, and Belay's own table asks none of them.
        ApprovalDoesNotCount = "approval_does_not_count",
        ContractNeedsApproval = "contract_needs_approval",
        ClosesWithoutAMerge = "closes_without_a_merge",
        LinkedTwice = "linked_twice",
        AcceptanceLapsed = "acceptance_lapsed",
        TriageNeedsYou = "triage_needs_you",
        StatementMissing = "statement_missing",
    }

    /// An answer that a person can give in the feed.
    pub enum Choice: "choice" {
        RenewAllowance = "renew_allowance",
        /// Accept what is asked about, as it is now.
        Approve = "approve",
        /// Hand the item to the controller.
        Admit = "admit",
        /// Send the work back to its author, with a message.
        Revise = "revise",
        ResolveGate = "resolve_gate",
        Hold = "hold",
        EndHold = "end_hold",
        Pause = "pause",
        EndPause = "end_pause",
        /// Give the item up.
        Close = "close",
        FixTheSource = "fix_the_source",
        SplitTheChange = "split_the_change",

        Merge = "merge",

        // The format has these, and Belay takes neither.
        ResolveThread = "resolve_thread",
        ApproveContract = "approve_contract",
    }
}

impl Feed {
    pub(super) fn broken_rules(&self) -> Vec<BrokenRule> {
        let NextActor {
            by_outcome,
            by_attention,
            by_state,
        } = &self.next_actor;
        let questions = &self.decision_required;
        let outcomes = by_outcome.iter().enumerate();
        let outcomes = outcomes
            .flat_map(|(row, rule)| rule.outcome.iter().map(move |outcome| (row, *outcome)));
        let attentions = || by_attention.iter().map(|row| row.attention);
        let mut broken = [
            repeats("/next_actor/by_outcome", outcomes),
            repeats("/next_actor/by_attention", attentions().enumerate()),
            repeats(
                "/next_actor/by_state/rows",
                by_state.rows.iter().map(|row| row.state).enumerate(),
            ),
            repeats(
                "/decision_required",
                questions.iter().map(|row| row.reason).enumerate(),
            ),
        ]
        .concat();
        for unruled in Attention::ALL
            .iter()
            .filter(|class| !attentions().any(|ruled| ruled == **class))
        {
            broken.push(BrokenRule::new(
                "/next_actor/by_attention",
                format!("every attention class needs a rule, and {unruled} has none"),
                "Add a row for it.",
            ));
        }
        for (position, row) in questions.iter().enumerate() {
            let place = format!("/decision_required/{position}");
            broken.extend(repeats(
                &format!("{place}/choices"),
                row.choices.iter().enumerate(),
            ));
            if !row.reason.needs_a_person() {
                broken.push(BrokenRule::new(
                    format!("{place}/reason"),
                    format!(
                        "a question is for a reason that needs a person, and {} never does",
                        row.reason
                    ),
                    "Remove the row.",
                ));
            }
        }
        broken
    }
}
