//! `belay eval`: scores a role on cases with known answers.

use std::io::Write;

use belay_control::{CaseResult, Controller};
use belay_evidence::junit::TestStatus;
use belay_platform::signals::catch_termination_signal;
use belay_records::internal::control::RoleName;
use belay_records::internal::text::count;

use super::App;
use super::consent::Consent;
use crate::advice::Advice;
use crate::failure::Outcome;
use crate::ui::Tone;

/// Score a role on cases whose answers are known, in a receipt
///
/// This calls the role once for each case, at your cost. It exits with 1 if the role gave no answer
/// to some case; a wrong answer only lowers the score. For a shadow, it also says how often that
/// has agreed with the role it shadows, on the changes that both have reviewed.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay eval council      Your reviewers, on Belay's twelve model-labelled diffs")]
pub struct Args {
    /// `council`, or a name under [roles]
    role: RoleName,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let controller = Controller::new(app.create()?, Advice::in_full)?;
        belay_platform::unset_variables(belay_control::token_variables()?);
        Consent::default()
            .and_models(&belay_control::found_models(&controller, &self.role)?)
            .ask(app)?;
        let signal = catch_termination_signal()?;
        let paint = app.paint;
        let mut print_case = |case: &CaseResult| {
            let verdict = match case.status {
                TestStatus::Passed => paint.tone(Tone::Good, "right     "),
                TestStatus::Failed => paint.tone(Tone::Bad, "wrong     "),
                TestStatus::Skipped => paint.tone(Tone::Warn, "no answer "),
            };
            let detail = if case.detail.is_empty() {
                String::new()
            } else {
                format!(": {}", case.detail)
            };
            if !app.json {
                let _ = writeln!(
                    app.out,
                    "{verdict} {}{}",
                    case.name,
                    paint.tone(Tone::Faint, detail)
                )
                .and_then(|()| app.out.flush());
            }
        };
        let evaluations =
            belay_control::evaluate(&controller, &self.role, &signal, &mut print_case)?;
        let mut cases = evaluations.iter().flat_map(|evaluation| &evaluation.cases);
        app.print_with_status(
            cases.all(|case| case.status != TestStatus::Skipped),
            &evaluations,
            |out, paint| {
                for evaluation in &evaluations {
                    let right = evaluation
                        .cases
                        .iter()
                        .filter(|case| case.status == TestStatus::Passed)
                        .count();
                    let of_cases = (!evaluation.cases.is_empty())
                        .then(|| format!("{right} of {} right", evaluation.cases.len()));
                    let agreed = evaluation.agreement.iter().map(|it| {
                        format!(
                            "agreed with {} on {} of {}",
                            it.with,
                            it.agreed,
                            count(it.compared as usize, "change")
                        )
                    });
                    let score = format!(
                        "{} {}: {}",
                        evaluation.role,
                        evaluation.intent,
                        Vec::from_iter(of_cases.into_iter().chain(agreed)).join("; ")
                    );
                    writeln!(
                        out,
                        "\n{} · {}",
                        paint.tone(Tone::Strong, score),
                        paint.tone(Tone::Faint, &evaluation.receipt.run_id)
                    )?;
                }
                Ok(())
            },
        )
    }
}
