//! A planned change to one settings file.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};

/// Claude Code keeps its history in the file that has its servers.
const SIZE_LIMIT: u64 = 64 << 20;
const BOM: &str = "\u{feff}";

belay_records::codes! {
    pub enum Action: "action" {
        Create = "create",
        Change = "change",
        Delete = "delete",
    }
}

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
    /// Folders inside this one go with their last file.
    #[serde(skip)]
    lasting: Option<PathBuf>,
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// `None` if there is no such file.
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

/// For a file that is only looked at. Empty if it cannot be read.
pub fn glance(path: &Path) -> String {
    let bytes = read_bytes(path).ok().flatten().unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .trim_start_matches(BOM)
        .to_owned()
}

impl Edit {
    /// `change` gets the text, empty for a missing file. It returns the new text, empty to delete
    /// the file, and a description. `None` if the text stays as it is.
    pub fn plan(
        path: PathBuf,
        change: impl FnOnce(&str) -> Result<(String, Vec<String>), String>,
    ) -> Outcome<Option<Self>> {
        let refuse = |cause: String| {
            let hint = "Nothing was changed. Correct the file, or leave this agent out by naming the others with --agent.";
            Failure::new(
                ErrorCode::InvalidConfig,
                format!("{}: {cause}", path.display()),
                hint,
            )
        };
        let before = read(&path).map_err(|error| refuse(error.to_string()))?;
        let whole = before.as_deref().unwrap_or_default();
        let text = whole.strip_prefix(BOM).unwrap_or(whole);
        let (new, lines) = change(text).map_err(refuse)?;
        let bom = &whole[..whole.len() - text.len()];
        // Belay makes no link, writes no BOM, and ends with an empty line only a file that it found
        // empty.
        let is_persons = path.is_symlink() || !bom.is_empty() || text.ends_with("\n\n");
        let (action, after) = match (before.as_deref(), new.is_empty()) {
            _ if new == text => return Ok(None),
            (None, _) => (Action::Create, new),
            (Some(""), _) => (Action::Change, new + "\n"),
            (Some(_), true) if !is_persons => (Action::Delete, new),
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
            lasting: None,
        }))
    }

    /// Each plan is made only when `each` has had the one before: a running agent may have rewritten
    /// its files while a question was open, and two agents may share a file through a link.
    pub fn in_turn(
        plans: impl Iterator<Item = Outcome<Vec<Self>>>,
        each: fn(&Self) -> Outcome<()>,
    ) -> Outcome<Vec<Self>> {
        let mut all = Vec::new();
        for edits in plans {
            let edits = edits?;
            edits.iter().try_for_each(each)?;
            all.extend(edits);
        }
        Ok(all)
    }

    pub(super) fn pruning_inside(self, lasting: Option<PathBuf>) -> Self {
        Self { lasting, ..self }
    }

    /// The path as a person would type it.
    pub fn short_path(&self, root: Option<&Path>) -> String {
        let in_project = root
            .and_then(|root| self.path.strip_prefix(root).ok())
            .map(Path::to_owned);
        let at_home =
            || Some(Path::new("~").join(self.path.strip_prefix(super::agents::home()?).ok()?));
        in_project
            .or_else(at_home)
            .as_ref()
            .unwrap_or(&self.path)
            .display()
            .to_string()
    }

    pub fn apply(&self) -> Outcome<()> {
        let failed = |error: io::Error| {
            let hint = "This file is as it was. Remove the cause and run the command again; what is done already is kept.";
            Failure::new(
                ErrorCode::Io,
                format!("cannot change {}: {error}", self.path.display()),
                hint,
            )
        };
        if read(&self.path).map_err(failed)? != self.before {
            return Err(failed(io::Error::other(
                "another program has just changed it",
            )));
        }
        match self.action {
            Action::Delete => self.delete(),
            Action::Create | Action::Change => self.write(),
        }
        .map_err(failed)
    }

    fn delete(&self) -> io::Result<()> {
        fs::remove_file(&self.path)?;
        let is_inside = |dir: &&Path| {
            let lasting = self.lasting.as_ref();
            lasting.is_some_and(|lasting| dir.starts_with(lasting) && dir != lasting)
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

    /// Whole or not at all, through any link, and with the owner and mode that the file had.
    fn write(&self) -> io::Result<()> {
        let path = self
            .path
            .canonicalize()
            .unwrap_or_else(|_| self.path.clone());
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        // Claude Code will put its account into this one.
        let mode = if path.ends_with(".claude.json") {
            0o600
        } else {
            0o666
        };
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(mode))
            .tempfile_in(folder)?;
        if let Ok(meta) = path.metadata() {
            // Only root can give a file away, and only under `sudo` is there a need to.
            let _ = fchown(&file, Some(meta.uid()), Some(meta.gid()));
            file.as_file().set_permissions(meta.permissions())?;
        }
        file.write_all(self.after.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    }
}
