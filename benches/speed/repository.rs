//! Generated repositories, cut off from the user's settings.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::measure;

/// About the proportion in the Linux tree.
const FILES_PER_FOLDER: usize = 16;

pub struct Repository {
    home: TempDir,
}

impl Repository {
    /// One commit of `files` files of about 2 KB, packed as after a clone.
    pub fn with_files(files: usize) -> Self {
        let home = TempDir::with_prefix("belay-bench-").unwrap();
        let repository = Self { home };
        let mut random = fastrand::Rng::with_seed(1);
        for number in 0..files {
            let path = repository.path(&Self::file(number));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let lines = (0..64).map(|_| format!("let value = {};\n", random.u64(..)));
            fs::write(path, lines.collect::<String>()).unwrap();
        }
        // Git reads again any file written in the same second as its index; let it be at its best.
        std::thread::sleep(Duration::from_millis(1100));
        repository.git("init -q");
        repository.git("-c core.looseCompression=0 add .");
        repository.git(
            "-c user.name=Bench -c user.email=bench@belay.invalid -c gc.auto=0 commit -qm base",
        );
        repository.git("-c pack.window=0 repack -adq");
        measure::run(&mut Command::new("sync"));
        repository
    }

    fn file(number: usize) -> String {
        let folder = number / FILES_PER_FOLDER;
        format!("part{}/module{}/file{number}.rs", folder / 32, folder % 32)
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.home.path().join("work").join(path)
    }

    pub fn edit(&self) {
        let file = fs::File::options()
            .append(true)
            .open(self.path(&Self::file(0)));
        file.unwrap().write_all(b"one more line\n").unwrap();
    }

    pub fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(self.path(""));
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", self.home.path())
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    pub fn git(&self, arguments: &str) -> measure::Usage {
        measure::run(&mut self.command("git", arguments))
    }

    pub fn belay(&self, arguments: &str) -> measure::Usage {
        measure::run(&mut self.command(env!("CARGO_BIN_EXE_belay"), arguments))
    }
}

pub fn megabytes(path: &Path) -> f64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| megabytes(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len() as f64 / 1e6,
    }
}
