//! Assigns models to seats, and roles to the seats.

use std::collections::BTreeMap;

use belay_records::internal::text::{count, list};
use serde::{Deserialize, Serialize};

use super::resolve::{CatalogueEntry, Model, Resolver};
use crate::{Alias, Choices, Error, Name, Result, SeatId};

const SEAT_LIMIT: usize = 12;

/// One reviewer in a round: a model and its role.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub id: SeatId,
    pub alias: Alias,
    /// `seat`, `critic` or `lens:NAME`.
    pub role: String,
    pub lens: Option<Name>,
    /// The seat's place on the bench, counted from 1.
    pub position: usize,
}

impl Seat {
    pub(crate) fn is_critic(&self) -> bool {
        self.role == "critic"
    }
}

/// A member of a preset that could not be used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dropped {
    pub member: Alias,
    pub reason: String,
}

#[derive(Default)]
pub(super) struct Bench {
    pub seats: Vec<Seat>,
    pub models: BTreeMap<Alias, Model>,
    pub dropped: Vec<Dropped>,
}

impl Bench {
    /// Seats `members`. An unusable model is dropped from a preset, and is otherwise an error.
    pub fn new(members: &[Alias], choices: &Choices, resolver: &mut Resolver<'_>) -> Result<Self> {
        check_roles(members, choices)?;
        let mut bench = Self::default();
        let is_preset = choices.council.is_some();
        let entry = if is_preset {
            CatalogueEntry::Required
        } else {
            CatalogueEntry::Optional
        };
        for (index, alias) in members.iter().enumerate() {
            match resolver.resolve(alias, entry) {
                Ok(model) => {
                    bench.models.insert(alias.clone(), model);
                    bench.seat(members, index, choices);
                }
                Err(why) if is_preset && choices.critic.as_ref() != Some(alias) => {
                    let member = alias.clone();
                    let reason = why.cause;
                    bench.dropped.push(Dropped { member, reason });
                }
                Err(why) => {
                    return Err(Error::no_model(
                        format!("{alias} cannot sit: {}", why.cause),
                        why.hint,
                    ));
                }
            }
        }
        bench.require_two()?;
        Ok(bench)
    }

    fn seat(&mut self, members: &[Alias], index: usize, choices: &Choices) {
        let alias = &members[index];
        let times = |members: &[Alias]| members.iter().filter(|other| *other == alias).count();
        let occurrence = times(&members[..=index]);
        let lens = choices.lenses.as_ref().and_then(|lenses| lenses.get(index));
        self.seats.push(Seat {
            id: SeatId::new(alias, (times(members) > 1).then_some(occurrence)),
            alias: alias.clone(),
            role: match lens {
                Some(lens) => format!("lens:{lens}"),
                None if occurrence == 1 && choices.critic.as_ref() == Some(alias) => {
                    "critic".to_owned()
                }
                None => "seat".to_owned(),
            },
            lens: lens.cloned(),
            position: self.seats.len() + 1,
        });
    }

    fn require_two(&self) -> Result<()> {
        let dropped = self
            .dropped
            .iter()
            .map(|d| format!("; {} was dropped: {}", d.member, d.reason));
        let dropped: String = dropped.collect();
        match &self.seats[..] {
            [] => Err(Error::no_model(
                format!("no model is left to sit{dropped}"),
                "Name two or more with --models a,b.",
            )),
            [Seat { alias, .. }] => Err(Error::no_model(
                format!("a council needs at least two seats, and {alias} is the only one{dropped}"),
                format!("Add another model, or seat this one twice: --models {alias},{alias}"),
            )),
            _ => Ok(()),
        }
    }
}

fn check_roles(members: &[Alias], choices: &Choices) -> Result<()> {
    let seats = count(members.len(), "seat");
    let (cause, hint) = match (&choices.critic, &choices.lenses) {
        _ if members.len() > SEAT_LIMIT => (
            format!("the bench has {seats}, and the limit is {SEAT_LIMIT}"),
            "Name fewer with --models.",
        ),
        (Some(_), Some(_)) => (
            "lenses exclude a critic".to_owned(),
            "Give one or the other.",
        ),
        (Some(critic), None) if !members.contains(critic) => (
            format!(
                "the critic {critic} is not on the bench, which is {}",
                list(members)
            ),
            "Name one of those with --critic, or add the critic to --models.",
        ),
        (None, Some(lenses)) if lenses.len() != members.len() => (
            format!(
                "each seat needs one lens: the bench has {seats}, and the lenses are {}",
                list(lenses)
            ),
            "Give as many --lenses as models. A model may sit more than once.",
        ),
        _ => return Ok(()),
    };
    Err(Error::request(cause, hint))
}
