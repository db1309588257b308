//! Secrets that a regular expression finds: in URLs, in the flags of known programs, in PEM form,
//! and by the user's own patterns.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::Match;
use super::values::{contains, is_placeholder, looks_random};
use crate::InvalidValue;

/// The longest text that is first checked for clues. Longer text goes straight to every search.
pub(super) const SHORT_TEXT: usize = 4096;

/// In place of clues: the text must have a long run of letters and digits that looks random.
const LONG_RUN: &str = "";

/// A built-in pattern. If it has one of these named groups, only that group is removed:
///
/// - `secret`;
/// - `password`, unless it is a placeholder;
/// - `random`, if it looks random;
/// - `pem_body`, as far as it looks like a key.
pub(super) struct BuiltIn {
    /// Lower-case words, of which every match has one.
    clues: &'static str,
    source: &'static str,
    /// Compiling costs more than a hook's other work, so it waits for text with a clue.
    regex: OnceLock<Option<Regex>>,
}

const fn built_in(clues: &'static str, source: &'static str) -> BuiltIn {
    BuiltIn {
        clues,
        source,
        regex: OnceLock::new(),
    }
}

/// A pattern for a flag's value: the `before` parts, then a word that may be quoted.
macro_rules! argument {
    ($($before:literal),+) => {
        concat!($($before),+, r#"\\?["']?(?<password>[^\s"'\\`-][^\s"'\\`]{3,200})"#)
    };
}

static BUILT_IN: [BuiltIn; 19] = [
    built_in(
        "://",
        r#"://[^\s:/"']{0,200}:(?<password>[^\s/"']{1,500})@"#,
    ),
    built_in("://", r"://(?<random>[A-Za-z0-9]{20,200})@"),
    built_in(
        "hook",
        concat!(
            r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks",
            r"|(?:webhook|outlook)\.office\.com/webhook(?:b2)?|hooks\.zapier\.com/hooks/catch)(?<random>/[\w/@-]{12,})",
        ),
    ),
    // A JSON web token.
    built_in(".eyj", r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    // Tokens without a telling prefix. Each has a long run of letters and digits.
    built_in(
        LONG_RUN,
        concat!(
            r"\b(?<random>[0-9]{8,10}:AA[\w-]{32,}",         // Telegram
            r"|[\w~.-]{3}[78]Q~[\w~.-]{31,}",                // Microsoft Entra
            r"|[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,38}\b", // Discord
            r"|[0-9]{12,18}\|[\w-]{27}\b",                   // Facebook
            r"|[0-9A-Za-z]{32}-us[0-9]{1,2}\b",              // Mailchimp
            r"|key-[0-9a-z]{32}\b|[0-9a-f]{32}-[0-9a-f]{8}-[0-9a-f]{8}\b", // Mailgun
            r"|[0-9a-z]{36}NRAL\b",                          // New Relic
            r"|SK[0-9a-fA-F]{32}\b",                         // Twilio
            r"|00D\w{12,15}![\w.]{80,}",                     // Salesforce
            r"|[A-Za-z0-9]{76}AZDO[A-Za-z0-9]{4}\b",         // Azure DevOps
            r"|[A-Za-z0-9]{52}JQQJ99[A-Za-z0-9]{26,}",       // Azure
            r"|S[UAO]A[A-Z2-7]{55}\b)",                      // NATS
        ),
    ),
    // A signed URL.
    built_in(
        "sig= signature=",
        r"[?&](?:sig|X-(?:Amz|Goog)-Signature)=(?<secret>[\w%+/=]{32,})",
    ),
    // A private JSON web key.
    built_in(
        r#""d" "k" "p" "q" "dp" "dq" "qi""#,
        r#""(?:[dkpq]|d[pq]|qi)" ?: ?"(?<random>[\w-]{32,})""#,
    ),
    built_in(
        "$production$",
        r"access_token\$production\$(?<secret>\w+\$\w{20,})",
    ),
    built_in(
        "aaaaaaaaaaaaaaaaaaaaa",
        r"\bA{21}(?<random>[A-Za-z0-9]{10,60}%[\w%]{40,})",
    ),
    built_in(
        "-u -a",
        argument!(
            r"\b(?:curl|https?|xh)\b(?:[^\n|;]|\\\r?\n){0,300}?\s(?:-[a-zA-Z]*[uU] ?|-a |--(?:proxy-)?user[ =]|--auth[ =])",
            r#"\\?["']?[^\s:"'/]{0,100}:"#
        ),
    ),
    built_in(
        "curl",
        r#"\bcurl\b(?:[^\n|;]|\\\r?\n){0,300}?\s(?:-u ?|--user )["']?(?<random>[\w-]{16,200}):"#,
    ),
    built_in(
        "mysql maria",
        argument!(r"\b(?:mysql|mariadb)(?:dump|admin|-dump|import|sh)?\s(?:[^\n|;]{0,300}?\s)?-p"),
    ),
    built_in(
        "sshpass login mongo redis-cli sqlcmd ldap zip",
        argument!(
            r"\b(?:sshpass\s+-p ?|(?:(?:docker|podman|helm registry|oc|az|cf) login|mongo(?:sh|dump|restore)?)",
            r"\s(?:[^\n|;]{0,300}?\s)?-p |redis-cli\s(?:[^\n|;]{0,300}?\s)?-a ",
            r"|(?:sqlcmd|zip|unzip)\s(?:[^\n|;]{0,300}?\s)?-P |ldap[a-z]+\s(?:[^\n|;]{0,300}?\s)?-w )"
        ),
    ),
    built_in(
        "identified",
        r#"(?:(?i:identified (?:with \S+ )?(?:by|as) )\\?["']|IDENTIFIED BY )(?<password>[^\s"'\\;]{4,200})"#,
    ),
    // A name and a password side by side: `auth=("me", "…")`, `NetworkCredential("me", "…")`.
    built_in(
        "auth( auth= credential login(",
        r#"(?i)(?:auth=?|credentials?|login)\(["'][^"'\n]{1,100}["'], ?["'](?<password>[^"'\s]{6,200})["']"#,
    ),
    built_in(
        "securestring",
        argument!(r"(?i)ConvertTo-SecureString(?: -[a-z]+)* "),
    ),
    // The start of a private key in PEM form, encoded once more, as in a kubeconfig.
    built_in(
        "ls0tls1crudjti",
        r"LS0tLS1CRUdJTi(?:BSU0EgUFJJVkFURS|BQUklWQVRFIEtFW|BFQyBQUklWQVRF|BPUEVOU1NIIFBSSVZBVEU)[A-Za-z0-9+/=]{40,}",
    ),
    built_in(
        "-----begin",
        concat!(
            r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
            r"(?:(?:\s|\\[nr])+(?:Proc-Type|DEK-Info): [\w,-]+)*",
            r"(?:(?:(?:[\s'\x22,]|\\[nr])*[A-Za-z0-9+/=]{16,})*",
            r"(?:(?:[\s'\x22,]|\\[nr])+[A-Za-z0-9+/=]{1,15}){0,2}",
            r"(?:[\s'\x22,]|\\[nr])*-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
            r"|(?:(?:\s|\\[nr])+[A-Za-z0-9+/=]{16,})*)",
        ),
    ),
    // Between the markers may be a key with a prefix on each line, or code that only names them.
    built_in(
        "-----begin",
        concat!(
            r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
            r"(?<pem_body>(?:-{0,4}[^-])*)-*-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
        ),
    ),
];

pub(super) fn compile(source: &str, unicode: bool) -> Result<Regex, InvalidValue> {
    let mut builder = RegexBuilder::new(source);
    let regex = builder.unicode(unicode).multi_line(true).build();
    regex.map_err(|error| InvalidValue::new("pattern", error.to_string()))
}

pub(super) fn find_built_in(bytes: &[u8], start: usize, found: &mut Vec<Match>) {
    let short = (bytes.len() <= SHORT_TEXT).then(|| bytes.to_ascii_lowercase());
    let may_match = |rule: &&BuiltIn| {
        let Some(text) = &short else {
            return true;
        };
        if rule.clues == LONG_RUN {
            let mut runs =
                bytes.split(|byte| !byte.is_ascii_alphanumeric() && !b"_-~".contains(byte));
            return runs.any(|run| run.len() >= 24 && looks_random(run));
        }
        rule.clues
            .split(' ')
            .any(|clue| contains(text, clue.as_bytes()))
    };
    for rule in BUILT_IN.iter().filter(may_match) {
        match rule.regex.get_or_init(|| compile(rule.source, false).ok()) {
            Some(regex) => find(regex, bytes, start, found),
            None => found.push(Match::unsearchable(bytes, start)),
        }
    }
}

pub(super) fn find(regex: &Regex, bytes: &[u8], start: usize, found: &mut Vec<Match>) {
    let mut at = start;
    while let Some(whole) = bytes.get(at..).and_then(|_| regex.find_at(bytes, at)) {
        let groups = (regex.captures_len() > 1).then(|| regex.captures_at(bytes, whole.start()));
        let groups = groups.flatten();
        let group = |name| groups.as_ref()?.name(name);
        let secrets = if let Some(body) = group("pem_body") {
            key_material(bytes, body.range())
        } else if let Some(password) = group("password") {
            Vec::from_iter((!is_placeholder(password.as_bytes())).then(|| password.range()))
        } else if let Some(random) = group("random") {
            Vec::from_iter(looks_random(random.as_bytes()).then(|| random.range()))
        } else {
            vec![group("secret").unwrap_or(whole).range()]
        };
        let secrets = secrets.into_iter().filter(|secret| !secret.is_empty());
        found.extend(secrets.map(|secret| Match {
            whole: whole.range(),
            secret,
        }));
        at = whole.end().max(whole.start() + 1);
    }
}

/// The runs of base64 within `body` that are lines of a key, and not words.
fn key_material(bytes: &[u8], body: Range<usize>) -> Vec<Range<usize>> {
    /// How far after a full line the last, short one may begin.
    const LONGEST_PREFIX: usize = 100;
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let mut found = Vec::new();
    let mut start = body.start;
    let mut last_line_by = 0;
    for run in bytes[body].split(|byte| !is_base64(byte)) {
        let end = start + run.len();
        // Without the letter of an escape such as `\n`.
        let is_escaped = bytes[..start].ends_with(b"\\");
        let run = run.get(usize::from(is_escaped)..).unwrap_or_default();
        let is_full_line = run.len() >= 40 || run.len() >= 20 && run.iter().any(u8::is_ascii_digit);
        let is_last_line =
            start < last_line_by && run.len() % 4 == 0 && !run.iter().all(u8::is_ascii_lowercase);
        if is_full_line {
            last_line_by = end + LONGEST_PREFIX;
        }
        found.extend((is_full_line || is_last_line).then(|| end - run.len()..end));
        start = end + 1;
    }
    found
}
