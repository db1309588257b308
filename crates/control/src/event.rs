//! What `drive` reports as it goes.

use belay_kernel::Bounds;
use belay_records::internal::control::Act;

use crate::history::JobReport;
use crate::{Error, ItemName, Row};

/// A progress report from [`drive`].
pub enum Event<'a> {
    Began(&'a Row),
    Ran(&'a ItemName, &'a JobReport),
    /// `land` begins an act.
    Acting(&'a ItemName, Act),
    /// An act was done, with a message about its outcome.
    Acted(&'a ItemName, &'a str),
    /// The item will move by itself later, after a rate limit or when a job ends.
    Waiting(&'a Row, &'a Bounds),
    /// Under `--watch`, the item has come to wait for a person.
    NeedsPerson(&'a Row, &'a Bounds),
    /// A team worker cannot reach its team, and keeps trying.
    CutOff(&'a Error),
}
