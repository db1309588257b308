//! Where Python keeps installed packages, and which of their files can point at a checkout.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::folders::name_of;
use super::{Invocation, paths};

const INTERPRETERS: [&str; 2] = ["python", "python3"];
/// The variables that name an environment for a tool to use, whatever is on `PATH`.
const ENVIRONMENT_VARIABLES: [&str; 2] = ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"];

pub(super) fn is_virtual_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

/// The virtual environments that the command finds through its variables.
pub(super) fn active_environments(invocation: &Invocation<'_>) -> Vec<PathBuf> {
    let named = ENVIRONMENT_VARIABLES.iter();
    let named =
        named.filter_map(|name| Some(invocation.dir.join(invocation.variables.get(*name)?)));
    let on_path = invocation.search_path().into_iter();
    let on_path = on_path.filter_map(|folder| folder.parent().map(Path::to_owned));
    let mut found: Vec<_> = named
        .chain(on_path)
        .filter_map(|folder| folder.canonicalize().ok())
        .collect();
    found.retain(|folder| is_virtual_environment(folder));
    found.sort();
    found.dedup();
    found
}

/// The package folders of the installation or environment at `prefix`.
pub(super) fn package_folders(prefix: &Path) -> Vec<PathBuf> {
    let versions = paths::entries(&prefix.join("lib"));
    let folders = versions.map(|version| version.path().join("site-packages"));
    folders.filter(|folder| folder.is_dir()).collect()
}

/// Whether an editable install may have written a checkout's path into this file of a package
/// folder.
pub(super) fn is_pointer(file: &Path) -> bool {
    let name = name_of(file);
    name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || name.contains("editable") && name.ends_with(".py")
}

/// The first interpreter on `PATH`, unless all its packages are those of a virtual environment.
pub(super) fn shared_interpreter(invocation: &Invocation<'_>) -> Option<PathBuf> {
    let folders = invocation.search_path();
    let programs = folders
        .iter()
        .flat_map(|folder| INTERPRETERS.map(|name| folder.join(name)));
    let interpreter = programs.into_iter().find(|program| program.is_file())?;
    let settings = paths::read_text(&interpreter.parent()?.with_file_name("pyvenv.cfg"));
    let is_shared = settings.is_none_or(|text| text.contains("system-site-packages = true"));
    is_shared.then_some(interpreter)
}

/// Asks an interpreter for its package folders, since it may be a shim for any installation.
pub(super) fn package_folders_of(interpreter: &Path, dir: &Path) -> Vec<PathBuf> {
    // Both modules are loaded before any script runs, so no file of the project can stand in.
    const SCRIPT: &str = "import site, sys
sys.stdout.write('\\n'.join(site.getsitepackages() + [site.getusersitepackages()]))";
    let mut command = Command::new(interpreter);
    command.args(["-B", "-c", SCRIPT]).current_dir(dir);
    let Ok(output) = command.stdin(Stdio::null()).output() else {
        return Vec::new();
    };
    let listing = String::from_utf8_lossy(&output.stdout);
    listing.lines().map(PathBuf::from).collect()
}

/// The folder that the package with this `.dist-info` was copied from, by an install that is not
/// editable.
pub(super) fn copied_from(metadata: &Path) -> Option<PathBuf> {
    let origin = paths::read_text(&metadata.join("direct_url.json"))?;
    let origin: serde_json::Value = serde_json::from_str(&origin).ok()?;
    let is_copy = origin.get("dir_info")?["editable"] != true;
    if !is_copy {
        return None;
    }
    let url = origin["url"].as_str()?;
    let path = percent_encoding::percent_decode_str(url.strip_prefix("file://")?);
    Some(path.decode_utf8().ok()?.into_owned().into())
}

/// Puts the source of `projects` ahead of their installed copies, which have another checkout's
/// code. A command that installs them again needs no help.
pub(super) fn prefer_source(projects: &[PathBuf], invocation: &mut Invocation<'_>) {
    if projects.is_empty() || paths::words(&invocation.text).any(|word| word == "install") {
        return;
    }
    let source_of = |project: &PathBuf| {
        let src = project.join("src");
        if src.is_dir() { src } else { project.clone() }
    };
    let given = invocation.variables.get("PYTHONPATH").into_iter();
    let folders = projects
        .iter()
        .map(source_of)
        .chain(given.flat_map(std::env::split_paths));
    if let Some(path) = std::env::join_paths(folders)
        .ok()
        .and_then(|path| path.into_string().ok())
    {
        invocation.variables.insert("PYTHONPATH".to_owned(), path);
    }
}
