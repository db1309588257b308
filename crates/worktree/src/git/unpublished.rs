//! Finding what git keeps private (ignored or filtered files) and what its commits already hold.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use gix::index::entry::Flags;

use super::command::{git, output, run};
use super::filters::{Filter, Filters};
use super::ignore::{IGNORE_FILE, PastRules, Rules};
use super::index::LEFT_ALONE;
use super::transfer::temp_file_with;
use crate::path::{PathKind, os_path};
use crate::snapshot::entry::Content;
use crate::{Error, File, GitId, Objects, RepoPath, Result, Snapshot, Worktree};

/// A file in the worktree, and how git treats it.
#[derive(Debug)]
pub struct DiskFile {
    pub path: RepoPath,
    /// Untracked, and matched by an ignore rule.
    pub is_ignored: bool,
    /// Git stores it through a program other than LFS, which may encrypt it.
    pub is_filtered: bool,
    /// The file is marked `skip-worktree` or `assume-unchanged`.
    pub is_left_alone: bool,
}

/// Which paths git's index has.
pub struct TrackedPaths(Option<gix::index::State>);

impl TrackedPaths {
    pub fn is_tracked(&self, path: &RepoPath) -> bool {
        self.flags(path).is_some()
    }

    fn flags(&self, path: &RepoPath) -> Option<Flags> {
        Some(self.0.as_ref()?.entry_by_path(path.as_bstr())?.flags)
    }
}

impl Worktree {
    /// Reads the set of tracked paths from git's index.
    pub fn tracking(&self) -> Result<TrackedPaths> {
        Ok(TrackedPaths(self.read_index()?.map(|(_, state)| state)))
    }

    /// Lists the files and links, but none in another repository, nor in an ignored folder that
    /// `enters_ignored` turns down. A folder that cannot be read is left out.
    pub fn files_on_disk(
        &self,
        enters_ignored: impl Fn(&RepoPath) -> bool,
    ) -> Result<Vec<DiskFile>> {
        let tracking = self.tracking()?;
        let mut filters = Filters::on_disk(self)?;
        let has_programs = self.has_filter_programs();
        let mut files = Vec::new();
        let mut pending = vec![(Vec::new(), Rules::global(self)?, false)];
        while let Some((folder, mut rules, is_in_ignored)) = pending.pop() {
            let dir = self.root.join(os_path(&folder));
            let ignore_file = dir.join(IGNORE_FILE);
            if ignore_file.is_file() {
                rules = rules.with_file(&folder, &fs::read(ignore_file).unwrap_or_default());
            }
            for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
                let name = entry.file_name();
                let Some(path) = RepoPath::new([&folder, name.as_encoded_bytes()].concat()) else {
                    continue;
                };
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                let is_ignored =
                    is_in_ignored || rules.ignores(path.as_bytes(), PathKind::folder_if(is_folder));
                if !is_folder {
                    let flags = tracking.flags(&path);
                    files.push(DiskFile {
                        is_ignored: is_ignored && flags.is_none(),
                        is_filtered: has_programs && filters.filter(&path)? == Filter::Program,
                        is_left_alone: flags.is_some_and(|flags| flags.intersects(LEFT_ALONE)),
                        path,
                    });
                } else if (!is_ignored || enters_ignored(&path))
                    && entry.path() != self.store_dir
                    && !entry.path().join(".git").exists()
                {
                    pending.push(([path.as_bytes(), b"/"].concat(), rules.clone(), is_ignored));
                }
            }
        }
        Ok(files)
    }

    fn has_filter_programs(&self) -> bool {
        self.repo.as_ref().is_some_and(|repo| {
            let config = repo.config_snapshot();
            let mut sections = config.sections_by_name("filter").into_iter().flatten();
            sections.any(|section| section.header().subsection_name() != Some("lfs".into()))
        })
    }

    /// Every commit that `tip` has and none of `others` has.
    pub fn commits_beyond(&self, tip: GitId, others: &[GitId]) -> Result<Vec<GitId>> {
        let hidden = others.iter().filter(|id| self.has_commit(**id));
        let walk = self.git()?.rev_walk([tip.0]);
        let walk = walk.with_hidden(hidden.map(|id| id.0)).all();
        walk.map_err(Error::repository)?
            .map(|info| Ok(GitId(info.map_err(Error::repository)?.id)))
            .collect()
    }

    pub fn commit_message(&self, id: GitId) -> Result<String> {
        let commit = self.git()?.find_commit(id.0).map_err(Error::repository)?;
        Ok(commit.message_raw_sloppy().to_string())
    }

    /// Those of `texts` that some file of `commit` contains, as git stores it.
    pub fn texts_in(&self, commit: GitId, texts: &[&str], scratch: &Path) -> HashSet<String> {
        let is_pattern = |text: &&str| !text.is_empty() && !text.contains(['\0', '\n']);
        let patterns: Vec<_> = texts.iter().copied().filter(is_pattern).collect();
        // On standard input, since other users can list a program's arguments.
        let search = || {
            output(
                git(&self.root)
                    .env("GIT_NO_LAZY_FETCH", "1")
                    .args(["grep", "-haoF", "--no-line-number", "--no-column"])
                    .args(["--no-color", "--no-recurse-submodules", "-f", "-"])
                    .args([&commit.to_string(), "--"])
                    .stdin(temp_file_with(patterns.join("\n").as_bytes(), scratch)?),
            )
        };
        // Git also fails where it finds none.
        let found = (!patterns.is_empty()).then(search).and_then(Result::ok);
        let found = String::from_utf8_lossy(found.as_deref().unwrap_or_default());
        found.lines().map(str::to_owned).collect()
    }

    /// Moves the branch back to `commit`. The files stay as they are.
    pub fn uncommit_to(&self, commit: GitId) -> Result<()> {
        run(git(&self.root)
            .args(["reset", "--quiet", "--mixed"])
            .args([&commit.to_string(), "--"]))
    }
}

impl Objects<'_> {
    /// Those of `paths` to which the attributes of `snapshot` apply a filter program other than
    /// LFS.
    pub fn filtered_in<'p>(
        &self,
        snapshot: &Snapshot,
        paths: &BTreeSet<&'p RepoPath>,
    ) -> Result<BTreeSet<&'p RepoPath>> {
        let mut found = BTreeSet::new();
        if !self.worktree.has_filter_programs() {
            return Ok(found);
        }
        let mut filters = match Filters::of_snapshot(self, snapshot, paths.iter().copied()) {
            // A pulled or thinned snapshot may lack its attributes.
            Err(Error::ContentMissing(_) | Error::TreeMissing(_)) => {
                Filters::on_disk(self.worktree)?
            }
            filters => filters?,
        };
        for &path in paths {
            if filters.filter(path)? == Filter::Program {
                found.insert(path);
            }
        }
        Ok(found)
    }

    /// Those of `paths` that the ignore rules of `snapshot` match, as far as it still has them.
    pub fn ignored_in<'p>(
        &self,
        snapshot: &Snapshot,
        paths: &BTreeSet<&'p RepoPath>,
    ) -> Result<BTreeSet<&'p RepoPath>> {
        let mut rules = PastRules::new(self, snapshot)?;
        let mut found = BTreeSet::new();
        for &path in paths {
            match rules.ignored(path) {
                Ok(true) => _ = found.insert(path),
                Ok(false) | Err(Error::ContentMissing(_) | Error::TreeMissing(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(found)
    }

    /// The bytes that git stores for `file`, or would.
    pub fn as_stored(&self, snapshot: &Snapshot, path: &RepoPath, file: &File) -> Result<Vec<u8>> {
        let bytes = self.unfiltered(path, file)?;
        match file.content {
            Content::Git(_) => Ok(bytes),
            Content::Raw(_) => {
                Filters::of_snapshot(self, snapshot, [path])?.clean(path, &bytes, &|| None)
            }
        }
    }
}

impl Snapshot {
    /// This snapshot with its uncommitted entries at `paths` dropped.
    pub fn without(mut self, paths: &BTreeSet<RepoPath>) -> Self {
        self.overlay.retain(|path, _| !paths.contains(path));
        self
    }
}
