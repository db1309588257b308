//! Files that a run relies on: attachments, and the phase artifacts of each checkpoint.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belay_records::{Artifact, ArtifactType, Digest, PhaseArtifacts, Role, Slug, Stage};
use belay_store::{EntryKind, Run};
use belay_worktree::{ChangeKind, Commit, Scan, Snapshot};
use serde::{Deserialize, Serialize};

use crate::notes::notes_path;
use crate::{Error, Repo, Result};

const ATTACHMENT_LIMIT: u64 = 1 << 30;
/// A larger file is not looked for under another name.
const RENAME_LIMIT: u64 = 4 << 20;
const REFERENCE_LIMIT: usize = 2000;

#[derive(Debug, Clone)]
pub struct Attach {
    pub file: PathBuf,
    pub kind: ArtifactType,
    pub stage: Option<Stage>,
    pub by: Option<Role>,
    pub reference: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Attachment {
    pub artifact: Artifact,
    /// Tells apart files from outside the worktree that share a name: a digest of the full path.
    outside: Option<Digest>,
}

impl Repo {
    /// Stores a copy of a file. Attaching the same path again replaces it in the index.
    pub fn attach(&self, attach: Attach) -> Result<(Slug, Artifact)> {
        let path = self.location.dir.join(&attach.file);
        let meta = path.metadata().map_err(Error::file(&attach.file))?;
        if !meta.is_file() || meta.len() > ATTACHMENT_LIMIT {
            let cause = format!("{} is not a file of at most 1 GiB", attach.file.display());
            return Err(Error::usage(
                cause,
                "Attach one file, such as a summary or an archive, with --ref pointing at the rest.",
            ));
        }
        if attach
            .reference
            .as_ref()
            .is_some_and(|url| url.len() > REFERENCE_LIMIT)
        {
            let cause = format!("the reference is over {REFERENCE_LIMIT} bytes");
            return Err(Error::usage(cause, "Give a URL."));
        }
        let mut file = File::open(&path).map_err(Error::file(&attach.file))?;
        let _kept = self.store().keep_blobs()?;
        let (digest, _) = self.store().put_blob(&mut file)?;
        let inside = self.repo_path(&attach.file).ok().flatten();
        let full_path = path.canonicalize().map_err(Error::file(&attach.file))?;
        let origin = Digest::of(full_path.as_os_str().as_bytes());

        let (slug, attachment) = self.add_to_bundle(EntryKind::Attachment, |run| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let path = match &inside {
                Some(inside) => inside.as_path().to_string_lossy().into_owned(),
                None => self.path_for_outsider(run, &name, origin)?,
            };
            let artifact = Artifact {
                path,
                kind: attach.kind,
                schema: None,
                tier: Artifact::TIER,
                stage: attach.stage,
                produced_by: attach.by,
                sha: Some(digest),
                tier2_ref: attach.reference.map(|url| self.redact(&url)).transpose()?,
            };
            let outside = inside.is_none().then_some(origin);
            Ok(Attachment { artifact, outside })
        })?;
        Ok((slug, attachment.artifact))
    }

    /// A bundle holds no local path, so the file gets one that no other artifact has.
    fn path_for_outsider(&self, run: &Run, name: &str, origin: Digest) -> Result<String> {
        let attachments = self.attachments(run)?;
        let others = attachments.iter().filter(|it| it.outside != Some(origin));
        Ok(free_path(
            run,
            name,
            &others.map(|it| it.artifact.path.clone()).collect(),
        ))
    }

    /// The attachments for the index of a run that closes at `head`. A file of the worktree is listed
    /// as it is now, under its present name. One that is gone is listed like a file from outside:
    /// as the copy that `attach` stored.
    pub(crate) fn attached_as_closed(
        &self,
        run: &Run,
        base: Option<Commit>,
        head: Commit,
    ) -> Result<Vec<Artifact>> {
        let attachments = self.attachments(run)?;
        let mut taken = HashSet::from_iter(attachments.iter().map(|it| it.artifact.path.clone()));
        let mut artifacts = Vec::new();
        for Attachment {
            mut artifact,
            outside,
        } in attachments
        {
            if outside.is_none() {
                let present = if self.has_file(&artifact.path) {
                    Some(artifact.path.clone())
                } else {
                    let renamed = self.renamed_to(&artifact, base, head)?;
                    renamed.filter(|path| !taken.contains(path))
                };
                if let Some(path) = present {
                    let mut file =
                        File::open(self.root().join(&path)).map_err(Error::file(&path))?;
                    let _kept = self.store().keep_blobs()?;
                    artifact.sha = Some(self.store().put_blob(&mut file)?.0);
                    artifact.path = path;
                } else {
                    let name = Path::new(&artifact.path).file_name().unwrap_or_default();
                    artifact.path = free_path(run, &name.to_string_lossy(), &taken);
                }
                taken.insert(artifact.path.clone());
            }
            artifacts.push(artifact);
        }
        Ok(artifacts)
    }

    /// The file added since `base` that is most like the stored copy, if they are more alike than not.
    fn renamed_to(
        &self,
        artifact: &Artifact,
        base: Option<Commit>,
        head: Commit,
    ) -> Result<Option<String>> {
        // A copy that is missing, damaged or too large leaves nothing to compare.
        let mut buffer = vec![0; RENAME_LIMIT as usize];
        let mut room = &mut buffer[..];
        let is_stored = artifact.sha.is_some_and(|sha| {
            self.store()
                .copy_blob(&sha, &mut room)
                .is_ok_and(|found| found)
        });
        if !is_stored {
            return Ok(None);
        }
        let length = RENAME_LIMIT as usize - room.len();
        let [before, after] = [base, Some(head)].map(Snapshot::clean);
        let mut best = (0.5, None);
        for change in self.objects().compare(&before, &after)? {
            let path = self.root().join(change.path.as_path());
            let is_candidate = change.kind() == ChangeKind::Added
                && path
                    .metadata()
                    .is_ok_and(|meta| meta.is_file() && meta.len() <= RENAME_LIMIT);
            if is_candidate {
                let bytes = std::fs::read(&path).map_err(Error::file(&path))?;
                let score = similarity(&buffer[..length], &bytes);
                if score > best.0 {
                    best = (score, change.path.as_path().to_str().map(str::to_owned));
                }
            }
        }
        Ok(best.1)
    }

    /// The latest attachment of each path, oldest first.
    pub(crate) fn attachments(&self, run: &Run) -> Result<Vec<Attachment>> {
        let mut attachments: Vec<Attachment> =
            self.store().entries(run.id, EntryKind::Attachment)?;
        let mut paths = HashSet::new();
        attachments.reverse();
        attachments.retain(|attachment| paths.insert(attachment.artifact.path.clone()));
        attachments.reverse();
        Ok(attachments)
    }

    /// The artifacts that exist now. An attachment outranks a glob.
    pub(crate) fn phase_artifacts(&self, run: &Run, scan: &Scan) -> Result<PhaseArtifacts> {
        let find = |glob: &String| -> Vec<String> {
            let glob = glob.replace("{slug}", run.slug.as_str());
            // Named outright, a file counts even if it is ignored.
            if self.has_file(&glob) {
                return vec![glob];
            }
            let paths = scan.matching(&glob);
            paths
                .iter()
                .filter_map(|path| path.as_path().to_str())
                .map(str::to_owned)
                .collect()
        };
        let first = |glob: &Option<String>| glob.iter().flat_map(find).next();
        let attachments = self.attachments(run)?;
        let attached = |kind| {
            let here = attachments
                .iter()
                .rev()
                .filter(|attachment| attachment.outside.is_none());
            let mut artifacts = here.map(|attachment| &attachment.artifact);
            let found =
                artifacts.find(|artifact| artifact.kind == kind && self.has_file(&artifact.path));
            found.map(|artifact| artifact.path.clone())
        };
        let globs = &self.config.artifacts;
        Ok(PhaseArtifacts {
            design: attached(ArtifactType::Design).or_else(|| first(&globs.design)),
            blueprint: first(&globs.blueprint),
            plan: attached(ArtifactType::Plan).or_else(|| first(&globs.plan)),
            implement_files: globs.implement_files.iter().flat_map(find).collect(),
            contracts: globs.contracts.iter().flat_map(find).collect(),
        })
    }

    pub(crate) fn has_file(&self, path: &str) -> bool {
        let path = belay_worktree::RepoPath::new(path);
        path.is_some_and(|path| self.worktree.root().join(path.as_path()).is_file())
    }
}

/// A path in the run's own folder that neither the notes nor another artifact has.
fn free_path(run: &Run, name: &str, taken: &HashSet<String>) -> String {
    let (mut path, mut number) = (format!("runs/{}/{name}", run.slug), 1);
    while path == notes_path(run) || taken.contains(&path) {
        number += 1;
        path = format!("runs/{}/{number}/{name}", run.slug);
    }
    path
}

/// The share of their lines that two files have in common, from 0 to 1.
fn similarity(one: &[u8], other: &[u8]) -> f64 {
    let [one, other] = [one, other].map(|bytes| {
        let lines = bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        lines
            .filter(|line| !line.is_empty())
            .collect::<HashSet<_>>()
    });
    let shared = one.intersection(&other).count();
    (2 * shared) as f64 / (one.len() + other.len()).max(1) as f64
}
