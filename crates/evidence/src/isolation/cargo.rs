//! Keeping Cargo from reusing what it built for another checkout.
//!
//! Cargo names a package's artifacts by its path inside the workspace, and takes them for current
//! if they are newer than the sources. In a target folder that checkouts share, each passes on the
//! code of whichever built last.

use std::path::{Path, PathBuf};

use super::checkouts::Checkouts;
use super::folders::name_of;
use super::{Checkout, Invocation, Kind, paths, short_digest};

const TARGET_DIR: &str = "CARGO_TARGET_DIR";
const BUILD_DIR: &str = "CARGO_BUILD_BUILD_DIR";

pub(super) fn is_build_variable(name: &str) -> bool {
    matches!(name, TARGET_DIR | BUILD_DIR | "CARGO_BUILD_TARGET_DIR")
}

pub(super) fn home(invocation: &Invocation<'_>) -> Option<PathBuf> {
    let given = invocation.variables.get("CARGO_HOME").map(PathBuf::from);
    given.or_else(|| Some(invocation.home()?.join(".cargo")))
}

/// Gives the checkout build folders of its own where they lie outside it. Returns the checkout's
/// `target`, if that is a link to such a folder.
pub(super) fn separate_builds(
    checkout: &Checkout<'_>,
    checkouts: &Checkouts<'_>,
    invocation: &mut Invocation<'_>,
) -> Option<PathBuf> {
    let manifests = checkouts
        .own
        .files
        .iter()
        .filter(|file| name_of(file) == "Cargo.toml");
    let manifest = manifests.min_by_key(|file| file.iter().count())?;
    let default = checkout.root.join(manifest).with_file_name("target");
    let own_folder = |shared: &Path| {
        let real = shared.canonicalize().unwrap_or_else(|_| shared.to_owned());
        let foreign = checkouts.foreign_as_spelled(&real);
        if foreign.is_none()
            && real.starts_with(checkout.root)
            && !shared.iter().any(|name| name == "..")
        {
            return None;
        }
        let counterpart = foreign.map(|foreign| checkout.root.join(foreign.path));
        Some(match counterpart.filter(|own| !own.is_symlink()) {
            Some(own) => own,
            None if checkout.kind == Kind::Scratch => checkout.state_for("cargo", &real),
            None => real.join(format!("belay-{}", short_digest(checkout.root))),
        })
    };

    let target = setting(
        invocation,
        &[TARGET_DIR, "CARGO_BUILD_TARGET_DIR"],
        "target-dir",
    );
    let target = target.unwrap_or_else(|| default.clone());
    let mut own_target = own_folder(&target);
    let mut own_build = setting(invocation, &[BUILD_DIR], "build-dir")
        .filter(|folder| !folder.to_string_lossy().contains("{workspace-"))
        .and_then(|folder| own_folder(&folder));
    // If the command names the folder, its programs must stay there; only the fingerprints move.
    let text = &invocation.text;
    let is_named = text.contains(&*target.to_string_lossy())
        || default.is_symlink() && text.contains("target/");
    if is_named
        && checkouts
            .counterpart(&target)
            .is_none_or(|own| own.is_symlink())
    {
        own_build = own_build.or(own_target.take());
    }
    let chooses_folder = text.contains("--target-dir") || text.contains("CARGO_TARGET_DIR=");
    if chooses_folder && !checkouts.others().is_empty() {
        separate_fingerprints(checkout, invocation);
    }
    for (name, folder) in [(TARGET_DIR, own_target), (BUILD_DIR, own_build)] {
        if let Some(folder) = folder.and_then(|folder| folder.into_os_string().into_string().ok()) {
            invocation.variables.insert(name.to_owned(), folder);
        }
    }
    default.is_symlink().then_some(default)
}

/// Gives the checkout its own Cargo fingerprints, and leaves the programs where they are expected.
pub(super) fn separate_fingerprints(checkout: &Checkout<'_>, invocation: &mut Invocation<'_>) {
    if let Ok(folder) = checkout.state.join("cargo").into_os_string().into_string() {
        invocation.variables.insert(BUILD_DIR.to_owned(), folder);
    }
}

/// A folder as Cargo would choose it: from a variable, else from `[build]` in the nearest
/// configuration.
fn setting(invocation: &Invocation<'_>, variables: &[&str], key: &str) -> Option<PathBuf> {
    if let Some(value) = variables
        .iter()
        .find_map(|name| invocation.variables.get(*name))
    {
        return Some(invocation.dir.join(value));
    }
    let folders = invocation
        .dir
        .ancestors()
        .map(|folder| folder.join(".cargo"));
    let files = folders
        .chain(home(invocation))
        .flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name)));
    files.into_iter().find_map(|file| {
        let table: toml::Table = toml::from_str(&paths::read_text(&file)?).ok()?;
        let value = table.get("build")?.get(key)?.as_str()?;
        Some(file.parent()?.parent()?.join(value))
    })
}
