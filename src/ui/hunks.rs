//! Asks which hunks to undo, with the keys of `git add -p`.

use std::collections::VecDeque;
use std::io::{self, BufRead, Write};

use belay_history::repo::Repo;
use belay_history::restore::RestorePlan;
use belay_worktree::Change;

use super::changes::{restoring, write_coloured_patch};
use super::{Paint, Tone};
use crate::failure::Outcome;

const HELP: &str = "\
y - undo this hunk
n - keep this hunk
a - undo this hunk and the rest of the file
d - keep this hunk and the rest of the file
s - split this hunk into smaller ones
q - keep this hunk and all that follow";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Undo,
    Keep,
    UndoRestOfFile,
    KeepRestOfFile,
    Split,
    Quit,
}

/// Asks about each change of `plan` on standard error, and returns what is to be undone.
pub fn pick(repo: &Repo, plan: &RestorePlan) -> Outcome<Vec<Change>> {
    let paint = Paint::for_stderr();
    let mut picks = Vec::new();
    for change in plan.changes() {
        let mut answer = Answer::Keep;
        if let Some(hunks) = plan.hunks(repo, &change)? {
            let mut chosen = Vec::new();
            let mut waiting = VecDeque::from(hunks.grouped());
            while let Some(hunk) = waiting.pop_front() {
                if !matches!(
                    answer,
                    Answer::UndoRestOfFile | Answer::KeepRestOfFile | Answer::Quit
                ) {
                    write_coloured_patch(&mut io::stderr(), paint, &hunks.show(hunk.clone()))?;
                    answer = ask(paint, "Undo this hunk", hunk.len() > 1)?;
                }
                match answer {
                    Answer::Undo | Answer::UndoRestOfFile => chosen.extend(hunk),
                    Answer::Split => hunk
                        .rev()
                        .for_each(|edit| waiting.push_front(edit..edit + 1)),
                    Answer::Keep | Answer::KeepRestOfFile | Answer::Quit => {}
                }
            }
            if !chosen.is_empty() {
                let after = repo
                    .objects()
                    .with_edits(&hunks, &chosen)
                    .map_err(belay_history::Error::from)?;
                picks.push(Change { after, ..change });
            }
        } else {
            answer = ask(
                paint,
                &format!("Undo this: {} {}", restoring(change.kind()), change.path),
                false,
            )?;
            picks.extend(matches!(answer, Answer::Undo | Answer::UndoRestOfFile).then_some(change));
        }
        if answer == Answer::Quit {
            break;
        }
    }
    Ok(picks)
}

/// Asks until it gets an answer. The end of the input counts as `q`.
fn ask(paint: Paint, question: &str, can_split: bool) -> io::Result<Answer> {
    let keys = if can_split {
        "y,n,q,a,d,s,?"
    } else {
        "y,n,q,a,d,?"
    };
    loop {
        write!(
            io::stderr(),
            "{} ",
            paint.tone(Tone::Strong, format!("{question} [{keys}]?"))
        )?;
        let mut line = Vec::new();
        if io::stdin().lock().read_until(b'\n', &mut line)? == 0 {
            writeln!(io::stderr())?;
            return Ok(Answer::Quit);
        }
        return Ok(
            match line.trim_ascii().first().map(u8::to_ascii_lowercase) {
                Some(b'y') => Answer::Undo,
                Some(b'n') => Answer::Keep,
                Some(b'a') => Answer::UndoRestOfFile,
                Some(b'd') => Answer::KeepRestOfFile,
                Some(b's') if can_split => Answer::Split,
                Some(b'q') => Answer::Quit,
                _ => {
                    writeln!(io::stderr(), "{HELP}")?;
                    continue;
                }
            },
        );
    }
}
