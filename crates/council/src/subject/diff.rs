//! Reading a unified diff. No line is dropped, whatever its hunk headers claim.

use super::endings::Endings;
use super::incomplete::only_named;
use super::{File, Line};

#[derive(Default)]
struct Reader<'a> {
    files: Vec<File>,
    /// What came before the first file, such as a commit message.
    preamble: Vec<Line>,
    /// Whether the last file has had its `+++` line.
    is_named: bool,
    hunk: Option<Hunk>,
    endings: Endings<'a>,
}

struct Hunk {
    next: u32,
    old_left: u32,
    new_left: u32,
}

impl File {
    /// Parses a unified diff into its files. The result is empty if `text` is not a diff.
    pub fn parse_diff(text: &str) -> Vec<Self> {
        let mut reader = Reader::default();
        let mut lines = text.split_inclusive('\n').peekable();
        while let Some(with_ending) = lines.next() {
            let line = without_ending(with_ending);
            let expects_lines = reader.expects_lines();
            if let Some(names) = line.strip_prefix("diff -") {
                reader.begin(second_name(names));
                reader.header(line);
            } else if !expects_lines
                && let Some(old) = line.strip_prefix("--- ")
                && let Some(next) = lines.next_if(|next| next.starts_with("+++ "))
            {
                let next = without_ending(next);
                let new = &next[4..];
                reader.name(path(if new.starts_with("/dev/null") {
                    old
                } else {
                    new
                }));
                reader.header(line);
                reader.header(next);
            } else if let Some(name) = only_named(line) {
                reader.begin(path(&name));
                reader.header(line);
                reader.is_named = true;
            } else {
                // A line followed by `\ No newline at end of file` has no ending of its own.
                if reader.hunk.is_some() && lines.peek().is_none_or(|next| !next.starts_with('\\'))
                {
                    reader.endings.note(with_ending);
                }
                reader.line(line, expects_lines);
            }
        }
        reader.end_file();
        reader.files
    }

    /// Parses the patch of one file, and names it `path` whatever the patch calls it.
    pub fn of_patch(path: String, patch: &str) -> Self {
        let lines = Self::parse_diff(patch)
            .into_iter()
            .flat_map(|file| file.lines)
            .collect();
        Self {
            path,
            lines,
            unshown: None,
        }
    }
}

impl Reader<'_> {
    /// Whether the hunk has fewer lines so far than its header promised.
    fn expects_lines(&self) -> bool {
        let hunk = self.hunk.as_ref();
        hunk.is_some_and(|hunk| hunk.old_left > 0 || hunk.new_left > 0)
    }

    fn end_hunk(&mut self) {
        if self.expects_lines()
            && let Some(file) = self.files.last_mut()
        {
            file.unshown = Some("a hunk has fewer lines than its header says".to_owned());
        }
        self.hunk = None;
    }

    fn end_file(&mut self) {
        self.end_hunk();
        let endings = std::mem::take(&mut self.endings);
        let Some(file) = self.files.last_mut() else {
            return;
        };
        if file.unshown.is_none() && file.lacks_hunks() {
            file.unshown = Some("the diff names it without its lines".to_owned());
        }
        file.lines.splice(..0, endings.remarks().map(Line::header));
    }

    fn begin(&mut self, path: String) {
        self.end_file();
        let lines = std::mem::take(&mut self.preamble);
        self.files.push(File {
            path,
            lines,
            unshown: None,
        });
        self.is_named = false;
    }

    fn name(&mut self, path: String) {
        if !self.is_named
            && let Some(file) = self.files.last_mut()
        {
            file.path = path;
        } else {
            self.begin(path);
        }
        self.is_named = true;
    }

    fn header(&mut self, text: &str) {
        self.push(None, None, text);
    }

    fn push(&mut self, number: Option<u32>, mark: Option<char>, text: &str) {
        let lines = self
            .files
            .last_mut()
            .map_or(&mut self.preamble, |file| &mut file.lines);
        lines.push(Line {
            number,
            mark,
            text: text.to_owned(),
        });
    }

    fn line(&mut self, line: &str, expects_lines: bool) {
        // Editors and mailers strip the space from an empty line of context.
        let mark = line.chars().next().or(expects_lines.then_some(' '));
        if let (Some(hunk), Some(mark @ ('+' | '-' | ' '))) = (&mut self.hunk, mark)
            && (expects_lines || line.trim_end() != "--")
        {
            let number = (mark != '-').then_some(hunk.next);
            hunk.next = hunk.next.saturating_add(u32::from(mark != '-'));
            hunk.old_left = hunk.old_left.saturating_sub(u32::from(mark != '+'));
            hunk.new_left = hunk.new_left.saturating_sub(u32::from(mark != '-'));
            return self.push(number, Some(mark), line.get(1..).unwrap_or_default());
        }
        if line.starts_with("@@") || !expects_lines && !line.starts_with('\\') {
            self.end_hunk();
            self.hunk = hunk(line).filter(|_| !self.files.is_empty());
        }
        let is_binary = line == "GIT binary patch" || line.starts_with("Binary files ");
        if is_binary && (self.is_named || self.files.is_empty()) {
            self.begin(second_name(line.trim_end_matches(" differ")));
        }
        match self.files.last_mut() {
            // The rest is the encoded content.
            Some(file)
                if file.unshown.is_some()
                    && file
                        .lines
                        .last()
                        .is_some_and(|l| l.text == "GIT binary patch") => {}
            Some(file) if is_binary => {
                file.unshown = (!file.is_deleted()).then(|| "it is binary".to_owned());
                self.header(line);
            }
            _ if line.is_empty() => {}
            _ => self.header(line),
        }
    }
}

fn without_ending(line: &str) -> &str {
    line.lines().next().unwrap_or_default()
}

/// Parses a hunk header such as `@@ -3,4 +5,6 @@`.
fn hunk(line: &str) -> Option<Hunk> {
    let (old, rest) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let range = |range: &str| {
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        Some((start.parse().ok()?, count.parse().ok()?))
    };
    let ((_, old_left), (next, new_left)) = (range(old)?, range(rest.split(' ').next()?)?);
    Some(Hunk {
        next,
        old_left,
        new_left,
    })
}

fn second_name(names: &str) -> String {
    let start = names
        .rfind(" b/")
        .or(names.rfind(" \"b/"))
        .or(names.rfind(' '));
    path(&names[start.map_or(0, |space| space + 1)..])
}

/// The path in a header, without its `a/` or `b/`, its time, and git's quoting.
fn path(name: &str) -> String {
    let name = name.split('\t').next().unwrap_or_default().trim_end();
    let quoted = name
        .strip_prefix('"')
        .and_then(|name| name.strip_suffix('"'));
    let name = quoted.map_or_else(|| name.to_owned(), unquote);
    let bare = name.strip_prefix("b/").or(name.strip_prefix("a/"));
    bare.unwrap_or(&name).to_owned()
}

fn unquote(text: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        let octal = after
            .get(..3)
            .and_then(|digits| u8::from_str_radix(digits, 8).ok());
        let (byte, length) = match (octal, after.bytes().next()) {
            (Some(byte), _) => (byte, 3),
            (None, Some(b't')) => (b'\t', 1),
            (None, Some(b'n')) => (b'\n', 1),
            (None, Some(byte @ (b'"' | b'\\'))) => (byte, 1),
            _ => (b'\\', 0),
        };
        bytes.push(byte);
        rest = &after[length..];
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(file: &File) -> Vec<(u32, &str)> {
        let lines = file.lines.iter();
        lines
            .filter_map(|line| Some((line.number?, line.text.as_str())))
            .collect()
    }

    #[test]
    fn content_that_looks_like_a_header_stays_content() {
        let diff = "--- a/x\t2026\n+++ b/x\t2026\n@@ -7,3 +7,3 @@\n a\n\n--- old\n+++ new\n\
                    --- a/y\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n";
        for text in [diff.to_owned(), diff.replace('\n', "\r\n")] {
            let files = File::parse_diff(&text);
            assert_eq!(
                Vec::from_iter(files.iter().map(|file| &file.path)),
                ["x", "y"]
            );
            assert_eq!(numbered(&files[0]), [(7, "a"), (8, ""), (9, "++ new")]);
        }
    }

    #[test]
    fn a_wrong_count_hides_no_line() {
        let files = File::parse_diff("--- a\n+++ a\n@@ -1 +1 @@\n-a\n+b\n+c\nprose\n+d\n");
        assert_eq!(numbered(&files[0]), [(1, "b"), (2, "c")]);
        assert_eq!(files[0].lines.last().unwrap().text, "+d");
    }

    #[test]
    fn quoted_names_and_binary_files_are_known() {
        let diff = "diff --git \"a/\\303\\251 x\" \"b/\\303\\251 x\"\nGIT binary patch\nliteral 3\nKcmZQ\n";
        let files = File::parse_diff(diff);
        assert_eq!((files[0].path.as_str(), files[0].lines.len()), ("é x", 2));
        assert!(files[0].unshown.is_some());
        assert_eq!(File::parse_diff("just prose\n--- and a rule\n"), []);
    }

    #[test]
    fn what_a_diff_names_and_does_not_show_is_unshown() {
        let whole = "--- a/ok\n+++ b/ok\n@@ -1 +1 @@\n-a\n+b\n";
        let git = |headers: &str| format!("diff --git a/x b/x\n{headers}");
        let unshown = |text: &str| -> Vec<_> {
            let files = File::parse_diff(text).into_iter();
            files
                .filter(|file| file.unshown.is_some())
                .map(|file| file.path)
                .collect()
        };
        for part in [
            "Only in b/: x\n".to_owned(),
            "Files a/x and b/x differ\n".to_owned(),
            "Common subdirectories: a/x and b/x\n".to_owned(),
            "File a/x is a directory while file b/x is a regular file\n".to_owned(),
            "diff -u is what I ran on x\n".to_owned(),
            git("--- a/x\n+++ b/x\n"),
            git("index 1234567..89abcde 100644\n"),
            git("new file mode 100644\nindex 0000000..89abcde\n"),
            git("similarity index 90%\nrename from y\nrename to x\n"),
            git("--- a/x\n+++ b/x\n@@ -1,2 +1,9 @@\n a\n+b\n"),
            git("--- a/x\n+++ b/x\n@@ -1,2 +1,9 @@\n a\n@@ -20 +20 @@\n-a\n+b\n"),
        ] {
            assert_eq!(unshown(&format!("{whole}{part}")), ["x"], "{part}");
            assert_eq!(
                unshown(&format!("{part}diff -u ok ok\n{whole}")),
                ["x"],
                "{part}"
            );
        }
        for part in [
            "old mode 100644\nnew mode 100755\n",
            "new file mode 100644\nindex 0000000..e69de29\n",
            "deleted file mode 100644\nindex 1234567..0000000\n",
            "similarity index 100%\nrename from y\nrename to x\n",
        ] {
            assert_eq!(
                unshown(&(git(part) + whole.replace("--- a", "diff -u ok ok\n--- a").as_str())),
                [""; 0],
                "{part}"
            );
        }
    }

    #[test]
    fn a_change_of_line_endings_is_said_in_a_header() {
        let first_line = |hunk: &str| {
            let file = File::of_patch(
                "x".to_owned(),
                &format!("--- a/x\n+++ b/x\n@@ -1 +1 @@\n{hunk}"),
            );
            file.lines[0].text.clone()
        };
        assert_eq!(
            first_line("-a\n+a\r\n"),
            "The line ending changes from LF to CRLF on 1 line"
        );
        assert_eq!(
            first_line("-a\r\n+a\n"),
            "The line ending changes from CRLF to LF on 1 line"
        );
        assert_eq!(first_line("-a\r\n+b\r\n"), "--- a/x");
        assert_eq!(
            first_line("-a\n\\ No newline at end of file\n+a\r\n"),
            "--- a/x"
        );
    }

    #[test]
    fn fuzz() {
        let samples = [
            "Subject\n\ndiff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n a\n-b\r\n+c\n\\ No newline at end of file\n",
            "diff --git \"a/\\303\\251\" b/y\nrename from z\nrename to y\nBinary files a/z and b/y differ\n--- x\t2026\n+++ x\n@@ -0,0 +4294967295 @@\n+d\n",
        ];
        belay_fuzz::fuzz_text(5000, &samples, |text| !File::parse_diff(text).is_empty());
    }
}
