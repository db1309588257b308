//! Checked names and ids.

use belay_records::internal::is_word;
use belay_records::{Digest, checked_names, codes};

checked_names! {
    /// The name of a provider, preset, pack, lens, slot, stage or tag.
    pub struct Name: "name" = |text: &str| is_word(64, "-_.")(text) && !text.starts_with('.'),
        "use up to 64 letters, digits and -_.";
    /// A model's name: a key of `[models]` in the configuration, or `PROVIDER/ID`.
    pub struct Alias: "model name" = is_word(150, "-_./:@+~"),
        "use a name from [models], or PROVIDER/ID";
    /// A seat's name: its model's alias, with `#N` added if the model has several seats.
    pub struct SeatId: "seat" = is_word(160, "-_./:@+~#"), "use a model's name";
    pub struct RoundId: "review id" = |text| is_hex(text, 8),
        "use the 8 hex digits that `belay log` shows";
    /// A finding's name within one round, such as `B2`.
    pub struct Label: "finding label" = is_word(8, ""), "use a letter and a number";
    /// A finding's permanent id, which stays the same across rounds.
    pub struct FindingId: "finding id" =
        |text: &str| text.strip_prefix("f_").is_some_and(|hex| is_hex(hex, 8)),
        "use f_ and 8 hex digits";
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
}

impl Name {
    /// The stage of a review of the run's change.
    pub fn code() -> Self {
        Self::built_in("code")
    }

    /// The stage that a round counts as, unless one is named.
    pub fn usual_stage(kind: crate::SubjectKind) -> Self {
        match kind {
            crate::SubjectKind::Change => Self::code(),
            file => Self::built_in(file.as_str()),
        }
    }

    pub(crate) fn built_in(name: &'static str) -> Self {
        Self(name.to_owned())
    }
}

impl From<&Name> for Alias {
    fn from(name: &Name) -> Self {
        Self(name.0.clone())
    }
}

impl SeatId {
    pub(crate) fn new(alias: &Alias, repeat: Option<usize>) -> Self {
        Self(repeat.map_or_else(|| alias.0.clone(), |number| format!("{alias}#{number}")))
    }

    pub fn alias(&self) -> Alias {
        Alias(self.0.split('#').next().unwrap_or_default().to_owned())
    }
}

impl RoundId {
    pub(crate) fn random() -> Self {
        Self(format!("{:08x}", fastrand::u32(..)))
    }

    /// A sort key for a shuffle that is the same whenever this round is resumed, in any release.
    pub(crate) fn shuffle_key(&self, name: &str) -> Digest {
        Digest::of(format!("{self} {name}").as_bytes())
    }
}

impl Label {
    /// The label letter for findings from an earlier round. No bench is large enough to use it.
    pub(crate) const EARLIER: char = 'P';

    /// Makes a label such as `B2`. `index` counts from 0.
    pub(crate) fn new(letter: char, index: usize) -> Self {
        Self(format!("{letter}{}", index + 1))
    }

    /// A sort key that puts `A2` before `A10`.
    pub(crate) fn order(&self) -> (Option<char>, usize, &str) {
        (self.0.chars().next(), self.0.len(), &self.0)
    }
}

impl FindingId {
    pub(crate) fn new(round: &RoundId, label: &Label) -> Self {
        Self(format!("f_{:.8}", round.shuffle_key(label.as_str())))
    }

    pub(crate) fn of_text(text: &str) -> Self {
        Self(format!("f_{:.8}", Digest::of(text.as_bytes())))
    }
}

codes! {
    /// What is reviewed: the run's change, a diff from elsewhere, or a document.
    pub enum SubjectKind: "subject" {
        /// The run's change.
        Change = "change",
        Diff = "diff",
        Document = "document",
    }
}
