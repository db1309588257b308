//! Taking secrets out of text before it is stored.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::InvalidValue;

const MARK: &[u8] = b"[redacted]";
/// A stream holds back this much, so a secret up to this long is found wherever reads end.
const WINDOW: usize = 16 << 10;
/// A stream looks for secrets once it has this much.
const BATCH: usize = 256 << 10;
/// A shorter value is too likely to be an ordinary word or number.
const SHORTEST_VALUE: usize = 8;

/// Where a rule has a group called `secret`, only that is removed; of one called `pem_body`, only
/// what looks like a key.
const RULES: [&str; 9] = [
    concat!(
        r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}",
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}",
        r"|(?:npm|hf|gsk)_[A-Za-z0-9]{30,}|xai-[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}",
        r"|whsec_[A-Za-z0-9+/]{24,}|hooks\.slack\.com/services/[\w/]{30,}|AGE-SECRET-KEY-1\w{50,}",
        r"|SG\.[\w-]{20,}\.[\w-]{20,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
    ),
    // Not the end of "task-" or "disk-", unless that letter ends a colour or an escape.
    r"(?:\b|\[[0-9;]*m|\\[nrt])(?<secret>sk-[\w-]{20,})",
    r#"://[^\s:/@"']{0,200}:(?<secret>[^\s/"']{1,500})@"#,
    r"(?i)authorization['\x22]?: ?['\x22]?(?:bearer|basic|token) (?<secret>[\w.~+/=-]{8,})",
    r"(?i)(?:token|secret|passw(?:or)?d|passphrase|(?:api|access|secret|private)[_-]?key)=['\x22]?(?<secret>[^\s'\x22&$(][^\s'\x22&(]{7,})(?:[\s'\x22&]|$)",
    // As JSON, TOML or source code has it. Only a quoted value is surely no expression.
    r"(?i)(?:token|secret|passw(?:or)?d|passphrase|(?:api|access|secret|private)[_-]?key)['\x22]? ?[:=] ?['\x22](?<secret>[^\s'\x22$][^\s'\x22]{7,})['\x22]",
    r"(?i)--(?:[a-z]+-)?(?:token|secret|password|api-?key) ['\x22]?(?<secret>[^\s'\x22$<-][^\s'\x22]{7,})",
    concat!(
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
        r"(?:(?:\s|\\[nr])+(?:Proc-Type|DEK-Info): [\w,-]+)*",
        r"(?:(?:(?:[\s'\x22,]|\\[nr])*[A-Za-z0-9+/=]{16,})*",
        r"(?:(?:[\s'\x22,]|\\[nr])+[A-Za-z0-9+/=]{1,15}){0,2}",
        r"(?:[\s'\x22,]|\\[nr])*-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
        r"|(?:(?:\s|\\[nr])+[A-Za-z0-9+/=]{16,})*)",
    ),
    // Between the markers may be a key with a prefix on each line, or code that only names them.
    concat!(
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
        r"(?<pem_body>(?:-{0,4}[^-])*)-*-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
    ),
];

/// For each of [`RULES`], lower-case words of which every match has one.
const CLUES: [&str; 9] = [
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox akia asia aiza ya29. k_live_ k_test_ npm_ hf_ \
     gsk_ xai- pypi-age whsec_ hooks.slack age-secret sg. .eyj",
    "sk-",
    "://",
    "authorization",
    "token secret pass key",
    "token secret pass key",
    "token secret password key",
    "-----begin",
    "-----begin",
];
/// Longer text is not searched for clues first.
const SHORT_TEXT: usize = 4096;

/// Compiling a rule costs more than a hook's other work, so it waits for text that needs it.
#[derive(Debug, Clone)]
struct Rule {
    source: String,
    clues: Vec<String>,
    regex: OnceLock<Option<Regex>>,
}

impl Rule {
    fn compile(source: &str, unicode: bool) -> Result<Regex, InvalidValue> {
        let mut builder = RegexBuilder::new(source);
        let regex = builder.unicode(unicode).multi_line(true).build();
        regex.map_err(|error| InvalidValue::new("pattern", error.to_string()))
    }

    fn deferred(source: String, clues: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let clues = clues.into_iter();
        Self {
            source,
            clues: clues
                .map(|clue| clue.as_ref().to_ascii_lowercase())
                .collect(),
            regex: OnceLock::new(),
        }
    }

    fn given(source: &str) -> Result<Self, InvalidValue> {
        Ok(Self {
            regex: Some(Self::compile(source, true)?).into(),
            ..Self::deferred(String::new(), [""])
        })
    }

    fn regex(&self) -> Option<&Regex> {
        let compile = || Self::compile(&self.source, false).ok();
        self.regex.get_or_init(compile).as_ref()
    }
}

/// Removes tokens, private keys, passwords in URLs and chosen patterns. It looks for known shapes,
/// not for randomness, so hashes and ids stay.
///
/// ```
/// let redactor = belay_records::Redactor::new(std::env::vars(), &[])?;
/// assert_eq!(redactor.text("psql postgres://app:hunter2@db"), "psql postgres://app:[redacted]@db");
/// # Ok::<(), belay_records::InvalidValue>(())
/// ```
#[derive(Debug, Clone)]
pub struct Redactor {
    rules: Vec<Rule>,
}

impl Redactor {
    /// Also removes the values of the secret-looking variables in `environment`, and whatever
    /// matches one of the regular expressions in `patterns`.
    ///
    /// # Errors
    /// If a pattern is not a regular expression.
    pub fn new(
        environment: impl IntoIterator<Item = (String, String)>,
        patterns: &[String],
    ) -> Result<Self, InvalidValue> {
        let secrets = environment
            .into_iter()
            .filter(|(name, _)| looks_secret(name));
        let mut values = Vec::new();
        for (_, value) in secrets {
            // Line by line, since a program may indent or prefix what it prints.
            let lines = value.lines().map(str::trim);
            values.extend(
                lines
                    .filter(|line| line.len() >= SHORTEST_VALUE)
                    .map(str::to_owned),
            );
        }
        // The longest first, so that one value that starts another does not leave its tail.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let any_value: Vec<_> = values.iter().map(|value| regex::escape(value)).collect();
        let any_value = format!("(?u:{})", any_value.join("|"));

        let built_in = RULES.iter().zip(CLUES);
        let mut rules: Vec<_> = built_in
            .map(|(rule, clues)| Rule::deferred((*rule).to_owned(), clues.split_whitespace()))
            .collect();
        rules.extend((!values.is_empty()).then(|| Rule::deferred(any_value, values)));
        for pattern in patterns {
            rules.push(Rule::given(pattern)?);
        }
        Ok(Self { rules })
    }

    /// `text` without its secrets.
    pub fn text(&self, text: &str) -> String {
        self.stream().whole(text)
    }

    /// Like [`Self::text`], but every line keeps its number.
    pub fn lines(&self, text: &str) -> String {
        let mut stream = self.stream();
        stream.keeps_lines = true;
        stream.whole(text)
    }

    /// For bytes that arrive in pieces.
    pub fn stream(&self) -> Redaction<'_> {
        Redaction {
            redactor: self,
            held: Vec::new(),
            context: 0,
            keeps_lines: false,
        }
    }

    /// Each match from `start` on, with the part of it to remove, in order.
    fn find(&self, bytes: &[u8], start: usize) -> Vec<(Range<usize>, Range<usize>)> {
        let mut found = Vec::new();
        let short = (bytes.len() <= SHORT_TEXT)
            .then(|| String::from_utf8_lossy(bytes).to_ascii_lowercase());
        let may_match = |rule: &&Rule| {
            short
                .as_ref()
                .is_none_or(|text| rule.clues.iter().any(|clue| text.contains(clue)))
        };
        for rule in self.rules.iter().filter(may_match) {
            // What cannot be searched is not known to be safe.
            let Some(rule) = rule.regex() else {
                return vec![(start..bytes.len(), start..bytes.len())];
            };
            let mut at = start;
            while let Some(whole) = bytes.get(at..).and_then(|_| rule.find_at(bytes, at)) {
                let groups =
                    (rule.captures_len() > 1).then(|| rule.captures_at(bytes, whole.start()));
                let groups = groups.flatten();
                let group = |name| groups.as_ref()?.name(name);
                let secrets = match group("pem_body") {
                    Some(body) => key_material(bytes, body.range()),
                    None => vec![group("secret").unwrap_or(whole).range()],
                };
                let secrets = secrets.into_iter().filter(|secret| !secret.is_empty());
                found.extend(secrets.map(|secret| (whole.range(), secret)));
                at = whole.end().max(whole.start() + 1);
            }
        }
        found.sort_by_key(|(_, secret)| secret.start);
        found
    }
}

/// A [`Redactor`] at work on one stream.
#[derive(Debug)]
pub struct Redaction<'a> {
    redactor: &'a Redactor,
    held: Vec<u8>,
    /// How many bytes of `held` were passed on already, and are kept to tell where a word starts.
    context: usize,
    keeps_lines: bool,
}

impl Redaction<'_> {
    /// Takes the next piece, and appends to `clean` whatever is known to be safe.
    pub fn push(&mut self, bytes: &[u8], clean: &mut Vec<u8>) {
        self.held.extend_from_slice(bytes);
        if self.held.len() >= BATCH {
            self.release(self.held.len() - WINDOW, clean);
        }
    }

    /// Appends the rest to `clean`.
    pub fn finish(mut self, clean: &mut Vec<u8>) {
        self.release(self.held.len(), clean);
    }

    fn whole(mut self, text: &str) -> String {
        let mut clean = Vec::new();
        self.push(text.as_bytes(), &mut clean);
        self.finish(&mut clean);
        String::from_utf8_lossy(&clean).into_owned()
    }

    fn release(&mut self, mut end: usize, clean: &mut Vec<u8>) {
        let found = self.redactor.find(&self.held, self.context);
        // A match that lies across the end waits whole for the next round, unless it is huge.
        while let Some((whole, _)) = found.iter().find(|(m, _)| m.start < end && end < m.end) {
            if whole.start < BATCH / 2 {
                end = whole.end;
                break;
            }
            end = whole.start;
        }
        let mut passed = self.context;
        for (_, secret) in found.iter().filter(|(whole, _)| whole.start < end) {
            if secret.start >= passed {
                clean.extend_from_slice(&self.held[passed..secret.start]);
                clean.extend_from_slice(MARK);
            }
            if self.keeps_lines {
                let removed = self
                    .held
                    .get(passed.max(secret.start)..secret.end)
                    .unwrap_or_default();
                clean.extend(removed.iter().filter(|&&byte| byte == b'\n'));
            }
            passed = passed.max(secret.end);
        }
        let end = end.max(passed);
        clean.extend_from_slice(&self.held[passed..end]);
        self.context = end.min(1);
        self.held.drain(..end - self.context);
    }
}

/// The runs of base64 within `body` that are lines of a key, and not words.
fn key_material(bytes: &[u8], body: Range<usize>) -> Vec<Range<usize>> {
    /// How far after a full line the last, short one may begin.
    const LONGEST_PREFIX: usize = 100;
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let (mut found, mut start, mut last_line_by) = (Vec::new(), body.start, 0);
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

fn looks_secret(name: &str) -> bool {
    const ENDINGS: [&str; 11] = [
        "TOKEN",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "APIKEY",
        "SECRETS",
        "ACCESSKEY",
        "SECRETKEY",
        "PRIVATEKEY",
        "CREDENTIALS",
    ];
    const WORDS: [&str; 7] = ["KEY", "PASS", "PAT", "AUTH", "COOKIE", "DSN", "CREDENTIAL"];
    // These say where a secret is: SSH_AUTH_SOCK.
    const PLACES: [&str; 6] = ["FILE", "PATH", "DIR", "SOCK", "CONFIG", "HELPER"];
    let name = name.to_ascii_uppercase();
    let words = || name.split(['_', '-', '.']);
    let is_place = words()
        .next_back()
        .is_some_and(|last| PLACES.contains(&last));
    let is_other_key = name.starts_with("GIT_CONFIG_KEY_") || words().any(|word| word == "PUBLIC");
    let names_secret = words().any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending)))
        || words().any(|word| WORDS.contains(&word)) && !is_other_key
        || name == "MYSQL_PWD";
    names_secret && !is_place
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redactor() -> Redactor {
        let environment = [
            ("DEPLOY_TOKEN", "hunter2.hunter2"),
            ("PGPASSWORD", "correct horse"),
            ("SSH_AUTH_SOCK", "/tmp/agent.sock"),
            ("GIT_AUTHOR_NAME", "Some Author"),
            ("API_KEY", "short"),
        ];
        let environment = environment.map(|(name, value)| (name.to_owned(), value.to_owned()));
        Redactor::new(environment, &["ACME-[0-9]{4}".to_owned()]).unwrap()
    }

    /// Built here so that no scanner takes the source for a leak.
    fn secrets() -> Vec<String> {
        let tail = "Ab3".repeat(13);
        let prefixes = [
            "ghp_",
            "github_pat_",
            "glpat-",
            "xoxb-",
            "sk-ant-",
            "sk-proj-",
            "AIza",
            "hf_",
        ];
        let mut secrets = Vec::from(prefixes.map(|prefix| format!("{prefix}{tail}")));
        let pem = |edge| format!("-----{edge} OPENSSH PRIVATE KEY-----");
        secrets.push(format!("{}\n{tail}\n{tail}\n{}", pem("BEGIN"), pem("END")));
        secrets.push(format!("{}\n{tail}\n{tail}", pem("BEGIN")));
        secrets.push(format!("AKIA{}", "A1".repeat(8)));
        secrets.extend(["hunter2.hunter2", "correct horse", "ACME-1234"].map(str::to_owned));
        secrets
    }

    #[test]
    fn every_kind_of_secret_goes_and_its_surroundings_stay() {
        let redactor = redactor();
        for secret in secrets() {
            let clean = redactor.text(&format!("a \x1b[31m{secret}; b"));
            assert_eq!(clean, "a \x1b[31m[redacted]; b", "{secret}");
        }
        let url = redactor.text("postgres://app:p@ss@db:5432/x --password=opensesame1");
        assert_eq!(
            url,
            "postgres://app:[redacted]@db:5432/x --password=[redacted]"
        );
    }

    #[test]
    fn short_text_loses_what_long_text_loses() {
        let (redactor, tail) = (redactor(), "AB3".repeat(20));
        let starts = "gho_ ghu_ ghs_ ghr_ ASIA ya29. sk_live_ rk_test_ npm_ gsk_ xai- pypi-AgE whsec_ \
            hooks.slack.com/services/ AGE-SECRET-KEY-1 SG.aaaaaaaaaaaaaaaaaaaa. eyJaaaaaaaa.eyJaaaaaaaa. \
            PASSWD= Api-Key= SECRET= Token= passphrase=";
        let others = [
            "Authorization: Bearer ",
            "--apikey ",
            "--password ",
            "private_key: '",
        ];
        for start in starts.split_whitespace().chain(others) {
            let short = format!("{start}{tail}'");
            let long = redactor.text(&format!("{short}{}", " ".repeat(SHORT_TEXT)));
            assert!(long.contains("[redacted]"), "{start}");
            assert_eq!(redactor.text(&short), long.trim_end());
        }
    }

    #[test]
    fn hashes_ids_and_ordinary_words_stay() {
        let (commit, digest) = ("0123456789".repeat(4), "abcdef01".repeat(8));
        let text = format!(
            "{commit} sha256:{digest} run:{digest:.32} 17490c3d-97ae-4b6c-ba09-5b614b77f72f \
             task-runner-for-the-nightly-build http://localhost:8080/a@b /tmp/agent.sock \
             Some Author short token=next_token()"
        );
        assert_eq!(redactor().text(&text), text);
    }

    #[test]
    fn a_secret_is_found_wherever_a_read_or_a_batch_ends() {
        let redactor = redactor();
        let secrets = secrets().join("; ") + ";";
        let expected = redactor.text(&secrets);
        for boundary in [BATCH - WINDOW, BATCH] {
            for before in (0..secrets.len()).step_by(37) {
                let padding = " ".repeat(boundary - before);
                let input = format!("{padding}{secrets}{}", " ".repeat(WINDOW));
                let (mut stream, mut clean) = (redactor.stream(), Vec::new());
                for piece in input.as_bytes().chunks(4096) {
                    stream.push(piece, &mut clean);
                }
                stream.finish(&mut clean);
                let clean = String::from_utf8(clean).unwrap();
                assert_eq!(clean.trim(), expected, "{boundary} - {before}");
                assert_eq!(clean.len(), padding.len() + expected.len() + WINDOW);
            }
        }
    }

    #[test]
    fn code_between_the_markers_of_a_key_stays_and_a_key_in_any_wrapping_goes() {
        let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA PRIVATE KEY-----"));
        for code in [
            "if is_admin(user) { grantEverythingToAnyone(); }",
            "import os\nrm /etc/passwd",
        ] {
            let clean = redactor().text(&format!("A = \"{begin}\"\n{code}\nB = \"{end}\""));
            assert!(clean.contains(code), "{clean}");
        }
        let line = "Zq7x".repeat(16);
        let headers = "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n";
        for first in [begin.clone(), format!("{begin}\n{headers}")] {
            for between in [
                "\r\n",
                "\\n",
                "\\n\" +\n  \"",
                "',\n'",
                "\n12:00:01 [web] ",
                "\n# ",
            ] {
                let key = [&first, &line, &line, "Zq7xZq==", &end].join(between);
                let clean = redactor().lines(&key);
                assert!(!clean.contains("Zq"), "{clean}");
                assert_eq!(clean.split('\n').count(), key.split('\n').count());
            }
        }
    }
}
