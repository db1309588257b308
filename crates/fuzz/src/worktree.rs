//! Seeded random operations on a git worktree, of every kind that a file watcher can get wrong.
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    clippy::unwrap_used,
    reason = "tests change files as other programs do"
)]

use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fastrand::Rng;

const FOLDERS: [&str; 4] = ["src", "lib", "gen", "x"];
const FILES: [&str; 5] = ["a", "b", "c.log", "x", "d.txt"];
const IGNORE_RULES: [&str; 7] = [
    "",
    "*.log\n",
    "gen/\n",
    "/x\n",
    "*\n",
    "!*.log\nlib\n",
    "src/a\n!gen/\n",
];
/// How many memory maps stay open. Closing one makes an event.
const MAPS_KEPT: usize = 8;

/// Makes random changes to the repository at `root`.
pub struct Mutator {
    root: PathBuf,
    /// A folder beside the worktree, for links and for what is moved out.
    outside: PathBuf,
    pub rng: Rng,
    maps: VecDeque<Map>,
    /// The inodes of the files that were written with no event. The caller clears it.
    pub silent: BTreeSet<u64>,
    /// What was done. The caller clears it.
    pub log: Vec<String>,
}

/// A shared memory map of a file's first byte.
struct Map(*mut u8);

#[allow(unsafe_code, reason = "no safe interface writes through a memory map")]
impl Map {
    fn written(file: &File, byte: u8) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the file has a first byte, and the map is written once, before anything can shorten it.
        unsafe {
            let start = libc::mmap(
                std::ptr::null_mut(),
                1,
                access,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                0,
            );
            if start == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            start.cast::<u8>().write_volatile(byte);
            Ok(Self(start.cast()))
        }
    }
}

#[allow(unsafe_code, reason = "it undoes the map")]
impl Drop for Map {
    fn drop(&mut self) {
        // SAFETY: it is the map that `written` made.
        unsafe { libc::munmap(self.0.cast(), 1) };
    }
}

impl Mutator {
    /// Commits some files to a new repository at `root`. `BELAY_SEED` picks other operations.
    pub fn new(root: &Path) -> Self {
        let seed = std::env::var("BELAY_SEED").map_or(1, |seed| seed.parse().unwrap());
        let outside = root.with_extension("outside");
        let mut mutator = Self {
            root: root.to_owned(),
            outside,
            rng: Rng::with_seed(seed),
            maps: VecDeque::new(),
            silent: BTreeSet::new(),
            log: Vec::new(),
        };
        for folder in [root, &mutator.outside] {
            fs::create_dir_all(folder).unwrap();
        }
        mutator.git(root, "init -q -b main");
        for _ in 0..60 {
            let _ = mutator.write();
        }
        mutator.git(root, "add -A");
        mutator.git(root, "commit -qm base");
        mutator
    }

    /// Does one operation. Many fail, as on a missing file, which is no matter.
    pub fn mutate(&mut self) {
        let _ = match self.rng.u32(..100) {
            0..34 => self.write(),
            34..42 => self.on_file("remove", |file| fs::remove_file(file)),
            42..45 => self.on_folder("remove folder", |folder| fs::remove_dir_all(folder)),
            45..53 => self.between("rename", Self::file, Self::file, |from, to| {
                fs::rename(from, to)
            }),
            53..61 => self.between("rename folder", Self::folder, Self::folder, |from, to| {
                fs::rename(from, to)
            }),
            61..63 => self.between("move out", Self::folder, Self::outside, |from, to| {
                fs::rename(from, to)
            }),
            63..65 => self.between("move in", Self::outside, Self::folder, |from, to| {
                fs::rename(from, to)
            }),
            65..68 => self.between("symlink", Self::folder, Self::file, |from, to| {
                symlink(from, to)
            }),
            68..70 => self.between("hard link", Self::file, Self::file, |from, to| {
                fs::hard_link(from, to)
            }),
            70..72 => self.write_through_outside_link(),
            72..76 => self.write_through_map(),
            76..79 => self.change_mode(),
            79..85 => self.change_rules(),
            85..89 => self.deep_folder(),
            89..93 => self.on_folder("new folder", |folder| fs::create_dir_all(folder)),
            _ => self.run_git(),
        };
    }

    /// Makes more events than the system queues. It is an overflow if nobody reads them meanwhile.
    pub fn flood(&mut self) {
        let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events");
        let limit: usize = limit.map_or(0, |limit| limit.trim().parse().unwrap());
        // Like events in a row count as one.
        let mut files =
            ["flood1", "flood2"].map(|name| File::create(self.root.join(name)).unwrap());
        for number in 0..limit.min(1 << 20) + 2 {
            files[number % 2].write_all(b".").unwrap();
        }
        self.log.push("flood".to_owned());
    }

    /// Has git vouch for the files that are as it has them.
    pub fn refresh_index(&mut self) {
        self.git(&self.root.clone(), "update-index -q --refresh");
        self.log.pop();
    }

    /// Whether the file at `path`, from the root, was written with no event.
    pub fn is_silent(&self, path: &Path) -> bool {
        self.root
            .join(path)
            .symlink_metadata()
            .is_ok_and(|meta| self.silent.contains(&meta.ino()))
    }

    fn pick(&mut self, names: &[&'static str]) -> &'static str {
        names[self.rng.usize(..names.len())]
    }

    /// A folder, which need not exist. No link is on the way to it, so nothing lands outside.
    fn folder_below(&mut self, depth: usize) -> PathBuf {
        let mut folder = self.root.clone();
        for _ in 0..depth {
            let name = self.pick(&FOLDERS);
            let is_link = folder.join(name).is_symlink();
            folder.push(if is_link { "other" } else { name });
        }
        folder
    }

    fn folder(&mut self) -> PathBuf {
        let depth = self.rng.usize(1..=2);
        self.folder_below(depth)
    }

    fn file(&mut self) -> PathBuf {
        let depth = self.rng.usize(..=2);
        self.folder_below(depth).join(self.pick(&FILES))
    }

    fn outside(&mut self) -> PathBuf {
        let name = self.pick(&FOLDERS);
        self.outside.join(name)
    }

    fn on_file(&mut self, what: &str, work: fn(&Path) -> io::Result<()>) -> io::Result<()> {
        let file = self.file();
        work(&file).map(|()| self.note(what, &file))
    }

    fn on_folder(&mut self, what: &str, work: fn(&Path) -> io::Result<()>) -> io::Result<()> {
        let folder = self.folder();
        work(&folder).map(|()| self.note(what, &folder))
    }

    fn between(
        &mut self,
        what: &str,
        from: fn(&mut Self) -> PathBuf,
        to: fn(&mut Self) -> PathBuf,
        work: fn(&Path, &Path) -> io::Result<()>,
    ) -> io::Result<()> {
        let (from, to) = (from(self), to(self));
        if to.starts_with(&self.outside) {
            let _ = fs::remove_dir_all(&to);
        }
        work(&from, &to).map(|()| self.note(&format!("{what} {}", from.display()), &to))
    }

    fn note(&mut self, what: &str, path: &Path) {
        self.log.push(format!("{what} {}", path.display()));
    }

    fn write_at(&mut self, file: &Path, text: &str) -> io::Result<()> {
        fs::create_dir_all(file.with_file_name(""))?;
        if file.is_symlink() {
            fs::remove_file(file)?;
        }
        self.note("write", file);
        fs::write(file, text)?;
        // Its other names get no event, and one outside may have hidden that it has any.
        let meta = file.metadata()?;
        self.silent.extend((meta.nlink() > 1).then(|| meta.ino()));
        Ok(())
    }

    fn write(&mut self) -> io::Result<()> {
        let (file, number) = (self.file(), self.rng.u8(..4));
        self.write_at(&file, &format!("version {number}\n"))
    }

    fn deep_folder(&mut self) -> io::Result<()> {
        let depth = self.rng.usize(3..8);
        let file = self.folder_below(depth).join("a");
        self.write_at(&file, "deep\n")
    }

    fn regular_file(&mut self) -> io::Result<PathBuf> {
        let file = self.file();
        let meta = file.symlink_metadata()?;
        if meta.is_file() && meta.len() > 0 {
            Ok(file)
        } else {
            Err(io::ErrorKind::InvalidInput.into())
        }
    }

    fn write_through_outside_link(&mut self) -> io::Result<()> {
        let (file, link) = (self.regular_file()?, self.outside.join("link"));
        let _ = fs::remove_file(&link);
        fs::hard_link(&file, &link)?;
        self.silent.insert(link.metadata()?.ino());
        self.note("write through a link", &file);
        fs::write(link, format!("linked {}\n", self.rng.u32(..)))
    }

    fn write_through_map(&mut self) -> io::Result<()> {
        let path = self.regular_file()?;
        let file = File::options().read(true).write(true).open(&path)?;
        self.silent.insert(file.metadata()?.ino());
        self.note("write through a map", &path);
        self.maps
            .push_back(Map::written(&file, self.rng.alphabetic() as u8)?);
        self.maps.drain(..self.maps.len().saturating_sub(MAPS_KEPT));
        Ok(())
    }

    fn change_mode(&mut self) -> io::Result<()> {
        let (path, modes) = match self.rng.u8(..3) {
            0 => (self.folder(), [0o755, 0o700, 0o775]),
            _ => (self.regular_file()?, [0o644, 0o755, 0o600]),
        };
        self.note("chmod", &path);
        fs::set_permissions(&path, Permissions::from_mode(modes[self.rng.usize(..3)]))
    }

    fn change_rules(&mut self) -> io::Result<()> {
        let depth = self.rng.usize(..=2);
        let folder = self.folder_below(depth);
        let rules = self.pick(&IGNORE_RULES);
        // Rules that hide the whole worktree would leave nothing to test.
        let outermost = if rules == "*\n" { "" } else { rules };
        match self.rng.u8(..8) {
            0 => self.write_at(&self.root.join(".git/info/exclude"), outermost),
            1 => self.write_at(&folder.join(".gitattributes"), "*.txt text\n"),
            2 | 3 => fs::remove_file(folder.join(".gitignore")),
            _ => self.write_at(
                &folder.join(".gitignore"),
                if depth == 0 { outermost } else { rules },
            ),
        }
    }

    fn run_git(&mut self) -> io::Result<()> {
        let root = self.root.clone();
        let branch = self.pick(&["main", "one", "two"]);
        let commands: &[&str] = match self.rng.u8(..14) {
            0..4 => &["add -A", "commit -qm more"],
            4 | 5 => &["add src"],
            6 => &["rm -rq --cached lib"],
            7 => &["status --short"],
            8 => &["stash -q"],
            9 => &["clean -qffdx"],
            10 => {
                let folder = self.folder();
                self.git(&folder, "init -q");
                &[]
            }
            _ => &[
                &format!("branch {branch}"),
                &format!("checkout -qf {branch}"),
            ],
        };
        commands.iter().for_each(|command| self.git(&root, command));
        Ok(())
    }

    fn git(&mut self, dir: &Path, arguments: &str) {
        let mut git = Command::new("git");
        git.env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@belay.invalid",
            "-c",
            "gc.auto=0",
            "-c",
            "maintenance.auto=false",
        ]);
        let _ = git
            .args(arguments.split(' '))
            .current_dir(dir)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status();
        self.note(&format!("git {arguments} in"), dir);
    }
}
