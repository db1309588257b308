//! Reviews a change with a council of models. Internal to Belay: this interface can change in any
//! release.
//!
//! A *round* is one review. Its *bench* is the list of reviewing models, each in a *seat*. Every
//! seat reviews alone, then judges the others' findings. The votes make a [`Tally`], and a *chair*
//! model sums up. A *wave* is one stage's batch of calls, and a *leg* is one call.
//!
//! [`Plan::new`] plans a round without spending anything, and [`convene`] runs it. A round is a
//! function of its plan, its [`Dossier`] and the calls in its [`Log`], so running it again resumes
//! where it stopped.

mod budget;
mod clock;
mod error;
mod fault;
mod host;
mod ledger;
mod manifest;
mod money;
mod names;
mod panel;
mod plan;
mod prompt;
mod provider;
mod reply;
mod round;
mod settings;
mod subject;
mod tally;
mod verdict;

pub use error::{Error, HostError, Result};
pub use fault::{Fault, FaultKind};
pub use host::{Activity, Log, LogEntry, Observer};
pub use ledger::{Record, ledger};
pub use manifest::{
    Channel, Cost, Coverage, DebateOutcome, Degrade, DegradeKind, Manifest, StageName, Status,
    Usage,
};
pub use money::Usd;
pub use names::{Alias, FindingId, Label, Name, RoundId, SeatId, SubjectKind};
pub use panel::{Panel, PanelSeat, RequiredPanel};
pub use plan::bench::Seat;
pub use plan::{Plan, Request};
pub use provider::Providers;
pub use provider::command::last_lines;
pub use reply::{Action, Severity, Vote};
pub use round::{RoundContext, convene};
pub use settings::{Choices, Library, ModelSettings, Provider, Roster};
pub use subject::{Dossier, Earlier, File, Screened, Subject};
pub use tally::{Finding, Raised, SourceLine, Standing, Tally, Tier};
pub use verdict::{Counts, Objection, Ruling};
