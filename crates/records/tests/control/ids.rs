//! A checked type and its schema accept the same text.

use belay_records::internal::control::*;
use belay_records::{Digest, Slug};
use schemars::{JsonSchema, schema_for};
use serde::de::DeserializeOwned;
use serde_json::json;

fn awkward() -> Vec<String> {
    let odd = [
        'é', 'ſ', 'K', '٣', '\u{85}', '\u{9f}', '\u{a0}', '\u{2028}', '\u{202e}', '\u{2066}', '🦀',
    ];
    let mut texts = Vec::new();
    for prefix in [
        "", "r_", "p_", "sha256:", "http://", "https://", "HTTP://", "ftp://", " r_",
    ] {
        for c in ('\0'..='\x7f').chain(odd) {
            texts.extend([
                format!("{prefix}{c}"),
                format!("{prefix}a{c}"),
                format!("{prefix}{c}a"),
            ]);
        }
        for length in [
            0,
            63,
            64,
            65,
            Slug::MAX_LEN,
            Slug::MAX_LEN + 1,
            200,
            201,
            4096,
            4097,
        ] {
            texts.extend(["a", "A", "é"].map(|unit| format!("{prefix}{}", unit.repeat(length))));
        }
    }
    texts
}

#[track_caller]
fn assert_agree<T: JsonSchema + DeserializeOwned>(texts: &[String]) {
    let options = jsonschema::options().should_validate_formats(true);
    let validator = options.build(schema_for!(T).as_value()).unwrap();
    let mut accepted = 0;
    for text in texts.iter().map(|text| json!(text)) {
        let is_read = T::deserialize(&text).is_ok();
        assert_eq!(
            is_read,
            validator.is_valid(&text),
            "{} {text}",
            T::schema_name()
        );
        accepted += usize::from(is_read);
    }
    assert!(0 < accepted && accepted < texts.len());
}

#[test]
fn each_id_agrees_with_its_pattern() {
    let texts = awkward();
    assert_agree::<Token>(&texts);
    assert_agree::<Release>(&texts);
    assert_agree::<RoleName>(&texts);
    assert_agree::<Slug>(&texts);
    assert_agree::<JobId>(&texts);
    assert_agree::<PassId>(&texts);
    assert_agree::<ContentId>(&texts);
    assert_agree::<Digest>(&texts);
    assert_agree::<Path>(&texts);
    assert_agree::<Url>(&texts);
}

#[test]
fn a_time_is_a_real_instant_and_is_written_in_one_way() {
    let texts = [
        "2026-03-02t10:15:00.5z",
        "2026-03-02T10:15:00",
        "2026-02-30T10:15:00Z",
        "2026-03-02",
        "",
    ];
    assert_agree::<Time>(&texts.map(str::to_owned));
    // The type reads more forms than the schema does, and keeps none of their words.
    for text in [
        "2026-03-02T15:45:00+05:30",
        "2026-03-02T10:15Z[Approve/This_Now]",
    ] {
        assert_eq!(
            text.parse::<Time>().unwrap().to_string(),
            "2026-03-02T10:15:00Z"
        );
    }
}

#[test]
fn the_nearest_token_or_path_to_any_text_is_one() {
    for text in awkward() {
        let (token, path) = (Token::from_text(&text), Path::from_text(&text));
        assert_eq!(token.as_str().parse().ok().as_ref(), Some(&token));
        assert_eq!(path.as_str().parse().ok().as_ref(), Some(&path));
        assert!(
            text.parse::<Token>().ok().is_none_or(|same| same == token),
            "{text:?}"
        );
        assert!(
            text.parse::<Path>().ok().is_none_or(|same| same == path),
            "{text:?}"
        );
    }
}
