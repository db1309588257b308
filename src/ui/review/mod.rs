//! A round of review: while it runs, and as text, Markdown or SARIF.

mod live;
mod markdown;
mod sarif;
mod text;

use std::io::{self, Write};

use belay_council::{
    Action, Cost, Finding, Manifest, Record, Severity, Status, SubjectKind, Usd, Vote,
};
use belay_records::Verdict;
use belay_records::internal::text::{count, list, one_line};
use belay_review::round::Round;
use belay_review::state::ReviewState;

pub use self::live::SeatProgress;
pub use self::markdown::write_markdown;
pub use self::sarif::sarif;
pub use self::text::write;
use super::{Cell, Paint, Table, Tone};

pub fn tone(verdict: Option<Verdict>) -> Tone {
    match verdict {
        Some(Verdict::Pass) => Tone::Good,
        Some(Verdict::Warn) | None => Tone::Warn,
        Some(Verdict::Fail) => Tone::Bad,
    }
}

pub fn severity_tone(severity: Severity) -> Tone {
    match severity {
        Severity::Blocker | Severity::Major => Tone::Bad,
        Severity::Minor => Tone::Warn,
        Severity::Nit => Tone::Faint,
    }
}

/// The state of a run's review in one line, with the verdict that closing still needs.
pub fn state(paint: Paint, review: &ReviewState) -> Cell {
    let needed = if review.allows_closing() {
        None
    } else {
        review.required
    };
    let needed = needed
        .map(|verdict| format!("; closing needs {verdict}"))
        .unwrap_or_default();
    paint.tone(
        tone(review.fresh_verdict()),
        format!("{}{needed}", review.summary),
    )
}

/// A round's cells in `belay log`.
pub fn round_row(paint: Paint, round: &Round) -> [Cell; 2] {
    let mut parts = vec![paint.tone(tone(round.verdict()), round.describe())];
    parts.extend(
        (round.kind != SubjectKind::Change).then(|| paint.plain(format!("of a {}", round.kind))),
    );
    let cost = round
        .ending
        .as_ref()
        .map(|ending| ending.cost)
        .filter(|cost| *cost > Usd::ZERO);
    parts.extend(cost.map(|cost| paint.plain(cost)));
    parts.push(paint.tone(Tone::Faint, &round.id));
    [
        paint.plain(format!("review {}", round.stage)),
        Cell::join(parts, " · "),
    ]
}

/// Writes the table of `belay review --stats`: how each model has done.
pub fn write_ledger(out: &mut dyn Write, paint: Paint, ledger: &[Record]) -> io::Result<()> {
    if ledger.is_empty() {
        return writeln!(
            out,
            "{}",
            paint.prose("No round has reached a verdict here yet. Run `belay review`.")
        );
    }
    let mut table = Table::default();
    table.row(
        [
            "model",
            "reviews",
            "rank by peers",
            "findings",
            "confirmed",
            "disputed",
        ]
        .map(|name| paint.tone(Tone::Faint, name)),
    );
    let percent =
        |rate: Option<f64>| rate.map_or("-".to_owned(), |rate| format!("{:.0}%", rate * 100.0));
    for record in ledger {
        let figures = [
            record.reviews.to_string(),
            record
                .mean_rank
                .map_or("-".to_owned(), |rank| format!("{rank:.1}")),
            record.findings.to_string(),
            percent(record.confirm_rate),
            percent(record.dispute_rate),
        ];
        table.row(
            [paint.tone(Tone::Strong, &record.model)]
                .into_iter()
                .chain(figures.map(|figure| paint.plain(figure))),
        );
    }
    table.write(out, 0)
}

/// Formats a cost. An unknown cost is never shown as a bare `$0.00`.
pub fn cost(cost: &Cost) -> String {
    let known = if cost.at_most > cost.amount {
        format!("{}, at most {}", cost.amount, cost.at_most)
    } else {
        cost.amount.to_string()
    };
    match (cost.unpriced_legs, cost.reported_legs + cost.estimated_legs) {
        (0, _) => known,
        (_, 0) => "cost unknown".to_owned(),
        (calls, _) => format!("{known} and {}", count(calls, "unpriced call")),
    }
}

/// The round's verdict, or its status if it has none.
pub fn headline(manifest: &Manifest) -> (Tone, &'static str) {
    match (&manifest.verdict, manifest.status) {
        (Some(ruling), _) => (tone(Some(ruling.verdict)), ruling.verdict.as_str()),
        (None, Status::Aborted) => (Tone::Warn, "Interrupted"),
        (None, Status::Running) => (Tone::Warn, "Unfinished"),
        (None, _) => (Tone::Bad, "No verdict"),
    }
}

/// What was reviewed, and at what cost.
pub fn summary_parts(manifest: &Manifest) -> Vec<String> {
    let subject = &manifest.subject;
    let mut parts = vec![format!(
        "{}, {} round {}",
        subject.name, subject.stage, subject.round
    )];
    let size = format!(
        "{}, +{} -{}",
        count(subject.files, "file"),
        subject.added,
        subject.removed
    );
    parts.extend((subject.kind != SubjectKind::Document).then_some(size));
    parts.push(cost(&manifest.usage.cost));
    parts
}

/// The reasons for the verdict, any error, and the files that the reviewers did not see whole.
pub fn reasons(manifest: &Manifest) -> Vec<String> {
    let of_verdict = manifest
        .verdict
        .iter()
        .flat_map(|ruling| ruling.reasons.clone());
    let excluded = &manifest.subject.excluded;
    let excluded =
        (!excluded.is_empty()).then(|| format!("belay.toml kept from review: {}", list(excluded)));
    let screened = &manifest.subject.screened;
    let secrets = (!screened.secrets.is_empty()).then(|| {
        format!(
            "there may be a secret in {}; the reviewers saw it redacted",
            list(&screened.secrets)
        )
    });
    let kept_home = screened.kept_home.iter();
    let unshown = manifest.subject.unshown.iter();
    of_verdict
        .chain(secrets)
        .chain(manifest.error.clone())
        .chain(unshown.map(|(why, paths)| format!("{}: {why}", list(paths))))
        .chain(kept_home.map(|(why, paths)| format!("{} stayed home: {why}", list(paths))))
        .chain(excluded)
        .collect()
}

/// Splits the findings into those that stand, and those that were disputed or withdrawn.
pub fn findings(manifest: &Manifest) -> (Vec<&Finding>, Vec<&Finding>) {
    manifest
        .tally
        .iter()
        .flat_map(|tally| &tally.findings)
        .partition(|finding| finding.stands())
}

/// A finding's tier, or `withdrawn`.
pub fn finding_status(finding: &Finding) -> &'static str {
    if finding.withdrawn {
        "withdrawn"
    } else {
        finding.tier.as_str()
    }
}

/// Who raised a finding and how the others voted: `raised by a`, `agree: b, c`, `dispute: d`.
pub fn votes(finding: &Finding) -> Vec<String> {
    let raised = &finding.raised;
    let since = raised
        .earlier
        .map(|earlier| format!(", open since round {}", earlier.round));
    let voters = |vote| {
        let seats: Vec<_> = finding
            .votes
            .iter()
            .filter(|(_, cast)| cast.vote == vote)
            .map(|(seat, _)| seat)
            .collect();
        (!seats.is_empty()).then(|| format!("{vote}: {}", list(&seats)))
    };
    let raiser = format!("raised by {}{}", raised.seat, since.unwrap_or_default());
    [raiser]
        .into_iter()
        .chain(
            [Vote::Agree, Vote::Dispute, Vote::Neutral]
                .into_iter()
                .filter_map(voters),
        )
        .collect()
}

/// Who said what about a finding, in the order it was said.
pub fn discussion(finding: &Finding) -> Vec<(String, &str)> {
    let others = finding.duplicates.iter().map(|other| {
        (
            format!("{} raised it as {}", other.seat, other.id),
            other.claim.as_str(),
        )
    });
    let objections = finding
        .votes
        .iter()
        .filter(|(_, cast)| cast.vote == Vote::Dispute);
    let objections =
        objections.map(|(seat, cast)| (format!("{seat} disputes"), cast.reason.as_str()));
    let answers = finding.debate.iter().map(|(seat, response)| {
        let verb = match response.action {
            Action::Defend => "defends",
            Action::Amend => "amends",
            Action::Withdraw => "withdraws",
        };
        (format!("{seat} {verb}"), response.argument.as_str())
    });
    let conceded = finding
        .conceded
        .iter()
        .map(|(seat, reason)| (format!("{seat} disputed it at first"), reason.as_str()));
    others
        .chain(objections)
        .chain(conceded)
        .chain(answers)
        .filter(|(_, text)| !text.trim().is_empty())
        .collect()
}

/// For each seat and then the chair: its name, role, work and cost.
pub fn seats(manifest: &Manifest) -> Vec<[String; 4]> {
    let seats = manifest.seats.iter().map(|seat| {
        let standing = manifest
            .tally
            .iter()
            .flat_map(|tally| &tally.seats)
            .find(|standing| standing.seat == seat.id);
        let mut work = vec![match standing {
            Some(standing) => count(standing.raised, "finding"),
            None if manifest.reviews.contains_key(&seat.id) => "reviewed".to_owned(),
            None => "no review".to_owned(),
        }];
        work.extend(
            standing
                .and_then(|standing| standing.mean_rank_by_peers)
                .map(|rank| format!("rank {rank:.1}")),
        );
        let coverage = manifest
            .coverage
            .iter()
            .find(|coverage| coverage.seat == seat.id && coverage.parts > 1);
        work.extend(coverage.map(|coverage| format!("in {} parts", coverage.parts)));
        let spent = manifest
            .seat_usage
            .get(&seat.id)
            .map(|usage| cost(&usage.cost));
        [
            seat.id.to_string(),
            seat.role.clone(),
            work.join(", "),
            spent.unwrap_or_default(),
        ]
    });
    let chair = manifest.chair_usage.iter().map(|usage| {
        let summing = manifest
            .verdict
            .as_ref()
            .and_then(|ruling| ruling.chair.as_ref());
        let (model, work) = summing.map_or((&manifest.chair, "no summary".to_owned()), |chair| {
            (&chair.model, format!("said {}", chair.verdict))
        });
        [
            model.to_string(),
            "chair".to_owned(),
            work,
            cost(&usage.cost),
        ]
    });
    seats.chain(chair).collect()
}

/// A model's text as one paragraph, so that it cannot pose as another part of the report.
pub fn paragraph(text: &str) -> String {
    one_line(text, 4000)
}
