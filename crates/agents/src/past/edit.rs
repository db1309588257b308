//! An edit as a transcript shows it: pieces of a file, before and after.

use std::path::PathBuf;

/// One call of a tool that edits files.
#[derive(Debug, Clone)]
pub struct Edit {
    pub tool: String,
    pub files: Vec<FileEdit>,
}

#[derive(Debug, Clone)]
pub struct FileEdit {
    /// It may be relative to the conversation's folder.
    pub path: PathBuf,
    pub kind: FileEditKind,
    /// Empty if the transcript does not tell which lines are new.
    pub replacements: Vec<Replacement>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileEditKind {
    Created,
    Changed,
    Deleted,
}

/// Some lines in a row, and what stood in their place afterwards.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Replacement {
    pub old: String,
    pub new: String,
}

impl FileEdit {
    pub(crate) fn created(path: PathBuf, content: String) -> Self {
        let replacements = vec![Replacement {
            old: String::new(),
            new: content,
        }];
        Self {
            path,
            kind: FileEditKind::Created,
            replacements,
        }
    }

    pub(crate) fn changed(path: PathBuf, replacements: Vec<Replacement>) -> Self {
        Self {
            path,
            kind: FileEditKind::Changed,
            replacements,
        }
    }

    pub(crate) fn deleted(path: PathBuf) -> Self {
        Self {
            path,
            kind: FileEditKind::Deleted,
            replacements: Vec::new(),
        }
    }

    /// The edits of a patch as `apply_patch` takes it, which may stand inside a shell command.
    pub(crate) fn of_patch(patch: &str) -> Vec<Self> {
        let mut edits = Vec::<Self>::new();
        for section in patch.split("\n*** ").skip(1) {
            let (heading, body) = section.split_once('\n').unwrap_or((section, ""));
            let (action, path) = heading.split_once(':').unwrap_or((heading, ""));
            let path = PathBuf::from(path.trim());
            let replacements = Replacement::of_diff(&format!("@@\n{body}"));
            match action {
                "Add File" => edits.push(Self {
                    path,
                    kind: FileEditKind::Created,
                    replacements,
                }),
                "Update File" => edits.push(Self::changed(path, replacements)),
                "Delete File" => edits.push(Self::deleted(path)),
                "Move to" if edits.pop().is_some() => edits.push(Self::changed(path, replacements)),
                _ => {}
            }
        }
        edits
    }
}

impl Replacement {
    /// The hunks of a unified diff of one file.
    pub(crate) fn of_diff(diff: &str) -> Vec<Self> {
        let lines = Vec::from_iter(diff.lines());
        let hunks = lines.split(|line| line.starts_with("@@")).skip(1);
        hunks
            .filter(|hunk| !hunk.is_empty())
            .map(Self::of_hunk)
            .collect()
    }

    /// One hunk, from its lines with their marks.
    pub(crate) fn of_hunk(lines: &[impl AsRef<str>]) -> Self {
        let mut hunk = Self::default();
        for line in lines {
            let (mark, text) = line.as_ref().split_at_checked(1).unwrap_or((" ", ""));
            for (side, own) in [(&mut hunk.old, "-"), (&mut hunk.new, "+")] {
                if mark == own || mark == " " {
                    side.extend([text, "\n"]);
                }
            }
        }
        hunk
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_names_each_file_with_its_hunks() {
        let patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a\n+one\n*** Update File: b\n*** Move to: c\n@@ fn f\n same\n-old\n+new\n@@\n+last\n*** Delete File: d\n*** End Patch\nEOF";
        let edits = FileEdit::of_patch(patch);
        let paths = Vec::from_iter(edits.iter().map(|edit| edit.path.to_str().unwrap()));
        assert_eq!(paths, ["a", "c", "d"]);
        let sides = Vec::from_iter(edits[1].replacements.iter().map(|it| (&*it.old, &*it.new)));
        assert_eq!(sides, [("same\nold\n", "same\nnew\n"), ("", "last\n")]);
    }
}
