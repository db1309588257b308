//! The debate: the authors of findings answer objections, and those who objected vote again.

use serde_json::Value;

use super::Round;
use super::wave::{Answers, Question};
use crate::manifest::{DebateCounts, DebateOutcome};
use crate::prompt::{Prompt, anonymous, prompt};
use crate::provider::Gateway;
use crate::reply::schema::Schema;
use crate::reply::{Defense, Revote};
use crate::subject::split::Part;
use crate::tally::{Debate, Response};
use crate::{Action, FaultKind, Finding, Result, SeatId, StageName, Tally, Tier, Vote};

impl<G: Gateway> Round<'_, G> {
    /// Runs the debate and returns the final tally. `count` computes a tally from a debate.
    pub(super) async fn debate(
        &self,
        provisional: Tally,
        count: impl Fn(&Debate) -> Tally,
    ) -> Result<Tally> {
        let in_tier = |tier| {
            provisional
                .findings
                .iter()
                .filter(|finding| finding.tier == tier)
                .count()
        };
        let at_issue = provisional
            .findings
            .iter()
            .filter(|finding| finding.dispute > 0 && finding.tier != Tier::Confirmed);
        let at_issue: Vec<_> = at_issue.collect();
        let mut debate = Debate::default();
        let outcome = self.defend(&at_issue, &mut debate).await?;

        let defended = count(&debate);
        let answered = defended
            .findings
            .iter()
            .filter(|finding| !finding.withdrawn && !finding.debate.is_empty());
        let revote_judges = self
            .revote(&answered.collect::<Vec<_>>(), &mut debate)
            .await?;

        let tally = count(&debate);
        let responses = || {
            debate
                .responses
                .values()
                .flat_map(|responses| responses.values())
        };
        let with = |action| {
            responses()
                .filter(|response| response.action == action)
                .count()
        };
        let has_moved = |before: &&&Finding| {
            let mut findings = tally.findings.iter();
            findings.any(|after| {
                after.raised.id == before.raised.id
                    && (after.tier != before.tier || after.withdrawn)
            })
        };
        self.manifest.borrow_mut().debate.held = Some(DebateCounts {
            outcome,
            contested: in_tier(Tier::Contested),
            disputed: in_tier(Tier::Disputed),
            defended: with(Action::Defend),
            amended: with(Action::Amend),
            withdrawn: with(Action::Withdraw),
            no_response: at_issue.len() - debate.responses.len(),
            revote_judges,
            revote_applied: debate.revotes.values().map(|revotes| revotes.len()).sum(),
            verdict_changes: at_issue.iter().filter(has_moved).count(),
        });
        Ok(tally)
    }

    async fn defend(&self, at_issue: &[&Finding], debate: &mut Debate) -> Result<DebateOutcome> {
        let questions = self.debate_questions(StageName::Defense, at_issue, Finding::was_raised_by);
        if questions.is_empty() {
            return Ok(DebateOutcome::NothingToDebate);
        }
        let all = self
            .wave::<Defense>(
                StageName::Defense,
                &questions,
                ["defense", "its findings keep their first votes"],
            )
            .await?;
        let is_refused = |(_, answer): &(_, std::result::Result<_, crate::Fault>)| {
            answer
                .as_ref()
                .is_err_and(|fault| fault.kind == FaultKind::OverBudget)
        };
        if all.iter().flatten().all(is_refused) {
            return Ok(DebateOutcome::SkippedCostCeiling);
        }
        for (question, defense) in replies(&questions, all) {
            for answer in defense.responses {
                let Some(id) = question.label_of(&answer.id) else {
                    continue;
                };
                let claim = answer
                    .claim
                    .filter(|claim| answer.action == Action::Amend && !claim.trim().is_empty());
                let response = Response {
                    action: answer.action,
                    argument: answer.argument,
                    claim,
                };
                debate
                    .responses
                    .entry(id)
                    .or_default()
                    .entry(question.seat.clone())
                    .or_insert(response);
            }
        }
        Ok(DebateOutcome::Ran)
    }

    /// Asks the seats that disputed a finding to vote again. Returns how many were asked.
    async fn revote(&self, answered: &[&Finding], debate: &mut Debate) -> Result<usize> {
        let has_disputed = |finding: &Finding, seat: &SeatId| {
            finding
                .votes
                .get(seat)
                .is_some_and(|cast| cast.vote == Vote::Dispute)
        };
        let questions = self.debate_questions(StageName::Revote, answered, has_disputed);
        if questions.is_empty() {
            return Ok(0);
        }
        let all = self
            .wave::<Revote>(
                StageName::Revote,
                &questions,
                ["second vote", "its first votes stand"],
            )
            .await?;
        for (question, revote) in replies(&questions, all) {
            for vote in revote.revotes {
                let Some(id) = question.label_of(&vote.id) else {
                    continue;
                };
                debate
                    .revotes
                    .entry(id)
                    .or_default()
                    .entry(question.seat.clone())
                    .or_insert(vote.verdict);
            }
        }
        Ok(questions.len())
    }

    /// Builds a question for each reviewer that `concerns` ties to any of `findings`.
    fn debate_questions<'q>(
        &'q self,
        stage: StageName,
        findings: &[&'q Finding],
        concerns: impl Fn(&Finding, &SeatId) -> bool,
    ) -> Vec<Question<'q>> {
        let question = |seat: &'q SeatId| {
            let own: Vec<_> = findings
                .iter()
                .copied()
                .filter(|finding| concerns(finding, seat))
                .collect();
            let about: Vec<_> = own.iter().map(|finding| &finding.raised).collect();
            let compose = move |part: &Part<'_>| {
                let (schema, task) = match stage {
                    StageName::Defense => (Schema::defense(), prompt!("defense")),
                    _ => (Schema::revote(), prompt!("revote")),
                };
                let mut prompt = Prompt::new(schema, &[task], self.context.dossier, part);
                let here = own.iter().filter(|finding| part.holds(&finding.raised));
                prompt.fence_each("findings", here.map(|finding| with_arguments(finding)));
                prompt.say("Answer for each finding.");
                prompt
            };
            (!about.is_empty()).then(|| Question {
                stage,
                seat,
                about: Some(about),
                compose: Box::new(compose),
            })
        };
        let seats = self.context.plan.seats.iter().map(|seat| &seat.id);
        seats
            .filter(|seat| self.manifest.borrow().reviews.contains_key(seat))
            .filter_map(question)
            .collect()
    }
}

impl Question<'_> {
    /// The label that `id` names, among the findings that the seat was asked about.
    fn label_of(&self, id: &str) -> Option<crate::Label> {
        let finding = self
            .about
            .iter()
            .flatten()
            .find(|finding| finding.is_called(id));
        finding.map(|finding| finding.id.clone())
    }
}

fn replies<'q, 'a, R>(
    questions: &'q [Question<'a>],
    all: Vec<Answers<'_, R>>,
) -> Vec<(&'q Question<'a>, R)> {
    let each = questions.iter().zip(all);
    each.flat_map(|(question, answers)| {
        answers
            .into_iter()
            .filter_map(move |(_, answer)| Some((question, answer.ok()?)))
    })
    .collect()
}

/// Renders a finding with its objections and answers, and without any seat's name.
pub(super) fn with_arguments(finding: &Finding) -> Value {
    let mut shown = anonymous(&finding.raised);
    let objections = finding
        .votes
        .values()
        .filter(|cast| cast.vote == Vote::Dispute && !cast.reason.is_empty());
    shown["objections"] = objections.map(|cast| cast.reason.as_str()).collect();
    if !finding.debate.is_empty() {
        shown["answers"] = finding
            .debate
            .values()
            .map(|response| format!("{}: {}", response.action, response.argument))
            .collect();
    }
    shown
}
