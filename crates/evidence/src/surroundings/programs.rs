//! The programs that a check's command starts.
//!
//! They are looked up once, when it runs. Later the same files are read again, so it does not
//! matter which PATH the reader has.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use belay_history::config::checks::CheckDefinition;
use belay_history::shell_words::{self, SimpleCommand};
use belay_platform::FileMetadata;
use belay_records::Hasher;

use super::Reading;

const PROGRAM_LIMIT: usize = 8;
/// A program is known by its size and by this much of each end, where linkers put a build's id.
const END_BYTES: u64 = 32 << 10;
const TASK_RUNNERS: [&str; 5] = ["bash", "just", "make", "sh", "task"];
const BUILT_INS: [&str; 7] = ["cd", "echo", "false", "kill", "printf", "test", "true"];

pub(super) fn find(root: &Path, definition: &CheckDefinition) -> BTreeSet<PathBuf> {
    let cwd = root.join(definition.cwd.as_ref().map_or(".", |cwd| &cwd.0));
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let is_program = |path: &PathBuf| {
        let meta = path.metadata();
        meta.is_ok_and(|meta| meta.is_file() && meta.mode() & 0o111 != 0)
    };
    let commands = shell_words::commands(&definition.run, &cwd);
    let locate = |(position, command): (usize, &SimpleCommand)| {
        let name = command.words.first()?;
        let path = if name.contains('/') {
            let path = command.dir.join(name);
            // One that comes after another command may be that command's product.
            (position == 0 || environment(&path).is_some()).then_some(path)?
        } else if BUILT_INS.contains(&name.as_str()) {
            return None;
        } else {
            let folders = std::env::split_paths(&search_path);
            let mut paths = folders.map(|folder| command.dir.join(folder).join(name));
            paths.find(is_program)?
        };
        // A version manager's link to the folder may last only as long as one shell.
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    let programs = commands.iter().enumerate().filter_map(locate);
    let mut programs: BTreeSet<_> = programs.take(PROGRAM_LIMIT).collect();
    // A task runner may start Python, from whichever environment is active.
    let runs_tasks = |path: &PathBuf| {
        path.file_name()
            .is_some_and(|name| TASK_RUNNERS.iter().any(|runner| name == *runner))
    };
    if programs.iter().any(runs_tasks) {
        let python = std::env::split_paths(&search_path)
            .map(|folder| folder.join("python3"))
            .find(is_program);
        programs.extend(python.filter(|python| {
            environment(python).is_some_and(|prefix| prefix.join("pyvenv.cfg").exists())
        }));
    }
    programs
}

/// The Python environment that the program belongs to.
pub(super) fn environment(program: &Path) -> Option<PathBuf> {
    let prefix = program.parent()?.parent()?;
    let is_python = program.file_name()?.as_encoded_bytes().starts_with(b"py");
    let is_environment = ["pyvenv.cfg", "conda-meta"].map(|name| prefix.join(name).exists());
    (is_python || is_environment.contains(&true)).then(|| prefix.to_owned())
}

pub(super) fn read(root: &Path, program: &Path) -> Option<Reading> {
    let meta = program.metadata().ok().filter(|meta| meta.is_file())?;
    let digest = || -> io::Result<_> {
        let mut file = File::open(program)?;
        let mut hasher = Hasher::default();
        // Every environment links to the same interpreter, so its path is hashed too.
        let prefix = environment(program).unwrap_or_default();
        let prefix = prefix.strip_prefix(root).unwrap_or(&prefix);
        writeln!(hasher, "{} {}", meta.len(), prefix.display())?;
        for start in [0, meta.len().saturating_sub(END_BYTES)] {
            file.seek(SeekFrom::Start(start))?;
            io::copy(&mut (&file).take(END_BYTES), &mut hasher)?;
        }
        Ok(hasher.finish())
    };
    Some(Reading {
        digest: digest().ok()?,
        changed_at: meta.changed_at(),
    })
}
