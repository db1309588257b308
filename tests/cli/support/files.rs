//! Copies of a folder, for comparing it byte for byte.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Sandbox;

/// Each file's kind and bytes. As in git, a folder is only the files in it.
#[derive(Clone, PartialEq, Eq)]
pub struct Files(BTreeMap<PathBuf, (&'static str, Vec<u8>)>);

impl Files {
    /// Everything below `root` but repositories and stores.
    pub fn of(root: &Path) -> Self {
        let (mut files, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let (path, meta) = (entry.path(), entry.metadata().unwrap());
                let file = if [".git", ".belay", "belay"]
                    .iter()
                    .any(|n| path.ends_with(n))
                {
                    continue;
                } else if meta.is_dir() {
                    pending.push(path);
                    continue;
                } else if meta.is_symlink() {
                    let target = fs::read_link(&path).unwrap();
                    ("link", target.into_os_string().into_vec())
                } else if meta.permissions().mode() & 0o100 != 0 {
                    ("program", fs::read(&path).unwrap())
                } else {
                    ("file", fs::read(&path).unwrap())
                };
                files.insert(path.strip_prefix(root).unwrap().to_owned(), file);
            }
        }
        Self(files)
    }

    pub fn only(mut self, keep: impl Fn(&Path) -> bool) -> Self {
        self.0.retain(|path, _| keep(path));
        self
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a PathBuf> {
        let paths = self.paths().chain(other.paths());
        paths
            .filter(|path| self.0.get(*path) != other.0.get(*path))
            .collect()
    }
}

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|(path, (kind, bytes))| {
            let start = bytes[..bytes.len().min(80)].escape_ascii();
            write!(f, "\n  {kind} {path:?}, {} bytes: {start}", bytes.len())
        })
    }
}

impl Sandbox {
    pub fn files(&self) -> Files {
        Files::of(&self.dir)
    }

    /// Runs a script, then takes a step and returns its number.
    #[track_caller]
    pub fn step_after(&self, script: &str) -> u32 {
        self.sh(script);
        self.step()
    }

    /// Takes a step, runs a script that changes files, and checks that a rewind takes it back.
    #[track_caller]
    pub fn assert_rewinds(&self, script: &str) {
        let (step, before) = (self.step(), self.files());
        self.sh(script);
        assert_ne!(self.files(), before, "`{script}` changed nothing");
        self.belay(&format!("rewind {step} --yes"));
        assert_eq!(self.files(), before);
    }

    /// Checks that a command fails with `code` and changes no file, and returns its message.
    #[track_caller]
    pub fn refusal(&self, arguments: &str, code: &str) -> String {
        let before = self.files();
        let message = self.error(&format!("--yes {arguments}"), code);
        assert_eq!(self.files(), before);
        message
    }
}

/// The `path` of each object in a JSON array.
#[track_caller]
pub fn paths(list: &Value) -> Vec<&str> {
    let list = list.as_array().unwrap().iter();
    list.map(|item| item["path"].as_str().unwrap()).collect()
}
