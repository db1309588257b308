//! The files under review, as the council sees them.

use std::cell::RefCell;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use belay_council::{HostError, Subject, SubjectKind};
use belay_records::Redactor;
use belay_worktree::{RepoPath, Scratch, Snapshot};
use walkdir::WalkDir;

use super::prepare::Papers;
use super::screen::Exclusions;
use crate::{Error, Result, Workspace};

/// Through these, the change under review could run a program or instruct its reviewer.
const AGENT_FILES: [&str; 16] = [
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".cursorrules",
    ".gemini",
    ".mcp.json",
    ".opencode",
    "agents.md",
    "agents.override.md",
    "claude.local.md",
    "claude.md",
    "context.md",
    "gemini.md",
    "opencode.json",
    "opencode.jsonc",
];

pub(super) struct Files<'a> {
    pub workspace: &'a Workspace,
    pub redactor: &'a Redactor,
    pub papers: &'a Papers,
    pub snapshot: Snapshot,
    pub scratch: RefCell<Option<Scratch>>,
}

impl Subject for Files<'_> {
    fn file(&self, path: &str) -> std::result::Result<Option<String>, HostError> {
        let Some(path) = RepoPath::new(path) else {
            return Ok(None);
        };
        let bytes = self
            .workspace
            .objects()
            .text_at(&self.snapshot, &path)
            .map_err(Error::from)?;
        let is_hidden = Exclusions::new(&self.papers.exclude).hide(path.as_path());
        Ok(bytes.map(|bytes| match is_hidden {
            true => String::new(),
            false => self.redact(&String::from_utf8_lossy(&bytes)),
        }))
    }

    fn checkout(&self) -> std::result::Result<PathBuf, HostError> {
        let scratch = self.check_out()?;
        Ok(self.scratch.borrow_mut().insert(scratch).root().to_owned())
    }

    fn redact(&self, text: &str) -> String {
        self.redactor.lines(text)
    }
}

impl Files<'_> {
    fn check_out(&self) -> Result<Scratch> {
        let mut scratch = Scratch::new(&self.workspace.worktree)?;
        // The worktree need not be what a diff from elsewhere applies to.
        if self.papers.dossier.kind != SubjectKind::Diff {
            scratch.check_out(&self.workspace.objects(), &self.snapshot)?;
            self.scrub(scratch.root())
                .map_err(Error::file(scratch.root()))?;
        }
        forget_history(scratch.root()).map_err(Error::file(scratch.root()))?;
        Ok(scratch)
    }

    fn scrub(&self, root: &Path) -> std::io::Result<()> {
        let exclusions = Exclusions::new(&self.papers.exclude);
        let changed = self
            .papers
            .dossier
            .files
            .iter()
            .map(|file| Path::new(&file.path));
        let changed: std::collections::HashSet<_> = changed.collect();
        let mut entries = WalkDir::new(root).min_depth(1).into_iter();
        while let Some(entry) = entries.next().transpose()? {
            let (path, name) = (
                entry.path(),
                entry.file_name().to_string_lossy().to_lowercase(),
            );
            let inside = path.strip_prefix(root).unwrap_or(path);
            let is_unwanted = AGENT_FILES.contains(&name.as_str());
            if entry.file_type().is_dir() {
                if is_unwanted || name == ".git" {
                    entries.skip_current_dir();
                }
                if is_unwanted {
                    fs::remove_dir_all(path)?;
                }
            } else if is_unwanted || entry.path_is_symlink() || exclusions.hide(inside) {
                // A link could lead to any file of the user's.
                fs::remove_file(path)?;
            } else {
                if changed.contains(inside) {
                    self.redact_file(path)?;
                }
                fs::set_permissions(path, fs::Permissions::from_mode(0o400))?;
            }
        }
        Ok(())
    }

    fn redact_file(&self, path: &Path) -> std::io::Result<()> {
        let bytes = fs::read(path)?;
        let text = String::from_utf8_lossy(&bytes);
        let clean = self.redact(&text);
        if clean != text {
            fs::remove_file(path)?;
            fs::write(path, clean)?;
        }
        Ok(())
    }
}

/// Git would show whatever was scrubbed. An empty repository stays, since it is where an agent
/// stops looking for settings in the folders above.
fn forget_history(root: &Path) -> std::io::Result<()> {
    let git = root.join(".git");
    if git.exists() {
        fs::remove_dir_all(&git)?;
    }
    fs::create_dir_all(git.join("objects"))?;
    fs::create_dir_all(git.join("refs"))?;
    fs::write(git.join("HEAD"), "ref: refs/heads/main\n")
}
