//! Derives a round's verdict from its tally. The chair can only make it stricter.

use belay_records::Verdict;
use belay_records::internal::text::{count, list};
use serde::{Deserialize, Serialize};

use crate::{Alias, Severity, Tally, Tier};

/// A round's verdict, with its reasons.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    pub verdict: Verdict,
    #[serde(flatten)]
    pub counts: Counts,
    /// Why it is not PASS.
    pub reasons: Vec<String>,
    pub chair: Option<ChairSummary>,
}

/// The number of findings that were neither disputed nor withdrawn, by severity.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub blockers: u32,
    pub majors: u32,
    pub minors: u32,
}

/// The chair's summary and its own verdict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChairSummary {
    pub model: Alias,
    pub verdict: Verdict,
    pub synthesis: String,
    pub questions: Vec<String>,
}

/// A chair's verdict that was stricter than the findings. It holds until the content changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Objection {
    pub round: u32,
    pub verdict: Verdict,
}

impl Ruling {
    /// Decides the verdict. `gaps` are the files that some reviewer did not see.
    pub(crate) fn new(
        tally: &Tally,
        is_degraded: bool,
        gaps: &[&str],
        chair: Option<ChairSummary>,
    ) -> Self {
        let standing = || tally.findings.iter().filter(|finding| finding.stands());
        let ids = |is_confirmed: bool| -> Vec<_> {
            let grave = standing().filter(|finding| finding.raised.is_grave());
            let chosen = grave.filter(|finding| (finding.tier == Tier::Confirmed) == is_confirmed);
            chosen.map(|finding| &finding.raised.id).collect()
        };
        let confirmed = ids(true);
        let doubtful = ids(false);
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

    /// The ruling by the findings alone, without degrades, gaps or a chair.
    pub(crate) fn of_findings(tally: &Tally) -> Self {
        let is_degraded = false;
        Self::new(tally, is_degraded, &[], None)
    }

    /// The chair's verdict, if it is stricter than the findings of `tally` alone.
    pub(crate) fn chairs_own_verdict(&self, tally: &Tally) -> Option<Verdict> {
        let by_findings = Self::of_findings(tally).verdict;
        Some(self.chair.as_ref()?.verdict).filter(|verdict| *verdict > by_findings)
    }

    /// Applies an earlier chair's objection, if that is stricter than this verdict.
    pub(crate) fn upholding(mut self, objection: Option<Objection>) -> Self {
        if let Some(Objection { round, verdict }) = objection.filter(|o| o.verdict > self.verdict) {
            let why = format!("the chair of round {round} gave {verdict} on the same content");
            self.reasons.insert(0, why);
            self.verdict = verdict;
        }
        self
    }
}

impl std::fmt::Display for Counts {
    /// Writes, for example, `1 blocker, 2 minors`. Zero counts are left out.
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

#[cfg(test)]
mod tests {
    use super::*;

    fn degraded_with_chair(verdict: Verdict) -> Ruling {
        let is_degraded = true;
        let chair = ChairSummary {
            model: "z".parse().unwrap(),
            verdict,
            synthesis: String::new(),
            questions: Vec::new(),
        };
        Ruling::new(&Tally::default(), is_degraded, &[], Some(chair))
    }

    #[test]
    fn a_degrade_or_a_gap_warns_and_says_so() {
        let ruling = Ruling::new(&Tally::default(), true, &["x"], None);
        assert_eq!(ruling.verdict, Verdict::Warn);
        assert_eq!(
            ruling.reasons,
            ["the round was degraded", "not every reviewer saw x"]
        );
    }

    #[test]
    fn a_chair_or_an_objection_counts_only_where_it_is_stricter() {
        for (verdict, expected, reasons) in [
            (Verdict::Pass, Verdict::Warn, 1),
            (Verdict::Warn, Verdict::Warn, 1),
            (Verdict::Fail, Verdict::Fail, 2),
        ] {
            let objection = Some(Objection { round: 1, verdict });
            for ruling in [
                degraded_with_chair(verdict),
                degraded_with_chair(Verdict::Pass).upholding(objection),
            ] {
                assert_eq!((ruling.verdict, ruling.reasons.len()), (expected, reasons));
            }
        }
    }

    #[test]
    fn a_chairs_verdict_is_its_own_where_the_findings_alone_are_laxer() {
        let own = |verdict| degraded_with_chair(verdict).chairs_own_verdict(&Tally::default());
        assert_eq!(
            [own(Verdict::Pass), own(Verdict::Warn)],
            [None, Some(Verdict::Warn)]
        );
    }
}
