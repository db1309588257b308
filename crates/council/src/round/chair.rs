//! The chair's summary. The chair is tried twice, and then one substitute is tried.

use serde_json::json;

use super::Round;
use super::call::Answer;
use super::debate::with_arguments;
use super::review::{Reviews, letter};
use super::wave::{Question, halves};
use crate::host::CallId;
use crate::manifest::{AttemptOutcome, ChairAttempt};
use crate::prompt::{Prompt, prompt};
use crate::provider::Gateway;
use crate::reply::Synthesis;
use crate::reply::schema::Schema;
use crate::subject::split::Part;
use crate::verdict::ChairSummary;
use crate::{Alias, DegradeKind, Fault, FaultKind, Result, SeatId, StageName, Status, Tally};

const STAGE: StageName = StageName::Chair;

impl<G: Gateway> Round<'_, G> {
    pub(super) async fn chair(
        &self,
        reviews: &Reviews<'_>,
        tally: &Tally,
    ) -> Result<Option<ChairSummary>> {
        let chair = &self.context.plan.chair;
        let substitute = self.substitute(tally);
        let mut first_fault: Option<Fault> = None;
        let mut is_permanent = false;
        for (number, model) in (1..).zip([chair, chair].into_iter().chain(&substitute)) {
            if number == 2 && is_permanent {
                continue;
            }
            let wave = format!("{}{number}", self.wave_id(STAGE));
            self.launch(STAGE, Some(&wave))?;
            self.serve([model.clone()].into_iter()).await?;
            let answer = self.sum_up(&wave, model, reviews, tally).await?;
            self.note_attempt(wave, model, answer.as_ref().err())?;
            match answer {
                Ok(Synthesis {
                    synthesis,
                    questions,
                    verdict,
                }) => {
                    if let Some(fault) = &first_fault {
                        let what = if model == chair {
                            format!("{chair} chaired on its second try")
                        } else {
                            format!("{model} chaired in place of {chair}")
                        };
                        self.note_fault(
                            DegradeKind::Heal,
                            STAGE,
                            &SeatId::new(chair, None),
                            fault,
                            &what,
                            "none",
                        );
                    }
                    self.finish(Status::Complete)?;
                    return Ok(Some(ChairSummary {
                        model: model.clone(),
                        verdict,
                        synthesis,
                        questions,
                    }));
                }
                Err(fault) => {
                    is_permanent = fault.kind.is_permanent();
                    first_fault.get_or_insert(fault);
                }
            }
        }
        if let Some(fault) = &first_fault {
            let others = substitute
                .map(|model| format!(", nor did {model}"))
                .unwrap_or_default();
            self.note_fault(
                DegradeKind::Degrade,
                STAGE,
                &SeatId::new(chair, None),
                fault,
                &format!("the chair {chair} gave no summary{others}"),
                "the verdict rests on the tally alone",
            );
        }
        self.finish(Status::Error)?;
        Ok(None)
    }

    /// Picks the best other model by the ledger, or else by this round, unless it has just failed.
    fn substitute(&self, tally: &Tally) -> Option<Alias> {
        let plan = self.context.plan;
        let of_round: Vec<_> = crate::ledger(&tally.seats)
            .into_iter()
            .map(|record| record.model)
            .collect();
        let has_failed = |alias: &Alias| {
            plan.seats.iter().any(|seat| seat.alias == *alias) && !of_round.contains(alias)
        };
        let mut candidates = plan.substitutes.iter().chain(&of_round);
        candidates
            .find(|alias| **alias != plan.chair && !has_failed(alias))
            .cloned()
    }

    /// Asks `model` for a summary. If the change is too large, it gets the worst finding's part.
    async fn sum_up(
        &self,
        wave: &str,
        model: &Alias,
        reviews: &Reviews<'_>,
        tally: &Tally,
    ) -> Result<Answer<Synthesis>> {
        let seat = SeatId::new(model, None);
        let gravest = tally
            .findings
            .iter()
            .find(|finding| finding.stands())
            .map(|finding| &finding.raised);
        let question = Question {
            stage: STAGE,
            seat: &seat,
            about: Some(Vec::from_iter(gravest)),
            compose: Box::new(|part| self.chair_prompt(part, reviews, tally)),
        };
        let mut parts = self.parts(&question)?;
        loop {
            let Some(part) = parts.into_iter().next() else {
                return Ok(Err(FaultKind::TooLarge.because("")));
            };
            let id = CallId {
                wave: wave.to_owned(),
                stage: STAGE,
                seat: seat.clone(),
                part: part.name.clone(),
                repair: 0,
            };
            let answer = self.ask(id, &(question.compose)(&part)).await?;
            match halves(&part, &answer) {
                Some(halves) => parts = question.relevant(halves),
                None => return Ok(answer),
            }
        }
    }

    fn chair_prompt(&self, part: &Part<'_>, reviews: &Reviews<'_>, tally: &Tally) -> Prompt {
        let mut prompt = Prompt::new(
            Schema::chair(),
            &[prompt!("chair")],
            self.context.dossier,
            part,
        );
        let conclusions = reviews.seats.iter().enumerate();
        let conclusions = conclusions.map(|(index, (_, overall))| json!({ "label": format!("Review {}", letter(index)), "overall": overall }));
        prompt.fence_each("reviews", conclusions);
        let findings = tally.findings.iter().map(|finding| {
            let mut shown = with_arguments(finding);
            shown["tier"] = if finding.withdrawn {
                "withdrawn"
            } else {
                finding.tier.as_str()
            }
            .into();
            (shown["agree"], shown["dispute"]) = (finding.agree.into(), finding.dispute.into());
            shown
        });
        prompt.fence_each("tally", findings);
        let verdict = crate::Ruling::of_findings(tally).verdict;
        prompt.say(&format!(
            "By the findings alone, the tally's verdict is {verdict}. Sum up now."
        ));
        prompt
    }

    /// Records an attempt to chair in the manifest, unless the ceiling refused the call.
    fn note_attempt(&self, wave_id: String, model: &Alias, fault: Option<&Fault>) -> Result<()> {
        let outcome = match fault.map(|fault| fault.kind) {
            None => AttemptOutcome::Completed,
            Some(FaultKind::OverBudget) => return Ok(()),
            Some(FaultKind::Timeout) => AttemptOutcome::Timeout,
            Some(FaultKind::Empty | FaultKind::Refused | FaultKind::Truncated) => {
                AttemptOutcome::NoOutput
            }
            Some(_) => AttemptOutcome::Error,
        };
        let attempt = ChairAttempt {
            wave_id,
            model: model.clone(),
            outcome,
            reason: fault.map(Fault::to_string),
        };
        self.save(|manifest| manifest.chair_attempts.push(attempt))
    }
}
