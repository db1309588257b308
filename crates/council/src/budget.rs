//! Enforces the cost ceiling. Each call reserves its worst-case cost until it has ended.

use std::collections::{BTreeSet, HashMap};

use crate::host::CallId;
use crate::money::Charge;
use crate::{Alias, LogEntry, SeatId, StageName, Usage, Usd};

pub(crate) struct Budget {
    ceiling: Option<Usd>,
    /// The amount reserved for calls that are waiting or under way.
    held: Usd,
    charges: Vec<(CallId, Charge)>,
    /// The worst-case costs of calls that started and have not ended. A killed call never ends.
    open: HashMap<CallId, Vec<Usd>>,
    /// What the calls that were cut off by a kill may have cost.
    lost: Usd,
}

impl Budget {
    /// Replays all of `log` first, or a new call could spend what an earlier one already has.
    pub fn new(ceiling: Option<Usd>, log: &[LogEntry]) -> Self {
        let mut budget = Self {
            ceiling,
            held: Usd::ZERO,
            charges: Vec::new(),
            open: HashMap::new(),
            lost: Usd::ZERO,
        };
        log.iter().for_each(|entry| budget.note(entry));
        budget.lost = budget.open.values().flatten().copied().sum();
        budget
    }

    pub fn note(&mut self, entry: &LogEntry) {
        match entry {
            LogEntry::Started { call, reserved } => {
                self.open.entry(call.clone()).or_default().push(*reserved);
            }
            LogEntry::Finished(finished) => {
                // A refusal was never started, so it settles no earlier start.
                if !finished.is_refusal() {
                    self.open.get_mut(&finished.call).and_then(Vec::pop);
                }
                let charge = finished.charge.map(|c| (finished.call.clone(), c));
                self.charges.extend(charge);
            }
        }
    }

    fn committed(&self) -> Usd {
        let spent: Usd = self.charges.iter().map(|(_, charge)| charge.at_most).sum();
        spent + self.lost + self.held
    }

    /// The amount left to spend, or `None` if there is no ceiling.
    pub fn left(&self) -> Option<Usd> {
        self.ceiling.map(|ceiling| ceiling - self.committed())
    }

    /// Reserves `amount`. If it does not fit, the error is the amount that is left.
    pub fn reserve(&mut self, amount: Usd) -> Result<(), Usd> {
        let committed = self.committed();
        match self.ceiling {
            Some(ceiling) if committed + amount > ceiling => Err(ceiling - committed),
            _ => {
                self.held = self.held + amount;
                Ok(())
            }
        }
    }

    /// Whether `amount` might fit once the calls that are under way have ended.
    pub fn may_fit_later(&self, amount: Usd) -> bool {
        self.held > Usd::ZERO && self.left().is_none_or(|left| amount <= left + self.held)
    }

    pub fn release(&mut self, amount: Usd) {
        self.held = self.held - amount;
    }

    pub fn total(&self) -> Usage {
        self.usage(|_| true)
    }

    /// The usage of `seat` as the chair if `stage` is the chair's, and otherwise as a reviewer.
    pub fn of_seat(&self, seat: &SeatId, stage: StageName) -> Usage {
        let is_chair = |stage| stage == StageName::Chair;
        self.usage(|call| call.seat == *seat && is_chair(call.stage) == is_chair(stage))
    }

    pub fn of_chair(&self) -> Usage {
        self.usage(|call| call.stage == StageName::Chair)
    }

    /// The models that a call reached.
    pub fn called_models(&self) -> BTreeSet<Alias> {
        self.charges
            .iter()
            .map(|(call, _)| call.seat.alias())
            .collect()
    }

    fn usage(&self, includes: impl Fn(&CallId) -> bool) -> Usage {
        let charges = self.charges.iter().filter(|(call, _)| includes(call));
        let open = self.open.iter().filter(|(call, _)| includes(call));
        Usage::of(
            charges.map(|(_, charge)| *charge),
            open.flat_map(|(_, amounts)| amounts).copied().sum(),
        )
    }
}

impl crate::host::Call {
    fn is_refusal(&self) -> bool {
        use crate::host::Outcome::Failed;
        matches!(&self.outcome, Failed(fault) if fault.kind == crate::FaultKind::OverBudget)
    }
}
