//! Parsing and formatting an answer given as a comment, such as `/belay merge COMMIT`.

use belay_forge::Comment;
use belay_records::internal::control::Choice;

const COMMAND: &str = "/belay";

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Reply {
    pub comment: u64,
    pub choice: Choice,
    /// The commit or digest that it is about, in full, since a prefix could be made to match two.
    pub mark: Option<String>,
}

impl Reply {
    pub fn of(comment: &Comment) -> Option<Self> {
        let line = comment
            .body
            .trim_start()
            .lines()
            .next()?
            .trim()
            .trim_matches('`');
        let mut words = line.split_whitespace();
        let choice = words
            .next()
            .filter(|word| *word == COMMAND)
            .and(words.next())?
            .parse()
            .ok()?;
        Some(Self {
            comment: comment.id,
            choice,
            mark: words.next().map(str::to_lowercase),
        })
    }

    /// The comment that gives `choice`, or `None` if no comment can.
    pub fn text(choice: Choice, mark: Option<&str>) -> Option<String> {
        match choice {
            Choice::Hold | Choice::EndHold | Choice::RenewAllowance => {
                Some(format!("{COMMAND} {choice}"))
            }
            Choice::Admit | Choice::Approve | Choice::Merge => {
                Some(format!("{COMMAND} {choice} {}", mark?))
            }
            _ => None,
        }
    }
}
