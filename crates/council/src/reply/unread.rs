//! Detects from its summary that a seat did not read the change, for replies without `read`.

const NEGATIONS: [&str; 9] = [
    "not", "cannot", "cant", "couldnt", "didnt", "havent", "wasnt", "unable", "failed",
];
const VERBS: [&str; 10] = [
    "access", "examine", "inspect", "load", "open", "read", "receive", "review", "see", "view",
];
const PARTICIPLES: [&str; 8] = [
    "accessed", "attached", "included", "opened", "provided", "read", "reviewed", "shown",
];
const SUBJECTS: [&str; 7] = [
    "change", "changes", "code", "diff", "document", "files", "patch",
];
/// Words that start a reason. Any other word after a subject narrows it: "the code that calls it".
const REASONS: [&str; 8] = ["and", "as", "at", "because", "due", "since", "so", "yet"];
const FILLERS: [&str; 17] = [
    "able", "actually", "any", "are", "be", "been", "changed", "could", "has", "is", "of", "the",
    "these", "this", "to", "was", "were",
];

/// Whether `text` has a clause such as "I could not read the change" or "no diff was provided".
pub(super) fn is_admitted_in(text: &str) -> bool {
    let text = text.to_lowercase().replace(['\'', '’'], "");
    text.split(['.', ',', ';', ':', '!', '(', '\n', '—'])
        .any(|clause| {
            let words = clause.split_whitespace();
            let words = Vec::from_iter(words.filter(|word| !FILLERS.contains(word)));
            (0..words.len()).any(|start| begins_with_admission(&words[start..]))
        })
}

fn begins_with_admission(words: &[&str]) -> bool {
    let [first, second, third, rest @ ..] = words else {
        return false;
    };
    let is_active = NEGATIONS.contains(first) && VERBS.contains(second) && SUBJECTS.contains(third);
    let is_passive = PARTICIPLES.contains(third)
        && (SUBJECTS.contains(first) && NEGATIONS.contains(second)
            || *first == "no" && SUBJECTS.contains(second));
    (is_active || is_passive) && rest.first().is_none_or(|next| REASONS.contains(next))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_admission_is_told_from_a_remark_on_what_was_out_of_sight() {
        for text in [
            "I could not read the change.",
            "Sorry, I wasn’t able to open the diff because the sandbox refused.",
            "Unable to access any of the changed files; nothing to report",
            "The patch could not be read, so I have no findings.",
            "No diff was provided.",
        ] {
            assert!(is_admitted_in(text), "{text}");
        }
        for text in [
            "I read the change, and did not see any problem.",
            "I could not see the code that calls it. The change is sound.",
            "I cannot see the change breaking a caller.",
            "I did not open the files outside the diff.",
            "The program cannot read the file, and reports that well.",
        ] {
            assert!(!is_admitted_in(text), "{text}");
        }
    }
}
