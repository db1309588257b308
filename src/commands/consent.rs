//! Asks the user before work goes to an agent or a model that was detected but not configured.

use std::collections::BTreeMap;

use belay_control::Author;
use belay_council::Alias;

use super::App;
use crate::failure::Outcome;
use crate::ui::{Table, Tone};

/// The unconfigured agents and models that a command is about to use.
#[derive(Default)]
pub struct Consent {
    /// The name of each, and what it would do.
    found: Vec<(String, String)>,
}

impl Consent {
    /// Starts the list with `author`, unless the user chose it.
    pub fn to_author(author: &Author) -> Self {
        let found = author.is_found.then(|| {
            (
                author.role.to_string(),
                "as the author, which edits the files".to_owned(),
            )
        });
        Self {
            found: Vec::from_iter(found),
        }
    }

    /// Adds models that would act as reviewers.
    pub fn and_models(mut self, models: &BTreeMap<Alias, String>) -> Self {
        self.found.extend(
            models
                .iter()
                .map(|(alias, place)| (alias.to_string(), format!("as a reviewer: {place}"))),
        );
        self
    }

    /// Shows the list and asks for confirmation, unless the list is empty.
    pub fn ask(&self, app: &App) -> Outcome<()> {
        if self.found.is_empty() {
            return Ok(());
        }
        app.confirm("Go ahead?", |out, paint| {
            writeln!(out, "This uses what you have not configured, at your cost:")?;
            let mut table = Table::default();
            for (name, work) in &self.found {
                table.row([paint.tone(Tone::Strong, name), paint.plain(work)]);
            }
            table.write(out, 2)?;
            let sent = "The author gets the task, the run's notes and prompts, failing checks' output and the findings, and can read what you can. Reviewers get the task, the change and the checks' results, redacted; an agent among them can read any file of the project that is not private.";
            writeln!(out, "{sent}")?;
            let settings = "Choose with `author` under [drive] and `models` under [review] in ~/.config/belay/config.toml.";
            writeln!(out, "{}", paint.prose(settings))
        })
    }
}
