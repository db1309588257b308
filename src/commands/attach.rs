//! `belay attach`: stores a file as an artifact of the run.

use std::io::Write;
use std::path::PathBuf;

use belay_history::attach::{self, Attach};
use belay_records::{ArtifactType, Role, Stage};

use super::{App, one_of};
use crate::failure::Outcome;
use crate::ui::Tone;

/// Store a file, and list it by digest in the bundle's index
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay attach docs/plan.md --type plan --stage design --by Planner")]
pub struct Args {
    /// The file to store
    file: PathBuf,
    /// What it is; required
    #[arg(long = "type", value_name = "TYPE", value_parser = one_of::<ArtifactType>(ArtifactType::NAMES))]
    kind: ArtifactType,
    /// The part of the work that produced it
    #[arg(long, value_parser = one_of::<Stage>(Stage::NAMES))]
    stage: Option<Stage>,
    /// Who produced it
    #[arg(long, value_name = "ROLE", value_parser = one_of::<Role>(Role::NAMES))]
    by: Option<Role>,
    /// Where a lasting copy can be found
    #[arg(long = "ref", value_name = "URL")]
    reference: Option<String>,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let (run, artifact) = attach::attach(
            &app.create()?,
            Attach {
                file: self.file,
                kind: self.kind,
                stage: self.stage,
                by: self.by,
                reference: self.reference,
            },
        )?;
        app.print(&artifact, |out, paint| {
            let path = paint.plain(&artifact.path);
            let run = paint.tone(Tone::Strong, run);
            writeln!(out, "Attached {path} to {run} as {}.", artifact.kind)
        })
    }
}
