//! Plans a round: decides its models, options and briefing before anything is spent.

pub(crate) mod bench;
mod builtin;
pub(crate) mod resolve;
pub(crate) mod template;

use std::collections::BTreeMap;
use std::path::Path;

use belay_records::internal::Timeout;
use belay_records::internal::text::list;
use belay_records::{Digest, canonical_digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::bench::Bench;
pub use self::bench::{Dropped, Seat};
pub use self::resolve::Model;
use self::resolve::{CatalogueEntry, Resolver};
pub(crate) use self::template::fill;
use crate::{
    Alias, Choices, Error, HostError, Library, Name, Record, Result, Roster, RoundId, Usd,
};

/// The inputs from which a [`Plan`] is made.
pub struct Request<'a> {
    pub flags: Choices,
    pub pack: Option<Name>,
    pub roster: &'a Roster,
    pub repository: &'a Library,
    pub user: &'a Library,
    /// Values for the template slots that Belay fills. They are untrusted text.
    pub facts: BTreeMap<&'static str, String>,
    /// The models' past results, with the best first.
    pub ledger: &'a [Record],
    /// The folder for providers' catalogues.
    pub cache: Option<&'a Path>,
}

/// The models, options and briefing of one round.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub id: RoundId,
    pub created_at: Timestamp,
    pub seats: Vec<Seat>,
    pub chair: Alias,
    /// The models that may replace the chair, in the order of the ledger.
    pub(crate) substitutes: Vec<Alias>,
    pub(crate) models: BTreeMap<Alias, Model>,
    pub(crate) dropped: Vec<Dropped>,
    pub(crate) options: Options,
    pub(crate) pack: Option<Named>,
    pub(crate) template: Option<Named>,
    /// The filled template.
    pub briefing: Option<String>,
    /// A briefing that the change under review adds or alters. It is sent as data.
    #[serde(default)]
    pub proposed_briefing: Option<String>,
    /// True if the template or its variables are not those of the repository's `[review]`.
    #[serde(default)]
    pub(crate) has_custom_briefing: bool,
    pub(crate) tag: Option<Name>,
    /// The models that the user neither named nor configured, and so must agree to. Each maps to
    /// its host or program.
    #[serde(skip)]
    pub offered: BTreeMap<Alias, String>,
}

/// The options of a round that its manifest records.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    pub council: Option<Name>,
    pub debate: bool,
    pub max_cost: Option<Usd>,
    pub timeout: Option<Timeout>,
}

/// The name and content hash of a pack or template.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    pub hash: Digest,
}

impl Plan {
    pub fn new(request: &Request<'_>) -> Result<Self> {
        let pack = request.pack()?;
        let choices = request.choices(pack);
        let (template, briefing) = request.briefing(&choices)?.unzip();
        let mut resolver = Resolver {
            roster: request.roster,
            cache: request.cache,
            catalogues: BTreeMap::new(),
        };
        let mut bench = request
            .members(&choices)
            .and_then(|members| Bench::new(&members, &choices, &mut resolver));
        if let Err(Error::NoModel { is_configured, .. }) = &mut bench {
            *is_configured = choices.models.is_some()
                || choices.council.is_some()
                || !request.roster.models.is_empty();
        }
        let Bench {
            seats,
            mut models,
            dropped,
        } = bench?;

        if let Some(chair) = choices
            .chair
            .as_ref()
            .filter(|chair| !models.contains_key(chair))
        {
            let model = resolver.resolve(chair, CatalogueEntry::Optional);
            let refuse = |why: resolve::Unusable| {
                Error::no_model(format!("{chair} cannot chair: {}", why.cause), why.hint)
            };
            models.insert(chair.clone(), model.map_err(refuse)?);
        }
        let offered = models.iter().filter(|(alias, _)| !request.is_chosen(alias));
        let offered = offered
            .map(|(alias, model)| (alias.clone(), request.roster.location_of(model)))
            .collect();
        let unseated = request.unseated_models(&models, &dropped, &mut resolver);
        let substitutes = request.ledger.iter().map(|record| record.model.clone());
        let substitutes: Vec<_> = substitutes
            .filter(|alias| models.contains_key(alias) || unseated.contains_key(alias))
            .collect();
        let by_preference = (substitutes
            .iter()
            .filter(|alias| unseated.contains_key(alias)))
        .chain(unseated.keys())
        .chain(&substitutes)
        .chain(seats.iter().map(|seat| &seat.alias));
        let chair = choices.chair.iter().chain(by_preference).next().cloned();
        let chair = chair.unwrap_or_else(|| seats[0].alias.clone());
        models.extend(
            unseated
                .into_iter()
                .filter(|(alias, _)| *alias == chair || substitutes.contains(alias)),
        );

        let has_custom_briefing = request.has_custom_briefing(&choices);
        let hash = pack
            .map(canonical_digest)
            .transpose()
            .map_err(HostError::from)?;
        Ok(Self {
            id: RoundId::random(),
            created_at: crate::clock::now(),
            seats,
            chair,
            substitutes,
            models,
            dropped,
            options: Options {
                council: choices.council,
                debate: choices.debate.unwrap_or_default(),
                max_cost: choices.max_cost,
                timeout: choices.timeout,
            },
            pack: request.pack.as_ref().zip(hash).map(|(name, hash)| Named {
                name: name.to_string(),
                hash,
            }),
            template,
            briefing,
            proposed_briefing: None,
            has_custom_briefing,
            tag: choices.tag,
            offered,
        })
    }

    /// Uses the briefing of `base`, so that a change cannot instruct its own reviewers. `base` is
    /// the same request, with the repository's settings as they were before the change.
    pub fn brief_as(&mut self, base: &Request<'_>) {
        let choices = base.choices(base.pack().ok().flatten());
        let (template, briefing) = base.briefing(&choices).ok().flatten().unzip();
        if briefing != self.briefing {
            self.proposed_briefing = std::mem::replace(&mut self.briefing, briefing);
            self.template = self.template.take().or(template);
        }
    }

    /// Lowers the cost ceiling to `ceiling`. If there was none and some model has no price, none is
    /// set, since a ceiling that cannot limit a model degrades the round.
    pub fn lower_ceiling(&mut self, ceiling: Usd) {
        let before = self.options.max_cost;
        self.options.max_cost = Some(before.map_or(ceiling, |before| before.min(ceiling)));
        if before.is_none() && self.models.values().any(|model| model.price.is_none()) {
            self.options.max_cost = None;
        }
    }

    /// The seats' and the chair's models for which no cost can be reserved under the ceiling.
    pub fn unpriced_under_ceiling(&self) -> Vec<&Alias> {
        if self.options.max_cost.is_none() {
            return Vec::new();
        }
        let is_called = |alias: &Alias| {
            *alias == self.chair || self.seats.iter().any(|seat| seat.alias == *alias)
        };
        let models = self.models.iter();
        let unpriced = models.filter(|(alias, model)| model.price.is_none() && is_called(alias));
        unpriced.map(|(alias, _)| alias).collect()
    }

    /// The model's id and provider, such as `qwen at local`.
    pub(crate) fn describe(&self, alias: &Alias) -> String {
        self.models
            .get(alias)
            .map_or_else(|| alias.to_string(), Model::describe)
    }
}

impl Request<'_> {
    fn pack(&self) -> Result<Option<&Choices>> {
        let name = self.pack.as_ref();
        name.map(|name| self.find("pack", name, |library| &library.packs))
            .transpose()
    }

    fn choices(&self, pack: Option<&Choices>) -> Choices {
        let layers = pack
            .into_iter()
            .chain([&self.repository.defaults, &self.user.defaults]);
        let mut choices = layers.fold(self.flags.clone(), Choices::over);
        // It is the user's money, so a repository can lower their ceiling but not raise it.
        let is_own_pack = self
            .pack
            .as_ref()
            .is_some_and(|name| !self.repository.packs.contains_key(name));
        let own = self
            .flags
            .max_cost
            .or(pack.filter(|_| is_own_pack).and_then(|pack| pack.max_cost));
        choices.max_cost = [choices.max_cost, own.or(self.user.defaults.max_cost)]
            .into_iter()
            .flatten()
            .min();
        choices
    }

    /// The repository's entry called `name`, else the user's.
    fn find<'a, K: Ord + std::fmt::Display + 'a, V>(
        &'a self,
        what: &str,
        name: &K,
        table: fn(&'a Library) -> &'a BTreeMap<K, V>,
    ) -> Result<&'a V> {
        let tables = [self.repository, self.user].map(table);
        tables
            .iter()
            .find_map(|table| table.get(name))
            .ok_or_else(|| {
                let names: Vec<_> = tables.iter().flat_map(|table| table.keys()).collect();
                let declare = format!(
                    "declare it under [{what}s] in belay.toml or ~/.config/belay/config.toml."
                );
                let hint = if names.is_empty() {
                    format!("There is none yet: {declare}")
                } else {
                    format!("Use one of {}, or {declare}", list(&names))
                };
                let cause = format!("there is no {what} called {name}");
                Error::UnknownPreset { cause, hint }
            })
    }

    fn briefing(&self, choices: &Choices) -> Result<Option<(Named, String)>> {
        let Some(name) = &choices.template else {
            return Ok(None);
        };
        let text = self.find("template", name, |library| &library.templates)?;
        if text.trim().is_empty() {
            let hint = "Write in it what the reviewers should look for, or name no template.";
            return Err(Error::request(
                format!("the template {name} is empty"),
                hint,
            ));
        }
        let value_of = |slot: &str| {
            let given = choices.vars.get(&slot.parse().ok()?).cloned();
            // Quoted, so that it cannot pose as more of the briefing.
            given.or_else(|| {
                Some(serde_json::Value::from(self.facts.get(slot)?.as_str()).to_string())
            })
        };
        let briefing = fill(text, value_of).map_err(|slots| {
            let flags: String = slots
                .iter()
                .map(|slot| format!(" --var {slot}=TEXT"))
                .collect();
            let cause = format!("the template {name} has nothing for {}", list(&slots));
            Error::request(cause, format!("Fill every slot:{flags}"))
        })?;
        let name = name.clone();
        let hash = Digest::of(text.as_bytes());
        Ok(Some((Named { name, hash }, briefing)))
    }

    /// Whether the template, or a slot that the repository or Belay fills, was overridden.
    fn has_custom_briefing(&self, choices: &Choices) -> bool {
        let named = &self.repository.defaults;
        let overrides = |(slot, text): (&Name, &String)| match named.vars.get(slot) {
            Some(named) => named != text,
            None => self.facts.contains_key(slot.as_str()),
        };
        choices.template != named.template
            || choices.template.is_some() && choices.vars.iter().any(overrides)
    }

    fn members(&self, choices: &Choices) -> Result<Vec<Alias>> {
        let members = match (&choices.models, &choices.council) {
            (Some(_), Some(_)) => {
                return Err(Error::request(
                    "`models` and `council` both name the bench",
                    "Keep one of them.",
                ));
            }
            (Some(models), None) => return Ok(models.clone()),
            (None, Some(name)) => {
                return self
                    .find("council", name, |library| &library.councils)
                    .cloned();
            }
            (None, None) if self.roster.models.is_empty() => self.roster.usable_built_ins(),
            (None, None) => self.roster.models.keys().cloned().collect(),
        };
        if members.is_empty() {
            let programs = belay_agents::HeadlessAgent::ALL
                .map(|agent| agent.profile().program)
                .join(", ");
            return Err(Error::no_model(
                "no model is configured, no agent is on PATH, and no provider's key is set",
                format!(
                    "Install one of {programs}; or set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY; or declare [providers] and [models] in ~/.config/belay/config.toml."
                ),
            ));
        }
        // A chair that was named judges the bench from outside, if enough are left without it.
        let others: Vec<_> = members
            .iter()
            .filter(|alias| choices.chair.as_ref() != Some(alias))
            .cloned()
            .collect();
        Ok(if others.len() >= 2 { others } else { members })
    }

    /// Whether the user chose this model, rather than a repository or a search of PATH.
    fn is_chosen(&self, alias: &Alias) -> bool {
        let names = |choices: &Choices| {
            choices
                .models
                .iter()
                .flatten()
                .chain(&choices.chair)
                .any(|named| named == alias)
        };
        self.roster.declares(alias)
            || [&self.flags, &self.user.defaults]
                .into_iter()
                .chain(self.user.packs.values())
                .any(names)
            || self
                .user
                .councils
                .values()
                .flatten()
                .any(|named| named == alias)
    }

    /// The configured models without a seat that could chair. Only providers that get the change
    /// anyway count: a bench of local models must not have it sent elsewhere.
    fn unseated_models(
        &self,
        seated: &BTreeMap<Alias, Model>,
        dropped: &[Dropped],
        resolver: &mut Resolver<'_>,
    ) -> BTreeMap<Alias, Model> {
        let others = self.roster.models.iter().filter(|(alias, settings)| {
            !seated.contains_key(alias)
                && dropped.iter().all(|dropped| dropped.member != **alias)
                && seated
                    .values()
                    .any(|model| model.provider == settings.provider)
        });
        let usable = others.filter_map(|(alias, _)| {
            let model = resolver.resolve(alias, CatalogueEntry::Optional).ok()?;
            Some((alias.clone(), model))
        });
        usable.collect()
    }
}
