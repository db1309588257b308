//! A rough reading of a shell script: its simple commands, with nothing expanded.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const SCRIPT_LIMIT: usize = 64 << 10;
/// Words that come before a command's own name.
const PREFIXES: [&str; 9] = [
    "env", "exec", "time", "command", "if", "then", "else", "do", "!",
];

/// The options with which git, make, npm, uv and the like work in another folder.
const FOLDER_OPTIONS: [&str; 4] = ["-C", "--cwd", "--directory", "--prefix"];

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct SimpleCommand {
    /// Where the `cd` commands before it lead.
    pub dir: PathBuf,
    /// The program and its arguments.
    pub words: Vec<String>,
    /// The files after `>` and `>>`.
    pub outputs: Vec<String>,
}

/// All but `cd`, in order. `dir` is where the script starts.
pub(crate) fn commands(script: &str, dir: &Path) -> Vec<SimpleCommand> {
    let script = &script[..script.floor_char_boundary(SCRIPT_LIMIT)];
    let (mut dir, mut commands) = (dir.to_owned(), Vec::new());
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
            [cd, folder] if cd == "cd" => dir.push(folder),
            [] if command.outputs.is_empty() => {}
            _ => commands.push(SimpleCommand {
                dir: dir.clone(),
                ..command
            }),
        }
    }
    commands
}

/// The files that a command edits as a person would by hand. What other programs write is output.
pub(crate) fn edited_files(script: &str, dir: &Path) -> Vec<PathBuf> {
    let edited = |command: SimpleCommand| {
        let (program, arguments) = match command.words.split_first() {
            Some((program, arguments)) => (program.as_str(), arguments),
            None => (":", &[][..]),
        };
        let (options, files): (Vec<_>, Vec<_>) = arguments.iter().partition(|a| a.starts_with('-'));
        let is_in_place = options.iter().any(|option| {
            option.starts_with("--in-place") || !option.starts_with("--") && option.contains('i')
        });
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
            .filter(|name| !name.contains(['$', '*', '~', '<']));
        literal
            .map(|name| command.dir.join(name))
            .collect::<Vec<_>>()
    };
    let mut commands = commands(script, dir);
    // After a program, `tee` keeps a log of it.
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

/// The folders in which a script runs its commands, and the files that it edits.
pub(crate) fn places(script: &str, dir: &Path) -> BTreeSet<PathBuf> {
    let mut places = BTreeSet::from_iter(edited_files(script, dir));
    for command in commands(script, dir) {
        let options = command.words.windows(2);
        let folders = options.filter(|pair| FOLDER_OPTIONS.contains(&pair[0].as_str()));
        places.extend(folders.map(|pair| command.dir.join(&pair[1])));
        places.insert(command.dir);
    }
    places
}

/// Cuts at each operator outside quotes, and makes `>` a word of its own.
fn split(script: &str) -> Vec<String> {
    let (mut pieces, mut piece) = (Vec::new(), String::new());
    let (mut quote, mut chars) = (None, script.chars());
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
