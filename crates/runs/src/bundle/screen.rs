//! Removing secrets and prompt text from a bundle, since it is committed.

use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::Repo;
use belay_history::run_names::is_prompt_name;
use belay_history::{artifacts, notes, steps};
use belay_records::{ArtifactType, Bundle, Digest, Receipt};
use belay_store::Run;

use crate::Result;

/// Redacts the notes, and takes out any name that was made from a prompt. Call it before signing.
pub(crate) fn screen_bundle(repo: &Repo, run: &Run, bundle: &mut Bundle) -> Result<()> {
    if let Some(notes) = &mut bundle.working_notes {
        *notes = TextScreen::new(repo)?.redact(notes);
    }
    let first_name = steps::numbered(repo, run, 1)?.checkpoint.feature_code;
    let former_folder = format!("runs/{first_name}/");
    for artifact in &mut bundle.index.artifacts {
        if artifact.kind == ArtifactType::WorkingNotes
            && artifact.path == notes::notes_path(run)
            && let Some(notes) = &bundle.working_notes
        {
            artifact.sha = Some(Digest::of(notes.as_bytes()));
        }
        // An attachment from outside the worktree is listed under the name that the run had then.
        if let Some(rest) = artifact.path.strip_prefix(&former_folder)
            && !artifacts::has_file(repo, &artifact.path)
        {
            artifact.path = format!("runs/{}/{rest}", run.slug);
        }
    }
    Ok(())
}

/// Takes out a link to a run's name that was made from a prompt, and returns whether there was one.
/// The link is no part of a receipt's id, but its signature covers it.
pub(super) fn screen_receipt(repo: &Repo, run: &Run, receipt: &mut Receipt) -> Result<bool> {
    let name = receipt.links.get("run").and_then(|name| name.as_str());
    match name.and_then(|name| name.parse().ok()) {
        Some(name) if name != run.slug && is_prompt_name(repo, &name)? => {
            Ok(receipt.links.remove("run").is_some())
        }
        _ => Ok(false),
    }
}
