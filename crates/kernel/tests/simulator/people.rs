//! What people do, asked or not, and what happens to an item from outside.

use belay_records::internal::control::{Choice, Concern, Evidence, Reason};

use crate::subject::{Content, Spent, Trouble};
use crate::world::World;

const TROUBLES: [Trouble; 7] = [
    Trouble::Gate,
    Trouble::Recording,
    Trouble::Operation,
    Trouble::Unreadable,
    Trouble::ReviewUnreadable,
    Trouble::SetAside,
    Trouble::Missing,
];

impl World {
    pub fn meddle(&mut self) {
        let dice = &mut self.dice;
        let index = dice.below(self.subjects.len() as u32) as usize;
        let subject = &mut self.subjects[index];
        if subject.has_own_agent && dice.percent(60) {
            subject.edit_by_hand(dice);
            subject.has_own_agent = false;
            subject.is_interrupted = dice.percent(50);
            subject.is_unfinished = subject.is_interrupted;
        }
        match dice.below(60) {
            0 => subject.is_held = true,
            1 => self.paused = dice.pick(&[Some(true), None]),
            2..=4 => subject.trouble = Some(dice.pick(&TROUBLES)),
            5..=7 => {
                subject.edit_by_hand(dice);
                subject.is_unfinished &= !std::mem::take(&mut subject.is_interrupted);
            }
            8..=10 => subject.is_handed_over = true,
            11..=15 => subject.has_own_agent |= !subject.is_handed_over && subject.job.is_none(),
            16..=18 | 20..=23 => self.move_base(),
            24..=26 | 32..=36 if subject.is_handed_over => {
                (subject.requests, subject.has_declined) = (subject.requests + 1, false);
                subject.acts.clear();
                self.renew(index);
            }
            27..=31
                if !subject.is_task
                    && subject.is_committed()
                    && subject.job.is_none()
                    && subject.base != self.base =>
            {
                subject.merge(self.base)
            }
            19 => self.restart(),
            _ => {}
        }
    }

    /// A job that has yet to end belongs to the new allowance.
    fn renew(&mut self, index: usize) {
        let subject = &mut self.subjects[index];
        let open = subject
            .open_run
            .as_ref()
            .map(|run| &self.records[run.position]);
        subject.spent = Spent {
            runs: u32::from(open.is_some()),
            quarter_dollars: open
                .and_then(|run| run.cost_usd)
                .map_or(0, |cost| (cost * 4.0) as u32),
            ..Spent::default()
        };
        subject.renewed_after = Some(subject.runs - subject.spent.runs);
    }

    /// Does what the choice says, and no more.
    pub fn answer(&mut self, index: usize, reason: Reason, choice: Choice) {
        let subject = &mut self.subjects[index];
        subject.acts.clear();
        match (choice, reason) {
            (Choice::Close, _) => subject.is_closed = true,
            (Choice::EndHold, _) => subject.is_held = false,
            (Choice::EndPause, _) => self.paused = Some(false),
            (Choice::Admit, _) => subject.is_handed_over = true,
            (Choice::RenewAllowance, _) => self.renew(index),
            (Choice::Approve, Reason::ProtectedPath) => {
                subject.approvals.push(Concern::ProtectedPaths)
            }
            (Choice::Approve, Reason::RevisionDeclined) => {
                (subject.requests_done, subject.has_declined) = (subject.requests, false)
            }
            (Choice::Approve, Reason::TestsLost) => subject.approvals.push(Concern::LostTests),
            (Choice::Approve, Reason::TooLarge) => subject.approvals.push(Concern::Size),
            (Choice::Approve, _) => subject.approvals.push(Concern::Review),
            (Choice::SplitTheChange, _) => subject.edit(Content {
                lines: 20,
                ..subject.content
            }),
            (Choice::FixTheSource, Reason::NoEvidence) => subject.checks.push(Evidence::Missing),
            (Choice::FixTheSource, Reason::CheckSkipped | Reason::CheckUnreadable) => {
                subject.checks.fill(Evidence::Missing)
            }
            (Choice::FixTheSource, Reason::IntentUndeclared) => self.restore_lifecycle(),
            (Choice::FixTheSource, Reason::EnvironmentFault) => self.restart(),
            (Choice::FixTheSource | Choice::ResolveGate, _) => subject.trouble = None,
            _ => panic!("nobody can {choice} a local run"),
        }
    }
}
