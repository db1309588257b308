//! Making a script stop when an `&&` list fails.
//!
//! `sh -e` ignores a failure on the left of `&&`, so `build && test; cleanup` would succeed
//! although the build failed and no test ran.

/// A list that starts with one of these is a condition, as in `[ -f .env ] && . ./.env`.
const CONDITIONS: [&str; 12] = [
    "[", "[[", "test", "!", "command", "type", "which", "hash", "if", "elif", "while", "until",
];
/// A list whose last command starts with one of these continues past the next `;`.
const OPENERS: [&str; 5] = ["if", "for", "while", "until", "case"];
/// Keywords that may come before a list's first command.
const KEYWORDS: [&str; 3] = ["then", "else", "do"];

/// `script` with `|| exit` after each `&&` list that more commands follow. Lists in brackets, and
/// all after a here-document, stay as they are.
pub(super) fn exit_on_failure(script: &str) -> String {
    let mut guarded = String::new();
    let mut list = List::default();
    let mut quote = None;
    let mut depth = 0_u32;
    let mut rest = script;
    while let Some(next) = rest.chars().next() {
        let is_top_level = quote.is_none() && depth == 0;
        let starts_word = list
            .text
            .chars()
            .next_back()
            .is_none_or(char::is_whitespace);
        let mut length = next.len_utf8();
        match (quote, next) {
            (None, '<') if rest.starts_with("<<") => break,
            (None, '#') if starts_word => {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
                continue;
            }
            (None | Some('"' | '`'), '\\') => {
                length += rest[1..].chars().next().map_or(0, char::len_utf8)
            }
            (None, '\'' | '"' | '`') => quote = Some(next),
            (Some(open), _) if open == next => quote = None,
            (None, '(' | '{') => depth += 1,
            (None, ')' | '}') => depth = depth.saturating_sub(1),
            (_, '&' | '|')
                if is_top_level && (rest.starts_with("&&") || rest.starts_with("||")) =>
            {
                length = 2;
                list.last_and = (next == '&').then_some(list.text.len() + 2);
            }
            (_, ';' | '\n') if is_top_level && !list.continues() => {
                let is_guarded = list.can_hide_failure() && !rest[1..].trim().is_empty();
                guarded += &std::mem::take(&mut list).text;
                guarded += if is_guarded { " || exit" } else { "" };
                guarded.push(next);
                rest = &rest[1..];
                continue;
            }
            _ => {}
        }
        list.text += &rest[..length];
        rest = &rest[length..];
    }
    guarded + &list.text + rest
}

/// The commands read since the last `;` or line break.
#[derive(Default)]
struct List {
    text: String,
    /// The offset in `text` of the last command, if `&&` comes before that command.
    last_and: Option<usize>,
}

impl List {
    fn continues(&self) -> bool {
        let text = self.text.trim_end();
        text.ends_with("&&") || text.ends_with('|')
    }

    fn can_hide_failure(&self) -> bool {
        let Some(last) = self.last_and else {
            return false;
        };
        let first = self
            .text
            .split_whitespace()
            .find(|word| !KEYWORDS.contains(word));
        let opener = self.text[last..].split_whitespace().next();
        !first.is_some_and(|word| CONDITIONS.contains(&word))
            && !opener.is_some_and(|word| OPENERS.contains(&word))
            && !self.text.trim_end().ends_with('&')
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn status(script: &str) -> Option<i32> {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", &exit_on_failure(script)])
            .output()
            .unwrap()
            .status
            .code()
    }

    #[test]
    fn a_failed_list_ends_the_script_with_its_status() {
        for script in [
            "(exit 3) && true; true",
            "(exit 3) && true # it's a note\ntrue",
            "true &&\n  (exit 3) && \\\n  true\ntrue",
            "for x in é; do (exit 3) && echo ';'; done; true",
        ] {
            assert_eq!(status(script), Some(3), "{script}");
        }
    }

    #[test]
    fn questions_and_handled_failures_keep_their_meaning() {
        for script in [
            "[ -f /none ] && false; true",
            "false && false || true; true",
            "if false && true; then false; fi; true",
            "true && if false; then false; fi; true",
            "true && for x in 1; do true; done",
            "{ false && true; } || true",
            "test \"$(echo 'a && b; c')\" = 'a && b; c'",
            "case x in x) true && true;; esac; true",
            "cat <<E | grep -qx 'a && b'\na && b\nE\ntrue",
            "false && true &\nwait",
        ] {
            assert_eq!(status(script), Some(0), "{script}");
        }
    }
}
