//! The feed's answer buttons, and the handler for their forms.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use belay_control::{Controller, ItemName, Row};
use belay_records::internal::control::Choice;
use maud::{Markup, html};

use crate::advice::Advice;
use crate::failure::Outcome;
use crate::ui::feed::{CHOICES, is_recorded};
use crate::web::address::{ANSWER, FEED};
use crate::web::layout::Page;
use crate::web::parts::prose;
use crate::web::request::PageRequest;

fn label(choice: Choice) -> &'static str {
    match choice {
        Choice::RenewAllowance => "Renew the allowance",
        Choice::Approve => "Approve",
        Choice::Admit => "Hand it to an agent",
        Choice::ResolveGate => "Let the work go on",
        Choice::Merge => "Merge",
        Choice::Revise => "Send it back",
        Choice::Hold => "Hold",
        Choice::EndHold => "End the hold",
        Choice::Pause => "Pause all",
        Choice::EndPause => "End the pause",
        Choice::Close => "Give it up",
        other => other.as_str(),
    }
}

/// An id of the question and the content that a page showed, so that the answer cannot apply to any
/// other. Empty for a choice that accepts nothing, such as `hold`.
fn shown(row: &Row, choice: Choice) -> String {
    row.question_id(choice)
        .map(|id| id.to_string())
        .unwrap_or_default()
}

/// Whether a button is highlighted as the expected choice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Emphasis {
    Primary,
    Normal,
}

impl Emphasis {
    fn primary_if(is_primary: bool) -> Self {
        if is_primary {
            Self::Primary
        } else {
            Self::Normal
        }
    }
}

fn form(fields: &[(&str, &str)], choice: Choice, emphasis: Emphasis) -> Markup {
    let is_primary = emphasis == Emphasis::Primary;
    let is_of_forge = fields
        .first()
        .is_some_and(|(_, item)| item.starts_with('#'));
    let (_, item) = fields.first().unwrap_or(&("", "all"));
    let help = CHOICES
        .iter()
        .find(|(known, _)| *known == choice)
        .map(|(_, help)| help.replace('`', ""));
    html! {
        form method="post" action=(ANSWER) {
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            button.primary[is_primary] #{ (choice) "-" (item.trim_start_matches('#')) } name="choice" value=(choice) title=[help] {
                @if is_of_forge && choice == Choice::Admit { "Admit" } @else { (label(choice)) }
            }
        }
    }
}

/// A form with one button, which answers the row's question with `choice`.
pub fn button(row: &Row, choice: Choice, is_primary: bool) -> Markup {
    form(
        &[
            ("item", &row.name.to_string()),
            ("shown", &shown(row, choice)),
        ],
        choice,
        Emphasis::primary_if(is_primary),
    )
}

/// A form that sends the row's work back to its author, with a message.
pub fn revise_form(row: &Row) -> Markup {
    let word = row.name.word();
    html! {
        form.revise method="post" action=(ANSWER) {
            input type="hidden" name="item" value=(row.name);
            input #{ "message-" (word) } name="message" required maxlength="1500" autocomplete="off"
                placeholder="What should change?" aria-label={ "What should change in " (row.name) };
            button #{ "revise-" (word) } name="choice" value=(Choice::Revise) { (label(Choice::Revise)) }
        }
    }
}

pub fn pause_button(is_paused: bool) -> Markup {
    form(
        &[],
        if is_paused {
            Choice::EndPause
        } else {
            Choice::Pause
        },
        Emphasis::primary_if(is_paused),
    )
}

/// Records a posted answer and redirects to the feed. Some choices first get a confirmation page.
pub fn answer(request: &PageRequest) -> Outcome<Response> {
    let (choice, repo): (Choice, _) = (request.required("choice")?, request.repo()?);
    let done = Redirect::to(FEED).into_response();
    if matches!(choice, Choice::Pause | Choice::EndPause) {
        belay_control::pause(&repo, choice == Choice::Pause)?;
        return Ok(done);
    }
    let (name, controller): (ItemName, _) = (
        request.required("item")?,
        Controller::new(repo, Advice::in_full)?.with_forge()?,
    );
    let is_bound = !matches!(
        choice,
        Choice::Hold | Choice::EndHold | Choice::Close | Choice::Revise
    );
    let shown_id = is_bound.then(|| request.text("shown").unwrap_or_default());
    let pending = belay_control::pending_answer(&controller, &name, choice, shown_id)?;
    if pending.is_repeat {
        return Ok(done);
    }
    let row = &pending.row;
    let confirm = |what: &str, question: String, consequence: String| {
        let item = name.to_string();
        let fields = [
            ("item", item.as_str()),
            ("shown", &shown(row, choice)),
            ("confirmed", what),
        ];
        let body = html! {
            div.card.empty {
                h1 { (question) }
                p { (prose(consequence)) }
                div.actions { (form(&fields, choice, Emphasis::Primary)) a.button href=(FEED) { "Cancel" } }
            }
        };
        (request.text("confirmed") != Some(what))
            .then(|| Page::new(FEED, question, body).respond(request, StatusCode::OK))
    };
    match (choice, &name) {
        (Choice::Admit | Choice::Merge, ItemName::Number(_)) => {
            let (question, consequence) = match choice {
                Choice::Admit => (
                    format!("Admit {name}?"),
                    "`belay drive` then runs its code, or gives its text to an agent, with no sandbox. Read it first.",
                ),
                _ => (
                    format!("Merge {name}?"),
                    "The next `belay drive` merges it, unless its head has moved.",
                ),
            };
            if let Some(page) = confirm("yes", question, consequence.to_owned()) {
                return Ok(page);
            }
            belay_control::answer(&controller, row, choice)?;
        }
        (Choice::Admit, ItemName::Run(slug)) => {
            let author = belay_control::choose_author(&controller, None, Some(slug))?;
            let role = &author.role;
            let consequence = format!(
                "`belay drive` may then start {role} in its worktree. That edits the files, at your cost."
            );
            if let Some(page) = confirm(
                role.as_str(),
                format!("Hand {slug} to {role}?"),
                consequence,
            ) {
                return Ok(page);
            }
            belay_control::hand_over(&controller, slug, &author)?;
        }
        (Choice::Revise, _) => {
            _ = belay_control::revise(
                &controller,
                row,
                request.text("message").unwrap_or_default(),
            )?
        }
        (Choice::Close, ItemName::Run(slug)) => {
            let consequence = "It leaves the feed. Its files, branch and steps stay, and its next step opens it again.";
            if let Some(page) = confirm("yes", format!("Give up {slug}?"), consequence.to_owned()) {
                return Ok(page);
            }
            belay_control::answer(&controller, row, choice)?;
        }
        _ if is_recorded(choice) => belay_control::answer(&controller, row, choice)?,
        _ => {}
    }
    Ok(done)
}
