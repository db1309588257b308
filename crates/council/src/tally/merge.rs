//! Groups the findings that describe the same defect.

use std::collections::BTreeMap;

use super::{Ballot, Raised};
use crate::Label;

/// Groups duplicates. The first of each group represents it: the most serious, then the newest.
pub(super) fn groups<'a>(raised: &'a [Raised], ballots: &[Ballot]) -> Vec<Vec<&'a Raised>> {
    let mut raised: Vec<_> = raised.iter().collect();
    raised.sort_by_key(|finding| {
        (
            finding.severity,
            finding.earlier.is_some(),
            finding.id.order(),
        )
    });
    let index: BTreeMap<&Label, usize> = raised
        .iter()
        .zip(0..)
        .map(|(finding, at)| (&finding.id, at))
        .collect();
    let pairs = |ballot: &Ballot| -> Vec<(usize, usize)> {
        let pairs = ballot.duplicates.iter();
        pairs
            .filter_map(|(one, other)| Some((*index.get(one)?, *index.get(other)?)))
            .collect()
    };
    let views: Vec<_> = ballots
        .iter()
        .map(|ballot| leaders(raised.len(), pairs(ballot)))
        .collect();
    // A merge can confirm a finding, so across files one judge's word is not enough.
    let is_upheld = |&(one, other): &(usize, usize)| {
        let support = views.iter().filter(|view| view[one] == view[other]).count();
        raised[one].path == raised[other].path || support * 2 > ballots.len()
    };
    // Identical claims about the same line merge without a judge.
    let mut firsts = BTreeMap::new();
    let repeats = raised.iter().zip(0..).map(|(finding, at)| {
        (
            *firsts
                .entry((&finding.path, finding.line, &finding.claim))
                .or_insert(at),
            at,
        )
    });
    let upheld = ballots
        .iter()
        .flat_map(pairs)
        .filter(is_upheld)
        .chain(repeats)
        .chain(raised.iter().zip(0..).filter_map(|(finding, at)| {
            let earlier = repeated_by(finding, raised.iter().copied())?;
            Some((*index.get(&earlier.id)?, at))
        }));
    let mut groups: BTreeMap<usize, Vec<&Raised>> = BTreeMap::new();
    for (finding, leader) in raised.iter().zip(leaders(raised.len(), upheld)) {
        groups.entry(leader).or_default().push(finding);
    }
    groups.into_values().collect()
}

/// Whether a new finding repeats the earlier `label`, word for word or according to most judges.
pub(crate) fn is_raised_again(label: &Label, raised: &[Raised], ballots: &[Ballot]) -> bool {
    let new = || raised.iter().filter(|finding| finding.earlier.is_none());
    let links = |one: &Label, other: &Label| one == label && new().any(|new| new.id == *other);
    let says_so = |ballot: &&Ballot| {
        let mut pairs = ballot.duplicates.iter();
        pairs.any(|(one, other)| links(one, other) || links(other, one))
    };
    new().any(|new| repeated_by(new, raised).is_some_and(|earlier| earlier.id == *label))
        || ballots.iter().filter(says_so).count() * 2 > ballots.len()
}

/// The nearest earlier finding that `new` repeats word for word. Its line may have moved since.
fn repeated_by<'a>(new: &Raised, all: impl IntoIterator<Item = &'a Raised>) -> Option<&'a Raised> {
    let normalised_claim = |finding: &Raised| {
        let claim = finding.claim.to_lowercase();
        Vec::from_iter(claim.trim_end_matches(['.', ' ']).split_whitespace()).join(" ")
    };
    let is_same = |old: &&Raised| {
        (old.earlier.is_some() && new.earlier.is_none())
            && old.path == new.path
            && normalised_claim(old) == normalised_claim(new)
    };
    let distance = |old: &&Raised| old.line.unwrap_or(0).abs_diff(new.line.unwrap_or(0));
    let same = all.into_iter().filter(is_same);
    same.min_by_key(|old| (distance(old), old.id.order()))
}

/// For each of `count` items, the first item that `pairs` connect it to.
fn leaders(count: usize, pairs: impl IntoIterator<Item = (usize, usize)>) -> Vec<usize> {
    let mut leaders: Vec<_> = (0..count).collect();
    for (one, other) in pairs {
        let kept = leaders[one].min(leaders[other]);
        let joined = leaders[one].max(leaders[other]);
        leaders
            .iter_mut()
            .filter(|leader| **leader == joined)
            .for_each(|leader| *leader = kept);
    }
    leaders
}
