//! A planned change to one settings file.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use belay_runs::ErrorCode;
use serde::Serialize;

use crate::failure::{Failure, Outcome};

/// Claude Code keeps its history in the file that has its servers.
const SIZE_LIMIT: u64 = 64 << 20;
const BOM: &str = "\u{feff}";

belay_records::codes! {
    pub enum Action: "action" {
        Create = "create",
        Change = "change",
        Delete = "delete",
        Keep = "keep",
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
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> io::Result<Option<String>> {
    match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
            return Ok(None);
        }
        Ok(meta) if !meta.is_file() => return Err(io::Error::other("it is not a file")),
        Ok(meta) if meta.len() > SIZE_LIMIT => return Err(io::Error::other("it is over 64 MiB")),
        other => _ = other?,
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(SIZE_LIMIT).read_to_end(&mut bytes)?;
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'));
    text.map(Some)
        .ok_or_else(|| io::Error::other("it is not UTF-8 text"))
}

impl Edit {
    /// `change` gets the text, empty for a missing file. It returns the new text, empty to delete
    /// the file, and a description.
    pub fn plan(
        path: PathBuf,
        change: impl FnOnce(&str) -> Result<(String, Vec<String>), String>,
    ) -> Outcome<Self> {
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
        let (action, after) = match (&before, new.is_empty()) {
            _ if new == text => (Action::Keep, new),
            (None, _) => (Action::Create, new),
            // The link is the person's own, and so is the file behind it.
            (Some(_), true) if path.is_symlink() => (
                Action::Change,
                if text.trim_start().starts_with('{') {
                    "{}\n"
                } else {
                    ""
                }
                .to_owned(),
            ),
            (Some(_), true) => (Action::Delete, new),
            (Some(_), false) => (
                Action::Change,
                format!("{}{new}", &whole[..whole.len() - text.len()]),
            ),
        };
        Ok(Self {
            path,
            action,
            lines,
            before,
            after,
        })
    }

    pub fn is_change(&self) -> bool {
        self.action != Action::Keep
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
        if self.is_change() && read(&self.path).map_err(failed)? != self.before {
            return Err(failed(io::Error::other(
                "another program has just changed it",
            )));
        }
        match self.action {
            Action::Keep => Ok(()),
            Action::Delete => self.delete(),
            Action::Create | Action::Change => self.write(),
        }
        .map_err(failed)
    }

    fn delete(&self) -> io::Result<()> {
        fs::remove_file(&self.path)?;
        let is_settings = |dir: &&Path| {
            dir.file_name()
                .is_some_and(|name| name == "plugins" || name.as_encoded_bytes().starts_with(b"."))
        };
        // This fails, as it should, for a folder that holds anything else.
        let _ = self
            .path
            .ancestors()
            .skip(1)
            .take_while(is_settings)
            .try_for_each(fs::remove_dir);
        Ok(())
    }

    /// Whole or not at all, through any link, and with the permissions that the file had.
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
            file.as_file().set_permissions(meta.permissions())?;
        }
        file.write_all(self.after.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    }
}
