//! `belay.toml`.

use std::io::{self, Read};
use std::path::Path;

use belay_records::Confidence;
use serde::{Deserialize, Deserializer, de};

use crate::{Error, Result};

pub(crate) const FILE_NAME: &str = "belay.toml";
const SIZE_LIMIT: u64 = 1 << 20;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub limits: Limits,
    pub resume: Resume,
    pub close: Close,
    pub artifacts: Artifacts,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    pub untracked_file_mib: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            untracked_file_mib: 10,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Resume {
    gate_below: Option<Confidence>,
}

impl Resume {
    pub fn gate_below(&self) -> f64 {
        self.gate_below.map_or(0.6, f64::from)
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Close {
    #[serde(deserialize_with = "commit_message")]
    pub message: String,
}

impl Default for Close {
    fn default() -> Self {
        let message = "Close run {slug}".to_owned();
        Self { message }
    }
}

fn commit_message<'de, D: Deserializer<'de>>(input: D) -> std::result::Result<String, D::Error> {
    let message = String::deserialize(input)?;
    match message.trim().is_empty() {
        true => Err(de::Error::custom("git refuses an empty commit message")),
        false => Ok(message),
    }
}

/// Globs from the worktree's root, in which `{slug}` stands for the run.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Artifacts {
    pub design: Option<String>,
    pub blueprint: Option<String>,
    pub plan: Option<String>,
    pub implement_files: Vec<String>,
    pub contracts: Vec<String>,
}

impl Config {
    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join(FILE_NAME);
        let invalid =
            |cause: &dyn std::fmt::Display| Error::Config(format!("{FILE_NAME}: {cause}"));
        match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            Err(error) => return Err(invalid(&error)),
            Ok(meta) if !meta.is_file() => return Err(invalid(&"it is not a file")),
            Ok(meta) if meta.len() > SIZE_LIMIT => return Err(invalid(&"it is over 1 MiB")),
            Ok(_) => {}
        }
        let mut bytes = Vec::new();
        let read =
            std::fs::File::open(&path).and_then(|f| f.take(SIZE_LIMIT).read_to_end(&mut bytes));
        read.map_err(|error| invalid(&error))?;
        let text = str::from_utf8(&bytes)
            .ok()
            .filter(|text| !text.contains('\0'));
        Self::parse(text.ok_or_else(|| invalid(&"it is not UTF-8 text; save it as UTF-8"))?)
    }

    pub fn parse(text: &str) -> Result<Self> {
        toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start));
            let line = before.map_or(1, |before| before.matches('\n').count() + 1);
            Error::Config(format!(
                "{FILE_NAME}, line {line}: {}",
                error.message().trim_end()
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let config = Config::parse("\u{feff}\r\n[limits]\r\n\r\nuntracked_file_mib = 3\r\n");
        assert_eq!(config.unwrap().limits.untracked_file_mib, 3);
    }

    #[test]
    fn an_empty_commit_message_is_refused_before_git_sees_it() {
        let error = Config::parse("[close]\nmessage = ' '").unwrap_err();
        assert!(error.to_string().contains("line 2: git refuses"));
    }

    #[test]
    fn a_misspelt_key_is_named_with_its_line() {
        let error = Config::parse("\n[resume]\ngate_bellow = 0.5\n").unwrap_err();
        let expected = "belay.toml, line 3: unknown field `gate_bellow`, expected `gate_below`";
        assert_eq!(error.to_string(), expected);
    }
}
