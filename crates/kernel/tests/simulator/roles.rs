//! What authors, reviewers and checks do.

use belay_records::Verdict;
use belay_records::internal::control::{Evidence, Fault, Intent};

use crate::dice::Dice;
use crate::subject::{Cast, Content, Effect, Review, Subject};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Temper {
    #[default]
    Fixes,
    NeverFixes,
    ChangesNothing,
    TouchesProtected,
    Bloats,
    Undoes,
}

impl Temper {
    pub fn any(dice: &mut Dice) -> Self {
        let unusual = [
            Self::NeverFixes,
            Self::NeverFixes,
            Self::ChangesNothing,
            Self::TouchesProtected,
            Self::Bloats,
            Self::Undoes,
        ];
        if dice.percent(55) {
            Self::Fixes
        } else {
            dice.pick(&unusual)
        }
    }
}

pub fn author(
    subject: &mut Subject,
    intent: Intent,
    dice: &mut Dice,
) -> Result<Vec<Effect>, Fault> {
    let before = subject.content;
    let mut after = Content {
        lines: before.lines + 5,
        ..before
    };
    if intent == Intent::Implement {
        (after.fails_checks, after.has_defect) = (dice.percent(40), dice.percent(50));
    } else if intent == Intent::ResolveConflicts {
        if subject.temper == Temper::NeverFixes {
            return Err(Fault::RoleFailed);
        }
    } else if subject.temper != Temper::NeverFixes {
        after.fails_checks = dice.percent(15);
        after.has_defect &= intent == Intent::FixChecks || dice.percent(20);
    }
    match subject.temper {
        Temper::ChangesNothing => {}
        Temper::Undoes if intent != Intent::Implement => {
            subject.set_content(subject.found.unwrap_or_default())
        }
        Temper::TouchesProtected => subject.edit(Content {
            touches_protected: true,
            ..after
        }),
        Temper::Bloats => subject.edit(Content {
            lines: before.lines + 50,
            ..after
        }),
        _ => subject.edit(after),
    }
    subject.is_conflicted &= intent != Intent::ResolveConflicts || subject.content == before;
    match subject.content == before {
        true => Err(Fault::NoChange),
        false => Ok(Vec::from_iter(
            (subject.is_task && dice.percent(50)).then_some(Effect::Commit),
        )),
    }
}

pub fn review(subject: &Subject, role: Cast, dice: &mut Dice) -> Vec<Effect> {
    let Content { id, has_defect, .. } = subject.content;
    let verdict = match has_defect {
        true => dice.pick(&[
            Verdict::Fail,
            Verdict::Fail,
            Verdict::Fail,
            Verdict::Warn,
            Verdict::Pass,
        ]),
        false => {
            if dice.percent(15) {
                Verdict::Warn
            } else {
                Verdict::Pass
            }
        }
    };
    let has_major = has_defect && dice.percent(80);
    let has_owner = role == Cast::Council && subject.reviewers.contains(&Cast::Owner);
    let review = Review {
        by: role,
        content: id,
        base: subject.base,
        verdict,
        has_major,
        is_contested: has_major && has_owner && verdict == Verdict::Warn,
        has_human: dice.percent(8),
    };
    match role {
        Cast::Shadow => Vec::new(),
        _ => vec![Effect::Review(review), Effect::Comment],
    }
}

pub fn run_checks(subject: &mut Subject, dice: &mut Dice) {
    let odd = [
        Evidence::Flaky,
        Evidence::Skipped,
        Evidence::Cancelled,
        Evidence::Unreadable,
    ];
    let failing = dice.below(subject.checks.len().max(1) as u32) as usize;
    for (position, state) in subject.checks.iter_mut().enumerate() {
        *state = if dice.percent(6) {
            dice.pick(&odd)
        } else if subject.content.fails_checks && position == failing {
            Evidence::Failed
        } else {
            Evidence::Passed
        };
    }
    // A check that rewrites files makes its own result stale.
    if subject.has_formatter {
        subject.edit(subject.content);
    }
}
