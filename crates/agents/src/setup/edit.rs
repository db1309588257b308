//! A planned change to one settings file.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use belay_platform::Readers;
use serde::Serialize;
use serde_json::Value;

use super::jsonc::Document;
use crate::{Error, Result};

/// The largest settings file to read. Claude Code keeps its history in the one with its servers.
const SIZE_LIMIT: u64 = 64 << 20;
const BOM: &str = "\u{feff}";

belay_records::codes! {
    /// What an [`Edit`] does to its file.
    pub enum Action: "action" {
        Create = "create",
        Change = "change",
        Delete = "delete",
    }
}

/// A planned change to one settings file, which can be shown before it is applied.
#[derive(Debug, Serialize)]
pub struct Edit {
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub action: Action,
    /// What is added or removed. The rest of the file may hold keys, and is never shown.
    pub lines: Vec<String>,
    #[serde(skip)]
    before: Option<String>,
    #[serde(skip)]
    after: String,
    #[serde(skip)]
    pub(super) readers: Readers,
    /// Folders inside this one are deleted with their last file.
    #[serde(skip)]
    pub(super) prune_inside: Option<PathBuf>,
}

/// What a file is to hold.
pub struct NewText {
    /// The new content. Empty to delete the file.
    pub text: String,
    /// What is added or removed, in words.
    pub description: Vec<String>,
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// Reads a settings file. `None` if there is no such file.
fn read_bytes(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
            return Ok(None);
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(io::Error::other("it is a link to a file that is missing"));
        }
        Ok(meta) if !meta.is_file() => return Err(io::Error::other("it is not a file")),
        Ok(meta) if meta.len() > SIZE_LIMIT => return Err(io::Error::other("it is over 64 MiB")),
        other => _ = other?,
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(SIZE_LIMIT).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

fn read(path: &Path) -> io::Result<Option<String>> {
    let decode = |bytes| {
        let text = String::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'));
        text.ok_or_else(|| io::Error::other("it is not UTF-8 text"))
    };
    read_bytes(path)?.map(decode).transpose()
}

/// The text of a file that will not be edited. Empty if it cannot be read.
pub fn read_or_empty(path: &Path) -> String {
    let bytes = read_bytes(path).ok().flatten().unwrap_or_default();
    encoding_rs::UTF_8.decode(&bytes).0.into_owned()
}

/// Reads a file as JSON with comments. Null if that fails.
pub fn read_json(path: &Path) -> Value {
    Document::parse(&read_or_empty(path)).map_or(Value::Null, |settings| settings.value)
}

impl Edit {
    /// Plans to give a file what `change` makes of its text, which is empty for a missing file.
    /// `None` if the text stays as it is.
    pub fn plan(
        path: PathBuf,
        change: impl FnOnce(&str) -> std::result::Result<NewText, String>,
    ) -> Result<Option<Self>> {
        let refuse = |cause| Error::InvalidSettings {
            path: path.clone(),
            cause,
        };
        let before = read(&path).map_err(|error| refuse(error.to_string()))?;
        let whole = before.as_deref().unwrap_or_default();
        let text = whole.strip_prefix(BOM).unwrap_or(whole);
        let NewText {
            text: new,
            description: lines,
        } = change(text).map_err(refuse)?;
        let bom = &whole[..whole.len() - text.len()];
        // Signs that the file is the user's, and must not be deleted: Belay makes no link, writes
        // no BOM, and adds a final empty line only to a file that it found empty.
        let is_users_file = path.is_symlink() || !bom.is_empty() || text.ends_with("\n\n");
        let (action, after) = match (before.as_deref(), new.is_empty()) {
            _ if new == text => return Ok(None),
            (None, _) => (Action::Create, new),
            (Some(""), _) => (Action::Change, new + "\n"),
            (Some(_), true) if !is_users_file => (Action::Delete, new),
            (Some(_), true) if text.trim_start().starts_with('{') => {
                (Action::Change, format!("{bom}{{}}\n"))
            }
            (Some(_), _) => (Action::Change, format!("{bom}{new}")),
        };
        Ok(Some(Self {
            path,
            action,
            lines,
            before,
            after,
            readers: Readers::Usual,
            prune_inside: None,
        }))
    }

    /// Passes the edits of each plan to `each` before it makes the next plan. A running agent may
    /// have rewritten its files while a question was open, and two agents may share a file through
    /// a link.
    pub fn one_by_one(
        plans: impl Iterator<Item = Result<Vec<Self>>>,
        each: fn(&Self) -> Result<()>,
    ) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for edits in plans {
            let edits = edits?;
            edits.iter().try_for_each(each)?;
            all.extend(edits);
        }
        Ok(all)
    }

    /// The path as a person would type it.
    pub fn short_path(&self, root: Option<&Path>) -> String {
        let in_project = root
            .and_then(|root| self.path.strip_prefix(root).ok())
            .map(Path::to_owned);
        let at_home =
            || Some(Path::new("~").join(self.path.strip_prefix(belay_platform::home_dir()?).ok()?));
        in_project
            .or_else(at_home)
            .as_ref()
            .unwrap_or(&self.path)
            .display()
            .to_string()
    }

    pub fn apply(&self) -> Result<()> {
        let before = self.before.as_deref().map(str::as_bytes);
        let applied = match self.action {
            Action::Delete => self.delete(),
            Action::Create | Action::Change => {
                belay_platform::edit_file(&self.path, before, self.after.as_bytes(), self.readers)
            }
        };
        applied.map_err(|source| Error::Write {
            path: self.path.clone(),
            source,
        })
    }

    fn delete(&self) -> io::Result<()> {
        if read(&self.path)? != self.before {
            return Err(io::Error::other("another program has just changed it"));
        }
        fs::remove_file(&self.path)?;
        let is_inside = |dir: &&Path| {
            let top = self.prune_inside.as_ref();
            top.is_some_and(|top| dir.starts_with(top) && dir != top)
        };
        // This fails, as it should, for a folder that holds anything else.
        let _ = self
            .path
            .ancestors()
            .skip(1)
            .take_while(is_inside)
            .try_for_each(fs::remove_dir);
        Ok(())
    }
}
