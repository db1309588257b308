//! Parsing and formatting an answer given as a comment, such as `/belay merge COMMIT`.

use belay_forge::Comment;
use belay_records::internal::control::Choice;

use super::goal::as_shown;

const COMMAND: &str = "/belay";
/// The choices that a comment can give.
pub(crate) const CHOICES: [Choice; 7] = [
    Choice::Merge,
    Choice::Revise,
    Choice::Approve,
    Choice::Admit,
    Choice::RenewAllowance,
    Choice::Hold,
    Choice::EndHold,
];
/// How many digits of a commit's id Belay prints, and so takes for the whole.
pub(crate) const SHORT_ID: usize = 7;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Reply {
    pub comment: u64,
    pub choice: Choice,
    /// The commit or digest that it is about.
    pub mark: Option<String>,
    /// All that follows the choice.
    pub text: String,
}

/// A comment that is addressed to Belay, whoever wrote it and whatever it says.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Command {
    pub comment: u64,
    pub author: String,
    pub has_write_access: bool,
}

/// What a comment says after `/belay`, if it begins with that.
pub(crate) fn addressed_to_belay(body: &str) -> Option<&str> {
    let (first, rest) =
        split_word(body.trim_start_matches(|c: char| c == '`' || c.is_whitespace()));
    first.eq_ignore_ascii_case(COMMAND).then_some(rest)
}

/// The first word, without the marks that people put around one, and the rest.
fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word.trim_matches(['`', ':', '.', ',', '!']), rest.trim())
}

impl Reply {
    pub fn of(comment: &Comment) -> Option<Self> {
        let (choice, rest) = split_word(addressed_to_belay(&comment.body)?);
        let choice = choice
            .to_lowercase()
            .replace('-', "_")
            .parse()
            .ok()
            .filter(|choice| CHOICES.contains(choice))?;
        let (mark, _) = split_word(rest);
        let text = as_shown(&rest.replace("\r\n", "\n")).trim().to_owned();
        (choice != Choice::Revise || !text.is_empty()).then(|| Self {
            comment: comment.id,
            choice,
            mark: (!mark.is_empty()).then(|| mark.to_lowercase()),
            text,
        })
    }

    /// The comment that gives `choice`, or `None` if no comment can. `argument` is its mark or text.
    pub fn text(choice: Choice, argument: Option<&str>) -> Option<String> {
        match choice {
            Choice::Hold | Choice::EndHold | Choice::RenewAllowance => {
                Some(format!("{COMMAND} {choice}"))
            }
            _ if CHOICES.contains(&choice) => Some(format!("{COMMAND} {choice} {}", argument?)),
            _ => None,
        }
    }
}
