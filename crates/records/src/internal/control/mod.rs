//! The documents of the kernel, the feed and the roles.
//!
//! They hold codes, ids, paths, numbers and times, so that nothing an outsider writes can steer a
//! decision. The only prose is an effect's `body`, a finding's text and an item's title in the feed.

/// Like `codes!`, with a schema and a list of the variants.
macro_rules! control_codes {
    ($($(#[$meta:meta])* pub enum $name:ident: $what:literal {
        $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)+
    })+) => {$(
        $crate::codes! {
            $(#[$meta])* pub enum $name: $what { $($(#[$variant_meta])* $variant = $text,)+ }
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
        }

        schema_of!($name, $crate::internal::shape::one_of(Self::NAMES));
    )+};
}

macro_rules! schema_of {
    ($name:ident, $shape:expr) => {
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $shape.try_into().unwrap_or_default()
            }
        }
    };
}

mod decision;
mod effect;
mod envelope;
mod facts;
mod feed;
mod finding;
mod forge;
mod ids;
mod job;
mod lifecycle;
mod pass;
mod reason;
mod role;
mod rules;
mod view;

pub use decision::{Act, Actor, Admission, Attention, Decision, Directive, State};
pub use effect::{
    Applied, AppliedEffect, Effect, EffectState, EffectType, Permit, Refusal, Requested,
};
pub use envelope::{Class, Ignored, KINDS, Release, Tag};
pub use facts::{
    ActCount, Change, CheckFact, Concern, Diff, Evidence, Facts, ItemState, OpenFinding, Presence,
    ReviewFact, Worker,
};
pub use feed::{Choice, Feed, Question, QuestionRow, Rule};
pub use finding::{
    Category, Finding, Location, NewFinding, Severity, Source, SourceKind, Surface, SurfaceType,
};
pub use forge::{ForgeFacts, ForgeKind, Gap, MergeMethod, StatusState};
pub use ids::{ContentId, Item, JobId, PassId, Path, RoleName, Time, Token, Url};
pub use job::{Ending, Fault, JobRecord, JobStatus, Outcome, RoleResult, Task};
pub use lifecycle::{Bound, Lifecycle, Transition, Work};
pub use pass::{ConfigRef, Context, Judged, Pass, Read, ReadKind};
pub use reason::Reason;
pub use role::{Intent, IntentSpec, Lens, Role, RoleKind, Scope, Tier};
pub use rules::BrokenRule;
pub(crate) use rules::broken_rules;
pub use view::{Attempts, DecisionRequired, Untrusted, ViewItem, ViewItems, ViewMeta};
