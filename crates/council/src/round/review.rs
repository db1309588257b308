//! Stage 1: every seat reviews the change, and none sees another.

use futures_util::future::try_join_all;

use super::Round;
use super::call::over_budget;
use super::wave::{Answers, Question};
use crate::money::Tokens;
use crate::prompt::{Prompt, anonymous, prompt, role};
use crate::provider::Gateway;
use crate::reply::schema::Schema;
use crate::reply::{Claim, FixStatus, Review};
use crate::subject::split::Part;
use crate::tally::merge::is_raised_again;
use crate::tally::{Ballot, Carried, Fixed};
use crate::{
    Coverage, Earlier, Fault, FaultKind, FindingId, Label, Raised, Result, Seat, SeatId, StageName,
    Status, Usd,
};

/// The results of stage 1, which the later stages use.
pub(super) struct Reviews<'a> {
    /// The seats that gave a review, in the order of their labels, each with its `overall`.
    pub seats: Vec<(&'a Seat, String)>,
    /// The new findings, and the earlier ones that are still open or that a new one may repeat.
    pub raised: Vec<Raised>,
    /// The earlier findings that were reported fixed, each with its label in this round.
    pub fixed: Vec<(Label, Fixed)>,
}

impl Reviews<'_> {
    /// Leaves each finding that was reported fixed in one list: in `raised` if it was raised again,
    /// and otherwise in `fixed`.
    pub fn settle_fixed(&mut self, ballots: &[Ballot]) {
        let raised = &mut self.raised;
        let fixed = &mut self.fixed;
        fixed.retain(|(label, _)| !is_raised_again(label, raised, ballots));
        raised.retain(|finding| fixed.iter().all(|(label, _)| *label != finding.id));
    }
}

/// The letter of the review at `index`.
pub(super) fn letter(index: usize) -> char {
    ('A'..Label::EARLIER).nth(index).unwrap_or('Z')
}

impl<'a, G: Gateway> Round<'a, G> {
    pub(super) async fn review(&self) -> Result<Reviews<'a>> {
        let plan = self.context.plan;
        let earlier = self.earlier_findings()?;
        let questions: Vec<_> = plan
            .seats
            .iter()
            .map(|seat| self.review_question(seat, &earlier))
            .collect();
        self.begin(
            StageName::Review,
            plan.seats.iter().map(|seat| seat.alias.clone()),
        )
        .await?;
        let ask_parts =
            async |(question, admitted): (_, std::result::Result<_, Fault>)| match admitted {
                Ok(parts) => self.ask_parts::<Review>(question, parts).await,
                Err(fault) => Ok(vec![(Part::whole(self.context.dossier), Err(fault))]),
            };
        let all =
            try_join_all(questions.iter().zip(self.admit(&questions)?).map(ask_parts)).await?;
        let status = self.note_losses(
            &questions,
            &all,
            ["review", "fewer models have examined the change"],
        );
        let coverage = plan
            .seats
            .iter()
            .zip(&all)
            .map(|(seat, answers)| self.coverage(&seat.id, answers));
        self.manifest.borrow_mut().coverage = coverage.collect();

        let replies = |answers: Answers<'_, Review>| {
            answers
                .into_iter()
                .filter_map(|(_, answer)| answer.ok())
                .collect::<Vec<_>>()
        };
        let mut given: Vec<_> = plan
            .seats
            .iter()
            .zip(all.into_iter().map(replies))
            .collect();
        given.retain(|(_, replies)| !replies.is_empty());
        // Shuffle, so that a label does not reveal a seat's place on the bench.
        given.sort_by_key(|(seat, _)| plan.id.shuffle_key(seat.id.as_str()));
        let reviews = self.collect(given, earlier.clone())?;
        self.finish(if reviews.seats.len() < 2 {
            Status::Error
        } else {
            status
        })?;
        Ok(reviews)
    }

    fn review_question<'q>(&'q self, seat: &'q Seat, earlier: &'q [Raised]) -> Question<'q> {
        let briefing = self.context.plan.briefing.as_ref();
        let briefing = briefing.map(|text| format!("## The project's briefing\n\n{text}"));
        let compose = move |part: &Part<'_>| {
            let open: Vec<_> = earlier
                .iter()
                .filter(|finding| part.holds(finding))
                .collect();
            let role = role(seat);
            let on_earlier = (!open.is_empty()).then_some(prompt!("earlier"));
            let sections = [
                Some(prompt!("review")),
                role.as_deref(),
                briefing.as_deref(),
                on_earlier,
            ];
            let sections: Vec<_> = sections.into_iter().flatten().collect();
            let mut prompt = Prompt::new(
                Schema::review(!open.is_empty()),
                &sections,
                self.context.dossier,
                part,
            );
            if let Some(proposed) = &self.context.plan.proposed_briefing {
                prompt.say(prompt!("proposed"));
                prompt.fence("briefing", proposed);
            }
            if !open.is_empty() {
                prompt.fence_each("earlier", open.into_iter().map(anonymous));
            }
            prompt.say("Review it now.");
            prompt
        };
        Question {
            stage: StageName::Review,
            seat: &seat.id,
            about: None,
            compose: Box::new(compose),
        }
    }

    /// Checks the cost ceiling for each seat: gives its parts if they all fit, and otherwise a
    /// fault. A lone seat is refused too, since it could give no verdict.
    fn admit(
        &self,
        questions: &[Question<'_>],
    ) -> Result<Vec<std::result::Result<Vec<Part<'a>>, Fault>>> {
        let mut left = self.context.plan.options.max_cost;
        let mut admitted = Vec::new();
        for question in questions {
            let model = self.model(&question.seat.alias())?;
            let parts = self.parts(question)?;
            // Seats take turns, so all their prompts must fit, but only one longest reply.
            let needed = || {
                let prompts = parts.iter().map(|part| (question.compose)(part));
                let cost = |tokens| model.price.map_or(Usd::ZERO, |price| price.of(tokens));
                let input = prompts
                    .map(|prompt| cost(prompt.worst_case(0)))
                    .sum::<Usd>();
                (
                    input,
                    input
                        + cost(Tokens {
                            input: 0,
                            output: model.max_output.into(),
                        }),
                )
            };
            admitted.push(match left.as_mut().map(|left| (needed(), left)) {
                Some(((_, worst), left)) if worst > *left => Err(over_budget(worst, *left)),
                Some(((input, _), left)) => {
                    *left = *left - input;
                    Ok(parts)
                }
                None => Ok(parts),
            });
        }
        let is_alone = admitted.iter().filter(|parts| parts.is_ok()).count() < 2;
        for (question, parts) in questions.iter().zip(&mut admitted) {
            if is_alone && parts.is_ok() {
                *parts = Err(FaultKind::OverBudget.because("no second seat fitted beside it"));
            }
            if let Err(fault) = parts {
                self.note_refusal(&self.wave_id(StageName::Review), question.seat, fault);
            }
        }
        Ok(admitted)
    }

    fn coverage(&self, seat: &SeatId, answers: &Answers<'_, Review>) -> Coverage {
        let failed = answers.iter().filter(|(_, answer)| answer.is_err());
        let missed: std::collections::HashSet<_> =
            failed.flat_map(|(part, _)| part.paths()).collect();
        let files = self.context.dossier.files.iter();
        let (unseen, seen): (Vec<_>, Vec<_>) =
            files.partition(|file| file.unshown.is_some() || missed.contains(&*file.path));
        let [seen, unseen] =
            [seen, unseen].map(|files| files.iter().map(|file| file.path.clone()).collect());
        Coverage {
            seat: seat.clone(),
            parts: answers.len(),
            seen,
            unseen,
        }
    }

    /// The dossier's earlier findings, in its order, with this round's labels and line numbers.
    fn earlier_findings(&self) -> Result<Vec<Raised>> {
        let carry = |(index, Earlier { finding, round, .. }): (usize, &Earlier)| {
            let mut raised = finding.raised.clone();
            let round = raised.earlier.map_or(*round, |earlier| earlier.round);
            (raised.id, raised.earlier) = (
                Label::new(Label::EARLIER, index),
                Some(Carried {
                    round,
                    tier: finding.tier,
                }),
            );
            self.context
                .dossier
                .anchor(self.context.subject, &mut raised)?;
            Ok(raised)
        };
        self.context
            .dossier
            .earlier
            .iter()
            .enumerate()
            .map(carry)
            .collect()
    }

    fn collect(
        &self,
        given: Vec<(&'a Seat, Vec<Review>)>,
        earlier: Vec<Raised>,
    ) -> Result<Reviews<'a>> {
        let mut reviews = Reviews {
            seats: Vec::new(),
            raised: Vec::new(),
            fixed: Vec::new(),
        };
        for (raised, earlier) in earlier.into_iter().zip(&self.context.dossier.earlier) {
            let reporting = |status| -> Vec<_> {
                let says = |review: &Review| {
                    review
                        .earlier
                        .iter()
                        .any(|report| report.status == status && raised.is_called(&report.id))
                };
                given
                    .iter()
                    .filter(|(_, replies)| replies.iter().any(says))
                    .map(|(seat, _)| seat.id.clone())
                    .collect()
            };
            let by = reporting(FixStatus::Fixed);
            let open = reporting(FixStatus::Open).len();
            // A finding cannot be fixed unless the content has changed.
            if earlier.has_changed && by.len() > open {
                let fixed = Fixed {
                    raised: earlier.finding.raised.clone(),
                    by,
                };
                reviews.fixed.push((raised.id.clone(), fixed));
            }
            reviews.raised.push(raised);
        }
        for (index, (seat, replies)) in given.into_iter().enumerate() {
            let overall: Vec<_> = replies.iter().map(|reply| reply.overall.trim()).collect();
            reviews.seats.push((seat, overall.join("\n")));
            for (number, claim) in replies
                .into_iter()
                .flat_map(|reply| reply.findings)
                .enumerate()
            {
                reviews
                    .raised
                    .push(self.raise(Label::new(letter(index), number), seat, claim)?);
            }
        }
        // The judges see a fixed finding only where a new one in its file may be the same.
        let new = reviews.raised.iter().filter(|it| it.earlier.is_none());
        let paths = Vec::from_iter(new.map(|finding| finding.path.clone()));
        reviews.raised.retain(|finding| {
            let is_fixed = reviews.fixed.iter().any(|(label, _)| *label == finding.id);
            !is_fixed || paths.contains(&finding.path)
        });
        let mut manifest = self.manifest.borrow_mut();
        let labels = reviews.seats.iter().enumerate();
        manifest.label_map = Some(
            labels
                .map(|(index, (seat, _))| (format!("Review {}", letter(index)), seat.id.clone()))
                .collect(),
        );
        manifest.reviews = reviews
            .seats
            .iter()
            .map(|(seat, overall)| (seat.id.clone(), overall.clone()))
            .collect();
        Ok(reviews)
    }

    fn raise(&self, id: Label, seat: &Seat, claim: Claim) -> Result<Raised> {
        let mut raised = Raised {
            permanent_id: FindingId::new(&self.context.plan.id, &id),
            id,
            seat: seat.id.clone(),
            severity: claim.severity,
            category: claim.category.trim().to_lowercase(),
            path: claim
                .path
                .map(|path| path.trim().to_owned())
                .filter(|path| !path.is_empty()),
            line: claim.line,
            unanchored: true,
            claim: claim.claim,
            rationale: claim.rationale,
            source: Vec::new(),
            earlier: None,
        };
        self.context
            .dossier
            .anchor(self.context.subject, &mut raised)?;
        Ok(raised)
    }
}

impl Raised {
    /// Whether a model that wrote `id` meant this finding.
    pub(super) fn is_called(&self, id: &str) -> bool {
        id.trim().eq_ignore_ascii_case(self.id.as_str()) || id.trim() == self.permanent_id.as_str()
    }
}
