//! A rough reading of a shell script: its simple commands, with nothing expanded.

use std::path::{Path, PathBuf};

const SCRIPT_LIMIT: usize = 64 << 10;
/// Words that come before a command's own name.
const PREFIXES: [&str; 9] = [
    "env", "exec", "time", "command", "if", "then", "else", "do", "!",
];

/// Programs, and commands of git, that change none of the files that they are given.
const READERS: &str = "[ cat cmp cut df diff du echo file grep head jq less ls md5sum printf pwd readlink realpath rg \
    sha256sum stat tail test tree wc which";
const GIT_READERS: &str = "blame check-ignore diff grep log ls-files rev-parse show status";

/// One command of a script, between operators such as `;`, `&&` and `|`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct SimpleCommand {
    /// The command's working directory, after the `cd` commands before it.
    pub dir: PathBuf,
    /// The program and its arguments.
    pub words: Vec<String>,
    /// The files after `>` and `>>`.
    pub outputs: Vec<String>,
}

/// The commands of `script` in order, except `cd`. `dir` is where the script starts.
pub fn commands(script: &str, dir: &Path) -> Vec<SimpleCommand> {
    let script = &script[..script.floor_char_boundary(SCRIPT_LIMIT)];
    let mut dir = dir.to_owned();
    let mut commands = Vec::new();
    for text in split(script) {
        let mut command = SimpleCommand::default();
        let mut words = shlex::Shlex::new(&text);
        while let Some(word) = words.next() {
            let is_prefix = PREFIXES.contains(&word.as_str()) || word.contains('=');
            match word.as_str() {
                ">" => command.outputs.extend(words.find(|word| word != ">")),
                _ if is_prefix && command.words.is_empty() => {}
                _ => command.words.push(word),
            }
        }
        match &command.words[..] {
            [cd, folder] if cd == "cd" || cd == "pushd" => {
                dir.push(belay_platform::expand_home(folder).unwrap_or_else(|| folder.into()))
            }
            [] if command.outputs.is_empty() => {}
            _ => commands.push(SimpleCommand {
                dir: dir.clone(),
                ..command
            }),
        }
    }
    commands
}

/// The files that a script edits directly, as with `sed -i` or `echo >`. What other programs write
/// counts as output, and is left out.
pub fn edited_files(script: &str, dir: &Path) -> Vec<PathBuf> {
    let edited = |command: SimpleCommand| {
        let (program, arguments) = match command.words.split_first() {
            Some((program, arguments)) => (program.as_str(), arguments),
            None => (":", &[][..]),
        };
        let (options, files): (Vec<_>, Vec<_>) = arguments.iter().partition(|a| a.starts_with('-'));
        let is_in_place = options.iter().any(|option| {
            option.starts_with("--in-place") || !option.starts_with("--") && option.contains('i')
        });
        // The last argument may be a folder, in which the others keep their names.
        let in_folder: Vec<_> = match (program, files.split_last()) {
            ("cp" | "install" | "mv", Some((folder, sources))) => sources
                .iter()
                .filter_map(|source| {
                    Some(format!(
                        "{folder}/{}",
                        Path::new(source).file_name()?.to_str()?
                    ))
                })
                .collect(),
            _ => Vec::new(),
        };
        let names: Vec<_> = match program {
            "sed" | "perl" if is_in_place => files.into_iter().skip(1).collect(),
            "cp" | "ln" | "install" => files.last().copied().into_iter().collect(),
            "mv" | "rm" | "truncate" | "patch" | "tee" => files,
            ":" | "echo" | "printf" | "cat" | "sed" | "awk" | "jq" => {
                command.outputs.iter().collect()
            }
            _ => Vec::new(),
        };
        let literal = names
            .into_iter()
            .chain(&in_folder)
            .filter(|name| !name.contains(['$', '*', '~', '<']));
        literal
            .map(|name| command.dir.join(name))
            .collect::<Vec<_>>()
    };
    let mut commands = commands(script, dir);
    // `tee` after anything but `echo`, `printf` or `cat` writes a log, which is no edit.
    let is = |command: &SimpleCommand, names: &[&str]| {
        let program = command.words.first();
        program.is_some_and(|program| names.contains(&program.as_str()))
    };
    let mut follows_text = true;
    commands.retain(|command| {
        let is_log = is(command, &["tee"]) && !follows_text;
        follows_text = is(command, &["echo", "printf", "cat"]);
        !is_log
    });
    commands.into_iter().flat_map(edited).collect()
}

/// A path that a script names. It need not exist, and may be a glob.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Argument {
    pub path: PathBuf,
    /// True if the command removes or moves it, with all that it holds.
    pub is_removed: bool,
}

impl SimpleCommand {
    /// Whether the program is known to write nothing but its output.
    pub fn only_reads(&self) -> bool {
        let is_among = |word: Option<&String>, names: &str| {
            word.is_some_and(|word| names.split_whitespace().any(|name| name == word))
        };
        let mut words = self.words.iter();
        let program = words.next();
        let mut subcommand = words.next();
        while is_among(subcommand, "-C -c") {
            subcommand = words.nth(1);
        }
        is_among(program, READERS) || is_among(program, "git") && is_among(subcommand, GIT_READERS)
    }

    /// The paths that the command may write to, judging by its words.
    pub fn arguments(&self) -> impl Iterator<Item = Argument> {
        let is_removed = self
            .words
            .first()
            .is_some_and(|program| ["rm", "mv"].contains(&program.as_str()));
        let words = self.words.iter().skip(1).filter(|_| !self.only_reads());
        // As in `--output=FILE` and `of=FILE`.
        let words = words.map(|word| word.rsplit('=').next().unwrap_or(word));
        let words = words.chain(self.outputs.iter().map(String::as_str));
        let paths = words.filter(|word| {
            !word.is_empty() && !word.starts_with('-') && !word.contains(['$', '\n'])
        });
        paths.map(move |word| Argument {
            path: belay_platform::expand_home(word).unwrap_or_else(|| self.dir.join(word)),
            is_removed,
        })
    }
}

/// Whether a script that starts in `dir` goes to the folder `root`, or names a path in it.
pub(crate) fn reaches(script: &str, dir: &Path, root: &Path) -> bool {
    let is_root = |path: &Path| path.canonicalize().is_ok_and(|real| real == root);
    let is_separator = |c: char| c.is_whitespace() || "\"'`;&|<>()=,:".contains(c);
    let words = script[..script.floor_char_boundary(SCRIPT_LIMIT)].split(is_separator);
    let mut named = words
        .flat_map(|word| Path::new(word).ancestors())
        .filter(|path| path.file_name() == root.file_name() && path.components().count() > 1);
    // A path that does not exist as it is written may begin with `~`, a variable or a command.
    named.any(|path| is_root(&dir.join(path)) || !dir.join(path).exists())
        || commands(script, dir)
            .iter()
            .any(|command| is_root(&command.dir))
}

/// Cuts at each operator outside quotes, and makes `>` a word of its own.
fn split(script: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut piece = String::new();
    let mut quote = None;
    let mut chars = script.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => piece.extend([c].into_iter().chain(chars.next())),
            (None, ';' | '&' | '|' | '\n' | '(' | ')') => pieces.push(std::mem::take(&mut piece)),
            (None, '>') => piece.push_str(" > "),
            _ => {
                quote = match quote {
                    None => Some(c).filter(|c| matches!(c, '\'' | '"')),
                    Some(open) => Some(open).filter(|open| *open != c),
                };
                piece.push(c);
            }
        }
    }
    pieces.push(piece);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_found_behind_assignments_folders_and_quotes() {
        let found = commands(
            "cd web && CI=1 npm t 2>&1 | tail; echo 'a; b'>>\"c d\"",
            "/r".as_ref(),
        );
        let programs: Vec<_> = found.iter().map(|command| &command.words[0]).collect();
        assert_eq!(programs, ["npm", "1", "tail", "echo"]);
        assert_eq!(found[3].dir, Path::new("/r/web"));
        assert_eq!(found[3].words, ["echo", "a; b"]);
        assert_eq!(found[3].outputs, ["c d"]);
    }
}
