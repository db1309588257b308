//! Describing why a forge could not be read or written.

use belay_records::internal::control::Gap;
use belay_records::internal::text::one_line;

use crate::Error;

const MESSAGE_LIMIT: usize = 400;

/// A failure on a forge: a code for the kernel, and a message for a person.
#[derive(Debug, Clone)]
pub struct Problem {
    pub gap: Gap,
    pub message: String,
}

impl Problem {
    pub(crate) fn new(gap: Gap, message: impl ToString) -> Self {
        Self {
            gap,
            message: one_line(&message.to_string(), MESSAGE_LIMIT),
        }
    }

    /// Classifies a failed fetch or push by its message, since git has no error codes.
    pub(crate) fn of_git(error: belay_worktree::Error) -> Error {
        let signs = [
            ("Authentication failed", Gap::BadToken),
            ("could not read Username", Gap::BadToken),
            ("error: 403", Gap::PermissionMissing),
            ("denied", Gap::PermissionMissing),
            ("error: 429", Gap::RateLimited),
            ("couldn't find remote ref", Gap::BranchMissing),
            ("unable to access", Gap::Unreachable),
        ];
        let message = error.to_string();
        let known = signs.into_iter().find(|(sign, _)| message.contains(sign));
        Self::new(known.map_or(Gap::Refused, |(_, gap)| gap), message).into()
    }

    /// What a person can do about the problem.
    pub fn remedy(&self) -> &'static str {
        match self.gap {
            Gap::Unread => "`belay next` asks it.",
            Gap::Unreachable | Gap::Incomplete => "Try again later.",
            Gap::BadToken => {
                "Put a valid token in the variable that `token_env` names, or for github.com in GH_TOKEN."
            }
            Gap::PermissionMissing => {
                "Let the token use contents, issues, pull requests and commit statuses; on GitHub, also let it read Actions and, for an app or a workflow, checks."
            }
            Gap::RateLimited => "Try again then.",
            Gap::NotFound => "Check the number, the URL of `origin`, and what the token may see.",
            Gap::BranchMissing => "Restore the branch, or take the label off.",
            Gap::LedgerUnreadable => {
                "Mend that, or delete Belay's comment, which also renews the allowance."
            }
            Gap::Refused => "Mend the cause, and try again.",
        }
    }

    /// The message, followed by the remedy.
    pub fn in_full(&self) -> String {
        format!("{}. {}", self.message.trim_end_matches('.'), self.remedy())
    }
}

impl From<belay_forge::Error> for Problem {
    fn from(error: belay_forge::Error) -> Self {
        use belay_forge::Error::*;
        let gap = match error {
            Unreachable(_) => Gap::Unreachable,
            BadToken => Gap::BadToken,
            Forbidden { .. } => Gap::PermissionMissing,
            RateLimited(_) => Gap::RateLimited,
            NotFound(_) => Gap::NotFound,
            Incomplete(_) => Gap::Incomplete,
            HeadMoved | Refused(_) => Gap::Refused,
        };
        Self::new(gap, error)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Forge(problem) => problem,
            other => Self::new(Gap::Refused, other),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Forge(problem)
    }
}
