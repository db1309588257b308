//! Keeping the manifest up to date: stages, waves, degrades and heals.

use super::Round;
use crate::clock::now;
use crate::manifest::{BudgetRefusal, DeadLeg, Stage};
use crate::plan::resolve::Model;
use crate::{
    Alias, Channel, Degrade, DegradeKind, Error, Fault, FaultKind, Manifest, Result, SeatId,
    StageName, Status,
};

impl<G> Round<'_, G> {
    pub(super) fn model(&self, alias: &Alias) -> Result<&Model> {
        let missing = || {
            Error::no_model(
                format!("the round has no model called {alias}"),
                "Start a new round.",
            )
        };
        self.context.plan.models.get(alias).ok_or_else(missing)
    }

    /// Changes the manifest, and writes it with the cost so far.
    pub(super) fn save(&self, change: impl FnOnce(&mut Manifest)) -> Result<()> {
        let mut manifest = self.manifest.borrow_mut();
        let budget = self.budget.borrow();
        change(&mut manifest);
        let seats = self.context.plan.seats.iter();
        manifest.seat_usage = seats
            .map(|seat| (seat.id.clone(), budget.of_seat(&seat.id, StageName::Review)))
            .collect();
        manifest.chair_usage = (!manifest.chair_attempts.is_empty()).then(|| budget.of_chair());
        manifest.usage = budget.total();
        Ok(self.context.log.write_manifest(&manifest)?)
    }

    fn stage_before_resume(&self, name: StageName) -> Option<&Stage> {
        self.earlier
            .as_ref()?
            .stages
            .iter()
            .find(|stage| stage.name == name)
    }

    /// Records a wave, and its stage if that is new. Call it before sending any of the calls.
    pub(super) fn launch(&self, name: StageName, wave: Option<&str>) -> Result<()> {
        self.save(|manifest| {
            if manifest
                .stages
                .last()
                .is_none_or(|stage| stage.name != name)
            {
                manifest.stages.push(Stage {
                    name,
                    status: Status::Running,
                    started_at: self
                        .stage_before_resume(name)
                        .map_or_else(now, |stage| stage.started_at),
                    completed_at: None,
                    wave_id: wave.map(str::to_owned),
                    wave_ids: Vec::new(),
                });
            }
            if let Some((stage, wave)) = manifest.stages.last_mut().zip(wave)
                && !stage.wave_ids.iter().any(|known| known == wave)
            {
                stage.wave_ids.push(wave.to_owned());
            }
        })
    }

    /// Ends the present stage.
    pub(super) fn complete(&self, status: Status) -> Result<()> {
        self.save(|manifest| {
            if let Some(stage) = manifest.stages.last_mut() {
                let earlier = self
                    .stage_before_resume(stage.name)
                    .and_then(|stage| stage.completed_at);
                (stage.status, stage.completed_at) = (status, Some(earlier.unwrap_or_else(now)));
            }
        })
    }

    /// Records a stage that makes no call.
    pub(super) fn record_instant_stage(&self, name: StageName) -> Result<()> {
        self.launch(name, None)?;
        self.complete(Status::Complete)
    }

    /// Records a degrade. `texts` are what happened, why, its effect and the remedy.
    pub(super) fn degrade(&self, channel: Channel, texts: [&str; 4]) {
        self.add_degrade(DegradeKind::Degrade, channel, texts, None);
    }

    pub(super) fn add_degrade(
        &self,
        kind: DegradeKind,
        channel: Channel,
        texts: [&str; 4],
        data: Option<DeadLeg>,
    ) {
        let [what, why, effect, remedy] = texts.map(|text| self.context.subject.redact(text));
        let entry = Degrade {
            kind,
            channel,
            what,
            why,
            effect,
            remedy,
            data,
        };
        self.manifest.borrow_mut().degrades.push(entry);
    }

    /// Records a failed call: as a degrade, or as a heal if a later try succeeded.
    pub(super) fn note_fault(
        &self,
        kind: DegradeKind,
        stage: StageName,
        seat: &SeatId,
        fault: &Fault,
        what: &str,
        effect: &str,
    ) {
        let channel = match (fault.kind, stage) {
            (FaultKind::OverBudget, _) => Channel::BudgetRefusal,
            (_, StageName::Chair) => Channel::ChairFailed,
            _ => Channel::DeadLeg,
        };
        let why = format!("{} {fault}", self.context.plan.describe(&seat.alias()));
        let data = DeadLeg {
            seat: seat.clone(),
            stage,
            reason: fault.kind,
        };
        self.add_degrade(
            kind,
            channel,
            [what, &why, effect, fault.kind.remedy()],
            Some(data),
        );
    }

    pub(super) fn note_refusal(&self, wave: &str, seat: &SeatId, fault: &Fault) {
        let refusals = &mut self.manifest.borrow_mut().budget_refusals;
        match refusals.iter_mut().find(|refusal| refusal.wave_id == wave) {
            Some(refusal) if refusal.models.contains(seat) => {}
            Some(refusal) => refusal.models.push(seat.clone()),
            None => refusals.push(BudgetRefusal {
                wave_id: wave.to_owned(),
                models: vec![seat.clone()],
                reason: fault.detail.clone(),
                at: now(),
            }),
        }
    }
}
