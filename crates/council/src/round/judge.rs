//! Stage 2: each reviewer votes on every finding, and ranks the reviews, without their authors.

use std::collections::BTreeMap;

use belay_records::internal::text::list;
use serde_json::json;

use super::Round;
use super::review::{Reviews, letter};
use super::wave::{Answers, Question};
use crate::prompt::{Prompt, anonymous, prompt};
use crate::provider::Gateway;
use crate::reply::Judgement;
use crate::reply::schema::Schema;
use crate::subject::split::Part;
use crate::tally::{Ballot, Cast};
use crate::{Channel, Label, Raised, Result, SeatId, StageName, Tally};

impl<G: Gateway> Round<'_, G> {
    pub(super) async fn judge(&self, reviews: &Reviews<'_>) -> Result<Vec<Ballot>> {
        let questions: Vec<_> = reviews
            .seats
            .iter()
            .map(|(seat, _)| self.judge_question(&seat.id, reviews))
            .collect();
        let all = self
            .wave(
                StageName::Judge,
                &questions,
                ["votes", "the findings have fewer votes"],
            )
            .await?;
        let ballots = questions
            .iter()
            .zip(all)
            .filter_map(|(question, answers)| ballot(question.seat, answers, reviews));
        Ok(ballots.collect())
    }

    /// Records a degrade if fewer than two judges voted, or a blocker or major got no vote.
    pub(super) fn note_thin_votes(&self, reviews: &Reviews<'_>, ballots: &[Ballot], tally: &Tally) {
        let findings = tally.findings.iter();
        let unvoted =
            findings.filter(|finding| finding.raised.is_grave() && finding.votes.is_empty());
        let unvoted: Vec<_> = unvoted.map(|finding| &finding.raised.id).collect();
        let (what, why) = match ballots.len() {
            voted @ ..2 => (
                format!("only {voted} of {} reviewers voted", reviews.seats.len()),
                "the others failed, or did not fit under the ceiling",
            ),
            _ if unvoted.is_empty() => return,
            _ => (
                format!("no peer voted on {}", list(&unvoted)),
                "the judges' replies left out a blocker or major",
            ),
        };
        self.degrade(
            Channel::ThinCrossReview,
            [
                &what,
                why,
                "a real defect may have stayed unconfirmed",
                "Read the singletons yourself, or review again.",
            ],
        );
    }

    fn judge_question<'q>(&'q self, judge: &'q SeatId, reviews: &'q Reviews<'_>) -> Question<'q> {
        // Models favour what they read first, so each gets an order of its own.
        let mut order: Vec<_> = reviews
            .seats
            .iter()
            .enumerate()
            .map(|(index, (_, overall))| (letter(index), overall))
            .collect();
        order.sort_by_key(|(letter, _)| {
            self.context
                .plan
                .id
                .shuffle_key(&format!("{judge} {letter}"))
        });
        let compose = move |part: &Part<'_>| {
            let findings = |letter| -> Vec<_> {
                let is_here = |finding: &&Raised| {
                    finding.id.as_str().starts_with(letter) && part.holds(finding)
                };
                reviews
                    .raised
                    .iter()
                    .filter(is_here)
                    .map(anonymous)
                    .collect()
            };
            let mut prompt = Prompt::new(
                Schema::judge(),
                &[prompt!("judge")],
                self.context.dossier,
                part,
            );
            let review = |&(letter, overall): &(char, &String)| json!({ "label": format!("Review {letter}"), "overall": overall, "findings": findings(letter) });
            prompt.fence_each("reviews", order.iter().map(review));
            if let earlier @ [_, ..] = &findings(Label::EARLIER)[..] {
                prompt.fence_each("earlier", earlier.to_vec());
            }
            prompt.say("Vote on every finding, and rank the reviews.");
            prompt
        };
        Question {
            stage: StageName::Judge,
            seat: judge,
            about: Some(reviews.raised.iter().collect()),
            compose: Box::new(compose),
        }
    }
}

/// Merges a judge's replies into a ballot, ignoring unknown reviews and findings not shown to it.
fn ballot(
    judge: &SeatId,
    answers: Answers<'_, Judgement>,
    reviews: &Reviews<'_>,
) -> Option<Ballot> {
    let mut ballot = None;
    for (part, judgement) in answers
        .into_iter()
        .filter_map(|(part, answer)| Some((part, answer.ok()?)))
    {
        let ballot = ballot.get_or_insert_with(|| Ballot {
            judge: judge.clone(),
            ranking: Vec::new(),
            votes: BTreeMap::new(),
            duplicates: Vec::new(),
        });
        let find = |id: &str| {
            reviews
                .raised
                .iter()
                .find(|finding| finding.is_called(id) && part.holds(finding))
        };
        for adjudication in judgement.adjudications {
            let Some(Raised { id, .. }) = find(&adjudication.id) else {
                continue;
            };
            let cast = Cast {
                vote: adjudication.verdict,
                reason: adjudication.reason,
            };
            ballot.votes.entry(id.clone()).or_insert(cast);
            let original = adjudication.duplicate_of.as_deref().and_then(find);
            ballot
                .duplicates
                .extend(original.map(|original| (id.clone(), original.id.clone())));
        }
        for label in judgement.ranking {
            let label = label.to_uppercase().replace("REVIEW", "");
            let mut seats = reviews.seats.iter().enumerate();
            let named = seats.find(|(index, _)| label.trim().chars().eq([letter(*index)]));
            let seat = named.map(|(_, (seat, _))| seat.id.clone());
            ballot
                .ranking
                .extend(seat.filter(|seat| !ballot.ranking.contains(seat)));
        }
    }
    ballot
}
