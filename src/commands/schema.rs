//! `belay schema`: prints the JSON Schema of a kind of document.

use std::process::ExitCode;

use belay_records::DocumentKind;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::App;
use crate::failure::Outcome;

/// The names that Belay's commands use for kinds that the formats call otherwise.
const ALIASES: [(&str, DocumentKind); 3] = [
    ("bundle", DocumentKind::RunBundle),
    ("receipt", DocumentKind::RunRecord),
    ("review", DocumentKind::CouncilRun),
];

/// Print the JSON Schema of a kind of document
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay schema run-bundle > run-bundle.schema.json")]
pub struct Args {
    /// The kind of document
    #[arg(value_parser = kind_parser())]
    kind: DocumentKind,
}

/// Parses a kind of document, by its name or an alias.
pub fn kind_parser() -> impl TypedValueParser<Value = DocumentKind> {
    let aliases = |name: &str| {
        ALIASES
            .iter()
            .find(|(_, kind)| kind.as_str() == name)
            .map(|(alias, _)| *alias)
    };
    let names = DocumentKind::NAMES
        .iter()
        .map(|name| PossibleValue::new(name).aliases(aliases(name)));
    PossibleValuesParser::new(names).try_map(|name| {
        let aliased = ALIASES.iter().find(|(alias, _)| *alias == name);
        aliased.map_or_else(|| name.parse(), |(_, kind)| Ok(*kind))
    })
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        crate::ui::write_json(&mut app.out, &belay_records::schema(self.kind))?;
        Ok(ExitCode::SUCCESS)
    }
}
