//! Who reviewed in a round, and whether that is who a repository asks for.

use std::fmt;

use belay_records::internal::text::list;
use serde::{Deserialize, Serialize};

use crate::{Alias, Choices, Library, Name};

/// Who sat in a round, and how they were briefed. A bundle carries it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Panel {
    pub seats: Vec<PanelSeat>,
    /// The members of the preset that could not be used.
    pub dropped: Vec<Alias>,
    pub chair: Alias,
    pub debate: bool,
    pub preset: Option<Name>,
    pub pack: Option<String>,
    pub template: Option<String>,
    /// True if the template or its variables were not those of the repository's `[review]`.
    pub custom_briefing: bool,
}

/// One seat of a [`Panel`], and whether it gave a complete review.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PanelSeat {
    pub model: Alias,
    /// The model id and provider that `model` stood for, such as `qwen at local`.
    pub id: Option<String>,
    pub lens: Option<Name>,
    pub critic: bool,
    pub reviewed: bool,
}

impl fmt::Display for Panel {
    /// Writes, for example, `a, b (security), c (no review)`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seats = self.seats.iter().map(|seat| match &seat.lens {
            _ if !seat.reviewed => format!("{} (no review)", seat.model),
            Some(lens) => format!("{} ({lens})", seat.model),
            None => seat.model.to_string(),
        });
        let dropped = self.dropped.iter();
        let dropped = dropped.map(|model| format!("{model} (did not sit)"));
        f.write_str(&Vec::from_iter(seats.chain(dropped)).join(", "))
    }
}

/// What a repository's settings require of a [`Panel`]. Anything that they omit is allowed.
#[derive(Debug, Clone)]
pub struct RequiredPanel {
    choices: Choices,
    pack: Option<Name>,
    /// The required models. `None` if no bench is named, or only a preset that each user defines.
    members: Option<Vec<Alias>>,
}

impl RequiredPanel {
    /// Reads the requirement from the repository's `[review]`, overridden by `pack` if given.
    pub fn new(repository: &Library, pack: Option<&Name>) -> Self {
        let choices = match pack.map(|name| repository.packs.get(name)) {
            None => repository.defaults.clone(),
            Some(Some(pack)) => pack.clone().over(&repository.defaults),
            // The pack is defined by each user, and can override anything.
            Some(None) => Choices::default(),
        };
        let preset = || repository.councils.get(choices.council.as_ref()?).cloned();
        Self {
            members: choices.models.clone().or_else(preset),
            pack: pack.cloned(),
            choices,
        }
    }

    /// How `panel` differs from what is required, if it does.
    pub fn shortfall(&self, panel: &Panel) -> Option<String> {
        self.other_bench(panel)
            .or_else(|| self.missing_review(panel))
            .or_else(|| self.other_roles(panel))
            .or_else(|| self.other_briefing(panel))
    }

    /// Describes a wrong bench. Extra seats are wrong too, since they can outvote the named ones.
    fn other_bench(&self, panel: &Panel) -> Option<String> {
        let seated = panel.seats.iter().map(|seat| &seat.model);
        let called = Vec::from_iter(seated.chain(&panel.dropped));
        let required = match (&self.members, &self.choices.council) {
            (Some(members), _) if sorted(members) != sorted(called.clone()) => list(members),
            (None, Some(preset)) if panel.preset.as_ref() != Some(preset) => {
                format!("the preset {preset}")
            }
            _ => return None,
        };
        Some(format!("its bench was {}, not {required}", list(&called)))
    }

    /// Describes the required `models` that gave no review. A preset may lose a member: the round
    /// is then WARN at best, and `require` decides.
    fn missing_review(&self, panel: &Panel) -> Option<String> {
        let silent = panel.seats.iter().filter(|seat| !seat.reviewed);
        let missing = Vec::from_iter(silent.map(|seat| &seat.model).chain(&panel.dropped));
        (self.choices.models.is_some() && !missing.is_empty())
            .then(|| format!("{} gave no review", list(&missing)))
    }

    fn other_roles(&self, panel: &Panel) -> Option<String> {
        let choices = &self.choices;
        let is_critic = |critic: &Alias| {
            let mut seats = panel.seats.iter();
            seats.any(|seat| seat.critic && seat.model == *critic)
        };
        if let Some(chair) = choices.chair.as_ref().filter(|it| **it != panel.chair) {
            Some(format!("its chair was {}, not {chair}", panel.chair))
        } else if let Some(critic) = choices.critic.as_ref().filter(|it| !is_critic(it)) {
            Some(format!("{critic} was not its critic"))
        } else if choices.debate == Some(true) && !panel.debate {
            Some("it had no debate".to_owned())
        } else if !self.has_lenses_of(panel) {
            Some(match &choices.lenses {
                Some(lenses) => format!("its lenses were not {}", list(lenses)),
                None => "it had lenses of its own".to_owned(),
            })
        } else {
            None
        }
    }

    fn has_lenses_of(&self, panel: &Panel) -> bool {
        let given = || panel.seats.iter().filter_map(|seat| seat.lens.as_ref());
        match (&self.choices.lenses, &self.members) {
            (None, _) => !self.choices.names_bench() || given().next().is_none(),
            (Some(lenses), None) => sorted(lenses) == sorted(given()),
            (Some(lenses), Some(members)) => {
                let present = members.iter().zip(lenses);
                let present = present.filter(|(model, _)| !panel.dropped.contains(model));
                let seats = panel.seats.iter();
                sorted(present.map(|(model, lens)| (model, Some(lens))))
                    == sorted(seats.map(|seat| (&seat.model, seat.lens.as_ref())))
            }
        }
    }

    fn other_briefing(&self, panel: &Panel) -> Option<String> {
        let is_fixed = self.choices.names_bench() || self.choices.template.is_some();
        let is_as_named = match &self.pack {
            Some(pack) => {
                panel.pack.as_deref() == Some(pack.as_str())
                    && panel.template == self.choices.template
            }
            None => !panel.custom_briefing,
        };
        (is_fixed && !is_as_named).then(|| "it had a briefing of its own".to_owned())
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}
