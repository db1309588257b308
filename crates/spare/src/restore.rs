//! Copying git folders and the store back out of a spare copy.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use belay_platform::{Durability, Readers};
use belay_store::Store;
use walkdir::WalkDir;

use crate::git::{self, Git};
use crate::layout::{self, Layout, Treatment};
use crate::manifest::{CopiedRepository, MAIN};
use crate::update::JJ;
use crate::{Error, Result, Spare, mirror};

/// Copies the project's own git folder to `to`. Returns the files that could not be read.
pub fn main_repository(spare: &Spare, to: &Path) -> Result<Vec<PathBuf>> {
    git_folder(&spare.dir.join(MAIN), to)
}

/// Copies the store to `to`. Returns the files that could not be read.
pub fn store(spare: &Spare, to: &Path) -> Result<Vec<PathBuf>> {
    let ignore_file = to.join(".gitignore");
    belay_platform::write_file(&ignore_file, b"*\n", Readers::Owner, Durability::Unsynced)
        .map_err(Error::at(to))?;
    copy_missing(&spare.store_copy(), to, layout::whole_store)
}

/// The files that a project which is still there has lost, each with its copy: git's settings,
/// index and LFS content, and the large files and the output in its store.
fn lacking(spare: &Spare) -> Result<Vec<(PathBuf, PathBuf)>> {
    let store_dir = spare.manifest.store_dir();
    let store = Store::open(&store_dir)?;
    let copy = spare.store_copy();
    let mut pairs = Vec::new();
    for file in WalkDir::new(&copy).into_iter().flatten() {
        let path = file.path().strip_prefix(&copy).unwrap_or(file.path());
        let digest = file.file_name().to_str().and_then(|name| name.parse().ok());
        let is_thinned = || {
            path.starts_with("blobs")
                && !digest.is_some_and(|digest| store.has_blob(&digest).unwrap_or(false))
        };
        if layout::store(path).is_immutable() && !is_thinned() {
            pairs.push((store_dir.join(path), file.path().to_owned()));
        }
    }
    if let Some(git_dir) = spare.manifest.git_dir() {
        let copy = spare.dir.join(MAIN);
        pairs.extend(["config", "index"].map(|name| (git_dir.join(name), copy.join(name))));
        // Single files go with `git lfs prune`.
        let lfs = WalkDir::new(copy.join("lfs"))
            .into_iter()
            .flatten()
            .filter(|file| file.file_type().is_file() && !git_dir.join("lfs/objects").exists());
        pairs.extend(lfs.filter_map(|file| {
            Some((
                git_dir.join(file.path().strip_prefix(&copy).ok()?),
                file.into_path(),
            ))
        }));
    }
    pairs.retain(|(original, copy)| !original.exists() && copy.exists());
    Ok(pairs)
}

/// The files that [`copy_lacking_files`] would write.
pub fn lacking_files(spare: &Spare) -> Result<Vec<PathBuf>> {
    Ok(lacking(spare)?
        .into_iter()
        .map(|(original, _)| original)
        .collect())
}

/// Gives a project that is still there the files that its git folder and its store have lost.
pub fn copy_lacking_files(spare: &Spare) -> Result<()> {
    lacking(spare)?.iter().try_for_each(|(original, copy)| {
        let copied = fs::create_dir_all(original.with_file_name(""))
            .and_then(|()| mirror::copy(copy, original));
        copied.map(drop).map_err(Error::at(original))
    })
}

/// Gives the project's own git folder the objects that only its copy has.
pub fn pruned_objects(spare: &Spare, git_dir: &Path) -> Result<()> {
    add_objects(&spare.dir.join(MAIN), git_dir)
}

/// Whether the project has lost Jujutsu's folder.
pub fn lacks_jj_folder(spare: &Spare) -> bool {
    spare.dir.join(JJ).is_dir() && !spare.manifest.root.join(".jj").exists()
}

/// Copies Jujutsu's folder into `root`, unless that has one.
pub fn jj_folder(spare: &Spare, root: &Path) -> Result<()> {
    let copy = spare.dir.join(JJ);
    if copy.is_dir() {
        in_one_step(&root.join(".jj"), |new| {
            copy_missing(&copy, new, layout::everything).map(drop)
        })?;
    }
    Ok(())
}

/// The folders of the inner repositories that have lost their git folder, and of which there is a
/// copy. `root` is where the project is now.
pub fn inner_without_git(spare: &Spare, root: &Path) -> Vec<PathBuf> {
    let lost = spare.manifest.repositories.values().filter_map(|copied| {
        let checkout = root.join(&**copied.checkout.as_ref()?);
        let has_git =
            checkout.join(".git").exists() && Git::at(&root.join(&*copied.git_dir)).is_whole();
        (!has_git).then_some(checkout)
    });
    let mut lost = Vec::from_iter(lost);
    lost.sort();
    lost.dedup();
    lost
}

/// Gives the inner repository at `checkout` its git folder again, and returns that folder.
pub fn inner_repository(spare: &Spare, root: &Path, checkout: &Path) -> Result<Option<PathBuf>> {
    let is_it = |(_, copied): &(&String, &CopiedRepository)| {
        copied
            .checkout
            .as_ref()
            .is_some_and(|own| root.join(&**own) == checkout)
    };
    let copies = spare.manifest.repositories.iter().filter(is_it);
    let Some((name, copied)) =
        copies.max_by_key(|(_, copied)| (copied.gone_at.is_none(), copied.gone_at))
    else {
        return Ok(None);
    };
    let git_dir = root.join(&*copied.git_dir);
    let copy = spare.dir.join(name);
    in_one_step(&git_dir, |new| git_folder(&copy, new).map(drop))?;
    // It may have been there already, with only some of its files.
    if !Git::at(&git_dir).is_whole() {
        git_folder(&copy, &git_dir)?;
    }
    fs::create_dir_all(checkout).map_err(Error::at(checkout))?;
    point_to(checkout, &git_dir)?;
    Ok(Some(git_dir))
}

/// Writes the `.git` file that leads from a submodule or a linked worktree to its git folder, unless
/// the folder has a `.git`.
pub fn point_to(checkout: &Path, git_dir: &Path) -> Result<()> {
    let shared = checkout
        .ancestors()
        .position(|folder| git_dir.starts_with(folder))
        .unwrap_or(0);
    let below = checkout
        .ancestors()
        .nth(shared)
        .and_then(|folder| git_dir.strip_prefix(folder).ok());
    let relative =
        PathBuf::from_iter(std::iter::repeat_n("..", shared)).join(below.unwrap_or(git_dir));
    let line = [b"gitdir: ", relative.as_os_str().as_encoded_bytes(), b"\n"].concat();
    let file = checkout.join(".git");
    if file.symlink_metadata().is_ok() {
        return Ok(());
    }
    belay_platform::write_file(&file, &line, Readers::Usual, Durability::Synced)
        .map_err(Error::at(&file))
}

/// Deletes the loose objects that `git fsck` calls corrupt. Git fails on such a file, even where a
/// pack, a remote or the store has the same object.
pub fn drop_corrupt_objects(git_dir: &Path) {
    for line in Git::at(git_dir).damage(git::Depth::Content) {
        if let Some((_, file)) = line.split_once("object corrupt or missing: ")
            && git_dir.join(file).starts_with(git_dir.join("objects"))
        {
            let _ = fs::remove_file(git_dir.join(file));
        }
    }
}

/// Adds the objects of the git folder `from` to the git folder `to`.
pub fn add_objects(from: &Path, to: &Path) -> Result<()> {
    let only_objects = |path: &Path| {
        if path.starts_with("objects") || path.starts_with("lfs") {
            layout::git_folder(path)
        } else {
            Treatment::Skip
        }
    };
    copy_missing(from, to, only_objects).map(drop)
}

/// Fetches the objects of each remote into `git_dir`, and moves no reference. Returns the failures.
///
/// The fetch goes to an empty repository first. In one whose branches lack their commits, git would
/// claim to have those.
pub fn fetch_objects(git_dir: &Path, worktree: &Path) -> Result<Vec<Error>> {
    let repository = Git::at(git_dir);
    let format = format!(
        "--object-format={}",
        repository
            .run(&["rev-parse", "--show-object-format"])?
            .trim()
    );
    let empty = tempfile::tempdir_in(git_dir).map_err(Error::at(git_dir))?;
    let in_empty = |arguments: &[&str]| {
        let mut command = Git::at(empty.path()).command(&[]);
        // A remote's path may be relative to the worktree.
        command
            .env_remove("GIT_WORK_TREE")
            .current_dir(worktree)
            .args(arguments);
        command
    };
    git::run(
        in_empty(&["init", "--quiet", "--bare", "--template=", &format]),
        "",
        None,
    )?;
    let mut failures = Vec::new();
    for remote in repository.run(&["remote"])?.lines() {
        let url = repository.run(&["remote", "get-url", "--", remote])?;
        let mut fetch = in_empty(&[]);
        // The repository's own settings may say how to log in.
        for setting in repository
            .run(&["config", "--local", "--list", "--null"])?
            .split('\0')
        {
            if let Some((key, value)) = setting.split_once('\n')
                && ["credential.", "http.", "core.sshcommand"]
                    .iter()
                    .any(|start| key.starts_with(start))
            {
                let count = fetch
                    .get_envs()
                    .filter(|(name, _)| name.to_string_lossy().starts_with("GIT_CONFIG_KEY_"))
                    .count();
                fetch
                    .env(format!("GIT_CONFIG_KEY_{count}"), key)
                    .env(format!("GIT_CONFIG_VALUE_{count}"), value)
                    .env("GIT_CONFIG_COUNT", (count + 1).to_string());
            }
        }
        let refspecs =
            ["heads", "tags"].map(|kind| format!("+refs/{kind}/*:refs/{remote}/{kind}/*"));
        fetch
            .args([
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-auto-gc",
                "--update-shallow",
                "--",
                url.trim(),
            ])
            .args(refspecs);
        failures.extend(git::run(fetch, "", None).err());
    }
    add_objects(empty.path(), git_dir)?;
    Ok(failures)
}

fn git_folder(copy: &Path, to: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = copy_missing(copy, to, layout::git_folder)?;
    // Git takes no folder for a repository without these.
    for part in ["objects", "refs"] {
        fs::create_dir_all(to.join(part)).map_err(Error::at(to))?;
    }
    Ok(unreadable)
}

/// Has `fill` make a folder, which then gets the name `path`. It does nothing if that is taken.
fn in_one_step(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    let staging = path.with_file_name(".belay-restoring");
    let new = staging.join("new");
    let _ = fs::remove_dir_all(&staging);
    belay_platform::write_file(
        &staging.join(".gitignore"),
        b"*\n",
        Readers::Usual,
        Durability::Unsynced,
    )
    .map_err(Error::at(path))?;
    fill(&new)?;
    let renamed = belay_platform::sync_file_system(&new).and_then(|()| fs::rename(&new, path));
    renamed
        .and_then(|()| fs::remove_dir_all(&staging))
        .map_err(Error::at(path))
}

/// Copies the files below `from` that are not below `to`. Only immutable ones are linked, since the
/// others are written to. Returns those that could not be read.
fn copy_missing(from: &Path, to: &Path, layout: Layout) -> Result<Vec<PathBuf>> {
    let relative = |path: &Path| path.strip_prefix(from).unwrap_or(path).to_owned();
    let is_copied = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || layout(&relative(entry.path())) != Treatment::Skip
    };
    let mut unreadable = Vec::new();
    for entry in WalkDir::new(from).into_iter().filter_entry(is_copied) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                unreadable.extend(error.path().map(Path::to_owned));
                continue;
            }
        };
        let path = relative(entry.path());
        let target = to.join(&path);
        let copy = || -> io::Result<()> {
            if entry.file_type().is_dir() {
                return fs::create_dir_all(&target);
            }
            let is_done = target.symlink_metadata().is_ok()
                || layout(&path).is_immutable() && fs::hard_link(entry.path(), &target).is_ok();
            if is_done {
                Ok(())
            } else {
                mirror::copy(entry.path(), &target).map(drop)
            }
        };
        match copy() {
            Err(_)
                if fs::File::open(entry.path())
                    .and_then(|mut file| io::copy(&mut file, &mut io::sink()))
                    .is_err()
                    && !entry.file_type().is_dir() =>
            {
                unreadable.push(entry.into_path())
            }
            copied => copied.map_err(Error::at(&target))?,
        }
    }
    Ok(unreadable)
}
