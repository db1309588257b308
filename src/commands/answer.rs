//! `belay answer`: replies to a question in the feed, or holds or pauses work.

use std::io::Write;

use belay_control::{Controller, ItemName};
use belay_history::overview;
use belay_records::internal::control::Choice;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::App;
use super::consent::Consent;
use crate::advice::{Advice, ErrorCode};
use crate::failure::{Failure, Outcome};
use crate::ui::feed;

const EVERY_ITEM: &str = "all";

/// Reply to a question in the feed, or hold or pause the work
///
/// Only a person can: it is refused to agents and recorded programs. Giving the same answer again
/// changes nothing.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay answer add-retry renew_allowance
  belay answer add-retry revise --message \"Back off between tries\"
  belay answer add-retry hold
  belay answer 12 merge
  belay answer all pause")]
pub struct Args {
    /// A run or a number, as `belay next` names it; or `all` for pause and end_pause, which are for every item
    item: ItemName,
    /// The reply
    #[arg(value_parser = choice_parser())]
    choice: Choice,
    /// Only if the question and its content still have this id, which `belay next` prints
    #[arg(long, value_name = "ID")]
    seen: Option<String>,
    /// With revise: what the author is to change
    #[arg(long, short, value_name = "TEXT", required_if_eq("choice", "revise"))]
    message: Option<String>,
}

fn choice_parser() -> impl TypedValueParser<Value = Choice> {
    let values = feed::CHOICES.map(|(choice, help)| PossibleValue::new(choice.as_str()).help(help));
    PossibleValuesParser::new(values).try_map(|name| name.parse::<Choice>())
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let Self {
            item,
            choice,
            seen,
            message,
        } = self;
        if message.is_some() && choice != Choice::Revise {
            return Err(Failure::new(
                ErrorCode::Usage,
                format!("{choice} takes no --message"),
                "Only revise does. Leave it out.",
            ));
        }
        if matches!(choice, Choice::Pause | Choice::EndPause) {
            return pause(app, &item, choice);
        }
        let mut controller = Controller::new(app.open_without_creating()?, Advice::in_full)?;
        let item = belay_control::resolve_item_name(&controller, item)?;
        if matches!(item, ItemName::Number(_)) {
            controller = controller.with_forge()?;
        }
        let pending = belay_control::pending_answer(&controller, &item, choice, seen.as_deref())
            .map_err(|error| match Failure::from(error) {
                failure if item.word() == EVERY_ITEM && failure.is_not_found() => Failure::new(
                    ErrorCode::Usage,
                    format!("{choice} is for one item"),
                    "Name it as `belay next` does.",
                ),
                failure => failure,
            })?;
        let row = &pending.row;
        let mut is_repeat = pending.is_repeat;
        match (choice, &item) {
            _ if is_repeat => {}
            (Choice::Admit, ItemName::Run(slug)) => {
                let author = belay_control::choose_author(&controller, None, Some(slug))?;
                Consent::to_author(&author).ask(app)?;
                belay_control::hand_over(&controller, slug, &author)?;
            }
            (Choice::Revise, _) => {
                is_repeat = !belay_control::revise(&controller, row, &message.unwrap_or_default())?
            }
            (Choice::FixTheSource | Choice::SplitTheChange, _) => {}
            _ => belay_control::answer(&controller, row, choice)?,
        }
        let survey = belay_control::survey(&controller, std::slice::from_ref(&item))?;
        let here = app.here();
        let document =
            json!({ "choice": choice, "item": survey.rows.first().map(|row| &row.view) });
        app.print(&document, |out, paint| {
            if is_repeat {
                writeln!(out, "{item} had that answer already, so nothing has changed.")?;
            } else if choice == Choice::Approve {
                let what = feed::reason::describe(row, &survey.bounds);
                writeln!(out, "Approved {item}: {}", paint.prose(what))?;
            }
            match choice {
                Choice::Close if is_repeat => Ok(()),
                Choice::Close if matches!(item, ItemName::Run(_)) => writeln!(out, "Gave up {item}. Its files, branch and steps stay, and its next step opens it again."),
                _ => feed::write(out, paint, &survey, &here),
            }
        })
    }
}

/// Starts or ends the pause on every item. A run that is named must exist, though it is not used.
fn pause(app: &mut App, item: &ItemName, choice: Choice) -> Outcome {
    let repo = app.create()?;
    if let ItemName::Run(slug) = item
        && slug.as_str() != EVERY_ITEM
        && slug.as_str().parse::<u64>().is_err()
    {
        overview::overview_of(&repo, slug)?;
    }
    belay_control::pause(&repo, choice == Choice::Pause)?;
    app.print(&json!({ "choice": choice, "item": null }), |out, paint| {
        let message = match choice {
            Choice::Pause => "Paused: `belay drive` stops its work on every item, until `belay answer all end_pause`.",
            _ => "The pause has ended. `belay drive` goes on with the work.",
        };
        writeln!(out, "{}", paint.prose(message))
    })
}
