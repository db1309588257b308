//! A Decision while it is being made.

use alloc::vec::Vec;

use belay_records::internal::control::{
    Act, Admission, Attention, Decision, Directive, Item, JobRecord, Reason, State, Tag, Token,
};

pub(crate) struct Ruling {
    pub state: State,
    pub reason: Reason,
    pub evidence: Vec<Token>,
    pub attention: Attention,
    pub course: Course,
}

pub(crate) enum Course {
    Nothing,
    Defer,
    Hold,
    Act(Act),
    Admit(Admission),
}

impl Ruling {
    pub fn new(state: State, reason: Reason, attention: Attention) -> Self {
        Self {
            state,
            reason,
            evidence: Vec::new(),
            attention,
            course: Course::Nothing,
        }
    }

    /// Nothing moves until a person answers.
    pub fn ask(state: State, reason: Reason) -> Self {
        Self::new(state, reason, Attention::NeedsYou).then(Course::Hold)
    }

    /// What is not known never passes. It moves again once it can be read.
    pub fn unknown(reason: Reason) -> Self {
        Self::new(State::Verifying, reason, Attention::NeedsYou).then(Course::Defer)
    }

    pub fn then(self, course: Course) -> Self {
        Self { course, ..self }
    }

    pub fn citing(self, evidence: impl IntoIterator<Item = Token>) -> Self {
        Self {
            evidence: evidence.into_iter().collect(),
            ..self
        }
    }

    pub fn citing_runs(self, runs: &[&JobRecord]) -> Self {
        self.citing(runs.iter().map(|record| Token::from(&record.run)))
    }

    pub fn about(self, item: &Item) -> Decision {
        let (outcome, act, admit) = match self.course {
            Course::Nothing => (Directive::Nothing, None, None),
            Course::Defer => (Directive::Defer, None, None),
            Course::Hold => (Directive::Hold, None, None),
            Course::Act(act) => (Directive::Act, Some(act), None),
            Course::Admit(admission) => (Directive::Admit, None, Some(admission)),
        };
        let Self {
            state,
            reason,
            evidence,
            attention,
            ..
        } = self;
        Decision {
            schema: Tag,
            item: item.clone(),
            state,
            reason,
            evidence,
            attention,
            outcome,
            admit,
            act,
        }
    }
}
