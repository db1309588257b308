//! What a bundle may say, since it is committed.

use belay_evidence::signing::key;
use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::Repo;
use belay_history::run_names::is_prompt_name;
use belay_history::{artifacts, notes, steps};
use belay_records::{ArtifactType, Bundle, Digest, Receipt};
use belay_store::Run;

use super::CONTEXT_KEY;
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
    let context = bundle.meta.context.get_mut(CONTEXT_KEY);
    let receipts = context.and_then(|ours| ours.get_mut("receipts")?.as_array_mut());
    for carried in receipts.into_iter().flatten() {
        let mut receipt: Receipt = serde_json::from_value(carried["receipt"].clone())?;
        let name = receipt.links.get("run").and_then(|name| name.as_str());
        if let Some(name) = name.and_then(|name| name.parse().ok())
            && name != run.slug
            && is_prompt_name(repo, &name)?
        {
            // The link is no part of a receipt's id, but its signature covers it.
            receipt.links.remove("run");
            carried["envelope"] =
                serde_json::to_value(key::signing_key()?.sign_receipt(&receipt)?)?;
            carried["receipt"] = serde_json::to_value(receipt)?;
        }
    }
    Ok(())
}
