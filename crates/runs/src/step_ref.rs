//! The ways to name a step.

use std::fmt;
use std::str::FromStr;

use belay_records::InvalidValue;
use belay_store::{Mark, Run};

use crate::{Error, Repo, Result, Step};

/// A mistyped number is unlikely to match an id prefix that is at least this long.
pub(crate) const SHORTEST_PREFIX: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StepRef {
    Last,
    LastGreen,
    BeforeRewind,
    /// A step number, or else a checkpoint id or its prefix.
    Named(String),
}

impl FromStr for StepRef {
    type Err = InvalidValue;

    fn from_str(text: &str) -> std::result::Result<Self, InvalidValue> {
        match text {
            "" => Err(InvalidValue::new(
                "step",
                "use a step number from `belay log`",
            )),
            "last" => Ok(Self::Last),
            "last-green" => Ok(Self::LastGreen),
            "before-rewind" => Ok(Self::BeforeRewind),
            _ => Ok(Self::Named(text.to_owned())),
        }
    }
}

impl From<u32> for StepRef {
    fn from(number: u32) -> Self {
        Self::Named(number.to_string())
    }
}

impl fmt::Display for StepRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Last => "last",
            Self::LastGreen => "last-green",
            Self::BeforeRewind => "before-rewind",
            Self::Named(text) => text,
        })
    }
}

/// `STEP` or `STEP..STEP`, with both ends included.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StepRange {
    pub first: StepRef,
    pub last: StepRef,
}

impl FromStr for StepRange {
    type Err = InvalidValue;

    fn from_str(text: &str) -> std::result::Result<Self, InvalidValue> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        let (first, last) = (first.parse()?, last.parse()?);
        Ok(Self { first, last })
    }
}

impl Repo {
    pub fn has_step(&self, step: &StepRef) -> bool {
        self.current_run()
            .is_ok_and(|run| self.resolve(&run, step).is_ok())
    }

    pub(crate) fn resolve(&self, run: &Run, step: &StepRef) -> Result<Step> {
        let found = match step {
            StepRef::Last => Some(self.last_step(run)?),
            StepRef::LastGreen => {
                let green = self.last_marked(run, Mark::Green)?;
                Some(green.ok_or_else(|| Error::NeverGreen(run.slug.clone()))?)
            }
            StepRef::BeforeRewind => {
                let before = self.last_marked(run, Mark::BeforeRestore)?;
                Some(before.ok_or_else(|| Error::NeverRestored(run.slug.clone()))?)
            }
            StepRef::Named(text) => self.step_named(run, text)?,
        };
        match found {
            Some(step) => Ok(step),
            None => Err(Error::UnknownStep {
                run: run.slug.clone(),
                step: step.to_string(),
                last: self.last_step(run)?.number,
            }),
        }
    }

    fn step_named(&self, run: &Run, text: &str) -> Result<Option<Step>> {
        let number = text.parse().ok();
        if let Some(number) = number
            && let Some(step) = self.store().step(run.id, number)?
        {
            return Ok(Some(step));
        }
        let mut matches = self.store().steps_by_id::<Step>(run.id, text)?.into_iter();
        match (matches.next(), matches.next()) {
            (Some(step), _) if step.checkpoint.id.as_str() == text => Ok(Some(step)),
            _ if number.is_some() && text.len() < SHORTEST_PREFIX => Ok(None),
            (Some(_), Some(_)) => Err(Error::AmbiguousStep(text.to_owned())),
            (step, _) => Ok(step),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz() {
        let dir = tempfile::tempdir().unwrap();
        let location = crate::Location {
            dir: dir.path().join("work"),
            run: None,
        };
        let repo = Repo::create_apart(&location, std::rc::Rc::new(())).unwrap();
        let take = |id: &str| {
            let id = id.parse().ok();
            repo.checkpoint(crate::NewCheckpoint {
                id,
                ..Default::default()
            })
            .unwrap()
            .run
        };
        let [_, run] = ["abcd-one", "abcd-two"].map(take);
        belay_fuzz::fuzz_text(3000, &["1", "last", "1..2", "abcd-o..last"], |text| {
            text.parse().is_ok_and(|StepRange { first, last }| {
                assert!(
                    [first.to_string(), format!("{first}..{last}")]
                        .iter()
                        .any(|typed| typed == text)
                );
                [first, last]
                    .iter()
                    .all(|step| match repo.resolve(&run, step) {
                        Err(error) => {
                            assert_eq!(error.code(), crate::ErrorCode::UnknownStep);
                            false
                        }
                        Ok(_) => true,
                    })
            })
        });
    }
}
