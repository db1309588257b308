//! Finding the step that a [`StepRef`] names.

use belay_store::{Mark, Run};

use crate::repo::Repo;
use crate::step::Step;
use crate::step_ref::TurnNumber;
use crate::step_ref::{SHORTEST_PREFIX, StepRef};
use crate::turns;
use crate::{Error, Result, current, steps};

/// Whether the current run has the step that `step` names.
pub fn has_step(repo: &Repo, step: &StepRef) -> bool {
    current::current_run(repo).is_ok_and(|run| resolve(repo, &run, step).is_ok())
}

pub fn resolve(repo: &Repo, run: &Run, step: &StepRef) -> Result<Step> {
    let found = match step {
        StepRef::Last => Some(steps::last_step(repo, run)?),
        StepRef::LastGreen => {
            let green = steps::last_marked(repo, run, Mark::Green)?;
            Some(green.ok_or_else(|| Error::NeverGreen(run.slug.clone()))?)
        }
        StepRef::BeforeRewind => {
            let before = steps::last_marked(repo, run, Mark::BeforeRestore)?;
            Some(before.ok_or_else(|| Error::NeverRestored(run.slug.clone()))?)
        }
        StepRef::Named(text) => match turn_named(repo, run, step)? {
            Some(turn) => Some(steps::numbered(
                repo,
                run,
                turns::numbered(repo, run, turn)?.end(),
            )?),
            None => step_named(repo, run, text)?,
        },
    };
    match found {
        Some(step) => Ok(step),
        None => Err(Error::UnknownStep {
            run: run.slug.clone(),
            step: step.to_string(),
            last: steps::last_step(repo, run)?.number,
        }),
    }
}

/// The turn that `name` spells, unless a checkpoint was given that very id.
pub fn turn_named(repo: &Repo, run: &Run, name: &StepRef) -> Result<Option<TurnNumber>> {
    let text = name.to_string();
    let Some(turn) = TurnNumber::parse(&text) else {
        return Ok(None);
    };
    let steps = repo.store().steps_by_id::<Step>(run.id, &text)?;
    Ok(steps
        .iter()
        .all(|step| step.checkpoint.id.as_str() != text)
        .then_some(turn))
}

fn step_named(repo: &Repo, run: &Run, text: &str) -> Result<Option<Step>> {
    let number = text.parse().ok();
    if let Some(number) = number
        && let Some(step) = repo.store().step(run.id, number)?
    {
        return Ok(Some(step));
    }
    let mut matches = repo.store().steps_by_id::<Step>(run.id, text)?.into_iter();
    match (matches.next(), matches.next()) {
        (Some(step), _) if step.checkpoint.id.as_str() == text => Ok(Some(step)),
        _ if number.is_some() && text.len() < SHORTEST_PREFIX => Ok(None),
        (Some(_), Some(_)) => Err(Error::AmbiguousStep(text.to_owned())),
        (step, _) => Ok(step),
    }
}
