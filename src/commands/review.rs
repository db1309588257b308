//! `belay review`: holds a round of review by several models, and prints it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use belay_control::{FetchedPull, token_variables};
use belay_council::{Alias, Choices, Manifest, Name, Plan, RoundId, Usd};
use belay_history::repo::Repo;
use belay_platform::unset_variables;
use belay_records::codes;
use belay_records::internal::Timeout;
use belay_records::internal::text::list;
use belay_review::base::Baseline;
use belay_review::hold::{self, ReviewOptions};
use belay_review::prepare::{self, PreparedReview};
use belay_review::request::{NewReview, ReviewSubject};
use belay_review::round::ledger;
use belay_review::{out, state};

use super::{App, one_of};
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};
use crate::ui::review::{self, SeatProgress};
use crate::ui::{Paint, Table, Tone};

codes! {
    enum Format: "format" {
        Text = "text",
        Markdown = "markdown",
        Sarif = "sarif",
    }
}

/// Have several models review the change, and give one verdict
///
/// This sends the redacted change to the models' providers. It exits with 0 after a complete
/// round, 2 after a degraded one and 1 without a verdict; the verdict counts only with --gate.
#[derive(Debug, Default, clap::Args)]
#[command(after_help = "Examples:
  belay review                                   With the agents and keys that you have
  belay review --models claude,codex --debate
  belay review --base main --max-cost 0.50 --gate
  belay review --pr 12 --post
  belay review --prompt-file PLAN.md --stage plan
  belay show review                              The findings again")]
pub struct Args {
    #[command(flatten)]
    round: RoundArgs,
    /// Finish an interrupted round, repeating no finished call; or print a finished one again
    #[arg(long, value_name = "ID", conflicts_with = "RoundArgs")]
    resume: Option<RoundId>,
    /// Show how each model has done in this repository's rounds
    #[arg(long, conflicts_with_all = ["RoundArgs", "resume", "out", "gate", "format"])]
    stats: bool,
    /// Exit with 1 if the verdict is FAIL
    #[arg(long)]
    gate: bool,
    /// Print this instead of text for a terminal
    #[arg(long, value_parser = one_of::<Format>(Format::NAMES), conflicts_with = "json")]
    format: Option<Format>,
    /// Also write run.json, tally.json and verdict.json there
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Debug, Default, clap::Args)]
struct RoundArgs {
    /// Review all since this commit, instead of the run's change
    #[arg(long, value_name = "REV", conflicts_with_all = ["diff", "prompt_file"])]
    base: Option<String>,
    /// Review this pull request's diff. None of its code is checked out or run
    #[arg(long, value_name = "N", conflicts_with_all = ["base", "diff", "prompt_file"])]
    pr: Option<u64>,
    /// Submit the review to that pull request, with findings on their lines
    #[arg(long, requires = "pr")]
    post: bool,
    /// Review this unified diff; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "prompt_file")]
    diff: Option<PathBuf>,
    /// Review this text, such as a design or a question
    #[arg(long, value_name = "FILE")]
    prompt_file: Option<PathBuf>,
    /// The seats: names from your configuration, agents, or PROVIDER/ID
    #[arg(
        long,
        value_name = "A,B,C",
        value_delimiter = ',',
        conflicts_with = "council"
    )]
    models: Option<Vec<Alias>>,
    /// Take the seats from this preset in [councils]
    #[arg(long, value_name = "PRESET")]
    council: Option<Name>,
    /// The model that sums up
    #[arg(long, value_name = "MODEL")]
    chair: Option<Alias>,
    /// The seat that argues against the change
    #[arg(long, value_name = "MODEL", conflicts_with = "lenses")]
    critic: Option<Alias>,
    /// A focus for each seat: security, tests, correctness, performance, concurrency, compatibility or your own word
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    lenses: Option<Vec<Name>>,
    /// Let disputed findings be defended, and voted on again
    #[arg(long)]
    debate: bool,
    /// Make no call whose worst case could take the round past this
    #[arg(long, value_name = "USD")]
    max_cost: Option<Usd>,
    /// For each call, with its retries [default: 15m]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Timeout>,
    /// Take defaults from this entry in [packs]
    #[arg(long, value_name = "NAME")]
    pack: Option<Name>,
    /// Brief the reviewers with this entry in [templates], or this file
    #[arg(long, value_name = "NAME")]
    template: Option<String>,
    /// Fill the template's {{NAME}}
    #[arg(long = "var", value_name = "NAME=TEXT", value_parser = variable)]
    vars: Vec<(Name, String)>,
    /// A word of your own, kept in the manifest
    #[arg(long)]
    tag: Option<Name>,
    /// What the round counts as in the run's history [default: code, or for a file diff or document]
    #[arg(long, value_name = "NAME")]
    stage: Option<Name>,
}

fn variable(text: &str) -> Result<(Name, String), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=TEXT")?;
    Ok((
        name.parse().map_err(|error| format!("{error}"))?,
        value.to_owned(),
    ))
}

impl From<RoundArgs> for NewReview {
    fn from(args: RoundArgs) -> Self {
        let subject = match (args.diff, args.prompt_file) {
            (Some(path), _) => ReviewSubject::Diff(path),
            (None, Some(path)) => ReviewSubject::Document(path),
            (None, None) => ReviewSubject::Change { base: args.base },
        };
        Self {
            baseline: Baseline::Local,
            flags: Choices {
                models: args.models,
                council: args.council,
                chair: args.chair,
                critic: args.critic,
                lenses: args.lenses,
                debate: args.debate.then_some(true),
                max_cost: args.max_cost,
                timeout: args.timeout,
                template: args.template,
                vars: args.vars.into_iter().collect(),
                tag: args.tag,
                ..Choices::default()
            },
            pack: args.pack,
            goal: None,
            allowance: None,
            stage: args.stage.unwrap_or_else(|| subject.usual_stage()),
            subject,
        }
    }
}

impl Args {
    /// The arguments for the MCP tool: an agent may choose neither the models nor the cost ceiling.
    pub fn as_configured(debate: bool, resume: Option<RoundId>) -> Self {
        let round = RoundArgs {
            debate,
            ..RoundArgs::default()
        };
        Self {
            round,
            resume,
            gate: true,
            ..Self::default()
        }
    }

    pub fn run(self, app: &mut App) -> Outcome {
        if self.stats {
            let ledger = ledger(&app.open_without_creating()?)?;
            return app.print(&ledger, |out, paint| {
                review::write_ledger(out, paint, &ledger)
            });
        }
        if let Some(dir) = &self.out {
            out::clear_review_files(&app.location.dir.join(dir))?;
        }
        let repo = if self.resume.is_some() {
            app.open_without_creating().map_err(Failure::from)
        } else {
            app.create()
        }?;
        belay_control::refuse_while_driven(&repo)?;
        let posts = self.round.post;
        let pull = self
            .round
            .pr
            .map(|number| FetchedPull::fetch(&repo, number, posts))
            .transpose()?;
        let prepared = match (&self.resume, &pull) {
            (Some(id), _) => prepare::reopen_review(&repo, id)?,
            (None, Some(pull)) => {
                unset_variables(token_variables()?);
                let subject = pull.subject(&repo)?;
                let stage = self
                    .round
                    .stage
                    .clone()
                    .unwrap_or_else(|| subject.usual_stage());
                prepare::prepare_review(
                    &repo,
                    &NewReview {
                        subject,
                        stage,
                        ..self.round.into()
                    },
                )?
            }
            (None, None) => prepare::prepare_review(&repo, &self.round.into())?,
        };
        confirm_offered(app, &prepared)?;
        if self.resume.is_none() {
            warn_beyond_ceiling(prepared.plan());
        }
        let seats = match app.cancellers() {
            Some(cancellers) => SeatProgress::hidden(cancellers),
            None => SeatProgress::live(prepared.plan(), prepared.dossier())?,
        };
        let options = ReviewOptions {
            out: self.out,
            gate: self.gate,
            observer: &seats,
        };
        let manifest = hold::hold_review(&repo, prepared, &options);
        drop(seats);
        let manifest = manifest?;
        let printed = print(app, &repo, &manifest, self.format.unwrap_or(Format::Text));
        if posts && let Some(pull) = pull {
            let message = match pull.post(&repo, &manifest)? {
                true => "Submitted to the pull request.",
                false if manifest.verdict.is_none() => {
                    "Nothing was submitted, since there is no verdict."
                }
                false => "Nothing was submitted: that head has this verdict from you already.",
            };
            let _ = app
                .out
                .flush()
                .and_then(|()| writeln!(io::stderr(), "{message}"));
        }
        match printed {
            Err(failure) if !app.out.is_closed() => Err(failure),
            _ => Ok(ExitCode::from(manifest.exit(self.gate))),
        }
    }
}

/// Warns of models that the cost ceiling cannot limit. It comes before the first call, while the
/// user can still stop the round.
fn warn_beyond_ceiling(plan: &Plan) {
    let models = plan.unpriced_under_ceiling();
    if !models.is_empty() {
        let warning = format!(
            "The cost ceiling cannot bind {}: it holds only for models with prices, and never for a program.",
            list(&models)
        );
        let _ = writeln!(
            io::stderr(),
            "{}",
            Paint::for_stderr().tone(Tone::Warn, warning)
        );
    }
}

/// Asks for confirmation before code goes to a model that was detected but not configured.
fn confirm_offered(app: &App, prepared: &PreparedReview) -> Outcome<()> {
    let plan = prepared.plan();
    if plan.offered.is_empty() {
        return Ok(());
    }
    let seats: Vec<_> = plan
        .seats
        .iter()
        .map(|seat| format!("\"{}\"", seat.alias))
        .collect();
    let setting = format!(
        "`models = [{}]` under [review] in ~/.config/belay/config.toml",
        seats.join(", ")
    );
    let preview = |out: &mut dyn Write, paint: Paint| -> io::Result<()> {
        writeln!(out, "This sends, redacted:")?;
        for part in prepared.what_is_sent() {
            writeln!(out, "  {}", paint.plain(part))?;
        }
        writeln!(
            out,
            "It goes to models that you have not configured, at your cost:"
        )?;
        let mut table = Table::default();
        for (alias, place) in &plan.offered {
            table.row([paint.tone(Tone::Strong, alias), paint.plain(place)]);
        }
        table.write(out, 2)?;
        writeln!(
            out,
            "{}",
            paint.prose(format!(
                "Choose others with `--models`, or keep these with {setting}."
            ))
        )
    };
    match app.confirm("Go ahead?", preview) {
        Err(_) if app.cancellers().is_some() => Err(Failure::new(
            ErrorCode::ConfirmationRequired,
            "no model is configured for review",
            format!("Ask the person to set {setting}."),
        )),
        confirmed => confirmed,
    }
}

/// Prints a stored round, for `belay show`.
pub fn show(app: &mut App, repo: &Repo, manifest: &Manifest) -> Outcome {
    app.out.page_if_long();
    print(app, repo, manifest, Format::Text)
}

fn print(app: &mut App, repo: &Repo, manifest: &Manifest, format: Format) -> Outcome {
    // The findings are paid for, so they are shown even where the worktree cannot be read.
    let caveat = (!app.json)
        .then(|| state::review_caveat(repo, &manifest.run_id).ok())
        .flatten()
        .flatten();
    app.print(manifest, |out, paint| match format {
        Format::Text => review::write(out, paint, manifest, caveat.as_deref()),
        Format::Markdown => review::write_markdown(out, manifest, caveat.as_deref()),
        Format::Sarif => crate::ui::write_json(out, &review::sarif(repo, manifest)),
    })
}
