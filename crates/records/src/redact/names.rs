//! Decides whether a name, in the environment or in text, suggests that its value is a secret.

/// Every name that [`kind`] knows has one of these in it, in some letter case.
pub(super) const STEMS: [&str; 17] = [
    "pass", "pw", "psw", "pssw", "pasw", "api", "secret", "cred", "token", "key", "auth", "bearer",
    "cookie", "dsn", "pat", "salt", "session",
];

const PASSWORD_ENDINGS: &str = "password passwords passwd passphrase passcode";
const PASSWORD_WORDS: &str = "pass pw pwd dbpass";
const SECRET_ENDINGS: &str = "secret secrets credential credentials apikey accesskey secretkey \
    privatekey authtoken accesstoken apitoken";
const TOKEN_WORDS: &str = "key pat auth authorization cookie dsn creds";
/// Words that count only in text, where the value must also look random. A shell has many
/// `…_SESSION` variables.
const DOUBTFUL_WORDS: &str = "api bearer salt session sessionid authentication";
/// Words that make a following `key` or `token` certainly a secret.
const SECRET_QUALIFIERS: &str = "api access secret private auth client master signing encryption \
    license activation unseal refresh bearer session app admin deploy account subscription consumer";
/// Words that make a following `key` or `token` no secret.
const PUBLIC_QUALIFIERS: &str = "public pub publishable cache sort primary foreign partition \
    idempotency object row hash host config page continuation";
/// Words that make a following `pass` a compiler's or a test's, and no password.
const OTHER_PASSES: &str = "render compute first second last next should must will did to can \
    high low band by multi single one two all";
/// Last words of a name that says where a secret is, as `SSH_AUTH_SOCK` does.
const PLACES: &str = "file path dir sock config helper";
/// Last words of a name that holds a fact about a secret, or a plain setting.
const SETTINGS: &str = "id ids name names url uri endpoint host hostname domain port type kind \
    mode format method scheme provider env environment region zone version model level module \
    length len size count limit ttl timeout expiry expires label title text message error prompt \
    hint field header param prefix suffix regex pattern policy algorithm digest checksum sha hash \
    fingerprint arn ref user username email database db schema bucket tag image locale lang tz \
    timezone origin origins hosts driver connection options opts flags root home";

/// What a name says of its value. The surer the name, the less the value must look like a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// `key`, `token`, `auth`: programs use these for much else.
    Doubtful,
    /// `api_key`, `client_secret`, `GITHUB_TOKEN`.
    Secret,
    /// A person may have chosen it, so it can be plain words.
    Password,
}

pub(super) fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// The words of a name in lower case, without digits: `dbPassword2` has `db` and `password`.
pub(super) fn words(name: &[u8]) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for (at, &byte) in name.iter().enumerate() {
        if !byte.is_ascii_alphabetic() {
            continue;
        }
        let before = at.checked_sub(1).map_or(b' ', |at| name[at]);
        let is_before_lower = name.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        let starts_word = !before.is_ascii_alphabetic()
            || byte.is_ascii_uppercase() && (before.is_ascii_lowercase() || is_before_lower);
        let letter = char::from(byte.to_ascii_lowercase());
        match words.last_mut() {
            Some(word) if !starts_word => word.push(letter),
            _ => words.push(letter.into()),
        }
    }
    words
}

/// What one word of a name says, given the word before it.
fn kind_of_word(before: &str, word: &str) -> Option<Kind> {
    let ends_as = |endings: &str| endings.split(' ').any(|ending| word.ends_with(ending));
    if ends_as(PASSWORD_ENDINGS)
        || word.len() > 3 && word.ends_with("pwd")
        || abbreviates_password(word)
    {
        Some(Kind::Password)
    } else if is_among(PASSWORD_WORDS, word) {
        (!is_among(OTHER_PASSES, before)).then_some(Kind::Password)
    } else if ends_as(SECRET_ENDINGS) {
        Some(Kind::Secret)
    } else if word == "key" || word.ends_with("token") {
        if is_among(SECRET_QUALIFIERS, before) {
            return Some(Kind::Secret);
        }
        (!is_among(PUBLIC_QUALIFIERS, before)).then_some(Kind::Doubtful)
    } else {
        is_among(TOKEN_WORDS, word).then_some(Kind::Doubtful)
    }
}

/// Whether `word` is a short or misspelt "password", such as `pswd`, `pasword` or `psswrd`.
fn abbreviates_password(word: &str) -> bool {
    let mut consonants: Vec<u8> = word.bytes().filter(|byte| !b"aor".contains(byte)).collect();
    consonants.dedup();
    consonants == b"pswd"
}

fn kinds(words: &[String]) -> impl Iterator<Item = Option<Kind>> {
    let before = [""].into_iter().chain(words.iter().map(String::as_str));
    before
        .zip(words)
        .map(|(before, word)| kind_of_word(before, word))
}

/// Whether the environment variable `name` holds a secret.
pub(super) fn is_secret_variable(name: &str) -> bool {
    let words = words(name.as_bytes());
    let is_place = words.last().is_some_and(|last| is_among(PLACES, last));
    let is_public = words.iter().any(|word| word == "public");
    let is_telling = |kind| kind > Kind::Doubtful || !is_public;
    !matches!(name, "PWD" | "OLDPWD") && !is_place && kinds(&words).flatten().any(is_telling)
}

/// Whether `name` says that its value is a plain setting, as `AWS_REGION` does.
pub(super) fn is_setting(name: &str) -> bool {
    let words = words(name.as_bytes());
    let is_plain = |last: &String| is_among(PLACES, last) || is_among(SETTINGS, last);
    words.last().is_some_and(is_plain)
}

/// Whether `word`, before a space and `key` or `token`, makes that a secret, as in "API key".
pub(super) fn is_qualifier(word: &[u8]) -> bool {
    SECRET_QUALIFIERS
        .split(' ')
        .any(|known| known.as_bytes().eq_ignore_ascii_case(word))
}

/// What `name` says of a value that text gives it. `None` if it announces no secret.
pub(super) fn kind(name: &[u8]) -> Option<Kind> {
    let words = words(name);
    let last = words.last()?;
    // A name such as `CONV_PW2` numbers something else.
    let is_numbered = last == "pw" && name.last().is_some_and(u8::is_ascii_digit);
    if is_among(SETTINGS, last) || is_numbered {
        return None;
    }
    // A name such as `SECRET_FILE` sometimes holds the file's encoded content.
    if is_among(PLACES, last) {
        return kinds(&words)
            .flatten()
            .any(|kind| kind > Kind::Doubtful)
            .then_some(Kind::Doubtful);
    }
    let is_variable =
        words.len() > 1 && !name.iter().any(u8::is_ascii_lowercase) || name.starts_with(b"--");
    match kinds(&words).last()? {
        Some(Kind::Doubtful) if is_variable && last.ends_with("token") => Some(Kind::Secret),
        Some(kind) => Some(kind),
        // As in `DB_PASSWORD_STAGING`.
        None if is_variable && kinds(&words).flatten().any(|kind| kind > Kind::Doubtful) => {
            Some(Kind::Secret)
        }
        None => {
            // As in `AESKEY` and `MYSQLPASS`.
            let ends_in_noun = |noun| {
                let qualifier = last.strip_suffix(noun);
                qualifier
                    .is_some_and(|start| !start.is_empty() && !is_among(PUBLIC_QUALIFIERS, start))
            };
            let is_doubtful = kinds(&words).any(|kind| kind.is_some())
                || is_among(DOUBTFUL_WORDS, last)
                || ends_in_noun("key")
                || ends_in_noun("pass");
            is_doubtful.then_some(Kind::Doubtful)
        }
    }
}
