//! What earlier rounds leave for the next one, so that asking again clears nothing.

use belay_council::{Earlier, Objection, SubjectKind};

use super::Round;
use super::change::{Imprint, path_text};
use super::material::Material;
use crate::check::Moment;
use crate::{Result, Workspace};

/// What a round's reviewers have before them.
#[derive(Clone, Copy)]
struct View<'a> {
    imprint: &'a Imprint,
    /// The paths at which the run's change is another.
    beside: &'a [String],
}

impl<'a> View<'a> {
    fn of(round: &'a Round) -> Self {
        let (imprint, beside) = (&round.imprint, &round.beside);
        Self { imprint, beside }
    }

    /// Whether `--base` leaves out files of the run's change.
    fn is_partial(self) -> bool {
        self.beside.iter().any(|path| !self.imprint.has(path))
    }

    /// Whether the round can settle a finding at `path`.
    fn covers(self, path: Option<&str>) -> bool {
        !self.is_partial() || path.is_some_and(|path| self.imprint.has(path))
    }
}

/// An earlier round on the same subject.
struct Past<'a> {
    round: &'a Round,
    /// The files whose content is another now. Empty if the change is the same.
    edited: Vec<String>,
}

impl Workspace {
    /// The open findings of the last round on this very content, or else on this subject.
    pub(super) fn left_open(
        &self,
        rounds: &[Round],
        material: &Material,
        beside: &[String],
        moment: &Moment,
    ) -> Result<(Vec<Earlier>, Option<Objection>)> {
        let is_alike = |round: &&Round| round.kind == material.kind && round.name == material.name;
        let past = rounds.iter().filter(is_alike).map(|round| {
            let edited = self.edited_since(round, material, moment)?;
            Ok(Past { round, edited })
        });
        let mut past = past.collect::<Result<Vec<_>>>()?;
        // Two texts from a pipe have only their name in common.
        past.retain(|past| past.edited.is_empty() || !material.is_piped());
        if let Some(same) = past.iter().rposition(|past| past.edited.is_empty()) {
            past.truncate(same + 1);
        }
        let mut objections = Vec::new();
        for same in past.iter().filter(|past| past.edited.is_empty()) {
            objections.extend(self.manifest(&same.round.id)?.objection());
        }
        let objection = objections
            .into_iter()
            .max_by_key(|objection| objection.verdict);
        Ok((self.open_findings(&past, material, beside)?, objection))
    }

    fn edited_since(
        &self,
        round: &Round,
        material: &Material,
        moment: &Moment,
    ) -> Result<Vec<String>> {
        let differences = round.imprint.differences(&material.imprint);
        if differences.is_empty() || material.kind != SubjectKind::Change {
            return Ok(differences);
        }
        // Another base makes another change of the same content.
        let then = self.snapshot(&moment.run, &self.step(&moment.run, round.step)?)?;
        let changes = self.objects().compare(&then, &moment.seen.look.snapshot)?;
        let changes = self.own(changes, &[])?;
        let edits = changes
            .iter()
            .filter(|change| !change.before.is_same_to_git(&change.after));
        Ok(edits.map(path_text).collect())
    }

    /// Each as the last round that could settle it left it.
    fn open_findings(
        &self,
        past: &[Past<'_>],
        material: &Material,
        beside: &[String],
    ) -> Result<Vec<Earlier>> {
        let imprint = &material.imprint;
        let (now, mut later) = (View { imprint, beside }, Vec::<View<'_>>::new());
        let mut open: Vec<Earlier> = Vec::new();
        for Past { round, edited } in past.iter().rev() {
            let (then, differences) = (View::of(round), round.imprint.differences(imprint));
            for finding in self.manifest(&round.id)?.tally.unwrap_or_default().findings {
                let (raised, path) = (&finding.raised, finding.raised.path.as_deref());
                let was_only_carried =
                    raised.earlier.is_some() && finding.duplicates.is_empty() && !then.covers(path);
                let is_settled_later = later.iter().any(|view| view.covers(path))
                    || open
                        .iter()
                        .any(|known| known.finding.raised.permanent_id == raised.permanent_id);
                if !finding.is_open() || was_only_carried || is_settled_later {
                    continue;
                }
                let is_touched = raised.path.as_ref().is_some_and(|path| {
                    let was_taken_back = material.kind == SubjectKind::Change && !imprint.has(path);
                    edited.contains(path)
                        && differences.contains(path)
                        && (material.shows(path) || was_taken_back)
                });
                open.push(Earlier {
                    round: round.number,
                    has_changed: !edited.is_empty() && now.covers(path),
                    is_touched,
                    finding,
                });
            }
            if !then.is_partial() {
                break;
            }
            later.push(then);
        }
        Ok(open)
    }
}
