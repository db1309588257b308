//! The verdict of a round, from its tally. Prose can only make it stricter.

use belay_records::Verdict;
use belay_records::internal::text::{count, list};
use serde::{Deserialize, Serialize};

use crate::{Alias, Finding, Severity, Tally, Tier};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    pub verdict: Verdict,
    #[serde(flatten)]
    pub counts: Counts,
    /// Why it is not PASS.
    pub reasons: Vec<String>,
    pub chair: Option<Summing>,
}

/// The findings that stand.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub blockers: u32,
    pub majors: u32,
    pub minors: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summing {
    pub model: Alias,
    pub verdict: Verdict,
    pub synthesis: String,
    pub questions: Vec<String>,
}

impl Ruling {
    /// `gaps` are the files that some reviewer did not see.
    pub(crate) fn new(
        tally: &Tally,
        is_degraded: bool,
        gaps: &[&str],
        chair: Option<Summing>,
    ) -> Self {
        let standing = || tally.findings.iter().filter(|finding| finding.stands());
        let is_grave = |finding: &&Finding| finding.raised.severity <= Severity::Major;
        let ids = |is_confirmed: bool| -> Vec<_> {
            let grave = standing().filter(is_grave);
            let chosen = grave.filter(|finding| (finding.tier == Tier::Confirmed) == is_confirmed);
            chosen.map(|finding| &finding.raised.id).collect()
        };
        let (confirmed, doubtful) = (ids(true), ids(false));
        let grounds = [
            (
                !confirmed.is_empty(),
                Verdict::Fail,
                format!("a blocker or major was confirmed: {}", list(&confirmed)),
            ),
            (
                !doubtful.is_empty(),
                Verdict::Warn,
                format!(
                    "a blocker or major was neither confirmed nor refuted: {}",
                    list(&doubtful)
                ),
            ),
            (
                is_degraded,
                Verdict::Warn,
                "the round was degraded".to_owned(),
            ),
            (
                !gaps.is_empty(),
                Verdict::Warn,
                format!("not every reviewer saw {}", list(gaps)),
            ),
        ];
        let grounds = grounds.into_iter().filter(|(holds, ..)| *holds);
        let (verdicts, mut reasons): (Vec<_>, Vec<_>) =
            grounds.map(|(_, verdict, why)| (verdict, why)).unzip();
        let mut verdict = verdicts.into_iter().max().unwrap_or(Verdict::Pass);
        if let Some(chair) = chair.as_ref().filter(|chair| chair.verdict > verdict) {
            reasons.insert(
                0,
                format!("the chair made it stricter than the tally's {verdict}"),
            );
            verdict = chair.verdict;
        }
        let number = |severity| standing().filter(|f| f.raised.severity == severity).count() as u32;
        let counts = Counts {
            blockers: number(Severity::Blocker),
            majors: number(Severity::Major),
            minors: number(Severity::Minor),
        };
        Self {
            verdict,
            counts,
            reasons,
            chair,
        }
    }
}

impl std::fmt::Display for Counts {
    /// `1 blocker, 2 minors`, or nothing.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kinds = [
            (self.blockers, "blocker"),
            (self.majors, "major"),
            (self.minors, "minor"),
        ];
        let kinds = kinds.into_iter().filter(|(number, _)| *number > 0);
        let kinds: Vec<_> = kinds
            .map(|(number, noun)| count(number as usize, noun))
            .collect();
        f.write_str(&kinds.join(", "))
    }
}
