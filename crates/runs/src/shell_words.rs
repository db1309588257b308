//! A rough reading of a shell script: its simple commands, with nothing expanded.

use std::path::{Path, PathBuf};

const SCRIPT_LIMIT: usize = 64 << 10;
/// Words that come before a command's own name.
const PREFIXES: [&str; 9] = [
    "env", "exec", "time", "command", "if", "then", "else", "do", "!",
];

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct SimpleCommand {
    /// Where the `cd` commands before it lead.
    pub dir: PathBuf,
    /// The program and its arguments.
    pub words: Vec<String>,
    /// The files after `>` and `>>`.
    pub outputs: Vec<String>,
}

/// All but `cd`, in order. `dir` is where the script starts.
pub(super) fn commands(script: &str, dir: &Path) -> Vec<SimpleCommand> {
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
