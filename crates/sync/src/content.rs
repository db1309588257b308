//! Which uncommitted files and attachments a push sends.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use belay_history::redaction::Privacy;
use belay_history::redaction::left_alone::left_alone_versions;
use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::Repo;
use belay_history::step::Step;
use belay_history::{artifacts, steps};
use belay_records::Digest;
use belay_runs::handed_over::files_from_before;
use belay_screen::files::{Outgoing, Screen};
use belay_screen::secret::Secret;
use belay_store::Run;
use belay_worktree::{RepoPath, Snapshot};

use crate::reference::PushedState;
use crate::{Error, Result, commits};

/// The most earlier versions with a secret that a push reports.
const REPORTED_SECRETS_LIMIT: usize = 100;
/// The most locally missing files that a push asks the next machine to send.
const OWED_FILES_LIMIT: usize = 1000;

type Version = (RepoPath, Digest);

#[derive(Default)]
pub(crate) struct ChosenContent {
    pub blobs: BTreeSet<Digest>,
    /// The raw commit and tree objects of commits that were rewritten.
    pub listings: BTreeMap<belay_worktree::GitId, Vec<u8>>,
    /// The secrets in the last step or in an attachment.
    pub present_secrets: Vec<Secret>,
    /// The secrets in earlier steps, or in files that are not the run's work.
    pub earlier_secrets: Vec<Secret>,
}

impl ChosenContent {
    fn withhold(&mut self, secret: Secret, is_present: bool) {
        let earlier = &mut self.earlier_secrets;
        if is_present {
            self.present_secrets.push(secret);
        } else if earlier.len() < REPORTED_SECRETS_LIMIT
            && earlier.last().is_none_or(|last| last.path != secret.path)
        {
            earlier.push(secret);
        }
    }
}

/// Chooses the content up to step `last` that the remote lacks and that has no secret. Updates
/// `pushed_state` to match.
pub(crate) fn choose_content(
    repo: &Repo,
    run: &Run,
    last: &Step,
    allowed: &[RepoPath],
    pushed_state: &mut PushedState,
) -> Result<ChosenContent> {
    let snapshot = steps::snapshot_of(repo, run, last)?;
    let versions = versions(repo, run, last)?;
    let attachments = artifacts::attachments(repo, run)?.into_iter();
    let attached: BTreeSet<_> = attachments
        .filter_map(|attached| RepoPath::new(attached.artifact.path).zip(attached.artifact.sha))
        .collect();
    let held = snapshot.blobs().map(|(path, blob)| (path.clone(), blob));
    let present: BTreeSet<_> = held.chain(attached.iter().cloned()).collect();
    let is_wanted = |(version, since): &(&Version, &u32)| {
        **since > pushed_state.snapshots
            || pushed_state.owed.contains(&version.1)
            || pushed_state.withheld.contains(&version.1) && present.contains(version)
    };
    let unattached = attached
        .iter()
        .filter(|(_, blob)| !pushed_state.attachments.contains(blob));
    let wanted: BTreeSet<_> = versions
        .iter()
        .filter(is_wanted)
        .map(|(version, _)| version)
        .chain(unattached)
        .collect();

    let base = Snapshot::clean(steps::numbered(repo, run, 1)?.commit);
    let outgoing = Outgoing {
        allowed,
        ..Outgoing::new(run, &base, &snapshot)
    };
    let screen = Screen::new(repo, &outgoing)?;
    let from_before = files_from_before(repo, run, &snapshot)?;
    let edited: BTreeSet<_> = snapshot.uncommitted().map(|(path, _)| path).collect();
    let left_alone = left_alone_versions(&repo.worktree)?;
    let mut unsent = BTreeSet::new();
    let mut judged = Vec::new();
    pushed_state.owed.clear();
    for (done, &version) in wanted.iter().enumerate() {
        repo.progress
            .report("Looking for secrets", done, wanted.len());
        let (path, blob) = version;
        if !repo.store().has_blob(blob)? {
            pushed_state
                .owed
                .extend((pushed_state.owed.len() < OWED_FILES_LIMIT).then_some(*blob));
            unsent.insert(*blob);
            continue;
        }
        let is_attached = attached.contains(version);
        let is_committed = present.contains(version) && !edited.contains(path) && !is_attached;
        let is_harmless = |privacy| match privacy {
            Privacy::EnvironmentFile | Privacy::Credentials => is_committed,
            privacy => privacy == Privacy::Ignored && is_attached,
        };
        let copy = |out: &mut dyn Write| Ok(repo.store().copy_blob(blob, out).map(drop)?);
        let found = if from_before.contains(path) && !is_attached && !screen.allows(path) {
            Some(Secret::all_of(path, Privacy::FromBefore))
        } else if left_alone.contains(blob) && !present.contains(version) && !screen.allows(path) {
            Some(Secret::all_of(path, Privacy::LeftAlone))
        } else {
            screen.scan(path, copy, is_harmless)?
        };
        judged.push((version, found));
    }
    repo.progress.report("Looking for secrets", 0, 0);

    // Comparing digests also finds a copy that is too short or too long to match by its lines.
    let is_private = |secret: &Secret| secret.why <= Privacy::Filtered;
    let private: BTreeSet<_> = (judged.iter())
        .filter(|(_, found)| found.as_ref().is_some_and(is_private))
        .map(|((_, blob), _)| *blob)
        .collect();
    let mut content = ChosenContent::default();
    for (version @ (path, blob), found) in judged {
        let is_copy = private.contains(blob) && !screen.allows(path);
        match found.or_else(|| is_copy.then(|| Secret::all_of(path, Privacy::Copy))) {
            None => _ = content.blobs.insert(*blob),
            Some(secret) => {
                unsent.insert(*blob);
                let is_work = secret.why != Privacy::FromBefore;
                content.withhold(secret, is_work && present.contains(version));
            }
        }
    }
    unsent.retain(|blob| !content.blobs.contains(blob));
    content.listings =
        commits::rewritten_history(repo, run, last, &screen.text, &mut pushed_state.rewritten)?;
    pushed_state.snapshots = last.number;
    let held = snapshot.blobs().map(|(_, blob)| blob);
    pushed_state.withheld = held.filter(|blob| unsent.contains(blob)).collect();
    let attached = attached.iter().map(|(_, blob)| *blob);
    pushed_state
        .attachments
        .extend(attached.filter(|blob| !unsent.contains(blob)));
    Ok(content)
}

/// Fails if a step after `sent` names a file with a secret in its name. A step's rows cannot be
/// left out or changed, since its digest covers them.
pub(crate) fn screen_names(
    repo: &Repo,
    run: &Run,
    last: &Step,
    sent: u32,
    allowed: &[RepoPath],
) -> Result<()> {
    let rows = repo
        .store()
        .file_changes_after(run.id, sent)?
        .into_values()
        .flatten();
    let paths: BTreeSet<_> = rows.filter_map(|(path, _)| RepoPath::new(path)).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let text = TextScreen::new(repo)?;
    let suspects = Vec::from_iter(
        paths
            .iter()
            .filter(|path| text.has_secret(&path.to_string())),
    );
    if suspects.is_empty() {
        return Ok(());
    }
    let base = Snapshot::clean(steps::numbered(repo, run, 1)?.commit);
    let now = steps::snapshot_of(repo, run, last)?;
    let screen = Screen::new(
        repo,
        &Outgoing {
            allowed,
            ..Outgoing::new(run, &base, &now)
        },
    )?;
    for path in suspects {
        if screen.has_secret_name(path)? {
            return Err(Error::SecretInName(text.redact(&path.to_string())));
        }
    }
    Ok(())
}

/// Every version of every file up to `last`, each with the latest step that introduced it.
fn versions(repo: &Repo, run: &Run, last: &Step) -> Result<BTreeMap<Version, u32>> {
    let mut versions = BTreeMap::new();
    let mut spans = repo.store().file_spans_from(run.id, 0)?;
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
