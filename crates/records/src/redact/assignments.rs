//! Finds secrets by their name: `DB_PASS=…`, `api_key: …`, `--token …`, `<password>…</password>`.
//!
//! The text can be in any language, so this reads only what they share: a name, something that
//! links it to a value, and the value.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::Match;
use super::names::{self, Kind};
use super::patterns::SHORT_TEXT;
use super::values::{contains, is_identifier, is_location, is_mixed, is_placeholder, looks_random};

const LONGEST_NAME: usize = 80;
const LONGEST_VALUE: usize = 8 << 10;
/// A longer value that is no secret is not searched for names, so that time stays linear.
const LONGEST_SEARCHED_VALUE: usize = 512;
const QUOTES: [&str; 10] = [
    "\"\"\"", "'''", "\\\\\\\"", "\\\"", "\\'", "&quot;", "%22", "\"", "'", "`",
];
const STRING_PREFIXES: [&str; 5] = ["b", "r#", "r", "u", "@"];
/// The operators between a name and its value. Each comes before any that is a prefix of it.
const OPERATORS: [&str; 18] = [
    "===", "!==", "==", "!=", "=>", "=", ":=", ":-", ":", "?=", "+=", "||=", "||", "??", "<-",
    "%3D", "%3d", "or ",
];
const SCHEMES: [&str; 7] = [
    "ssws ", "bearer ", "basic ", "token ", "ntlm ", "apikey ", "bot ",
];

/// How a value is tied to its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Link {
    /// `name=value`, `--name value` or `<name>value`, where a bare value is usually literal.
    Literal,
    /// `name: value`.
    Colon,
    /// `name = value`, where a bare value is usually a variable.
    Spaced,
    /// A comma, a bracket or a space, which may tie nothing.
    Loose,
}

struct Value {
    range: Range<usize>,
    link: Link,
    is_quoted: bool,
}

/// Appends to `found` each named secret in `bytes`, from `start` on.
pub(super) fn find(bytes: &[u8], start: usize, found: &mut Vec<Match>) {
    static STEMS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
        let mut builder = AhoCorasick::builder();
        builder
            .ascii_case_insensitive(true)
            .build(names::STEMS)
            .ok()
    });
    // Building the search costs more than looking through a short text for each stem.
    let lacks_stem = |text: Vec<u8>| {
        !names::STEMS
            .iter()
            .any(|stem| contains(&text, stem.as_bytes()))
    };
    if bytes.len() <= SHORT_TEXT && lacks_stem(bytes.to_ascii_lowercase()) {
        return;
    }
    let Some(stems) = &*STEMS else {
        return found.push(Match::unsearchable(bytes, start));
    };
    let mut searched = start;
    for stem in stems.find_iter(&bytes[start..]) {
        if start + stem.start() < searched {
            continue;
        }
        let name = name_around(bytes, start + stem.start());
        searched = name.end;
        let Some(value) = value_after(bytes, &name) else {
            continue;
        };
        let kind = kind_in_context(bytes, &name);
        if kind.is_some_and(|kind| is_secret(bytes, kind, &value)) {
            searched = value.range.end;
            found.push(Match {
                whole: name.start.max(start)..value.range.end,
                secret: value.range,
            });
        } else if !value.is_quoted && value.range.len() > LONGEST_SEARCHED_VALUE {
            searched = value.range.end;
        }
    }
}

fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(byte)
}

fn name_around(bytes: &[u8], at: usize) -> Range<usize> {
    let before = bytes[..at].iter().rev().take(LONGEST_NAME);
    let after = bytes[at..].iter().take(LONGEST_NAME);
    let start = at - before.take_while(|byte| is_name_byte(byte)).count();
    // Without the letter of an escape such as `\n`.
    let start = start + usize::from(start < at && bytes[..start].ends_with(b"\\"));
    start..at + after.take_while(|byte| is_name_byte(byte)).count()
}

fn kind_in_context(bytes: &[u8], name: &Range<usize>) -> Option<Kind> {
    let before = &bytes[..name.start];
    let spelling = &bytes[name.clone()];
    let after = &bytes[name.end..];
    // `PASS` here is a test runner's verdict.
    if spelling == b"PASS"
        && (after.starts_with(b": ") || after.starts_with(b" ") && !after.starts_with(b" ="))
    {
        return None;
    }
    let word_before = before.strip_suffix(b" ").and_then(|before| {
        before[before.len().saturating_sub(LONGEST_NAME)..]
            .rsplit(|byte| !is_name_byte(byte))
            .next()
    });
    let is_noun = [&b"key"[..], b"token"]
        .iter()
        .any(|noun| spelling.eq_ignore_ascii_case(noun));
    if is_noun && word_before.is_some_and(names::is_qualifier) {
        return Some(Kind::Secret);
    }
    names::kind(spelling)
}

/// A place in the text, which moves forward over what it is asked to skip.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    /// Skips the first of `choices` that comes next, in any letter case, and returns it.
    fn skip(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        let is_next = |choice: &&&str| {
            let next = self.rest().get(..choice.len());
            next.is_some_and(|next| next.eq_ignore_ascii_case(choice.as_bytes()))
        };
        let choice = choices.iter().find(is_next)?;
        self.at += choice.len();
        Some(choice)
    }

    /// Skips up to [`LONGEST_NAME`] bytes that `is_skipped` accepts. Returns whether it skipped
    /// any.
    fn skip_while(&mut self, is_skipped: impl Fn(&u8) -> bool) -> bool {
        let run = self.rest().iter().take(LONGEST_NAME);
        let count = run.take_while(|byte| is_skipped(byte)).count();
        self.at += count;
        count > 0
    }

    fn skip_spaces(&mut self) -> bool {
        self.skip(&["\\t"]).is_some() | self.skip_while(|byte| b" \t".contains(byte))
    }

    /// Whether a string starts here, perhaps with a prefix such as `b`.
    fn is_before_quote(mut self) -> bool {
        self.skip(&STRING_PREFIXES);
        self.skip(&QUOTES).is_some()
    }

    /// Moves as `step` does, or not at all if that gives `None`.
    fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> Option<T>) -> bool {
        let mut moved = *self;
        let is_done = step(&mut moved).is_some();
        if is_done {
            *self = moved;
        }
        is_done
    }

    /// Skips from a name to the `value` field beside it, as in Kubernetes and .NET settings.
    fn skip_to_value_field(&mut self) -> bool {
        self.attempt(|cursor| {
            cursor.skip_while(|byte| b" \t\r\n,+\"'".contains(byte));
            cursor.skip(&["value", "default"])?;
            cursor.skip(&QUOTES);
            cursor.skip_spaces();
            cursor.skip(&[":", "="])
        })
    }

    /// Skips a few words of prose, as in "the password for the staging database is".
    fn skip_purpose(&mut self) -> bool {
        self.attempt(|cursor| {
            cursor.skip(&["for ", "of "])?;
            for _ in 0..5 {
                cursor.skip_while(|byte| is_name_byte(byte) || *byte == b'@');
                cursor.skip_spaces();
                if cursor.rest().starts_with(b"is ") || cursor.rest().starts_with(b":") {
                    return Some(());
                }
            }
            None
        })
    }

    /// Skips a type and the `=` after it: `: &str =`, ` string =`, `[] =`.
    fn skip_type(&mut self) -> bool {
        self.attempt(|cursor| {
            cursor.skip(&[":", " ", "["])?;
            let is_type = |byte: &u8| byte.is_ascii_alphanumeric() || b" _.&'[]<>|?".contains(byte);
            cursor.skip_while(is_type).then_some(())?;
            cursor.skip(&["="])?;
            cursor.skip_spaces();
            cursor.is_before_quote().then_some(())
        })
    }

    /// Skips to a value on the next line: a YAML block, or a quoted one.
    fn skip_line_break(&mut self) -> bool {
        self.attempt(|cursor| {
            let block = cursor.skip(&["|-", ">-", "|", ">"]);
            cursor.skip(&["(", "\\"]);
            cursor.skip(&["\r\n", "\n"])?;
            cursor.skip_while(|byte| b" \t+".contains(byte));
            (block.is_some() || cursor.is_before_quote()).then_some(())
        })
    }

    /// Skips what wraps a quoted value: `Secret::new(`, `[]byte(`.
    fn skip_wrapper(&mut self) -> bool {
        self.attempt(|cursor| {
            cursor.skip(&["new "]);
            cursor.skip_while(|byte| byte.is_ascii_alphanumeric() || b"_.:[]".contains(byte));
            cursor.skip(&["("])?;
            cursor.is_before_quote().then_some(())
        })
    }
}

/// Moves `cursor` from the end of `name` to its value.
fn link_after(cursor: &mut Cursor<'_>, name: &Range<usize>) -> Option<Link> {
    let before = &cursor.bytes[..name.start];
    let spelling = &cursor.bytes[name.clone()];
    let is_quoted = cursor.skip(&QUOTES).is_some();
    if cursor.skip_to_value_field() {
        return Some(Link::Colon);
    }
    if (is_quoted || before.ends_with(b"<")) && cursor.skip(&[">"]).is_some() {
        let mut closing = *cursor;
        closing.skip_while(|byte| !b"<\n".contains(byte));
        // Otherwise it is a placeholder, such as `<password>`. A long value has no end in sight.
        let is_element = closing.skip(&["</"]).is_some() || closing.at - cursor.at == LONGEST_NAME;
        return is_element.then_some(Link::Literal);
    }
    if !is_quoted && cursor.skip_type() {
        return Some(Link::Spaced);
    }
    cursor.skip(&["]", ")", "**"]);
    let is_spaced = cursor.skip_spaces();
    if cursor.rest().starts_with(b"::") {
        return None;
    }
    match cursor.skip(&OPERATORS) {
        Some(":") => Some(Link::Colon),
        Some("=" | ":-" | "%3D") if !is_spaced && !cursor.rest().starts_with(b" ") => {
            Some(Link::Literal)
        }
        Some("or " | "||" | "??") => Some(Link::Loose),
        Some(_) => Some(Link::Spaced),
        None if is_spaced && spelling.starts_with(b"--") => Some(Link::Literal),
        None if cursor.skip(&[",", "("]).is_some() => {
            cursor.skip_spaces();
            cursor.is_before_quote().then_some(Link::Loose)
        }
        None if !is_spaced => None,
        None => {
            cursor.skip_purpose();
            cursor.skip(&["is: ", "is ", "to ", ":"]);
            let is_string = !is_quoted && matches!(cursor.rest(), [b'"' | b'\'', ..]);
            Some(if is_string { Link::Spaced } else { Link::Loose })
        }
    }
}

fn value_after(bytes: &[u8], name: &Range<usize>) -> Option<Value> {
    let mut cursor = Cursor {
        bytes,
        at: name.end,
    };
    let mut link = link_after(&mut cursor, name)?;
    cursor.skip_spaces();
    cursor.skip_line_break();
    if cursor.skip_wrapper() {
        link = Link::Loose;
    }
    if cursor.is_before_quote() {
        cursor.skip(&STRING_PREFIXES);
    }
    let quote = cursor.skip(&QUOTES);
    let has_scheme = cursor.skip(&SCHEMES).is_some();
    let rest = cursor.rest();
    let rest = &rest[..rest.len().min(LONGEST_VALUE)];
    let quoted = quote
        .filter(|_| !has_scheme)
        .and_then(|quote| quoted_length(rest, quote));
    let is_in_query = matches!(bytes[..name.start], [.., b'?' | b'&']);
    let length = quoted.unwrap_or_else(|| bare_length(rest, is_in_query));
    (length >= 6).then_some(Value {
        range: cursor.at..cursor.at + length,
        link,
        is_quoted: quoted.is_some(),
    })
}

/// The length of a quoted value. Returns `None` if the line ends before the closing `quote`.
fn quoted_length(rest: &[u8], quote: &str) -> Option<usize> {
    let mut at = 0;
    while !rest.get(at..)?.starts_with(quote.as_bytes()) {
        match rest.get(at)? {
            b'\n' => return None,
            b'\\' if rest.get(at + 1) == Some(&b'\n') => return None,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    Some(at)
}

/// The length of an unquoted value. It ends at a space, a quote, a tag, or the next field of a
/// query or connection string.
fn bare_length(rest: &[u8], is_in_query: bool) -> usize {
    let is_end = |&at: &usize| {
        let after = &rest[at + 1..];
        match rest[at] {
            b'"' | b'\'' | b'`' | ..=b' ' => true,
            b'\\' => after
                .first()
                .is_none_or(|next| b"nrtu\"'\\ \n".contains(next)),
            b'<' => after.starts_with(b"/") || after.starts_with(b"br"),
            b'&' if is_in_query => true,
            b'&' | b';' | b',' => {
                let name = after
                    .iter()
                    .take(LONGEST_NAME)
                    .take_while(|byte| is_name_byte(byte));
                let next = after.get(name.count());
                after.starts_with(b"quot;") || next.is_some_and(|next| b"=:".contains(next))
            }
            _ => false,
        }
    };
    let length = (0..rest.len()).find(is_end).unwrap_or(rest.len());
    let closing = rest[..length]
        .iter()
        .rev()
        .take_while(|byte| b",;.:)]}".contains(byte));
    length - closing.count()
}

fn is_secret(bytes: &[u8], kind: Kind, value: &Value) -> bool {
    let text = &bytes[value.range.clone()];
    let may_be_code = !value.is_quoted || value.link == Link::Loose;
    if is_placeholder(text) || is_location(text) || may_be_code && is_expression(text) {
        return false;
    }
    let has_spaces = text.contains(&b' ');
    let is_random = !has_spaces && text.len() >= 8 && looks_random(text);
    match kind {
        // A type, such as `Ed25519PrivateKey`.
        Kind::Doubtful | Kind::Secret
            if may_be_code
                && contains(text, b"Key")
                && is_identifier(text)
                && names::kind(text).is_some() =>
        {
            false
        }
        Kind::Doubtful => {
            let shortest = if value.link == Link::Loose { 20 } else { 14 };
            let is_encoded =
                |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.+/=%:~$|!".contains(byte);
            is_random && text.len() >= shortest && text.iter().all(is_encoded)
        }
        _ if is_random => true,
        _ if names_a_secret(text) => false,
        Kind::Secret if has_spaces || text.len() < 8 => false,
        Kind::Secret if value.link == Link::Loose => {
            has_long_number(text) && looks_human_chosen(text)
        }
        Kind::Password if has_spaces => value.link != Link::Loose && is_passphrase(text),
        _ if value.link == Link::Loose => text.len() >= 7 && looks_human_chosen(text),
        // Unless it lies between two strings, as in `"password: "+name+"!"`.
        _ if value.is_quoted => text.first().is_some_and(|first| !b"+,.)".contains(first)),
        _ => looks_human_chosen(text) || is_bare_word(text, value.link, &bytes[value.range.end..]),
    }
}

/// Whether a bare value is code: a call, an index, a field or a type.
fn is_expression(text: &[u8]) -> bool {
    let sigils = text
        .iter()
        .take_while(|byte| b"&*!@$([{<\\+-".contains(byte))
        .count();
    let text = &text[sigils..];
    let head = text
        .split(|byte| b"([{<>,;=?)".contains(byte))
        .next()
        .unwrap_or(text);
    let has_path = head.contains(&b'.') || contains(head, b"::");
    let is_more_than_name = sigils > 0 && !is_mixed(text) || head.len() < text.len() || has_path;
    // Strip the `!` of a macro's name, or the `-` of `->`.
    let head = head
        .strip_suffix(b"!")
        .or(head.strip_suffix(b"-"))
        .unwrap_or(head);
    let is_name = |part: &[u8]| (part.len() < 8 || !looks_random(part)) && !has_long_number(part);
    let is_sign = |byte: &u8| b"@#$%^~".contains(byte);
    is_more_than_name
        && is_identifier(head)
        && head.split(|byte| b".:".contains(byte)).all(is_name)
        && !(looks_random(text) && text.iter().any(is_sign))
}

/// Whether `text` is the name of another variable or field, such as `new_password2`.
fn names_a_secret(text: &[u8]) -> bool {
    let has_parts = text.contains(&b'_') || text.contains(&b'.');
    let is_constant = !text.iter().any(u8::is_ascii_lowercase);
    let without_digit = text.strip_suffix(b"1").or(text.strip_suffix(b"2"));
    without_digit.is_some_and(is_placeholder)
        || has_parts
            && is_identifier(text)
            && (is_constant || text.starts_with(b"_") || names::kind(text).is_some())
}

/// The numbers in `text`, except bit sizes such as those in `sha256` and `u64`.
fn numbers(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    const SIZES: [&[u8]; 9] = [
        b"8", b"16", b"32", b"64", b"128", b"256", b"384", b"512", b"25519",
    ];
    let runs = text.split(|byte| !byte.is_ascii_digit());
    runs.filter(|run| !run.is_empty() && !SIZES.contains(run))
}

fn has_long_number(text: &[u8]) -> bool {
    numbers(text).any(|number| number.len() >= 3)
}

/// Whether a bare value looks like a password that a person chose: it mixes letters, digits and
/// signs as the names of variables and types seldom do, or is a long number.
fn looks_human_chosen(text: &[u8]) -> bool {
    let is_name = is_identifier(text)
        && !text.contains(&b'$')
        && (text.contains(&b'_') && !has_long_number(text) || numbers(text).next().is_none());
    is_mixed(text) && !is_name || text.len() >= 8 && text.iter().all(u8::is_ascii_digit)
}

/// Whether bare words are the value itself, as in a settings file, and no variable or prose.
fn is_bare_word(text: &[u8], link: Link, after: &[u8]) -> bool {
    let next = after.iter().find(|byte| !b" \t".contains(byte));
    let ends_line = next.is_none_or(|next| b"\r\n#".contains(next));
    let is_lower = text.iter().all(u8::is_ascii_lowercase);
    let is_hyphenated = text.contains(&b'-') && text.iter().all(is_name_byte);
    match link {
        Link::Literal => text.len() >= 8 && after.first().is_none_or(|next| !b",)".contains(next)),
        Link::Colon => text.len() >= 8 && ends_line && (is_lower || is_hyphenated),
        Link::Spaced => text.len() >= 12 && ends_line && (is_lower || is_hyphenated),
        Link::Loose => false,
    }
}

/// Whether quoted words are a password, and not a label or a message about one.
fn is_passphrase(text: &[u8]) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b" -_!@#$".contains(byte);
    let is_about_one = names::words(text)
        .iter()
        .any(|word| word.starts_with("pass"));
    let is_label = text
        .first()
        .is_some_and(|first| !first.is_ascii_lowercase())
        && !is_mixed(text);
    text.len() >= 10 && text.iter().all(is_plain) && !is_about_one && !is_label
}
