//! Finding the paths that a text names, whatever its language.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Scripts and settings are smaller than this, and only so much of a larger file is read.
const TEXT_LIMIT: u64 = 1 << 20;
const SEPARATORS: &[char] = &[
    '\n', '"', '\'', '`', ':', '=', ',', ';', '(', ')', '[', ']', '{', '}', '<', '>', '|', '&', '*',
];

/// The parts of `text` that may be a path or a program's name: each word, and each phrase between
/// quotes or other separators, since a path may have spaces in it.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(str::trim);
    let lines = lines.map(|line| line.strip_prefix("#!").unwrap_or(line));
    let code = lines.filter(|line| !line.starts_with('#') && !line.starts_with("// "));
    let phrases = code.flat_map(|line| [line].into_iter().chain(line.split(SEPARATORS)));
    let words =
        phrases.flat_map(|phrase| [phrase.trim()].into_iter().chain(phrase.split_whitespace()));
    let words = words.map(|word| {
        let after_flag = word.strip_prefix("-I").or(word.strip_prefix("-L"));
        after_flag.unwrap_or(word)
    });
    words.filter(|word| !word.is_empty())
}

/// The paths in `text` that can lead out of the folder `base`.
pub(super) fn outward(text: &str, base: &Path) -> Vec<PathBuf> {
    let home = belay_platform::home_dir();
    let mut paths: Vec<_> = words(text)
        .filter_map(|word| match word.split_once('/')? {
            ("~" | "$HOME", rest) => Some(home.as_ref()?.join(rest)),
            ("" | "..", rest) if !rest.is_empty() => Some(base.join(word)),
            _ => None,
        })
        .collect();
    paths.sort();
    paths.dedup();
    paths
}

/// `text`, with each absolute path in it replaced if `replacement` gives another.
pub(super) fn replace(text: &str, replacement: impl Fn(&Path) -> Option<PathBuf>) -> String {
    let mut changes: Vec<(usize, &str)> = words(text)
        .filter(|word| word.starts_with('/'))
        .map(|word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
        .collect();
    changes.sort_by_key(|(start, word)| (*start, std::cmp::Reverse(word.len())));
    changes.dedup();
    let mut replaced = String::new();
    let mut done = 0;
    for (start, word) in changes {
        if start >= done
            && let Some(new) = replacement(Path::new(word))
        {
            // The slashes of `file://` belong to the text around the path.
            let slashes = word.len() - word.trim_start_matches('/').len();
            replaced += &text[done..start + slashes - 1];
            replaced += new.to_string_lossy().trim_end_matches('/');
            if word.ends_with('/') {
                replaced.push('/');
            }
            done = start + word.len();
        }
    }
    replaced + &text[done..]
}

/// The start of a regular file, unless it is binary.
pub(super) fn read_text(path: &Path) -> Option<String> {
    let mut file = path.is_file().then(|| fs::File::open(path).ok())??;
    let mut bytes = Vec::new();
    file.by_ref().take(512).read_to_end(&mut bytes).ok()?;
    if bytes.contains(&0) {
        return None;
    }
    file.take(TEXT_LIMIT).read_to_end(&mut bytes).ok()?;
    Some(belay_documents::encoding::decode_lossy(&bytes))
}

/// What is in `folder`, or nothing if it cannot be listed.
pub(super) fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_however_they_are_written() {
        for text in [
            "/a b/src",
            "/a b/src\r\n",
            "MAPPING = {'calc': '/a b/src'}",
            "PYTHONPATH=\"lib:/a b/src\" pytest",
            "calc = { path = \"/a b/src\" }",
            "replace calc => \"/a b/src\"",
        ] {
            let found = outward(text, Path::new("/here"));
            assert!(found.contains(&"/a b/src".into()), "{text}: {found:?}");
        }
        let found = outward("# /a\n// /b\ncc -I/c ../d e/f", Path::new("/here"));
        assert_eq!(found, [Path::new("/c"), Path::new("/here/../d")]);
    }

    #[test]
    fn only_whole_paths_are_replaced() {
        let new = |path: &Path| (path == Path::new("/a/b")).then(|| PathBuf::from("/n/"));
        assert_eq!(
            replace("/a/b:/a/bc:/x/a/b file:///a/b '/a/b/'", new),
            "/n:/a/bc:/x/a/b file:///n '/n/'"
        );
    }
}
