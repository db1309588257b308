//! Asks the seats one stage's question: in as many parts as each context needs, and again if the
//! first try fails. Also starts the servers that a stage needs.

use futures_util::future::try_join_all;

use super::Round;
use super::call::Answer;
use crate::clock::now;
use crate::host::CallId;
use crate::manifest::{ServerUnavailable, SharedServer};
use crate::prompt::Prompt;
use crate::provider::Gateway;
use crate::reply::Reply;
use crate::subject::split::Part;
use crate::{Alias, Channel, DegradeKind, FaultKind, Raised, Result, SeatId, StageName, Status};

/// The fewest tokens for a part. A smaller part would make no sense to a model.
const MIN_PART_TOKENS: usize = 300;
const PART_LIMIT: usize = 100;

/// What one seat is asked in one stage.
pub(super) struct Question<'q> {
    pub stage: StageName,
    pub seat: &'q SeatId,
    /// Only the parts that hold one of these findings are sent. `None` sends every part.
    pub about: Option<Vec<&'q Raised>>,
    pub compose: Box<dyn Fn(&Part<'_>) -> Prompt + 'q>,
}

pub(super) type Answers<'a, R> = Vec<(Part<'a>, Answer<R>)>;

impl StageName {
    fn wave_suffix(self) -> &'static str {
        match self {
            Self::Review => "s1",
            Self::Judge => "s2",
            Self::Defense => "d1",
            Self::Revote => "rv",
            _ => "ch",
        }
    }
}

impl Question<'_> {
    pub fn relevant<'a>(&self, mut parts: Vec<Part<'a>>) -> Vec<Part<'a>> {
        match &self.about {
            None => {}
            Some(findings) if findings.is_empty() => parts.truncate(1),
            Some(findings) => {
                parts.retain(|part| findings.iter().any(|finding| part.holds(finding)))
            }
        }
        parts
    }
}

impl<'a, G: Gateway> Round<'a, G> {
    pub(super) fn wave_id(&self, stage: StageName) -> String {
        format!("{}-{}", self.context.plan.id, stage.wave_suffix())
    }

    /// Splits the change to fit the seat's model, and keeps the parts that the question is about.
    pub(super) fn parts(&self, question: &Question<'_>) -> Result<Vec<Part<'a>>> {
        let model = self.model(&question.seat.alias())?;
        let whole = Part::whole(self.context.dossier);
        let context = model.context as usize;
        let output = model.max_output as usize;
        // Room stays for the reply, and for a repair to quote one.
        let available = context.saturating_sub(output + output.min(context / 8));
        let needed = (question.compose)(&whole).likely_tokens();
        if needed <= available {
            return Ok(vec![whole]);
        }
        let overhead = needed.saturating_sub(crate::subject::split::tokens(&whole.render()))
            + Prompt::overhead_of_a_part(self.context.dossier);
        Ok(question.relevant(whole.split(available.saturating_sub(overhead).max(MIN_PART_TOKENS))))
    }

    /// Asks `question` about each part. A part that the provider finds too large is halved.
    pub(super) async fn ask_parts<R: Reply>(
        &self,
        question: &Question<'_>,
        mut parts: Vec<Part<'a>>,
    ) -> Result<Answers<'a, R>> {
        let mut answers = Vec::new();
        while !parts.is_empty() {
            if answers.len() + parts.len() > PART_LIMIT {
                let fault = FaultKind::TooLarge
                    .because(format!("the change would take over {PART_LIMIT} calls"));
                answers.extend(parts.into_iter().map(|part| (part, Err(fault.clone()))));
                break;
            }
            let asked =
                try_join_all(parts.iter().map(|part| self.ask_twice::<R>(question, part))).await?;
            for (part, answer) in std::mem::take(&mut parts).into_iter().zip(asked) {
                match halves(&part, &answer) {
                    Some(halves) => parts.extend(question.relevant(halves)),
                    None => answers.push((part, answer)),
                }
            }
        }
        Ok(answers)
    }

    async fn ask_twice<R: Reply>(
        &self,
        question: &Question<'_>,
        part: &Part<'_>,
    ) -> Result<Answer<R>> {
        let stage = question.stage;
        let seat = question.seat;
        let prompt = (question.compose)(part);
        let mut id = CallId {
            wave: self.wave_id(stage),
            stage,
            seat: seat.clone(),
            part: part.name.clone(),
            repair: 0,
        };
        let fault = match self.ask(id.clone(), &prompt).await?.and_then(usable) {
            Err(fault) if !fault.kind.is_permanent() => fault,
            answer => return Ok(answer),
        };
        id.wave += "-retry";
        self.launch(stage, Some(&id.wave))?;
        Ok(match self.ask(id, &prompt).await?.and_then(usable) {
            Ok(reply) => {
                let what = format!("{seat} answered on its second try");
                self.note_fault(DegradeKind::Heal, stage, seat, &fault, &what, "none");
                Ok(reply)
            }
            Err(second) if second.kind == FaultKind::OverBudget => Err(fault),
            Err(second) => Err(second),
        })
    }

    /// Asks all the questions concurrently. A seat that fails is recorded as a degrade: `loss` is a
    /// noun for what the seat did not give, and the effect of that.
    pub(super) async fn wave<R: Reply>(
        &self,
        stage: StageName,
        questions: &[Question<'_>],
        loss: [&str; 2],
    ) -> Result<Vec<Answers<'a, R>>> {
        self.begin(
            stage,
            questions.iter().map(|question| question.seat.alias()),
        )
        .await?;
        let ask_parts = async |question| self.ask_parts::<R>(question, self.parts(question)?).await;
        let all = try_join_all(questions.iter().map(ask_parts)).await?;
        let status = self.note_losses(questions, &all, loss);
        self.finish(status)?;
        Ok(all)
    }

    pub(super) fn note_losses<R>(
        &self,
        questions: &[Question<'_>],
        all: &[Answers<'_, R>],
        [noun, effect]: [&str; 2],
    ) -> Status {
        let mut status = Status::Complete;
        for (Question { stage, seat, .. }, answers) in questions.iter().zip(all) {
            let faults: Vec<_> = answers
                .iter()
                .filter_map(|(_, answer)| answer.as_ref().err())
                .collect();
            let Some(fault) = faults.first() else {
                continue;
            };
            let what = match (faults.len(), answers.len()) {
                (failed, parts) if failed < parts => {
                    format!("{seat} gave no {noun} on {failed} of {parts} parts")
                }
                _ => format!("{seat} gave no {noun}"),
            };
            self.note_fault(DegradeKind::Degrade, *stage, seat, fault, &what, effect);
            status = Status::Partial;
        }
        match all.iter().flatten().any(|(_, answer)| answer.is_ok()) {
            false if status == Status::Partial => Status::Error,
            _ => status,
        }
    }

    pub(super) async fn begin(
        &self,
        stage: StageName,
        models: impl Iterator<Item = Alias>,
    ) -> Result<()> {
        self.launch(stage, Some(&self.wave_id(stage)))?;
        self.serve(models).await
    }

    /// Starts any server of `models` that is not running, because it is not shared or has died.
    pub(super) async fn serve(&self, models: impl Iterator<Item = Alias>) -> Result<()> {
        let providers = models.map(|alias| self.model(&alias).map(|model| &model.provider));
        // If this fails, the seats fail as unreachable, each with a degrade of its own.
        let _ = self
            .gateway
            .serve(&providers.collect::<Result<Vec<_>>>()?)
            .await;
        Ok(())
    }

    pub(super) fn finish(&self, status: Status) -> Result<()> {
        if !self.shares_servers.get() {
            self.gateway.stop_servers();
        }
        self.complete(status)
    }

    pub(super) async fn share_servers(&self) -> Result<()> {
        let models = &self.context.plan.models;
        let providers: Vec<_> = models.values().map(|model| &model.provider).collect();
        match self.gateway.serve(&providers).await {
            Ok(None) => Ok(()),
            Ok(Some(go_pid)) => self.save(|manifest| {
                manifest.shared_server = Some(SharedServer {
                    acquired: true,
                    at: now(),
                    go_pid,
                    models: models.len(),
                });
            }),
            Err(error) => {
                self.shares_servers.set(false);
                let error = belay_records::internal::text::one_line(
                    &self.context.subject.redact(&error),
                    600,
                );
                self.degrade(
                    Channel::SharedServerUnavailable,
                    [
                        "no server could be shared by the whole round",
                        &error,
                        "one is tried for each stage",
                        "Run the provider's `serve` command by hand, and compare its port with `base_url`.",
                    ],
                );
                self.save(|manifest| {
                    manifest.shared_server_unavailable =
                        Some(ServerUnavailable { error, at: now() })
                })
            }
        }
    }
}

fn usable<R: Reply>(reply: R) -> Answer<R> {
    reply.fault().map_or(Ok(reply), Err)
}

/// Splits `part` if `answer` says that it was too large, and it can be made smaller.
pub(super) fn halves<'a, R>(part: &Part<'a>, answer: &Answer<R>) -> Option<Vec<Part<'a>>> {
    let is_too_large = answer
        .as_ref()
        .is_err_and(|fault| fault.kind == FaultKind::TooLarge);
    let halves = is_too_large.then(|| part.split((part.weight() * 11 / 20).max(MIN_PART_TOKENS)));
    halves.filter(|halves| halves.len() > 1)
}
