//! Random things that an agent does to files and to git.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::support::Sandbox;

/// Few, so that operations meet. `d-e` and `d.e` sort between the file `d` and the folder `d/`.
const NAMES: [&[u8]; 11] = [
    b"a",
    b"b",
    b"d",
    b"d",
    b"d-e",
    b"d.e",
    b" two words",
    "目录".as_bytes(),
    b"-\"q\\\n",
    // Apple's file systems refuse names that are not UTF-8.
    if cfg!(target_os = "linux") {
        b"\xff\xfe"
    } else {
        b"e"
    },
    b"out.log",
];
const LINES: [&str; 6] = ["one\n", "two\n", "crlf\r\n", "\n", "\tpäß \n", "unended"];
/// None can make a loop, below which `git status` overlooks deleted files.
const LINK_TARGETS: [&str; 3] = [".gitignore", "nowhere", "."];
const GIT: [&str; 12] = [
    "git add -A",
    "git add -u",
    "git add -N .",
    "git commit -qm staged",
    "git add -A; git commit -qm all",
    "git add -A; git commit -q --amend -m amended",
    "git reset -q --soft HEAD~",
    "git reset -q HEAD~",
    "git reset -q --hard; git reset -q --hard HEAD~",
    "git stash -q -u",
    "git stash pop -q",
    "git clean -qfd",
];

pub fn is_ignored(path: &Path) -> bool {
    path.iter().any(|name| name == "out.log")
}

/// Returns what it did.
pub fn change_git(sandbox: &Sandbox, rng: &mut Rng) -> String {
    let mut command = sandbox.command("sh");
    match rng.choice(GIT).filter(|_| rng.u8(..8) > 0) {
        Some(script) => command.args(["-c", script]),
        None => {
            let path = existing(sandbox, rng).unwrap_or("a".into());
            command
                .args(["-c", "git rm -qf --cached -- \"$0\""])
                .arg(path)
        }
    };
    // Git may refuse, as with nothing to commit; whatever it leaves must be recorded.
    let status = command.output().unwrap().status;
    format!("{:?}: {status}", command.get_args().collect::<Vec<_>>())
}

/// Returns what it did.
pub fn change_file(sandbox: &Sandbox, rng: &mut Rng) -> String {
    let Some(path) = existing(sandbox, rng).filter(|_| rng.u8(..3) > 0) else {
        let path = make_room(sandbox, rng);
        let text: String = (0..rng.u8(..6)).filter_map(|_| rng.choice(LINES)).collect();
        match rng.u8(..6) {
            0 => symlink(rng.choice(LINK_TARGETS).unwrap(), &path).unwrap(),
            _ => fs::write(&path, text).unwrap(),
        }
        return format!("create {path:?}");
    };
    let path = sandbox.path(path);
    let meta = path.symlink_metadata().unwrap();
    let action = match rng.u8(..if meta.is_symlink() { 2 } else { 5 }) {
        0 => fs::remove_file(&path).map(|()| "delete"),
        // What becomes of an ignored file that is moved is the other model's subject.
        1 if is_ignored(&path) => Ok("leave"),
        1 => {
            fs::rename(&path, sandbox.path("../moving")).unwrap();
            fs::rename(sandbox.path("../moving"), make_room(sandbox, rng)).map(|()| "rename")
        }
        2 => {
            let toggled = fs::Permissions::from_mode(meta.permissions().mode() ^ 0o111);
            fs::set_permissions(&path, toggled).map(|()| "chmod")
        }
        3 => {
            let text = fs::read_to_string(&path).unwrap() + rng.choice(LINES).unwrap();
            fs::write(&path, text).map(|()| "append to")
        }
        _ => {
            let mut bytes = fs::read(&path).unwrap();
            let letters = bytes.iter_mut().filter(|byte| byte.is_ascii_alphabetic());
            letters.for_each(|letter| *letter ^= 0x20);
            fs::write(&path, bytes).unwrap();
            let file = fs::File::open(&path).unwrap();
            file.set_modified(meta.modified().unwrap())
                .map(|()| "keep size and time of")
        }
    };
    format!("{} {path:?}", action.unwrap())
}

fn existing(sandbox: &Sandbox, rng: &mut Rng) -> Option<PathBuf> {
    let files = sandbox.files().only(|path| path != ".gitignore");
    rng.choice(files.paths().collect::<Vec<_>>()).cloned()
}

/// A free path. What was there goes, so files become folders and folders become files.
fn make_room(sandbox: &Sandbox, rng: &mut Rng) -> PathBuf {
    let mut path = sandbox.dir.clone();
    for _ in 0..rng.choice([1, 1, 2, 2, 3]).unwrap() {
        fs::create_dir_all(&path).unwrap();
        path.push(OsStr::from_bytes(rng.choice(NAMES).unwrap()));
        if path.symlink_metadata().is_ok_and(|meta| !meta.is_dir()) {
            fs::remove_file(&path).unwrap();
        }
    }
    if path.exists() {
        fs::remove_dir_all(&path).unwrap();
    }
    path
}
