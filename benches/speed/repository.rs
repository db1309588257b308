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
        let repository = Self::empty();
        let mut random = fastrand::Rng::with_seed(1);
        for number in 0..files {
            let path = repository.path(&Self::file(number));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let lines = (0..64).map(|_| format!("let value = {};\n", random.u64(..)));
            fs::write(path, lines.collect::<String>()).unwrap();
        }
        repository.committed()
    }

    /// The files of a tar archive, and the one that [`Self::edit`] edits.
    pub fn of_archive(archive: &str) -> Self {
        let repository = Self::empty();
        let edited = repository.path(&Self::file(0));
        fs::create_dir_all(edited.parent().unwrap()).unwrap();
        fs::write(edited, "").unwrap();
        measure::run(
            repository
                .command("tar", "--strip-components 1 -xf")
                .arg(archive),
        );
        // Debian's own rules, at the end, would hide every new file.
        let rules = fs::read_to_string(repository.path(".gitignore")).unwrap();
        fs::write(
            repository.path(".gitignore"),
            rules.split("# Debian packaging").next().unwrap(),
        )
        .unwrap();
        repository.committed()
    }

    fn empty() -> Self {
        Self {
            home: TempDir::with_prefix("belay-bench-").unwrap(),
        }
    }

    fn committed(self) -> Self {
        let repository = self;
        // Git reads again any file written in the same second as its index; let it be at its best.
        std::thread::sleep(Duration::from_millis(1100));
        repository.git("init -q");
        repository.git("-c core.looseCompression=0 add --force .");
        repository.git(
            "-c user.name=Bench -c user.email=bench@belay.invalid -c gc.auto=0 commit -qm base",
        );
        repository.git("-c pack.window=0 -c pack.compression=1 repack -adq");
        measure::run(&mut Command::new("sync"));
        repository
    }

    pub fn file(number: usize) -> String {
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
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("BELAY_WATCH", "off");
        command
    }

    pub fn git(&self, arguments: &str) -> measure::Usage {
        measure::run(&mut self.command("git", arguments))
    }

    /// With an empty PATH, so that no agent of this machine is found.
    pub fn enable_hooks(&self) {
        let mut init = self.command(&program("belay"), "init --agent claude-code --yes");
        measure::run(init.env("PATH", ""));
    }

    /// A PATH on which no agent of this machine is found.
    pub fn path_without_agents(&self) -> PathBuf {
        let bin = self.home.path().join("bin");
        if fs::create_dir(&bin).is_ok() {
            let outer = std::env::var_os("PATH").unwrap();
            for program in ["git", "sh", "bash"] {
                let mut places = std::env::split_paths(&outer).map(|folder| folder.join(program));
                let found = places.find(|path| path.is_file()).unwrap();
                std::os::unix::fs::symlink(found, bin.join(program)).unwrap();
            }
        }
        bin
    }

    /// A hook that scans by itself.
    pub fn hook(&self, event: &str, tool: &str) -> measure::Usage {
        measure::run(&mut self.hook_command(event, tool))
    }

    /// A hook that starts a watcher, or uses it. The watcher ends once the repository is gone.
    pub fn watched_hook(&self, event: &str, tool: &str) -> measure::Usage {
        measure::run(self.hook_command(event, tool).env_remove("BELAY_WATCH"))
    }

    fn hook_command(&self, event: &str, tool: &str) -> Command {
        let payload = serde_json::json!({
            "session_id": "bench",
            "cwd": self.path(""),
            "hook_event_name": event,
            "tool_name": tool,
            "tool_use_id": "call",
            "transcript_path": self.path("../transcript.jsonl"),
            "prompt": format!("Go on, at {:?}", std::time::SystemTime::now()),
            "last_assistant_message": "Done.",
            "tool_input": { "command": "sed -i s/value/number/ part0/module0/file0.rs" },
        });
        let file = self.path("../payload.json");
        fs::write(&file, payload.to_string()).unwrap();
        let mut hook = self.command(&program("belay-hook"), "hook claude-code");
        hook.stdin(fs::File::open(file).unwrap());
        hook
    }

    /// What a command of Belay's prints.
    pub fn output(&self, arguments: &str) -> String {
        let output = self.command(&program("belay"), arguments).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    pub fn belay(&self, arguments: &str) -> measure::Usage {
        measure::run(&mut self.command(&program("belay"), arguments))
    }
}

/// The path of one of Belay's executables: in the folder `$BELAY_BENCH_BIN`, or else as Cargo built it.
pub fn program(name: &str) -> String {
    let built = Path::new(env!("CARGO_BIN_EXE_belay")).with_file_name("");
    let folder = std::env::var_os("BELAY_BENCH_BIN").map_or(built, PathBuf::from);
    folder.join(name).to_str().unwrap().to_owned()
}

pub fn megabytes(path: &Path) -> f64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| megabytes(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len() as f64 / 1e6,
    }
}
