//! The truth about one item, kept apart from what the kernel is told and what it counts.

use belay_records::Verdict;
use belay_records::internal::control::{Act, Concern, Ending, Evidence, Intent, Item, RoleName};

use crate::dice::Dice;
use crate::roles::Temper;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Content {
    /// Zero is the empty change.
    pub id: u32,
    pub lines: u32,
    pub touches_protected: bool,
    pub loses_tests: bool,
    pub fails_checks: bool,
    pub has_defect: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Cast {
    #[default]
    Author,
    Council,
    Owner,
    Advisor,
    Shadow,
}

impl Cast {
    pub const ALL: [Self; 5] = [
        Self::Author,
        Self::Council,
        Self::Owner,
        Self::Advisor,
        Self::Shadow,
    ];

    pub fn as_str(self) -> &'static str {
        ["coder", "council", "owner", "advisor", "shadow"][self as usize]
    }

    pub fn named(name: &RoleName) -> Self {
        Self::ALL
            .into_iter()
            .find(|role| role.as_str() == name.as_str())
            .unwrap()
    }

    pub fn binds(self) -> bool {
        matches!(self, Self::Council | Self::Owner)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Review {
    pub by: Cast,
    pub content: u32,
    pub base: u32,
    pub verdict: Verdict,
    pub has_major: bool,
    pub has_human: bool,
    /// Its major is for the owner to settle.
    pub is_contested: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    Review(Review),
    Comment,
    Commit,
    /// The owner upholds the contested finding, or dismisses it.
    Settle {
        is_upheld: bool,
    },
}

/// Something that keeps the item from being judged.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trouble {
    Gate,
    Recording,
    Operation,
    Unreadable,
    ReviewUnreadable,
    SetAside,
    Missing,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Job {
    Run,
    Act(Act),
}

#[derive(Debug)]
pub struct OpenRun {
    /// Among the world's records.
    pub position: usize,
    pub role: Cast,
    pub intent: Intent,
    /// How many requests there had been when it began.
    pub requests: u32,
    /// Once its Result is stored: the content that it is about, and its effects.
    pub result: Option<(u32, Vec<Effect>)>,
}

/// Since the last renewal.
#[derive(Debug, Default)]
pub struct Spent {
    pub runs: u32,
    pub quarter_dollars: u32,
    pub endings: Vec<(Cast, Intent, Ending)>,
    pub reviews: Vec<(Cast, u32)>,
}

#[derive(Debug, Default)]
pub struct Subject {
    pub item: Option<Item>,
    pub temper: Temper,
    pub is_task: bool,
    pub is_handed_over: bool,
    pub is_closed: bool,
    pub is_held: bool,
    pub has_own_agent: bool,
    pub is_interrupted: bool,
    /// An author began, or was to begin, and has not finished.
    pub is_unfinished: bool,
    pub trouble: Option<Trouble>,

    pub content: Content,
    pub edits: u32,
    /// The commit of the default branch that it contains.
    pub base: u32,
    /// What merging the default branch as it is now would bring.
    pub would_conflict: bool,
    pub would_fail: bool,
    /// A merge has begun, and its conflict is not resolved.
    pub is_conflicted: bool,
    /// It is closed, and not merged.
    pub is_unmerged: bool,
    /// How many requests for changes it has had, and how many of them are dealt with.
    pub requests: u32,
    pub requests_done: u32,
    pub has_declined: bool,
    pub committed: u32,
    /// What the first job to implement it found.
    pub found: Option<Content>,
    pub approvals: Vec<Concern>,

    /// On the present files. The third is an acceptance criterion.
    pub checks: Vec<Evidence>,
    pub has_formatter: bool,
    pub reviewers: Vec<Cast>,
    pub reviews: Vec<Review>,
    /// Every effect that was written, under its recovery key.
    pub written: Vec<(usize, usize)>,

    pub job: Option<Job>,
    pub open_run: Option<OpenRun>,
    pub runs: u32,
    pub renewed_after: Option<u32>,
    pub spent: Spent,
    pub acts: Vec<Act>,
}

impl Subject {
    pub fn new(number: u32, dice: &mut Dice) -> Self {
        let is_task = dice.percent(55);
        let odds = [
            (Cast::Council, if is_task { 100 } else { 70 }),
            (Cast::Owner, 15),
            (Cast::Advisor, 12),
            (Cast::Shadow, 12),
        ];
        let reviewers = odds.into_iter().filter(|(_, chance)| dice.percent(*chance));
        let mut subject = Self {
            item: Some(Item::Run {
                repo: "app".parse().unwrap(),
                slug: format!("item-{number}").parse().unwrap(),
            }),
            reviewers: reviewers.map(|(role, _)| role).collect(),
            temper: Temper::any(dice),
            is_task,
            is_unfinished: is_task,
            is_handed_over: is_task || dice.percent(40),
            checks: vec![Evidence::Missing; dice.pick(&[0, 1, 1, 1, 3])],
            has_formatter: dice.percent(3),
            ..Self::default()
        };
        if dice.percent(if is_task { 15 } else { 85 }) {
            subject.edit_by_hand(dice);
        }
        subject
    }

    pub fn set_content(&mut self, content: Content) {
        if content != self.content {
            self.content = content;
            self.approvals.clear();
            self.checks.fill(Evidence::Missing);
        }
    }

    pub fn edit(&mut self, content: Content) {
        self.edits += 1;
        self.set_content(Content {
            id: self.edits,
            lines: content.lines.max(1),
            ..content
        });
    }

    /// By anyone but the controller and its Roles.
    pub fn edit_by_hand(&mut self, dice: &mut Dice) {
        self.edit(Content {
            id: 0,
            lines: dice.below(105),
            touches_protected: dice.percent(4),
            loses_tests: dice.percent(8),
            fails_checks: dice.percent(30),
            has_defect: dice.percent(30),
        });
        self.is_conflicted = false;
        self.acts.clear();
        if dice.percent(50) {
            self.committed = self.content.id;
        }
    }

    pub fn is_committed(&self) -> bool {
        self.committed == self.content.id && !self.is_conflicted
    }

    /// Takes in the default branch at `base`. The change's own diff stays as it is.
    pub fn merge(&mut self, base: u32) {
        self.base = base;
        self.is_conflicted |= std::mem::take(&mut self.would_conflict);
        self.content.fails_checks |= std::mem::take(&mut self.would_fail);
        self.checks.fill(Evidence::Missing);
    }

    pub fn review_by(&self, role: Cast) -> Option<&Review> {
        self.reviews
            .iter()
            .rfind(|review| review.by == role && review.content == self.content.id)
    }

    pub fn repeats(&self, act: Act) -> u32 {
        self.acts.iter().filter(|done| **done == act).count() as u32
    }

    pub fn ended(&self, role: Cast, intent: Intent, ending: Ending) -> u32 {
        self.spent
            .endings
            .iter()
            .filter(|ended| **ended == (role, intent, ending))
            .count() as u32
    }
}
