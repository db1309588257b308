//! Telling a secret from a word, a name, a placeholder or an expression.

use super::names::{self, is_among};

/// Placeholder words. A value made only of these stands for a secret, or is a well-known default.
const STAND_INS: &str = "password passwords passwd passphrase pass pwd pw secret secrets token key \
    api apikey access auth client private credential credentials user username admin root your my \
    the a an some here goes new old current test testing example sample dummy fake mock foo bar \
    baz change changeme me replace placeholder redacted hidden masked todo none null nil undefined \
    true false required optional default string str text value invalid wrong bad valid empty not \
    set unset missing include omit same origin inherit postgres mysql redis guest localhost \
    development production bearer basic id db database name x xx xxx";

/// Whether a machine made `value` up: it changes between letter cases and digits more often than
/// names do, or cannot be pronounced.
pub(super) fn looks_random(value: &[u8]) -> bool {
    let is_lower = |at: usize| value.get(at).is_some_and(u8::is_ascii_lowercase);
    let is_switch = |&at: &usize| {
        let before = value[at - 1];
        let byte = value[at];
        let begins_word = byte.is_ascii_uppercase() && is_lower(at + 1) && is_lower(at + 2);
        let changes_kind = before.is_ascii_digit() != byte.is_ascii_digit()
            || before.is_ascii_lowercase() && byte.is_ascii_uppercase();
        before.is_ascii_alphanumeric()
            && byte.is_ascii_alphanumeric()
            && changes_kind
            && !begins_word
    };
    let switches = (1..value.len()).filter(is_switch).count();
    let is_consonant = |byte: &u8| byte.is_ascii_alphabetic() && !b"aeiouyAEIOUY".contains(byte);
    let is_unpronounceable = |run: &[u8]| {
        let is_one_case =
            run.iter().all(u8::is_ascii_lowercase) || run.iter().all(u8::is_ascii_uppercase);
        run.len() >= 6 && is_one_case && run.iter().any(|byte| *byte != run[0])
    };
    let runs = value.split(|byte| !is_consonant(byte));
    let score = switches + 3 * runs.filter(|run| is_unpronounceable(run)).count();
    score >= 3 && score * 9 >= value.len()
}

/// Whether `value` has letters and also digits or signs, as a password that a person chose does.
pub(super) fn is_mixed(value: &[u8]) -> bool {
    let is_extra = |byte: &u8| byte.is_ascii_digit() || b"!@#$%^&+~".contains(byte);
    let inner = value.get(1..).unwrap_or_default();
    value.iter().any(u8::is_ascii_alphabetic) && inner.iter().any(is_extra)
}

/// Whether `value` only stands for a secret: `${TOKEN}`, `<password>`, `****`, `your-api-key`.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    const MARKS: [&[u8]; 11] = [
        b"${",
        b"$(",
        b"{{",
        b"#{",
        b"%(",
        b"{}",
        b"...",
        b"***",
        b"xxxxx",
        b"XXXXX",
        b"[redacted]",
    ];
    // A generated password can have any of the marks by chance.
    let signs = b"!@#%^&*=+".iter().filter(|sign| value.contains(sign));
    if signs.count() >= 4 && looks_random(value) && !value.contains(&b' ') {
        return false;
    }
    let is_template = match value {
        [b'<', .., b'>'] | [b'{', .., b'}'] | [b'[', .., b']'] | [b'%', .., b'%'] => true,
        [b'$', name @ ..] => is_identifier(name) && !looks_random(name),
        _ => false,
    };
    let words = names::words(value);
    let is_stand_in = !value.iter().any(u8::is_ascii_digit)
        && (words.first().is_some_and(|first| first == "your")
            || words.iter().all(|word| is_among(STAND_INS, word)));
    let mut braced = value.split(|byte| *byte == b'{').skip(1);
    let has_field = braced.any(|rest| {
        let name = rest
            .iter()
            .take_while(|byte| byte.is_ascii_lowercase() || **byte == b'_')
            .count();
        name >= 3 && rest.get(name).is_some_and(|next| b"}!:.".contains(next))
    });
    is_template || has_field || is_stand_in || MARKS.iter().any(|mark| contains(value, mark))
}

/// Whether `value` says where something is: a path, or a URL.
pub(super) fn is_location(value: &[u8]) -> bool {
    let is_path = [&b"/"[..], b"./", b"../", b"~/"]
        .iter()
        .any(|start| value.starts_with(start));
    contains(value, b"://") || is_path && !looks_random(value)
}

/// Whether a program could use `value` as a name, such as `user_input` or `self.config.key`.
pub(super) fn is_identifier(value: &[u8]) -> bool {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.:$".contains(byte);
    value.first().is_some_and(|first| !first.is_ascii_digit()) && value.iter().all(is_part)
}

pub(super) fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// Whether `value` is too ordinary to remove wherever it stands, even if a secret is set to it.
pub(super) fn is_common(value: &str) -> bool {
    is_among(STAND_INS, &value.to_ascii_lowercase())
}

/// The secrets in a variable of a private file: all of its value, the telling parts of a URL or a
/// setting, or nothing.
pub(super) fn private_parts<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let bytes = value.as_bytes();
    if is_placeholder(bytes) {
        return Vec::new();
    }
    let is_word =
        value.len() < 16 && bytes.iter().all(u8::is_ascii_alphabetic) && !looks_random(bytes);
    let is_number = bytes
        .iter()
        .all(|byte| byte.is_ascii_digit() || b".:,".contains(byte));
    let is_plain = (is_word || is_number) && !names::is_secret_variable(name);
    if !is_plain && !names::is_setting(name) && !is_location(bytes) {
        return vec![value];
    }
    let parts = value.split(|letter| "/:@?&=,; ".contains(letter));
    let random = parts.filter(|part| part.len() >= 12 && looks_random(part.as_bytes()));
    let login = value
        .split_once("://")
        .and_then(|(_, rest)| rest.rsplit_once('@'));
    let password = login.and_then(|(login, _)| Some(login.split_once(':')?.1));
    random.chain(password).collect()
}
