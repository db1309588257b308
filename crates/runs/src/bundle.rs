//! Composing the bundle of a run.

use belay_records::{Artifact, ArtifactType, Bundle, Digest, Index, Meta, RunState};
use belay_store::Run;
use belay_worktree::{Ancestry, Commit, GitId, Snapshot};
use serde::Serialize;

use crate::notes::notes_path;
use crate::workspace::now;
use crate::{Result, Workspace};

/// The key under `meta.context` that is Belay's.
pub(crate) const CONTEXT_KEY: &str = "belay";

#[derive(Serialize)]
struct Context<'a> {
    /// Tells this run from another with the same slug.
    run: &'a str,
    tree: GitId,
    base: Option<GitId>,
    change: Digest,
    forced: bool,
}

impl Workspace {
    pub(crate) fn bundle(&self, run: &Run, head: Commit, forced: bool) -> Result<Bundle> {
        let (objects, links) = (self.objects(), self.links(run)?);
        let base = self.base_commit(run, head)?;
        let context = Context {
            run: &run.uid,
            tree: objects.tree_id(&Snapshot::clean(Some(head)))?,
            base: base.map(|base| base.id),
            change: objects.change_id(base, head)?,
            forced,
        };
        let context = serde_json::to_value(context).map_err(belay_store::Error::from)?;

        let working_notes = self.working_notes(run)?;
        let notes_artifact = working_notes.as_ref().map(|notes| Artifact {
            path: notes_path(run),
            kind: ArtifactType::WorkingNotes,
            schema: None,
            tier: Artifact::TIER,
            stage: None,
            produced_by: None,
            sha: Some(Digest::of(notes.as_bytes())),
            tier2_ref: None,
        });
        let attached = self
            .attachments(run)?
            .into_iter()
            .map(|attachment| attachment.artifact);
        let closed_at = now();
        Ok(Bundle {
            meta: Meta {
                schema_version: Bundle::STRICT,
                slug: run.slug.clone(),
                branch: self.worktree.head()?.branch.or(run.branch.clone()),
                worktree: None,
                state: RunState::Archived,
                created_at: run.created_at,
                updated_at: closed_at,
                closed_at: Some(closed_at),
                close_commit_sha: Some(head.id.to_string()),
                ticket: links.ticket,
                parent_epic: links.epic,
                context: [(CONTEXT_KEY.to_owned(), context)].into_iter().collect(),
            },
            index: Index {
                schema_version: Bundle::STRICT,
                slug: run.slug.clone(),
                artifacts: notes_artifact.into_iter().chain(attached).collect(),
            },
            working_notes,
        })
    }

    /// Where a feature branch left the default branch; elsewhere, where the run began.
    fn base_commit(&self, run: &Run, head: Commit) -> Result<Option<Commit>> {
        let worktree = &self.worktree;
        let mut base: Option<GitId> = None;
        if let Some(default) = worktree.default_branch()
            && self.is_on_feature_branch(worktree.head()?.branch.as_deref())
        {
            for tip in worktree.tips(&default)? {
                let fork = worktree
                    .merge_base(head.id, tip.id)?
                    .filter(|fork| *fork != head.id);
                if fork.is_some() && worktree.ancestry(base, fork)? == Ancestry::Descends {
                    base = fork;
                }
            }
        }
        if base.is_none()
            && let Some(first) = self.step(run, 1)?.commit
            && let Some(first) = self.objects().surviving_commit(first.id)?
        {
            base = worktree.merge_base(head.id, first)?;
        }
        Ok(base.map(|base| worktree.commit(base)).transpose()?)
    }
}
