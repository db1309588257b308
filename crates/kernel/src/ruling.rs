//! The value that a rule returns, and from which a [`Decision`] is built.

use alloc::vec::Vec;

use belay_records::internal::control::{
    Act, Admission, Attention, Decision, Directive, Item, JobRecord, Reason, State, Tag, Token,
};

/// A [`Decision`] under construction, without its item.
pub(crate) struct Ruling {
    pub state: State,
    pub reason: Reason,
    pub evidence: Vec<Token>,
    pub attention: Attention,
    pub action: Action,
}

/// What the controller is to do about an item.
pub(crate) enum Action {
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
            action: Action::Nothing,
        }
    }

    /// A ruling that holds the item until a person answers.
    pub fn ask(state: State, reason: Reason) -> Self {
        Self::new(state, reason, Attention::NeedsYou).then(Action::Hold)
    }

    /// A ruling for missing information, which never passes. The item moves once it can be read.
    pub fn unknown(reason: Reason) -> Self {
        Self::new(State::Verifying, reason, Attention::NeedsYou).then(Action::Defer)
    }

    pub fn then(self, action: Action) -> Self {
        Self { action, ..self }
    }

    pub fn citing(self, evidence: impl IntoIterator<Item = Token>) -> Self {
        Self {
            evidence: evidence.into_iter().collect(),
            ..self
        }
    }

    pub fn citing_jobs(self, jobs: &[&JobRecord]) -> Self {
        self.citing(jobs.iter().map(|record| Token::from(&record.run)))
    }

    pub fn into_decision(self, item: &Item) -> Decision {
        let (outcome, act, admit) = match self.action {
            Action::Nothing => (Directive::Nothing, None, None),
            Action::Defer => (Directive::Defer, None, None),
            Action::Hold => (Directive::Hold, None, None),
            Action::Act(act) => (Directive::Act, Some(act), None),
            Action::Admit(admission) => (Directive::Admit, None, Some(admission)),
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
