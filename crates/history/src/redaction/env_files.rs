//! The variables in a project's `.env` files, whose values are redacted wherever they turn up.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use belay_platform::Durability;
use belay_store::Store;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use walkdir::{DirEntry, WalkDir};

use super::file_names;
use super::private_content::read_start;
use crate::Result;
use crate::repo::Repo;
use crate::state_file::StateFile;

/// Folders of dependencies and builds, which are large and hold none of the project's settings.
const GENERATED: [&str; 6] = ["build", "dist", "node_modules", "target", "vendor", "venv"];
/// How far below the root a package is looked for, as in `services/billing/api`.
const PACKAGE_DEPTH: usize = 3;

type Variables = Vec<(String, String)>;

/// The variables in the `.env` files of the folders in which commands run, and in the files that
/// [`all_variables`] last found. This is quick enough for a tool's hook.
pub(super) fn known_variables(repo: &Repo) -> Result<Variables> {
    let here = repo.location.dir.canonicalize().unwrap_or_default();
    let checks = repo.config.declared().into_iter();
    let mut folders =
        Vec::from_iter(checks.filter_map(|check| Some(PathBuf::from(check.definition.cwd?.0))));
    folders.push(
        here.strip_prefix(repo.root())
            .unwrap_or("".as_ref())
            .to_owned(),
    );
    let roots = roots(repo);
    let above = folders.iter().flat_map(|folder| folder.ancestors());
    let folders: BTreeSet<_> = above
        .flat_map(|folder| roots.iter().map(move |root| root.join(folder)))
        .collect();
    let mut files: BTreeSet<PathBuf> = found_files(repo)?.read().unwrap_or_default();
    files.extend(folders.iter().flat_map(|folder| files_in(folder)));
    Ok(private_variables(&files))
}

/// The variables in the `.env` files of every package. It remembers which files it found.
pub(super) fn all_variables(repo: &Repo) -> Result<Variables> {
    let folders = roots(repo).into_iter().flat_map(|root| packages(&root));
    let files: BTreeSet<_> = folders.flat_map(|folder| files_in(&folder)).collect();
    let found = found_files(repo)?;
    let is_new = found.read::<BTreeSet<PathBuf>>().unwrap_or_default() != files;
    if is_new && Store::exists(repo.worktree.store_dir()?) {
        // Where the store can only be read, no hook records text either.
        let _ = found.write(&files, Durability::Unsynced);
    }
    Ok(private_variables(&files))
}

/// The variables in the `.env` files of `dir` and of the folders above it.
pub(super) fn variables_around(dir: &Path) -> Variables {
    private_variables(&dir.ancestors().flat_map(files_in).collect())
}

fn found_files(repo: &Repo) -> Result<StateFile> {
    StateFile::of_worktree(&repo.worktree, "env-files")
}

/// The roots of this worktree and of the main one, whose `.env` files a linked worktree often uses.
fn roots(repo: &Repo) -> BTreeSet<PathBuf> {
    BTreeSet::from([repo.root().to_owned(), repo.main_root()])
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let env_files = entries.filter(|entry| file_names::is_env_file(&entry.file_name()));
    env_files.map(|entry| entry.path())
}

/// The folders at and below `root` that may have a `.env` file of their own.
fn packages(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_generated = name.starts_with('.') || GENERATED.contains(&&*name);
        entry.depth() == 0 || entry.file_type().is_dir() && !is_generated
    };
    let walk = WalkDir::new(root).max_depth(PACKAGE_DEPTH).into_iter();
    walk.filter_entry(is_source)
        .flatten()
        .map(DirEntry::into_path)
}

/// The variables of `files`, less the values that a sample publishes.
fn private_variables(files: &BTreeSet<PathBuf>) -> Variables {
    let mut private = Vec::new();
    let mut published = HashSet::new();
    for file in files {
        let variables = parse(
            &read_start(file)
                .unwrap_or_default()
                .replace("\r\n", "\n")
                .replace('\r', "\n"),
        );
        if file_names::is_sample(file) {
            published.extend(variables.into_iter().map(|(_, value)| value));
        } else {
            private.extend(variables);
        }
    }
    private.retain(|(_, value)| !published.contains(value));
    // Passwords and secrets are also redacted in their percent-encoded form.
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    let in_url = |(name, value): &(String, String)| {
        let encoded = utf8_percent_encode(value, RESERVED).to_string();
        let is_secret =
            name.to_lowercase().contains("pass") || name.to_lowercase().contains("secret");
        (is_secret && encoded != *value && !value.contains('$')).then(|| (name.clone(), encoded))
    };
    let encoded = Vec::from_iter(private.iter().filter_map(in_url));
    [private, encoded].concat()
}

/// Reads what the dialects of shells, Docker and the dotenv libraries share, and skips other lines.
/// A variable that is commented out counts too, since its value may still work.
fn parse(text: &str) -> Variables {
    let mut variables = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (line, next) = rest.split_once('\n').unwrap_or((rest, ""));
        let assignment = line.split_once('=').and_then(|(name, value)| {
            let name = name.trim_start_matches(['#', ' ', '\t']).trim_end();
            let name = name.strip_prefix("export ").unwrap_or(name).trim_start();
            let is_name = name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
            (is_name && !name.is_empty()).then_some((name, value.trim_start()))
        });
        let Some((name, value)) = assignment else {
            rest = next;
            continue;
        };
        // A quoted value may go on over several lines.
        let from_value = &rest[line.len() - value.len()..];
        let quoted = ['"', '\'', '`']
            .into_iter()
            .find_map(|quote| from_value.strip_prefix(quote)?.split_once(quote));
        let (value, after) = match quoted {
            Some((value, after)) => (value.replace("\\n", "\n"), after),
            None => (
                value.split(" #").next().unwrap_or(value).trim().to_owned(),
                next,
            ),
        };
        variables.push((name.to_owned(), value));
        rest = after;
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_dialect_gives_its_values() {
        let text = "# a note\r\n\r\nexport A=one\r\nB = two words # why\nC=\"x\ny\" # c\nD='#4'\n\
            # OLD=five\nuse flake\nE=\nF=\"open";
        let variables = parse(text);
        let pairs = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        assert_eq!(
            Vec::from_iter(pairs),
            [
                "A=one",
                "B=two words",
                "C=x\ny",
                "D=#4",
                "OLD=five",
                "E=",
                "F=\"open"
            ]
        );
    }
}
