//! Maps the spellings in older bundles to the codes of the strict profile.

use crate::{ArtifactType, Role, Stage};

const OLD_TYPES: [(&str, ArtifactType); 3] = [
    ("notes", ArtifactType::WorkingNotes),
    ("gate", ArtifactType::PreconditionGate),
    ("metadata", ArtifactType::Meta),
];
const OLD_STAGES: [(&str, Stage); 6] = [
    ("implementation", Stage::Implement),
    ("verification", Stage::Verify),
    ("merge", Stage::MergePr),
    ("audit", Stage::AuditProcess),
    ("plan", Stage::PlanIterations),
    ("planning", Stage::PlanIterations),
];

pub(super) fn artifact_type(old: &str) -> Option<&'static str> {
    let renamed = OLD_TYPES.iter().find(|(name, _)| *name == letters(old));
    respelt(old, ArtifactType::NAMES).or(renamed.map(|(_, code)| code.as_str()))
}

pub(super) fn stage(old: &str) -> Option<&'static str> {
    let renamed = OLD_STAGES.iter().find(|(name, _)| *name == letters(old));
    respelt(old, Stage::NAMES).or(renamed.map(|(_, code)| code.as_str()))
}

pub(super) fn role(old: &str) -> Option<&'static str> {
    respelt(old, Role::NAMES)
}

fn letters(name: &str) -> String {
    name.replace(['-', '_', ' '], "").to_ascii_lowercase()
}

/// Finds the one of `names` that `old` spells differently: in another case, with other separators,
/// with or without a plural, or with "review" at the end or left out, as in the names of review
/// folders.
fn respelt(old: &str, names: &[&'static str]) -> Option<&'static str> {
    let singular = |name: &str| name.strip_suffix('s').unwrap_or(name).to_owned();
    let old = letters(old);
    let of_review = format!("review{}", old.strip_suffix("review").unwrap_or(&old));
    let find = |wanted: &String| {
        names
            .iter()
            .copied()
            .find(|name| singular(&letters(name)) == singular(wanted))
    };
    find(&old).or_else(|| find(&of_review))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spelling_is_mapped_only_where_one_code_is_meant() {
        let stages = [
            "code",
            "Code_Review",
            "design",
            "design-space",
            "requirement",
            "mergePR",
            "review",
            "deploy",
        ];
        let expected = [
            "review-code",
            "review-code",
            "design",
            "review-design-space",
            "requirements",
            "merge-pr",
            "",
            "",
        ];
        assert_eq!(stages.map(|old| stage(old).unwrap_or("")), expected);
        assert_eq!(
            ["findings", "Notes", "report"].map(artifact_type),
            [Some("review-findings"), Some("working-notes"), None]
        );
    }
}
