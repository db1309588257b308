//! For Belay's own tests: seeded mutations of sample input.
//!
//! `BELAY_FUZZ=N` tries N times as many, and `BELAY_SEED` picks others.

pub mod worktree;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use serde_json::{Value, json};

/// What parsers trip over, with a space between each two.
const TOKENS: &[u8] =
    b"\0 \xff \xc3 \xef\xbb\xbf \xff\xfe \r\n \n \t \" ' \\ \\u \\ud800 { } [ ] , : .. / * // /* \
    < > </ /> & &#x <![CDATA[ <!-- ``` @@ - + = # 0 -1 1e999 4294967295 18446744073709551616 null \
    \xe6\xbc\xa2 \xf0\x9f\xa6\x80 \xc4\xb0 \xe2\x80\xae \x1b[";

/// Gives `target` each of `samples`, and then `cases` mutations of them. It must not panic, and
/// returns whether it accepted the input: it must accept every sample, and refuse some mutation.
#[track_caller]
pub fn fuzz(cases: u64, samples: &[impl AsRef<[u8]>], mut target: impl FnMut(&[u8]) -> bool) {
    let samples = Vec::from_iter(samples.iter().map(AsRef::as_ref));
    for sample in &samples {
        assert!(target(sample), "it refuses {}", sample.escape_ascii());
    }
    let number = |name| std::env::var(name).ok()?.parse().ok();
    let seed = number("BELAY_SEED").unwrap_or(1);
    let mut refused = 0;
    let mut rng = Rng::with_seed(seed);
    for case in 0..cases * number("BELAY_FUZZ").unwrap_or(1) {
        let mut input = samples[rng.usize(..samples.len())].to_vec();
        for _ in 0..=rng.u32(..16).leading_zeros() - 28 {
            let other = samples[rng.usize(..samples.len())];
            mutate(&mut rng, &mut input, other);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| target(&input)));
        assert!(
            outcome.is_ok(),
            "seed {seed}, case {case}: {}",
            input.escape_ascii()
        );
        refused += u64::from(outcome.is_ok_and(|is_accepted| !is_accepted));
    }
    assert!(refused > 0, "it accepts everything");
}

/// [`fuzz`], for what is given text.
#[track_caller]
pub fn fuzz_text(cases: u64, samples: &[impl AsRef<[u8]>], mut target: impl FnMut(&str) -> bool) {
    fuzz(cases, samples, |bytes| {
        target(&String::from_utf8_lossy(bytes))
    });
}

fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>, other: &[u8]) {
    // Most changes to bytes end in the JSON parser, and reach nothing behind it.
    if rng.u8(..4) > 0
        && let Ok(mut value @ (Value::Object(_) | Value::Array(_))) = serde_json::from_slice(bytes)
    {
        mutate_json(rng, &mut value, other);
        *bytes = value.to_string().into_bytes();
    } else {
        mutate_bytes(rng, bytes, other);
    }
}

fn mutate_bytes(rng: &mut Rng, bytes: &mut Vec<u8>, other: &[u8]) {
    let mut span = |length: usize| {
        let start = rng.usize(..=length);
        let width = 1 << rng.u32(..8);
        start..length.min(start + rng.usize(..=width))
    };
    let ours = span(bytes.len());
    let theirs = span(other.len());
    let tokens = Vec::from_iter(TOKENS.split(|&byte| byte == b' '));
    let token = tokens[rng.usize(..tokens.len())];
    match rng.u8(..16) {
        0 => bytes.truncate(ours.start),
        1 => _ = bytes.splice(ours.start..ours.start, token.repeat(rng.usize(..300))),
        2 => _ = bytes.splice(ours.clone(), bytes[ours].repeat(rng.usize(2..20))),
        3..6 => _ = bytes.splice(ours, other[theirs].to_vec()),
        6..9 => _ = bytes.splice(ours, token.to_vec()),
        9..12 => _ = bytes.splice(ours.start..ours.start, token.to_vec()),
        12..14 => _ = bytes.drain(ours),
        _ => bytes
            .iter_mut()
            .skip(ours.start)
            .take(1)
            .for_each(|byte| *byte ^= 1 << rng.u8(..8)),
    }
}

fn mutate_json(rng: &mut Rng, value: &mut Value, other: &[u8]) {
    match value {
        Value::Object(map) if !map.is_empty() && rng.u8(..16) > 0 => {
            let key = map
                .keys()
                .nth(rng.usize(..map.len()))
                .cloned()
                .unwrap_or_default();
            match rng.u8(..8) {
                0 => _ = map.shift_remove(&key),
                _ => mutate_json(rng, &mut map[&key], other),
            }
        }
        Value::Array(items) if !items.is_empty() && rng.u8(..4) > 0 => {
            let at = rng.usize(..items.len());
            match rng.u8(..6) {
                0 => items.push(items[at].clone()),
                _ => mutate_json(rng, &mut items[at], other),
            }
        }
        Value::String(text) if rng.bool() => {
            let mut bytes = std::mem::take(text).into_bytes();
            mutate(rng, &mut bytes, other);
            *text = String::from_utf8_lossy(&bytes).into_owned();
        }
        _ => {
            let odd = json!([null, true, 0, -1, 0.5, 1e308, u32::MAX, u64::MAX, "", [], {}, [value], {"": value}]);
            *value = odd[rng.usize(..13)].clone();
        }
    }
}
