//! Finds Belay's two executables: `belay`, and the small one beside it that hooks call.

use std::io;
use std::path::{Path, PathBuf};

use belay_agents::process::HOOK_PROGRAM;
use belay_platform::{data_dir, find_program, find_programs};

const PROGRAM: &str = "belay";

/// The file of the `belay` that is running, or that belongs to the running `belay-hook`.
pub fn file() -> io::Result<PathBuf> {
    let running = std::env::current_exe()?;
    Ok(if running.ends_with(HOOK_PROGRAM) {
        running.with_file_name(PROGRAM)
    } else {
        running
    })
}

/// The `belay` in the folder of the running executable, whatever that is called.
pub fn beside_hook_program() -> io::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(PROGRAM))
}

/// The `belay-hook` beside `belay`, if that was installed too.
pub fn hook_program_beside(belay: &Path) -> Option<PathBuf> {
    Some(belay.with_file_name(HOOK_PROGRAM))
        .filter(|program| belay.ends_with(PROGRAM) && program.is_file())
}

/// Where `init` keeps a copy of both executables, if it was started from a place that will not last.
pub fn kept_folder() -> Option<PathBuf> {
    Some(data_dir()?.join("belay/bin"))
}

/// The `belay` on PATH, if it is this one.
fn own_entry_on_path() -> Option<PathBuf> {
    let own = file().ok()?.canonicalize().ok()?;
    find_program(PROGRAM).filter(|found| found.canonicalize().is_ok_and(|found| found == own))
}

/// The `belay` on PATH, if it is this one or npm's launcher, which starts one like it.
pub fn command_on_path() -> Option<PathBuf> {
    let is_launcher = |found: &PathBuf| {
        found
            .canonicalize()
            .is_ok_and(|real| real.ends_with("belay-cli/launcher.js"))
    };
    own_entry_on_path().or_else(|| find_program(PROGRAM).filter(is_launcher))
}

/// The path of this executable. It prefers the entry on PATH, because a package manager's link
/// outlasts an upgrade and the file behind it does not.
pub fn path() -> io::Result<PathBuf> {
    own_entry_on_path().map_or_else(file, Ok)
}

/// Quotes `path` as one shell word. Returns `None` if a settings file cannot hold it.
pub fn as_word(path: &Path) -> Option<String> {
    Some(shlex::try_quote(path.to_str()?).ok()?.into_owned())
}

/// The shortest way for an agent's shell to start this program.
pub fn name_in_shell() -> String {
    let kept = kept_folder().and_then(|folder| folder.canonicalize().ok());
    let is_kept = |program: &Path| {
        kept.is_some()
            && program
                .canonicalize()
                .is_ok_and(|real| real.parent() == kept.as_deref())
    };
    let is_on_path = if file().is_ok_and(|own| is_kept(&own)) {
        // The package that it was copied from will do. A shared hook has the copy on its own PATH alone.
        find_programs(PROGRAM).any(|found| !is_kept(&found))
    } else {
        command_on_path().is_some()
    };
    let elsewhere = (!is_on_path).then(|| as_word(&path().ok()?));
    elsewhere.flatten().unwrap_or_else(|| PROGRAM.to_owned())
}
