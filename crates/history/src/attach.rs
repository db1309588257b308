//! Attaching files to a run, and listing them for its bundle.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use belay_records::{Artifact, ArtifactType, Digest, Role, Slug, Stage};
use belay_store::Run;
use belay_worktree::{ChangeKind, Commit, Snapshot};

use crate::artifacts::{self, Attachment, attachments};
use crate::notes::{self, notes_path};
use crate::repo::Repo;
use crate::{Error, Result, redaction};

const ATTACHMENT_LIMIT: u64 = 1 << 30;
/// The size of the largest file for which a rename is detected.
const RENAME_LIMIT: u64 = 4 << 20;
const REFERENCE_LIMIT: usize = 2000;

/// The arguments of `belay attach`.
#[derive(Debug, Clone)]
pub struct Attach {
    pub file: PathBuf,
    pub kind: ArtifactType,
    pub stage: Option<Stage>,
    pub by: Option<Role>,
    pub reference: Option<String>,
}

/// Stores a copy of a file. Attaching the same path again replaces it in the index.
pub fn attach(repo: &Repo, attach: Attach) -> Result<(Slug, Artifact)> {
    let path = repo.location.dir.join(&attach.file);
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
    let _kept = repo.store().keep_blobs()?;
    let (digest, _) = repo.store().put_blob(&mut file)?;
    let inside = repo.repo_path(&attach.file).ok().flatten();
    let full_path = path.canonicalize().map_err(Error::file(&attach.file))?;
    let origin = Digest::of(full_path.as_os_str().as_encoded_bytes());

    let (slug, attachment) = notes::add_to_bundle(repo, |run| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let path = match &inside {
            Some(inside) => inside.as_path().to_string_lossy().into_owned(),
            None => path_for_outside_file(repo, run, &name, origin)?,
        };
        let artifact = Artifact {
            path,
            kind: attach.kind,
            schema: None,
            tier: Artifact::TIER,
            stage: attach.stage,
            produced_by: attach.by,
            sha: Some(digest),
            tier2_ref: attach
                .reference
                .map(|url| redaction::redact(repo, &url))
                .transpose()?,
        };
        let outside = inside.is_none().then_some(origin);
        Ok(Attachment { artifact, outside })
    })?;
    Ok((slug, attachment.artifact))
}

/// The artifact path for a file outside the worktree. A bundle holds no local path, so the file
/// gets one that no other artifact has.
fn path_for_outside_file(repo: &Repo, run: &Run, name: &str, origin: Digest) -> Result<String> {
    let attachments = attachments(repo, run)?;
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
pub fn attached_as_closed(
    repo: &Repo,
    run: &Run,
    base: Option<Commit>,
    head: Commit,
) -> Result<Vec<Artifact>> {
    let attachments = attachments(repo, run)?;
    let mut taken = HashSet::from_iter(attachments.iter().map(|it| it.artifact.path.clone()));
    let mut artifacts = Vec::new();
    for Attachment {
        mut artifact,
        outside,
    } in attachments
    {
        if outside.is_none() {
            let present = if artifacts::has_file(repo, &artifact.path) {
                Some(artifact.path.clone())
            } else {
                let renamed = renamed_to(repo, &artifact, base, head)?;
                renamed.filter(|path| !taken.contains(path))
            };
            if let Some(path) = present {
                let mut file = File::open(repo.root().join(&path)).map_err(Error::file(&path))?;
                let _kept = repo.store().keep_blobs()?;
                artifact.sha = Some(repo.store().put_blob(&mut file)?.0);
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
    repo: &Repo,
    artifact: &Artifact,
    base: Option<Commit>,
    head: Commit,
) -> Result<Option<String>> {
    // A copy that is missing, damaged or too large leaves nothing to compare.
    let mut buffer = vec![0; RENAME_LIMIT as usize];
    let mut room = &mut buffer[..];
    let is_stored = artifact.sha.is_some_and(|sha| {
        repo.store()
            .copy_blob(&sha, &mut room)
            .is_ok_and(|found| found)
    });
    if !is_stored {
        return Ok(None);
    }
    let length = RENAME_LIMIT as usize - room.len();
    let [before, after] = [base, Some(head)].map(Snapshot::clean);
    let mut best = (0.5, None);
    for change in repo.objects().compare(&before, &after)? {
        let path = repo.root().join(change.path.as_path());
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

/// A path in the run's own folder that neither the notes nor another artifact has.
fn free_path(run: &Run, name: &str, taken: &HashSet<String>) -> String {
    let mut path = format!("runs/{}/{name}", run.slug);
    let mut number = 1;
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
