//! Prints a round for a terminal: the findings first, and the verdict last, where it stays in view.

use std::io::{self, Write};

use belay_council::{DegradeKind, Finding, Manifest, Tier};
use belay_records::internal::text::{list, one_line};

use super::{
    discussion, finding_status, findings, headline, paragraph, reasons, seats, summary_parts, votes,
};
use crate::ui::{Cell, Output, Paint, Table, Tone};

const WIDEST: usize = 100;

struct Page<'a> {
    out: &'a mut Output,
    paint: Paint,
    width: usize,
}

/// Writes the round. `caveat` is what `status` says of the run's review, if this round is not the
/// fresh one.
pub fn write(
    out: &mut Output,
    paint: Paint,
    manifest: &Manifest,
    caveat: Option<&str>,
) -> io::Result<()> {
    let width = out.columns().clamp(40, WIDEST);
    let (mut page, (standing, set_aside)) = (Page { out, paint, width }, findings(manifest));
    standing
        .iter()
        .try_for_each(|finding| page.finding(finding))?;
    page.set_aside(&set_aside)?;
    page.fixed(manifest)?;
    page.summary(manifest)?;
    page.degrades(manifest)?;
    page.verdict(manifest, caveat)
}

impl Page<'_> {
    fn line(&mut self, indent: usize, cells: impl IntoIterator<Item = Cell>) -> io::Result<()> {
        writeln!(self.out, "{:indent$}{}", "", Cell::join(cells, " · "))
    }

    fn wrapped(&mut self, indent: usize, tone: Tone, text: &str) -> io::Result<()> {
        let text = paragraph(text);
        let options = textwrap::Options::new(self.width - indent)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let mut lines = textwrap::wrap(&text, options)
            .into_iter()
            .filter(|line| !line.is_empty());
        lines.try_for_each(|line| self.line(indent, [self.paint.tone(tone, line)]))
    }

    fn heading(&mut self, tone: Tone, text: &str) -> io::Result<()> {
        self.line(0, [self.paint.tone(tone, text)])
    }

    fn finding(&mut self, finding: &Finding) -> io::Result<()> {
        let paint = self.paint;
        let raised = &finding.raised;
        let tone = super::severity_tone(raised.severity);
        let mut heading = vec![
            paint.tone(tone, format!("{} {}", raised.severity, raised.id)),
            paint.tone(Tone::Accent, one_line(&raised.place(), 200)),
        ];
        heading.extend(
            raised
                .unanchored
                .then(|| paint.tone(Tone::Warn, "unanchored: there is no such place")),
        );
        heading.extend(
            (!raised.category.is_empty())
                .then(|| paint.tone(Tone::Faint, one_line(&raised.category, 30))),
        );
        self.line(0, heading)?;
        self.wrapped(2, Tone::Strong, &raised.claim)?;
        let digits = raised
            .source
            .last()
            .map_or(0, |last| last.line.to_string().len());
        for source in &raised.source {
            let (mark, tone) = if Some(source.line) == raised.line {
                ('>', Tone::Plain)
            } else {
                (' ', Tone::Faint)
            };
            let text = format!(
                "{mark} {:>digits$} │ {}",
                source.line,
                source.text.replace('\t', "    ")
            );
            self.line(2, [paint.tone(tone, text.trim_end())])?;
        }
        self.wrapped(2, Tone::Plain, &raised.rationale)?;
        let tone = if finding.tier == Tier::Confirmed {
            Tone::Strong
        } else {
            Tone::Warn
        };
        let votes = votes(finding).into_iter().map(|votes| paint.plain(votes));
        self.line(
            2,
            [paint.tone(tone, finding_status(finding))]
                .into_iter()
                .chain(votes),
        )?;
        self.discussion(finding)?;
        writeln!(self.out)
    }

    fn discussion(&mut self, finding: &Finding) -> io::Result<()> {
        let mut discussion = discussion(finding).into_iter();
        discussion
            .try_for_each(|(who, remark)| self.wrapped(4, Tone::Faint, &format!("{who}: {remark}")))
    }

    fn set_aside(&mut self, findings: &[&Finding]) -> io::Result<()> {
        if findings.is_empty() {
            return Ok(());
        }
        self.heading(Tone::Strong, "Set aside")?;
        for finding in findings {
            let raised = &finding.raised;
            let text = format!(
                "{} {} at {}, {}: {}",
                raised.severity,
                raised.id,
                raised.place(),
                finding_status(finding),
                raised.claim
            );
            self.wrapped(2, Tone::Plain, &text)?;
            self.wrapped(4, Tone::Faint, &votes(finding).join(" · "))?;
            self.discussion(finding)?;
        }
        writeln!(self.out)
    }

    fn fixed(&mut self, manifest: &Manifest) -> io::Result<()> {
        let Some(tally) = manifest
            .tally
            .as_ref()
            .filter(|tally| !tally.fixed.is_empty())
        else {
            return Ok(());
        };
        self.heading(Tone::Good, "Fixed since the last round")?;
        for fixed in &tally.fixed {
            let basis = if fixed.by.is_empty() {
                "its file changed, and nobody raised it again".to_owned()
            } else {
                format!("by the word of {}", list(&fixed.by))
            };
            let raised = &fixed.raised;
            self.wrapped(
                2,
                Tone::Plain,
                &format!(
                    "{} at {}: {} ({basis})",
                    raised.severity,
                    raised.place(),
                    raised.claim
                ),
            )?;
        }
        writeln!(self.out)
    }

    /// Each reviewer's conclusion, then the chair's.
    fn summary(&mut self, manifest: &Manifest) -> io::Result<()> {
        if !manifest.reviews.is_empty() {
            self.heading(Tone::Strong, "The reviewers")?;
            for (seat, overall) in &manifest.reviews {
                self.wrapped(2, Tone::Plain, &format!("{seat}: {overall}"))?;
            }
            writeln!(self.out)?;
        }
        let ruling = manifest.verdict.as_ref();
        let Some(chair) = ruling.and_then(|ruling| ruling.chair.as_ref()) else {
            return Ok(());
        };
        self.heading(Tone::Strong, &format!("The chair, {}", chair.model))?;
        self.wrapped(2, Tone::Plain, &chair.synthesis)?;
        for question in &chair.questions {
            self.wrapped(2, Tone::Accent, &format!("? {question}"))?;
        }
        writeln!(self.out)
    }

    fn degrades(&mut self, manifest: &Manifest) -> io::Result<()> {
        for entry in &manifest.degrades {
            let is_heal = entry.kind == DegradeKind::Heal;
            let paint = self.paint;
            let label = if is_heal {
                paint.tone(Tone::Good, "Healed")
            } else {
                paint.tone(Tone::Warn, "Degraded")
            };
            writeln!(self.out, "{label}: {}", paint.plain(paragraph(&entry.what)))?;
            self.wrapped(2, Tone::Plain, &entry.why)?;
            if !is_heal {
                self.wrapped(
                    2,
                    Tone::Faint,
                    &format!("So {}. {}", entry.effect, entry.remedy),
                )?;
            }
        }
        if !manifest.degrades.is_empty() {
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn verdict(&mut self, manifest: &Manifest, caveat: Option<&str>) -> io::Result<()> {
        let paint = self.paint;
        let mut table = Table::default();
        for [name, role, work, cost] in seats(manifest) {
            table.row([
                paint.tone(Tone::Strong, name),
                paint.tone(Tone::Faint, role),
                paint.plain(work),
                paint.plain(cost),
            ]);
        }
        table.write(self.out, 0)?;
        writeln!(self.out)?;

        let (tone, headline) = headline(manifest);
        let counts = manifest
            .verdict
            .as_ref()
            .map(|ruling| ruling.counts.to_string())
            .filter(|counts| !counts.is_empty());
        let details = counts
            .into_iter()
            .chain(summary_parts(manifest))
            .map(|part| paint.plain(one_line(&part, 200)));
        let id = paint.tone(Tone::Faint, &manifest.run_id);
        self.line(
            0,
            [paint.tone(tone, headline)]
                .into_iter()
                .chain(details)
                .chain([id]),
        )?;
        reasons(manifest)
            .iter()
            .try_for_each(|reason| self.wrapped(2, Tone::Plain, reason))?;
        if let Some(caveat) = caveat {
            self.wrapped(2, Tone::Warn, &format!("The run's review is now: {caveat}"))?;
        }
        if !manifest.is_final() {
            let advice = format!(
                "`belay review --resume {}` finishes it, and repeats no finished call",
                manifest.run_id
            );
            self.line(2, [paint.prose(advice)])?;
        }
        Ok(())
    }
}
