//! OpenSSH's `allowed_signers` format: `principals [options] keytype key`.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use ssh_key::PublicKey;
use ssh_key::public::Ed25519PublicKey;

use crate::{Error, Result};

pub(crate) const SIGNERS_FILE: &str = "allowed_signers";
pub(super) const NAMESPACE: &str = "belay";
const KEY_TYPE: &str = "ssh-ed25519";

/// The keys that may sign for Belay now, with their principals.
#[derive(Debug, Clone, Default)]
pub struct Signers(Vec<(Ed25519PublicKey, String)>);

impl Signers {
    /// Parses the file called `name`. Keys of other types, purposes or times are skipped.
    pub fn parse(name: &str, text: &str, now: Timestamp) -> Result<Self> {
        let mut signers = Vec::new();
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        for (number, line) in text.lines().enumerate() {
            let invalid = |why: &str| Error::Signers(format!("{name}, line {}: {why}", number + 1));
            let words = split_unquoted(line.trim(), char::is_whitespace);
            let is_key_type = |word: &&str| {
                ["ssh-", "ecdsa-", "sk-"]
                    .iter()
                    .any(|start| word.starts_with(start))
            };
            let (principals, options, key_type, key) = match words[..] {
                [] => continue,
                [first, ..] if first.starts_with('#') => continue,
                [principals, key_type, key, ..] if is_key_type(&key_type) => {
                    (principals, "", key_type, key)
                }
                [principals, options, key_type, key, ..] if is_key_type(&key_type) => {
                    (principals, options, key_type, key)
                }
                _ => {
                    return Err(invalid(
                        "expected a name, any options, a key type and a key",
                    ));
                }
            };
            if key_type == KEY_TYPE && allows(options, now).map_err(|why| invalid(&why))? {
                let key = PublicKey::from_openssh(&format!("{key_type} {key}")).ok();
                let key = key.and_then(|key| key.key_data().ed25519().copied());
                signers.push((
                    key.ok_or_else(|| invalid("the key is damaged"))?,
                    principals.replace('"', ""),
                ));
            }
        }
        Ok(Self(signers))
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Ed25519PublicKey, String)> {
        self.0.iter()
    }
}

fn split_unquoted(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let mut is_quoted = false;
    let parts = text.split(|c| {
        is_quoted ^= c == '"';
        !is_quoted && is_separator(c)
    });
    parts.filter(|part| !part.is_empty()).collect()
}

fn allows(options: &str, now: Timestamp) -> std::result::Result<bool, String> {
    let mut is_allowed = true;
    for option in split_unquoted(options, |c| c == ',') {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let value = value.trim_matches('"');
        let time = || parse_time(value).ok_or(format!("{name} needs YYYYMMDD[HHMM[SS]][Z]"));
        is_allowed &= match name.to_ascii_lowercase().as_str() {
            "cert-authority" => false,
            "namespaces" => names_belay(value),
            "valid-after" => now >= time()?,
            "valid-before" => now <= time()?,
            _ => return Err(format!("unknown option {name}")),
        };
    }
    Ok(is_allowed)
}

fn names_belay(patterns: &str) -> bool {
    let matches = |pattern: &str| belay_worktree::glob_matches(pattern, NAMESPACE);
    let mut patterns = patterns.split(',');
    !patterns
        .clone()
        .filter_map(|pattern| pattern.strip_prefix('!'))
        .any(matches)
        && patterns.any(matches)
}

fn parse_time(text: &str) -> Option<Timestamp> {
    let (digits, zone) = match text.strip_suffix(['Z', 'z']) {
        Some(digits) => (digits, TimeZone::UTC),
        None => (text, TimeZone::system()),
    };
    let padded = [8, 12, 14]
        .contains(&digits.len())
        .then(|| format!("{digits:0<14}"))?;
    zone.to_timestamp(DateTime::strptime("%Y%m%d%H%M%S", padded).ok()?)
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(before_key: &str) -> Result<usize> {
        let pair = ssh_key::private::Ed25519Keypair::from_seed(&[1; 32]);
        let key = PublicKey::from(pair.public).to_openssh().unwrap();
        let text = format!("# team\r\n\r\nold ssh-rsa AAAA\r\n{before_key} {key} a comment\r\n");
        let now = "2030-06-01T00:00:00Z".parse().unwrap();
        Signers::parse("signers", &text, now).map(|signers| signers.0.len())
    }

    #[test]
    fn options_decide_whether_a_key_may_sign_for_belay_now() {
        for allowed in [
            "me",
            "\"a b\"",
            "me namespaces=\"git,bel*\"",
            "me valid-after=\"20300101\",valid-before=20310101Z",
        ] {
            assert_eq!(listed(allowed).unwrap(), 1, "{allowed}");
        }
        for other in [
            "me namespaces=\"git\"",
            "me namespaces=\"*,!belay\"",
            "me cert-authority",
            "me valid-before=\"20300101\"",
        ] {
            assert_eq!(listed(other).unwrap(), 0, "{other}");
        }
    }

    #[test]
    fn a_line_that_cannot_be_read_is_named() {
        for bad in ["", "me valid-before=soon", "me namespace=\"git\""] {
            assert!(
                listed(bad)
                    .unwrap_err()
                    .to_string()
                    .contains("signers, line 4"),
                "{bad}"
            );
        }
    }

    #[test]
    fn fuzz() {
        let samples = [
            "me namespaces=\"git,bel*\"",
            "\"a b\" valid-after=\"20300101\",valid-before=203101011200Z",
        ];
        belay_fuzz::fuzz_text(300, &samples, |before_key| listed(before_key).is_ok());
    }
}
