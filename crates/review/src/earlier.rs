//! Carries open findings and objections into the next round, so a new review cannot clear them.

use belay_council::{Earlier, Finding, Name, Objection, SubjectKind};
use belay_history::pinned_step::PinnedStep;
use belay_history::repo::Repo;
use belay_history::{redaction, steps, work};
use belay_records::Verdict;
use belay_records::internal::control::ContentId;

use crate::Result;
use crate::change::{DiffFingerprint, path_text};
use crate::policy::is_named_panel;
use crate::roles::RoleReviews;
use crate::round::{self, Round};
use crate::subject::ScreenedSubject;

/// The change that a round's reviewers see.
#[derive(Clone, Copy)]
struct View<'a> {
    fingerprint: &'a DiffFingerprint,
    /// The paths at which the run's whole change differs from the reviewed one.
    differing_paths: &'a [String],
}

impl<'a> View<'a> {
    fn of(round: &'a Round) -> Self {
        let fingerprint = &round.imprint;
        let differing_paths = &round.beside;
        Self {
            fingerprint,
            differing_paths,
        }
    }

    /// Whether `--base` leaves out files of the run's change.
    fn is_partial(self) -> bool {
        self.differing_paths
            .iter()
            .any(|path| !self.fingerprint.has(path))
    }

    /// Whether the round can settle a finding at `path`.
    fn covers(self, path: Option<&str>) -> bool {
        !self.is_partial() || path.is_some_and(|path| self.fingerprint.has(path))
    }
}

/// An earlier round on the same subject.
struct Past<'a> {
    round: &'a Round,
    /// The files that were edited since that round. Empty if the change is the same.
    edited: Vec<String>,
}

/// The open findings of the last round on this exact content, or else on this subject. Also returns
/// the strictest objection to this content.
pub(crate) fn left_open(
    repo: &Repo,
    stage: &Name,
    rounds: &[Round],
    subject: &ScreenedSubject,
    differing_paths: &[String],
    pinned_step: &PinnedStep,
) -> Result<(Vec<Earlier>, Option<Objection>)> {
    let is_change = subject.kind == SubjectKind::Change;
    let is_alike =
        |round: &&Round| round.kind == subject.kind && (is_change || round.name == subject.name);
    // Other runs' rounds count too, so that a new run on the same change clears nothing.
    let mut of_other_runs: Vec<Round> = Vec::new();
    if is_change && !rounds.iter().any(|round| is_alike(&round)) {
        of_other_runs = repo.store().reviews()?;
        of_other_runs.retain(|round| {
            round.stage == *stage
                && round.verdict().is_some()
                && round.imprint.differences(&subject.fingerprint).is_empty()
        });
    }
    let past = of_other_runs
        .iter()
        .chain(rounds)
        .filter(is_alike)
        .map(|round| {
            let edited = edited_since(repo, round, subject, pinned_step)?;
            Ok(Past { round, edited })
        });
    let mut past = past.collect::<Result<Vec<_>>>()?;
    if is_change && past.is_empty() {
        return Ok((kept_by_forge(repo, stage, subject, pinned_step)?, None));
    }
    // Texts from standard input all share one name, so only identical ones are the same subject.
    past.retain(|past| past.edited.is_empty() || !subject.is_piped());
    if let Some(same) = past.iter().rposition(|past| past.edited.is_empty()) {
        past.truncate(same + 1);
    }
    let mut objections = Vec::new();
    for same in past.iter().filter(|past| past.edited.is_empty()) {
        objections.extend(round::manifest(repo, &same.round.id)?.objection());
    }
    let objection = objections
        .into_iter()
        .max_by_key(|objection| objection.verdict);
    Ok((
        open_findings(repo, &past, subject, differing_paths)?,
        objection,
    ))
}

/// The open findings that a forge keeps of a round in another store, such as an earlier CI job's.
fn kept_by_forge(
    repo: &Repo,
    stage: &Name,
    subject: &ScreenedSubject,
    pinned_step: &PinnedStep,
) -> Result<Vec<Earlier>> {
    let reviews = RoleReviews::read(repo.store(), &pinned_step.run)?;
    let Some(objection) = reviews.objection_in(stage) else {
        return Ok(Vec::new());
    };
    let has_failed = objection.review.verdict == Some(Verdict::Fail);
    let mut ids = Vec::from_iter(&objection.review.findings);
    ids.sort_by_key(|finding| finding.severity);
    let mut open = Vec::new();
    for (posted, known) in objection.findings.iter().zip(ids) {
        let mut finding = Finding::from_forge(posted, known.id.as_str(), has_failed);
        for text in [&mut finding.raised.claim, &mut finding.raised.rationale] {
            *text = redaction::redact(repo, text)?;
        }
        open.push(Earlier {
            finding,
            round: 1,
            has_changed: objection.content_id != ContentId::from(subject.fingerprint.id()),
        });
    }
    open.retain(|earlier| earlier.finding.is_open());
    Ok(open)
}

fn edited_since(
    repo: &Repo,
    round: &Round,
    subject: &ScreenedSubject,
    pinned_step: &PinnedStep,
) -> Result<Vec<String>> {
    let differences = round.imprint.differences(&subject.fingerprint);
    if differences.is_empty() || subject.kind != SubjectKind::Change {
        return Ok(differences);
    }
    // The fingerprint also differs if only the base has moved, so compare the files themselves.
    let then = steps::snapshot_of(
        repo,
        &pinned_step.run,
        &steps::numbered(repo, &pinned_step.run, round.step)?,
    )?;
    let changes = repo
        .objects()
        .compare(&then, &pinned_step.since_step.scan.snapshot)?;
    let changes = work::own_changes(repo, changes, &[])?;
    let edits = changes
        .iter()
        .filter(|change| !change.before.is_same_to_git(&change.after));
    Ok(edits.map(path_text).collect())
}

/// The findings that are still open, each as the last round that could settle it left it. Only the
/// panel that the repository names can settle what that panel left open.
fn open_findings(
    repo: &Repo,
    past: &[Past<'_>],
    subject: &ScreenedSubject,
    differing_paths: &[String],
) -> Result<Vec<Earlier>> {
    let fingerprint = &subject.fingerprint;
    let now = View {
        fingerprint,
        differing_paths,
    };
    let mut later = Vec::<(View<'_>, bool)>::new();
    let mut open: Vec<Earlier> = Vec::new();
    for Past { round, edited } in past.iter().rev() {
        let then = View::of(round);
        let manifest = round::manifest(repo, &round.id)?;
        let is_named = is_named_panel(&repo.config, &round.stage, &manifest.panel());
        for finding in manifest.tally.unwrap_or_default().findings {
            let raised = &finding.raised;
            let path = finding.raised.path.as_deref();
            let was_only_carried =
                raised.earlier.is_some() && finding.duplicates.is_empty() && !then.covers(path);
            let settles = |(view, was_named): &(View<'_>, bool)| {
                view.covers(path) && (*was_named || !is_named)
            };
            let is_settled_later = later.iter().any(settles)
                || open
                    .iter()
                    .any(|known| known.finding.raised.permanent_id == raised.permanent_id);
            if !finding.is_open() || was_only_carried || is_settled_later {
                continue;
            }
            open.push(Earlier {
                round: round.number,
                has_changed: !edited.is_empty() && now.covers(path),
                finding,
            });
        }
        if is_named && !then.is_partial() {
            break;
        }
        later.push((then, is_named));
    }
    Ok(open)
}
