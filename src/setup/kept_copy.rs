//! A copy of Belay's executables for hooks to call, where they were started from a place that will not last.
//!
//! `uvx` and `npx` run a package from a cache, npm's kin put each version into a folder of its own, and
//! a project's virtual environment goes with `git clean`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use belay_agents::process::HOOK_PROGRAM;
use belay_platform::{Durability, Readers, cache_dir};
use belay_runs::executable::{self, kept_folder};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Whether a package manager may delete or move the file at `path` without being asked to uninstall it.
fn is_passing(path: &Path) -> bool {
    let is_package_folder =
        |folder: &Path| folder.ends_with("node_modules") || folder.join("pyvenv.cfg").exists();
    path.ancestors().any(is_package_folder)
        || cache_dir().is_some_and(|cache| path.starts_with(cache))
}

/// The path by which hooks and servers are to start `belay`. The copy need not exist yet.
pub fn lasting_path() -> io::Result<PathBuf> {
    let own = executable::path()?;
    Ok(kept_folder()
        .filter(|_| is_passing(&own))
        .map_or(own, |folder| folder.join("belay")))
}

/// Makes the copy, if [`lasting_path`] names it.
pub fn make() -> io::Result<()> {
    let copy = lasting_path()?;
    if copy == executable::path()? {
        return Ok(());
    }
    copy_to(&copy.with_file_name(""))
}

fn copy_to(folder: &Path) -> io::Result<()> {
    let own = executable::file()?;
    fs::create_dir_all(folder)?;
    for program in executable::hook_program_beside(&own)
        .into_iter()
        .chain([own])
    {
        let mut staged = tempfile::NamedTempFile::new_in(folder)?;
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
    let kept = kept_folder().and_then(|folder| fs::read_to_string(folder.join("version")).ok());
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
        let _ = kept_folder().map(|folder| copy_to(&folder));
    }
}

/// Deletes the copy, once no hook calls it. Without its `version`, the person has put those files there.
pub fn delete() {
    let Some(folder) = kept_folder().filter(|folder| folder.join("version").exists()) else {
        return;
    };
    for name in ["belay", HOOK_PROGRAM, "version"] {
        let _ = fs::remove_file(folder.join(name));
    }
    let _ = fs::remove_dir(&folder).map(|()| folder.parent().map(fs::remove_dir));
}
