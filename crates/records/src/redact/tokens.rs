//! Finds tokens by the prefix that their issuer gives them.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::Match;
use super::patterns::SHORT_TEXT;
use super::values::{contains, looks_random};

/// Prefixes that count wherever they stand, even at the end of another word.
const PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gloas- gldt- glrt- glrtr- glcbt- \
    glptt- glft- glimt- glagent- glsoat- glffct- glwt- GR1348941 xoxa- xoxb- xoxe- xoxp- xoxr- \
    xoxs- xapp- ya29. GOCSPX- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ npm_ pypi-Ag rubygems_ \
    CLOJARS_ dckr_pat_ dckr_oat_ SWMTKN- SWMKEY- AGE-SECRET-KEY-1 gsk_ xai- pplx- tvly- tgp_v1_ \
    bedrock-api-key- amzn.mws. dop_v1_ doo_v1_ dor_v1_ HRKU- pscale_ shpat_ shpss_ shpca_ shppa_ \
    sq0atp- sq0csp- sntrys_ sntryu_ glsa_ lin_api_ figd_ PMAK- PMAT- NRAK- NRII- xkeysib- dt0c01. \
    dp.pt. dp.st. dp.ct. dp.sa. dp.scim. dp.audit. NRAA- atlasv1. tskey- sb_secret_ ops_eyJ BBDC- dnkey- \
    TlRMTVNTUAAD";
/// Prefixes that count only at the start of a word. They could be the end of another, as `sk-` is
/// of `task-`, or a part of encoded data.
const WORD_PREFIXES: &str = "sk- hf_ SG. AKIA ASIA AIza ABSK ATATT3 ATCTT3 ATBB AKCp cmVmdGtu LTAI \
    dapi hvs. hvb. da2- llx- r8_ sbp_ squ_ sqp_ sqa_ glc_ ntn_ nfp_ vcp_ pul- fm2_ eyJrIjoi \
    akab- IGQVJ EAAA EAAC EAAM 1//0 oy2 NRBR- NRJS- sl. 3MVG";
const SHORTEST_TAIL: usize = 16;
/// A tail of this many letters and digits is a token's, even if it does not look random.
const SURE_TAIL: usize = 30;

/// The search for all prefixes. Building it would be a tenth of a hook's work, so short text is
/// first checked for a prefix without it.
static SEARCH: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    let mut builder = AhoCorasick::builder();
    builder
        .match_kind(MatchKind::LeftmostLongest)
        .build(prefixes())
        .ok()
});

fn prefixes() -> impl Iterator<Item = &'static str> {
    PREFIXES.split(' ').chain(WORD_PREFIXES.split(' '))
}

fn is_token_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.+/=".contains(byte)
}

/// Appends to `found` each token in `bytes`, from `start` on.
pub(super) fn find(bytes: &[u8], start: usize, found: &mut Vec<Match>) {
    let mut at = start;
    while let Some(word) = next_long_word(bytes, at) {
        let is_token = |prefix: &aho_corasick::Match| {
            let from = word.start + prefix.start();
            let tail = word.start + prefix.end();
            let name = &bytes[from..tail];
            let needs_word = WORD_PREFIXES
                .split(' ')
                .any(|known| known.as_bytes() == name);
            (!needs_word || starts_word(&bytes[..from])) && is_tail(name, &bytes[tail..word.end])
        };
        let text = &bytes[word.clone()];
        let mut known = None;
        if bytes.len() > SHORT_TEXT || prefixes().any(|prefix| contains(text, prefix.as_bytes())) {
            let Some(search) = &*SEARCH else {
                return found.push(Match::unsearchable(bytes, start));
            };
            known = search.find_iter(text).find(is_token);
        }
        let from = known
            .map(|prefix| prefix.start())
            .or_else(|| unknown_prefix(text));
        found.extend(from.map(|from| Match::all_of(word.start + from..word.end)));
        at = word.end;
    }
}

/// The next run of token bytes from `at` that is long enough for a token, without a full stop.
fn next_long_word(bytes: &[u8], mut at: usize) -> Option<std::ops::Range<usize>> {
    loop {
        // From the far end, so that most bytes of ordinary text are never looked at.
        let window = bytes.get(at..at + SHORTEST_TAIL + 3)?;
        match window.iter().rposition(|byte| !is_token_byte(byte)) {
            Some(gap) => at += gap + 1,
            None => {
                let length = bytes[at..]
                    .iter()
                    .take_while(|byte| is_token_byte(byte))
                    .count();
                let has_stop = bytes[at + length - 1] == b'.';
                return Some(at..at + length - usize::from(has_stop));
            }
        }
    }
}

/// Whether a word starts after `before`, which may end in `\n`, `%3D` or a colour code.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', _] | [.., b'%', _, _] | [.., b'[' | b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric() && *last != b'+',
        [] => true,
    }
}

/// Whether `tail`, which follows `prefix`, looks like the rest of a token.
fn is_tail(prefix: &[u8], tail: &[u8]) -> bool {
    let tail = &tail[..tail.len().min(128)];
    let unbroken = tail
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric())
        .count();
    if matches!(prefix, b"AKIA" | b"ASIA") {
        let id = &tail[..unbroken];
        return unbroken >= SHORTEST_TAIL
            && !id[..SHORTEST_TAIL].iter().any(u8::is_ascii_lowercase);
    }
    let has_random_part = || {
        let mut parts = tail.split(|byte| !byte.is_ascii_alphanumeric());
        parts.any(|part| part.len() >= SURE_TAIL || part.len() >= 8 && looks_random(part))
    };
    tail.len() >= SHORTEST_TAIL && (looks_random(tail) || has_random_part())
}

/// Where a token of any other issuer starts in `word`: a short prefix, `_`, and 32 or more random
/// letters of both cases and digits. Hashes have one case or no such prefix, and ids are shorter.
fn unknown_prefix(word: &[u8]) -> Option<usize> {
    let from = word
        .iter()
        .position(|byte| *byte == b'=')
        .filter(|at| at + 32 < word.len());
    let from = from.map_or(0, |at| at + 1);
    let token = &word[from..];
    let (prefix, tail) = token.split_at(token.iter().rposition(|byte| *byte == b'_')?);
    let is_prefix = (2..=12).contains(&prefix.len())
        && prefix[0].is_ascii_lowercase()
        && prefix
            .iter()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let classes = [
        u8::is_ascii_lowercase,
        u8::is_ascii_uppercase,
        u8::is_ascii_digit,
    ];
    let is_tail = tail.len() > 32
        && tail[1..].iter().all(u8::is_ascii_alphanumeric)
        && classes.iter().all(|class| tail.iter().any(class))
        && looks_random(tail);
    (is_prefix && is_tail).then_some(from)
}
