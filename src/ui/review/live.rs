//! Shows the progress of a review round on a terminal, and listens for Ctrl-C.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use belay_council::{Activity, Dossier, Observer, Plan, SeatId, StageName, Usage};
use belay_platform::signals::TERMINATE;
use belay_records::internal::text::{count, one_line};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::ui::{Paint, Tone};

/// The [`Observer`] that draws a status line for each seat (a reviewing model) and the chair.
#[derive(Default)]
pub struct SeatProgress {
    /// The line of each seat. The chair's is last, and has no seat.
    lines: Vec<(Option<SeatId>, ProgressBar)>,
    heading: Option<ProgressBar>,
    width: usize,
    signal: Arc<AtomicUsize>,
    cancellers: Vec<Arc<AtomicBool>>,
}

impl SeatProgress {
    /// Draws nothing, and leaves signals to the caller.
    pub fn hidden(cancellers: Vec<Arc<AtomicBool>>) -> Self {
        Self {
            cancellers,
            ..Self::default()
        }
    }

    /// Catches the ending signals, and draws the lines if standard error is a terminal.
    pub fn live(plan: &Plan, dossier: &Dossier) -> io::Result<Self> {
        let mut seats = Self {
            signal: belay_platform::signals::catch_termination_signal()?,
            ..Self::default()
        };
        if !io::stderr().is_terminal() {
            return Ok(seats);
        }
        let all = MultiProgress::new();
        let line = |template: &str| {
            let style = ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            all.add(
                ProgressBar::new_spinner()
                    .with_style(style)
                    .with_finish(ProgressFinish::AndClear),
            )
        };
        let name = one_line(&dossier.name, 60);
        let files = count(dossier.files.len(), "file");
        let heading = line("{spinner} {wide_msg} {elapsed}")
            .with_message(format!("Review {} of {name} · {files}", plan.id));
        heading.enable_steady_tick(Duration::from_millis(120));
        seats.heading = Some(heading);

        let names = plan
            .seats
            .iter()
            .map(|seat| (Some(seat.id.clone()), seat.id.to_string()));
        let names: Vec<_> = names
            .chain([(None, format!("chair: {}", plan.chair))])
            .collect();
        seats.width = names
            .iter()
            .map(|(_, name)| name.len())
            .max()
            .unwrap_or_default();
        for (seat, name) in names {
            let bar = line("  {wide_msg}");
            bar.set_message(seats.text(&name, Tone::Faint, "waiting", ""));
            seats.lines.push((seat, bar));
        }
        Ok(seats)
    }

    fn text(&self, name: &str, tone: Tone, doing: &str, cost: &str) -> String {
        let paint = Paint::for_stderr();
        let width = self.width;
        let name = paint.tone(Tone::Strong, format!("{name:width$}"));
        let doing = paint.tone(tone, format!("{doing:22}"));
        format!("{name}  {doing}  {cost}")
    }
}

impl Observer for SeatProgress {
    fn report(&self, stage: StageName, seat: &SeatId, activity: Activity, usage: &Usage) {
        let is_chair = stage == StageName::Chair;
        let Some((_, bar)) = self
            .lines
            .iter()
            .find(|(own, _)| own.as_ref() == (!is_chair).then_some(seat))
        else {
            return;
        };
        let (doing, done) = match stage {
            StageName::Review => ("reviewing", "has reviewed"),
            StageName::Judge => ("judging", "has judged"),
            StageName::Defense => ("defending", "has answered"),
            StageName::Revote => ("voting again", "has voted again"),
            _ => ("summing up", "has summed up"),
        };
        let (tone, doing) = match activity {
            Activity::Waiting => (Tone::Faint, "waiting"),
            Activity::Asking => (Tone::Accent, doing),
            Activity::Repairing => (Tone::Warn, "repairing its reply"),
            Activity::Done => (Tone::Good, done),
            Activity::Failed(fault) => (Tone::Bad, fault.words()),
        };
        let name = if is_chair {
            format!("chair: {seat}")
        } else {
            seat.to_string()
        };
        let has_paid =
            usage.cost.reported_legs + usage.cost.estimated_legs + usage.cost.unpriced_legs > 0;
        // Show only what is spent, without the upper bound of calls still in progress.
        let mut settled = usage.cost.clone();
        settled.at_most = settled.amount;
        bar.set_message(self.text(
            &name,
            tone,
            doing,
            &if has_paid {
                super::cost(&settled)
            } else {
                String::new()
            },
        ));
    }

    fn interruption(&self) -> Option<u8> {
        let is_cancelled = self
            .cancellers
            .iter()
            .any(|flag| flag.load(Ordering::SeqCst));
        let signal = if is_cancelled {
            TERMINATE as usize
        } else {
            self.signal.load(Ordering::SeqCst)
        };
        u8::try_from(signal).ok().filter(|signal| *signal > 0)
    }
}
