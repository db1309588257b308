//! Settings files as a commit or a snapshot has them.

use belay_worktree::{Commit, Entry, RepoPath, Snapshot};

use crate::config::{self, Config, FILE_NAME};
use crate::repo::Repo;
use crate::{Error, Result};

/// A label for messages and the text of the file `name`, if it exists. The file is read from the
/// commit `at`, or from the worktree if `at` is `None`.
pub fn text_at(
    repo: &Repo,
    at: Option<(&str, Commit)>,
    name: &str,
) -> Result<(String, Option<String>)> {
    let Some((revision, commit)) = at else {
        return Ok((
            name.to_owned(),
            config::read_text(&repo.worktree.root().join(name), name)?,
        ));
    };
    let label = format!("{name} at {revision}");
    let path = RepoPath::new(name).ok_or_else(|| Error::PathOutside(name.into()))?;
    let objects = repo.objects();
    let mut bytes = Vec::new();
    let Entry::File(file) = objects.committed(Some(commit), &path)? else {
        return Ok((label, None));
    };
    if file.is_link() {
        let why = format!("{label} is a symbolic link, which is not followed in a commit");
        return Err(Error::Config(why));
    }
    objects.write_file(&Snapshot::clean(Some(commit)), &path, &file, &mut bytes)?;
    let text = config::decode(bytes, &label)?;
    Ok((label, Some(text)))
}

/// Parses the `belay.toml` of `snapshot`. A missing file gives the defaults.
pub fn config_in(repo: &Repo, snapshot: &Snapshot) -> Result<Config> {
    let bytes = RepoPath::new(FILE_NAME)
        .map(|path| repo.objects().text_at(snapshot, &path))
        .transpose()?;
    Config::parse(
        FILE_NAME,
        &config::decode(bytes.flatten().unwrap_or_default(), FILE_NAME)?,
    )
}
