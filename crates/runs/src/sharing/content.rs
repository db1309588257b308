//! Which uncommitted files and attachments a push sends.

use std::collections::BTreeSet;

use belay_records::Digest;
use belay_store::Run;
use belay_worktree::{RepoPath, Selection, Snapshot};

use super::Secret;
use super::reference::Holding;
use crate::{Result, Step, Workspace};

/// How many earlier versions with a secret are named.
const NAMED: usize = 100;

#[derive(Default)]
pub(super) struct Content {
    pub blobs: BTreeSet<Digest>,
    /// In the last step or an attachment.
    pub present_secrets: Vec<Secret>,
    pub earlier_secrets: Vec<Secret>,
}

impl Workspace {
    /// What `holding` lacks of the run up to `last`, less what has a secret. Notes that in `holding`.
    pub(super) fn choose_content(
        &self,
        run: &Run,
        last: &Step,
        allowed: &[RepoPath],
        holding: &mut Holding,
    ) -> Result<Content> {
        let (snapshot, mut wanted) = (self.snapshot(run, last)?, BTreeSet::new());
        for (_, rows) in self
            .store()
            .file_changes_after(run.id, holding.snapshots)?
            .into_iter()
            .filter(|(step, _)| *step <= last.number)
        {
            let rows = rows
                .into_iter()
                .filter_map(|(path, entry)| Some((path, entry?)))
                .collect();
            wanted.extend(
                Snapshot::from_rows(None, rows)?
                    .blobs()
                    .map(|(path, blob)| (path.clone(), blob)),
            );
        }
        let mut present: BTreeSet<_> = snapshot
            .blobs()
            .map(|(path, blob)| (path.clone(), blob))
            .collect();
        wanted.extend(
            present
                .iter()
                .filter(|(_, blob)| holding.withheld.contains(blob))
                .cloned(),
        );
        let attachments = self.attachments(run)?.into_iter();
        let attached: BTreeSet<_> = attachments
            .filter_map(|attached| RepoPath::new(attached.artifact.path).zip(attached.artifact.sha))
            .collect();
        wanted.extend(
            attached
                .iter()
                .filter(|(_, blob)| !holding.attachments.contains(blob))
                .cloned(),
        );
        present.extend(attached.iter().cloned());

        let (base, allowed) = (
            Snapshot::clean(self.step(run, 1)?.commit),
            Selection::Only(allowed.to_vec()),
        );
        let (mut content, mut unsent, total) = (Content::default(), BTreeSet::new(), wanted.len());
        for (done, file) in wanted.into_iter().enumerate() {
            self.progress.report("Looking for secrets", done, total);
            let (path, blob) = &file;
            // It was pulled without its bytes.
            if !self.store().has_blob(blob)? {
                unsent.insert(*blob);
                continue;
            }
            let secret = (!allowed.includes(path))
                .then(|| self.secret_in(path, *blob, &base))
                .transpose()?
                .flatten();
            unsent.extend(secret.is_some().then_some(*blob));
            let earlier = &mut content.earlier_secrets;
            match secret {
                None => _ = content.blobs.insert(*blob),
                Some(secret) if present.contains(&file) => content.present_secrets.push(secret),
                Some(secret)
                    if earlier.len() < NAMED
                        && earlier.last().is_none_or(|last| last.path != secret.path) =>
                {
                    earlier.push(secret)
                }
                Some(_) => {}
            }
        }
        self.progress.report("Looking for secrets", total, total);
        // A copy of a `.env` file under another name is as secret as it is.
        content.blobs.retain(|blob| !unsent.contains(blob));
        holding.snapshots = last.number;
        holding.withheld = snapshot
            .blobs()
            .map(|(_, blob)| blob)
            .filter(|blob| unsent.contains(blob))
            .collect();
        holding.attachments.extend(
            attached
                .iter()
                .map(|(_, blob)| *blob)
                .filter(|blob| !unsent.contains(blob)),
        );
        Ok(content)
    }

    /// The paths of `snapshot` whose bytes the store lacks.
    pub(crate) fn files_lacking(&self, snapshot: &Snapshot) -> Result<Vec<RepoPath>> {
        let mut lacking = Vec::new();
        for (path, blob) in snapshot.blobs() {
            lacking.extend((!self.store().has_blob(&blob)?).then(|| path.clone()));
        }
        Ok(lacking)
    }
}
