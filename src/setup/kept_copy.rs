//! A copy of Belay's executables for hooks to call, where they were started from a place that will not last.
//!
//! `uvx` and `npx` run a package from a cache, and npm's kin put each version into a folder of its own.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use belay_platform::{Durability, Readers, cache_dir, data_dir, home_dir, path_variable};
use belay_runs::executable;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn folder() -> Option<PathBuf> {
    Some(data_dir()?.join("belay/bin"))
}

/// Whether a package manager may delete or move the file at `path` without being asked to uninstall it.
fn is_passing(path: &Path) -> bool {
    let caches = [
        cache_dir(),
        home_dir().map(|home| home.join("Library/Caches")),
        path_variable("UV_CACHE_DIR"),
    ];
    // Those are the folders of npm's packages, and of uv's wherever its cache is.
    path.iter()
        .any(|name| name == "node_modules" || name == "archive-v0")
        || caches.iter().flatten().any(|cache| path.starts_with(cache))
}

/// The path by which hooks and servers are to start `belay`. The copy need not exist yet.
pub fn lasting_path() -> io::Result<PathBuf> {
    let own = executable::path()?;
    Ok(folder()
        .filter(|_| is_passing(&own))
        .map_or(own, |folder| folder.join("belay")))
}

/// Makes the copy, if [`lasting_path`] names it.
pub fn make() -> io::Result<()> {
    let (own, copy) = (executable::file()?, lasting_path()?);
    if copy == executable::path()? {
        return Ok(());
    }
    let folder = copy.with_file_name("");
    fs::create_dir_all(&folder)?;
    for program in executable::hook_program_beside(&own)
        .into_iter()
        .chain([own])
    {
        let mut staged = tempfile::NamedTempFile::new_in(&folder)?;
        io::copy(&mut File::open(&program)?, &mut staged)?;
        staged
            .as_file()
            .set_permissions(belay_platform::permissions(0o755))?;
        belay_platform::publish_file(
            staged,
            &folder.join(program.file_name().unwrap_or_default()),
            Durability::Synced,
        )?;
    }
    belay_platform::write_file(
        &folder.join("version"),
        VERSION.as_bytes(),
        Readers::Usual,
        Durability::Synced,
    )
}

/// Replaces a copy of an earlier release, which could not open a store that this one has migrated.
pub fn upgrade() {
    let kept = folder().and_then(|folder| fs::read_to_string(folder.join("version")).ok());
    let numbers = |version: &str| {
        Vec::from_iter(
            version
                .trim()
                .split(['.', '-'])
                .map_while(|part| part.parse::<u64>().ok()),
        )
    };
    if kept.is_some_and(|kept| numbers(&kept) < numbers(VERSION)) {
        // The old copy goes on working, and `belay doctor` tries the hooks.
        let _ = make();
    }
}

/// Deletes the copy, once no hook calls it.
pub fn delete() {
    if let Some(folder) = folder() {
        let _ = fs::remove_dir_all(&folder);
        let _ = folder.parent().map(fs::remove_dir);
    }
}
