//! Files that a run relies on: attachments, and the phase artifacts of each checkpoint.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use belay_records::{Artifact, ArtifactType, Digest, PhaseArtifacts, Role, Slug, Stage};
use belay_store::{Kind, Run};
use belay_worktree::Look;
use serde::{Deserialize, Serialize};

use crate::notes::notes_path;
use crate::{Error, Result, Workspace};

const ATTACHMENT_LIMIT: u64 = 1 << 30;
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

impl Workspace {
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

        let (slug, attachment) = self.add_to_bundle(Kind::Attachment, |run| {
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
        let is_taken = |path: &String| {
            let mut others = attachments.iter().filter(|a| a.outside != Some(origin));
            *path == notes_path(run) || others.any(|other| other.artifact.path == *path)
        };
        let (mut path, mut number) = (format!("runs/{}/{name}", run.slug), 1);
        while is_taken(&path) {
            number += 1;
            path = format!("runs/{}/{number}/{name}", run.slug);
        }
        Ok(path)
    }

    /// The latest attachment of each path, oldest first.
    pub(crate) fn attachments(&self, run: &Run) -> Result<Vec<Attachment>> {
        let mut attachments: Vec<Attachment> = self.store().entries(run.id, Kind::Attachment)?;
        let mut paths = std::collections::HashSet::new();
        attachments.reverse();
        attachments.retain(|attachment| paths.insert(attachment.artifact.path.clone()));
        attachments.reverse();
        Ok(attachments)
    }

    /// The artifacts that exist now. An attachment outranks a glob.
    pub(crate) fn phase_artifacts(&self, run: &Run, look: &Look) -> Result<PhaseArtifacts> {
        let find = |glob: &String| -> Vec<String> {
            let glob = glob.replace("{slug}", run.slug.as_str());
            // Named outright, a file counts even if it is ignored.
            if self.has_file(&glob) {
                return vec![glob];
            }
            let paths = look.matching(&glob);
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
