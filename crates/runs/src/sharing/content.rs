//! Which uncommitted files and attachments a push sends.

use std::collections::{BTreeMap, BTreeSet};

use belay_records::Digest;
use belay_store::Run;
use belay_worktree::{RepoPath, Selection, Snapshot};

use super::Secret;
use super::reference::Holding;
use crate::review::is_environment_file;
use crate::{Result, Step, Workspace};

/// How many earlier versions with a secret are named.
const NAMED: usize = 100;
/// How many files that this machine lacks are asked of the next one to push.
const OWED: usize = 1000;

type Version = (RepoPath, Digest);

#[derive(Default)]
pub(super) struct Content {
    pub blobs: BTreeSet<Digest>,
    /// Of commits that were rewritten.
    pub listings: BTreeMap<belay_worktree::GitId, Vec<u8>>,
    /// In the last step or an attachment.
    pub present_secrets: Vec<Secret>,
    pub earlier_secrets: Vec<Secret>,
}

impl Content {
    fn withhold(&mut self, secret: Secret, is_present: bool) {
        let earlier = &mut self.earlier_secrets;
        if is_present {
            self.present_secrets.push(secret);
        } else if earlier.len() < NAMED
            && earlier.last().is_none_or(|last| last.path != secret.path)
        {
            earlier.push(secret);
        }
    }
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
        let (snapshot, versions) = (self.snapshot(run, last)?, self.versions(run, last)?);
        let attachments = self.attachments(run)?.into_iter();
        let attached: BTreeSet<_> = attachments
            .filter_map(|attached| RepoPath::new(attached.artifact.path).zip(attached.artifact.sha))
            .collect();
        let held = snapshot.blobs().map(|(path, blob)| (path.clone(), blob));
        let present: BTreeSet<_> = held.chain(attached.iter().cloned()).collect();
        let is_wanted = |(version, since): &(&Version, &u32)| {
            **since > holding.snapshots
                || holding.owed.contains(&version.1)
                || holding.withheld.contains(&version.1) && present.contains(version)
        };
        let unattached = attached
            .iter()
            .filter(|(_, blob)| !holding.attachments.contains(blob));
        let wanted: BTreeSet<_> = versions
            .iter()
            .filter(is_wanted)
            .map(|(version, _)| version)
            .chain(unattached)
            .collect();

        let base = Snapshot::clean(self.step(run, 1)?.commit);
        let allowed = Selection::Only(allowed.to_vec());
        let barred = versions.keys().filter(|(path, _)| !allowed.includes(path));
        let private = self.private_bytes(&Vec::from_iter(barred), &snapshot, &base)?;
        let (mut content, mut unsent) = (Content::default(), BTreeSet::new());
        holding.owed.clear();
        for (done, &version) in wanted.iter().enumerate() {
            self.progress
                .report("Looking for secrets", done, wanted.len());
            let (path, blob) = version;
            if !self.store().has_blob(blob)? {
                holding
                    .owed
                    .extend((holding.owed.len() < OWED).then_some(*blob));
                unsent.insert(*blob);
                continue;
            }
            let found = match allowed.includes(path) {
                true => None,
                false => self.secret_in(path, *blob, &base)?,
            };
            let by_origin = || Secret {
                path: path.to_string(),
                line: None,
            };
            match found.or_else(|| private.contains(blob).then(by_origin)) {
                None => _ = content.blobs.insert(*blob),
                Some(secret) => {
                    unsent.insert(*blob);
                    content.withhold(secret, present.contains(version));
                }
            }
        }
        self.progress.report("Looking for secrets", 0, 0);
        content.blobs.retain(|blob| !unsent.contains(blob));
        content.listings = self.rewritten_history(run, last, &mut holding.rewritten)?;
        holding.snapshots = last.number;
        let held = snapshot.blobs().map(|(_, blob)| blob);
        holding.withheld = held.filter(|blob| unsent.contains(blob)).collect();
        let attached = attached.iter().map(|(_, blob)| *blob);
        holding
            .attachments
            .extend(attached.filter(|blob| !unsent.contains(blob)));
        Ok(content)
    }

    /// Every version of a file up to `last`, with the latest step that brought it.
    fn versions(&self, run: &Run, last: &Step) -> Result<BTreeMap<Version, u32>> {
        let (mut versions, mut spans) = (BTreeMap::new(), self.store().file_spans_from(run.id, 0)?);
        spans.sort_by_key(|span| span.since);
        for span in spans.into_iter().filter(|span| span.since <= last.number) {
            let row = Snapshot::of_rows([span.row])?;
            versions.extend(
                row.blobs()
                    .map(|(path, blob)| ((path.clone(), blob), span.since)),
            );
        }
        Ok(versions)
    }

    /// What is secret for where it once was, under whatever name it has now: a `.env` file, or
    /// one that git stores only through a program.
    fn private_bytes(
        &self,
        versions: &[&Version],
        last: &Snapshot,
        base: &Snapshot,
    ) -> Result<BTreeSet<Digest>> {
        let paths = versions.iter().map(|(path, _)| path).collect();
        let (filtered, mut private) = (
            self.objects().behind_programs(last, &paths)?,
            BTreeSet::new(),
        );
        for (path, blob) in versions.iter().copied() {
            if filtered.contains(path)
                || is_environment_file(path.as_path())
                    && self.secret_in(path, *blob, base)?.is_some()
            {
                private.insert(*blob);
            }
        }
        private.remove(&Digest::of(b""));
        Ok(private)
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
