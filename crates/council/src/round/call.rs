//! Makes one call to a model: reserves its cost, sends it, logs it, and repairs a bad reply.

use super::Round;
use super::output_cap::output_cap;
use crate::host::{Call, CallId, Outcome};
use crate::money::{Charge, CostSource, Tokens};
use crate::plan::resolve::Model;
use crate::prompt::Prompt;
use crate::provider::{Exchange, Gateway, Metered};
use crate::reply::Reply;
use crate::subject::split::tokens;
use crate::{Activity, Fault, FaultKind, HostError, LogEntry, Result, Usd, reply};

const REPAIRS: u8 = 2;
/// How much of a failed reply, or of a provider's message, is kept.
const FAILED_TEXT_LIMIT: usize = 128 << 10;
const DETAIL_LIMIT: usize = 1000;

pub(super) type Answer<T> = std::result::Result<T, Fault>;

impl Model {
    /// The most that `prompt` can cost. It is zero for a model without prices.
    pub(super) fn worst_case(&self, prompt: &Prompt) -> Usd {
        self.price.map_or(Usd::ZERO, |price| {
            price.of(prompt.worst_case(self.max_output))
        })
    }
}

pub(super) fn over_budget(needed: Usd, left: Usd) -> Fault {
    FaultKind::OverBudget.because(format!("its worst case is {needed}, and {left} was left"))
}

impl<G: Gateway> Round<'_, G> {
    pub(super) async fn ask<R: Reply>(&self, mut id: CallId, prompt: &Prompt) -> Result<Answer<R>> {
        let mut repaired = None;
        let answer = loop {
            match self
                .call::<R>(&id, repaired.as_ref().unwrap_or(prompt))
                .await?
            {
                Outcome::Answered(value) => {
                    break Ok(serde_json::from_value(value).map_err(HostError::from)?);
                }
                Outcome::Malformed { problem, .. } if id.repair == REPAIRS => {
                    break Err(FaultKind::Invalid.because(problem));
                }
                Outcome::Malformed { text, problem } => {
                    repaired = Some(prompt.repair(&text, &problem))
                }
                Outcome::Failed(fault) => break Err(fault),
            }
            id.repair += 1;
        };
        match &answer {
            Err(fault) if fault.kind == FaultKind::OverBudget => {
                self.note_refusal(&id.wave, &id.seat, fault)
            }
            Err(fault) if fault.kind == FaultKind::Truncated => {
                self.cut_off.borrow_mut().push(id.clone())
            }
            _ => {}
        }
        self.report(
            &id,
            answer
                .as_ref()
                .map_or_else(|fault| Activity::Failed(fault.kind), |_| Activity::Done),
        );
        Ok(answer)
    }

    async fn call<R: Reply>(&self, id: &CallId, prompt: &Prompt) -> Result<Outcome> {
        if let Some(call) = self.finished.get(id) {
            return Ok(call.outcome.clone());
        }
        let (model, reserved, reservation) = loop {
            let model = self.capped_model(id, prompt)?;
            let reserved = model.worst_case(prompt);
            let reservation = self.budget.borrow_mut().reserve(reserved);
            if reservation.is_ok() || !self.budget.borrow().may_fit_later(reserved) {
                break (model, reserved, reservation);
            }
            // A call mostly costs far less than it has reserved, so wait for one to end.
            self.report(id, Activity::Waiting);
            self.released.notified().await;
        };
        let model = &model;
        let exchange = match reservation {
            Err(left) => Exchange::unpaid(over_budget(reserved, left)),
            Ok(()) => {
                let exchange = self.send(id, model, prompt, reserved).await?;
                self.budget.borrow_mut().release(reserved);
                self.released.notify_waiters();
                exchange
            }
        };
        // There is no await between the release and the charge, so no other call can spend it
        // first.
        let charge = exchange
            .metered
            .map(|metered| charge(model, prompt, &exchange, metered));
        let outcome = self.read::<R>(exchange.reply);
        self.log(LogEntry::Finished(Call {
            call: id.clone(),
            outcome: outcome.clone(),
            charge,
        }))?;
        self.save(|_| {})?;
        Ok(outcome)
    }

    /// The seat's model, with the output cap of this call.
    fn capped_model(&self, id: &CallId, prompt: &Prompt) -> Result<Model> {
        let model = self.model(&id.seat.alias())?;
        let is_same_question =
            |cut: &CallId| (cut.stage, &cut.seat, &cut.part) == (id.stage, &id.seat, &id.part);
        let was_cut_off = self.cut_off.borrow().iter().any(is_same_question);
        // A first try leaves most of the ceiling to the calls that start beside it.
        let shares = if was_cut_off {
            1
        } else {
            2 * self.context.plan.seats.len()
        };
        let allowance = self.budget.borrow().left().map(|left| left.share(shares));
        Ok(Model {
            max_output: output_cap(model, prompt, was_cut_off, allowance),
            ..model.clone()
        })
    }

    async fn send(
        &self,
        id: &CallId,
        model: &Model,
        prompt: &Prompt,
        reserved: Usd,
    ) -> Result<Exchange> {
        self.report(id, Activity::Waiting);
        let _permit = self.gateway.acquire_permit(model).await;
        self.log(LogEntry::Started {
            call: id.clone(),
            reserved,
        })?;
        // Refuse a prompt that is too large even by a low estimate. Some servers silently cut it.
        if prompt.likely_tokens() * 2 / 3 > model.context as usize {
            let why = format!(
                "the prompt has about {} tokens, and its `context` is {}",
                prompt.likely_tokens(),
                model.context
            );
            return Ok(Exchange::unpaid(FaultKind::TooLarge.because(why)));
        }
        self.report(
            id,
            if id.repair == 0 {
                Activity::Asking
            } else {
                Activity::Repairing
            },
        );
        self.gateway.send(model, prompt, self.context.subject).await
    }

    fn read<R: Reply>(&self, reply: Answer<String>) -> Outcome {
        let redact = |text: &str| self.context.subject.redact(text);
        let kept = |text: &str, limit| {
            let text = redact(text);
            text[..text.floor_char_boundary(limit)].to_owned()
        };
        match reply {
            Err(fault) => Outcome::Failed(fault.kind.because(kept(&fault.detail, DETAIL_LIMIT))),
            Ok(text) if text.trim().is_empty() => Outcome::Failed(FaultKind::Empty.because("")),
            Ok(text) => match reply::parse::<R>(&text) {
                Ok(mut value) => {
                    reply::redact(&mut value, &redact);
                    Outcome::Answered(value)
                }
                Err(problem) => Outcome::Malformed {
                    text: kept(&text, FAILED_TEXT_LIMIT),
                    problem: kept(&problem, DETAIL_LIMIT),
                },
            },
        }
    }

    fn log(&self, entry: LogEntry) -> Result<()> {
        self.context.log.append(&entry)?;
        self.budget.borrow_mut().note(&entry);
        Ok(())
    }

    fn report(&self, id: &CallId, activity: Activity) {
        let usage = self.budget.borrow().of_seat(&id.seat, id.stage);
        self.context
            .observer
            .report(id.stage, &id.seat, activity, &usage);
    }
}

fn charge(model: &Model, prompt: &Prompt, exchange: &Exchange, metered: Metered) -> Charge {
    let known = |source, amount| Charge {
        source,
        tokens: metered.tokens.unwrap_or_default(),
        amount,
        at_most: amount,
    };
    match (metered.cost, model.price, metered.tokens) {
        (Some(amount), ..) => known(CostSource::Reported, amount),
        (None, None, _) => match metered.estimate {
            Some(amount) => known(CostSource::Estimated, amount),
            None => known(CostSource::Unpriced, Usd::ZERO),
        },
        (None, Some(price), Some(tokens)) => known(CostSource::Estimated, price.of(tokens)),
        (None, Some(price), None) => {
            let guess = exchange.reply.as_ref().map(|reply| Tokens {
                input: prompt.likely_tokens() as u64,
                output: (tokens(reply) as u64).min(model.max_output.into()),
            });
            let amount = price.of(guess.unwrap_or_default());
            Charge {
                at_most: model.worst_case(prompt),
                ..known(CostSource::Estimated, amount)
            }
        }
    }
}
