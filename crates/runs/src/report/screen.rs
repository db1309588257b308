//! Redacting a report. Its text may come unredacted from an import or anyone's bundle.

use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::Repo;

use super::Report;
use crate::Result;

impl Report {
    /// The report with all its text redacted, so that it can be shared.
    pub fn screened(mut self, repo: &Repo) -> Result<Self> {
        let screen = TextScreen::new(repo)?;
        let mut texts = Vec::new();
        texts.extend(&mut self.goal);
        texts.extend(&mut self.branch);
        texts.extend(&mut self.commit);
        texts.extend(&mut self.notes);
        texts.extend(&mut self.prompts);
        texts.extend(self.replies.iter_mut().flatten());
        texts.extend(&mut self.summary);
        texts.extend(&mut self.new_tests);
        texts.extend(&mut self.caveats);
        texts.extend(self.reviews.iter_mut().map(|review| &mut review.stage));
        texts.extend(self.files.iter_mut().map(|file| &mut file.path));
        texts.extend(self.authors.iter_mut().flat_map(|share| &mut share.agent));
        for check in &mut self.checks {
            texts.extend([&mut check.name, &mut check.command, &mut check.summary]);
            texts.extend(&mut check.failed_tests);
            texts.extend(&mut check.output);
        }
        if let Some(verification) = &mut self.verification {
            verification.receipts = screen.redact_document(&verification.receipts)?;
            texts.extend(&mut verification.remarks);
            texts.extend(verification.findings.iter_mut().map(|it| &mut it.message));
        }
        for text in texts {
            *text = screen.redact(text);
        }
        self.round = screen.redact_document(&self.round)?;
        Ok(self)
    }
}
