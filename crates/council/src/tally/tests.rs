//! Tests of merging, tiers and ranks.

use belay_records::Verdict;
use fastrand::Rng;

use super::*;
use crate::{RoundId, Ruling};

const VOTES: [Vote; 3] = [Vote::Agree, Vote::Dispute, Vote::Neutral];

fn seat(name: char) -> SeatId {
    name.to_string().parse().unwrap()
}

fn label(text: &str) -> Label {
    text.parse().unwrap()
}

/// A finding raised by the seat whose name is the label's letter.
fn raised(id: &str, severity: Severity, path: &str) -> Raised {
    Raised {
        id: label(id),
        permanent_id: FindingId::new(&"00000000".parse::<RoundId>().unwrap(), &label(id)),
        seat: seat(id.chars().next().unwrap()),
        severity,
        category: String::new(),
        path: Some(path.to_owned()),
        line: Some(1),
        unanchored: false,
        claim: id.to_owned(),
        rationale: String::new(),
        source: Vec::new(),
        earlier: None,
    }
}

fn ballot(judge: char, votes: &[(&str, Vote)], duplicates: &[(&str, &str)]) -> Ballot {
    let cast = |&(id, vote): &(&str, Vote)| {
        (
            label(id),
            Cast {
                vote,
                reason: "why".to_owned(),
            },
        )
    };
    Ballot {
        judge: seat(judge),
        ranking: Vec::new(),
        votes: votes.iter().map(cast).collect(),
        duplicates: duplicates
            .iter()
            .map(|(one, other)| (label(one), label(other)))
            .collect(),
    }
}

fn plain(raised: &[Raised], ballots: &[Ballot]) -> Tally {
    tally(
        &['A', 'B', 'C'].map(seat),
        raised,
        ballots,
        &Debate::default(),
    )
}

fn respond(debate: &mut Debate, id: &str, by: char, action: Action) {
    let response = Response {
        action,
        argument: String::new(),
        claim: Some("amended".to_owned()),
    };
    debate
        .responses
        .entry(label(id))
        .or_default()
        .insert(seat(by), response);
}

#[test]
fn the_tier_follows_the_peers_votes_and_never_the_raisers_own() {
    // The row is the number of agreeing peers, and the column that of disputing ones.
    let expected = [
        "singleton contested disputed disputed",
        "confirmed contested disputed disputed",
        "confirmed confirmed contested disputed",
        "confirmed confirmed confirmed contested",
    ];
    for (agree, row) in expected.iter().enumerate() {
        for (dispute, tier) in row.split(' ').enumerate() {
            let votes = [
                vec![Vote::Agree; agree],
                vec![Vote::Dispute; dispute],
                vec![Vote::Neutral],
            ]
            .concat();
            let mut ballots: Vec<_> = ('B'..)
                .zip(votes)
                .map(|(judge, vote)| ballot(judge, &[("A1", vote)], &[]))
                .collect();
            ballots.push(ballot('A', &[("A1", Vote::Agree)], &[]));
            let counted = plain(&[raised("A1", Severity::Major, "x")], &ballots);
            assert_eq!(
                counted.findings[0].tier.as_str(),
                tier,
                "{agree} for, {dispute} against"
            );
            let verdict = match tier {
                "confirmed" => Verdict::Fail,
                "disputed" => Verdict::Pass,
                _ => Verdict::Warn,
            };
            assert_eq!(Ruling::of_findings(&counted).verdict, verdict);
        }
    }
}

#[test]
fn across_files_a_merge_needs_most_judges_however_they_chain_it() {
    let all = [
        raised("A1", Severity::Minor, "x"),
        raised("B1", Severity::Major, "y"),
        raised("C1", Severity::Nit, "z"),
    ];
    let groups = |ballots: &[Ballot]| plain(&all, ballots).findings.len();
    let silent = ballot('C', &[], &[]);
    let chain = ballot('B', &[], &[("A1", "C1"), ("C1", "B1")]);
    let direct = ballot('A', &[], &[("A1", "B1"), ("A1", "Z9")]);
    assert_eq!(groups(&[direct.clone(), silent.clone()]), 3);
    assert_eq!(
        groups(&[direct.clone(), silent.clone(), ballot('D', &[], &[])]),
        3
    );
    assert_eq!(
        groups(&[
            direct.clone(),
            chain.clone(),
            silent.clone(),
            ballot('D', &[], &[])
        ]),
        3
    );
    assert_eq!(groups(&[direct, chain.clone(), silent]), 2);
    assert_eq!(groups(&[chain]), 1);
}

#[test]
fn a_judge_agrees_with_a_group_by_any_member_and_disputes_it_by_all_the_grave_ones() {
    use Vote::{Agree, Dispute, Neutral};
    for (gravest, votes, expected) in [
        (Severity::Blocker, [Dispute, Agree], Agree),
        (Severity::Blocker, [Agree, Dispute], Agree),
        (Severity::Blocker, [Neutral, Agree], Agree),
        (Severity::Blocker, [Dispute, Neutral], Dispute),
        (Severity::Blocker, [Neutral, Dispute], Neutral),
        (Severity::Minor, [Neutral, Dispute], Dispute),
    ] {
        let all = [
            raised("A1", gravest, "x"),
            raised("A2", Severity::Minor, "x"),
        ];
        let ballots = [ballot(
            'B',
            &[("A1", votes[0]), ("A2", votes[1])],
            &[("A1", "A2")],
        )];
        let merged = plain(&all, &ballots).findings.remove(0);
        assert_eq!(
            merged.votes[&seat('B')].vote,
            expected,
            "{gravest} {votes:?}"
        );
    }
}

#[test]
fn a_merge_never_makes_the_verdict_laxer() {
    let mut stricter = 0;
    for seed in 0..5000 {
        let mut random = Rng::with_seed(seed);
        let ids = &["A1", "B1", "A2", "C1"][..random.usize(2..5)];
        let finding = |id: &&str| Raised {
            earlier: [None, None, Some(Tier::Confirmed), Some(Tier::Singleton)][random.usize(..4)]
                .map(|tier| Carried { round: 1, tier }),
            ..raised(
                id,
                [Severity::Blocker, Severity::Major, Severity::Minor][random.usize(..3)],
                "x",
            )
        };
        let all: Vec<_> = ids.iter().map(finding).collect();
        let judges = ('A'..).take(random.usize(3..7));
        let vote = |judge| {
            // Index 3 is out of range, and stands for no vote.
            let votes = ids
                .iter()
                .filter_map(|id| Some((*id, *VOTES.get(random.usize(..4))?)));
            ballot(judge, &Vec::from_iter(votes), &[])
        };
        let mut ballots: Vec<_> = judges.map(vote).collect();
        let verdict = |ballots: &[Ballot]| Ruling::of_findings(&plain(&all, ballots)).verdict;
        let apart = verdict(&ballots);
        for _ in 0..random.usize(1..4) {
            let [one, other] = [(); 2].map(|()| label(ids[random.usize(..ids.len())]));
            ballots[0].duplicates.push((one, other));
        }
        assert!(verdict(&ballots) >= apart, "seed {seed}");
        stricter += usize::from(verdict(&ballots) > apart);
    }
    assert!(stricter > 100);
}

#[test]
fn a_finding_is_withdrawn_only_by_all_its_raisers_and_amended_only_by_its_first() {
    let all = [
        raised("A1", Severity::Major, "x"),
        raised("B1", Severity::Major, "x"),
    ];
    let ballots = [ballot('C', &[("A1", Vote::Dispute)], &[("B1", "A1")])];
    let mut debate = Debate::default();
    let reviewers = ['A', 'B', 'C'].map(seat);
    let mut after = |by, action| {
        respond(&mut debate, "A1", by, action);
        let finding = tally(&reviewers, &all, &ballots, &debate)
            .findings
            .remove(0);
        (
            finding.agree,
            finding.withdrawn,
            finding.is_open(),
            finding.raised.claim,
        )
    };
    assert_eq!(after('B', Action::Amend), (1, false, true, "A1".to_owned()));
    assert_eq!(
        after('A', Action::Amend),
        (1, false, true, "amended".to_owned())
    );
    assert_eq!(
        after('A', Action::Withdraw),
        (0, false, true, "A1".to_owned())
    );
    assert_eq!(
        after('B', Action::Withdraw),
        (0, true, false, "A1".to_owned())
    );
    let standing = tally(&reviewers, &all, &ballots, &debate).seats.remove(0);
    assert_eq!(
        (standing.raised, standing.confirmed, standing.disputed),
        (1, 0, 1)
    );
}

#[test]
fn a_revote_replaces_a_vote_and_keeps_its_reason_if_it_is_the_same() {
    let ballots = ['B', 'C'].map(|judge| ballot(judge, &[("A1", Vote::Dispute)], &[]));
    let mut debate = Debate::default();
    debate.revotes.insert(
        label("A1"),
        [(seat('B'), Vote::Agree), (seat('C'), Vote::Dispute)].into(),
    );
    let finding = tally(&[], &[raised("A1", Severity::Nit, "x")], &ballots, &debate)
        .findings
        .remove(0);
    assert_eq!(
        (
            finding.tier,
            finding.is_open(),
            finding.votes[&seat('C')].reason.as_str()
        ),
        (Tier::Contested, false, "why")
    );
    assert!(finding.was_raised_by(&seat('A')) && !finding.was_raised_by(&seat('B')));
}

#[test]
fn an_earlier_finding_keeps_its_id_and_tier_until_it_is_disputed() {
    let earlier = Raised {
        seat: seat('A'),
        earlier: Some(Carried {
            round: 1,
            tier: Tier::Confirmed,
        }),
        ..raised("P1", Severity::Major, "x")
    };
    let all = [earlier.clone(), raised("A1", Severity::Major, "x")];
    let merged = plain(&all, &[ballot('B', &[], &[("A1", "P1")])])
        .findings
        .remove(0);
    assert_eq!(
        (merged.raised.id, merged.raised.permanent_id, merged.tier),
        (label("A1"), earlier.permanent_id, Tier::Confirmed)
    );
    let against = ['B', 'C'].map(|judge| ballot(judge, &[("P1", Vote::Dispute)], &[]));
    let once = plain(&all[..1], &against[..1]);
    assert_eq!(
        (once.findings[0].tier, once.seats[0].raised),
        (Tier::Confirmed, 0)
    );
    assert_eq!(plain(&all[..1], &against).findings[0].tier, Tier::Disputed);

    let mut debate = Debate::default();
    for id in ["A1", "P1"] {
        respond(&mut debate, id, 'A', Action::Withdraw);
    }
    let merging = [ballot('B', &[], &[("A1", "P1")])];
    assert!(tally(&[], &all[..1], &[], &debate).findings[0].is_open());
    assert!(tally(&[], &all, &merging, &debate).findings[0].is_open());
}

#[test]
fn a_place_is_as_exact_as_the_finding() {
    let place = |path: Option<&str>, line| {
        let path = path.map(str::to_owned);
        Raised {
            path,
            line,
            ..raised("A1", Severity::Nit, "")
        }
        .place()
    };
    assert_eq!(
        [
            place(Some("x"), Some(2)),
            place(Some("x"), None),
            place(None, Some(2))
        ],
        ["x:2", "x", "no file"]
    );
}

#[test]
fn a_seat_is_ranked_with_and_without_its_own_vote() {
    let ranks = |judge, order: &str| Ballot {
        ranking: order.chars().map(seat).collect(),
        ..ballot(judge, &[("A1", Vote::Agree)], &[])
    };
    let all = [
        raised("A1", Severity::Nit, "x"),
        raised("A2", Severity::Nit, "x"),
        raised("A3", Severity::Nit, "x"),
    ];
    let seats = plain(
        &all,
        &[ranks('A', "AB"), ranks('B', "BA"), ranks('D', "BDA")],
    )
    .seats;
    assert_eq!(
        (
            seats[0].mean_rank,
            seats[0].mean_rank_by_peers,
            seats[2].mean_rank
        ),
        (Some(2.0), Some(2.5), None)
    );
    assert_eq!(
        (
            seats[0].raised,
            seats[0].confirmed,
            seats[0].disputed,
            seats[1].raised
        ),
        (3, 1, 0, 0)
    );
}

#[test]
fn the_tally_does_not_depend_on_the_order_of_seats_findings_or_votes() {
    let mut merges = 0;
    for seed in 0..2000 {
        let mut random = Rng::with_seed(seed);
        let names: Vec<_> = ('A'..).take(random.usize(2..7)).collect();
        let ids: Vec<_> = names
            .iter()
            .flat_map(|name| (1..random.usize(1..4)).map(move |n| format!("{name}{n}")))
            .collect();
        let severities = [
            Severity::Blocker,
            Severity::Major,
            Severity::Minor,
            Severity::Nit,
        ];
        let mut all: Vec<_> = ids
            .iter()
            .map(|id| {
                raised(
                    id,
                    severities[random.usize(..4)],
                    ["x", "y"][random.usize(..2)],
                )
            })
            .collect();
        let mut ballots = Vec::new();
        let mut debate = Debate::default();
        for &judge in &names {
            let votes: Vec<_> = ids
                .iter()
                .map(|id| (id.as_str(), VOTES[random.usize(..3)]))
                .collect();
            let pairs = (0..random.usize(..3)).filter_map(|_| {
                Some((random.choice(&ids)?.as_str(), random.choice(&ids)?.as_str()))
            });
            let mut own = ballot(judge, &votes, &Vec::from_iter(pairs));
            own.ranking = names.iter().copied().map(seat).collect();
            random.shuffle(&mut own.ranking);
            ballots.push(own);
            if let Some(id) = random.choice(&ids) {
                respond(
                    &mut debate,
                    id,
                    judge,
                    [Action::Defend, Action::Amend, Action::Withdraw][random.usize(..3)],
                );
                debate
                    .revotes
                    .entry(label(id))
                    .or_default()
                    .insert(seat(names[0]), VOTES[random.usize(..3)]);
            }
        }
        let mut reviewers: Vec<_> = names.into_iter().map(seat).collect();
        let expected = tally(&reviewers, &all, &ballots, &debate);

        random.shuffle(&mut reviewers);
        random.shuffle(&mut all);
        random.shuffle(&mut ballots);
        ballots
            .iter_mut()
            .for_each(|ballot| random.shuffle(&mut ballot.duplicates));

        assert_eq!(
            tally(&reviewers, &all, &ballots, &debate),
            expected,
            "seed {seed}"
        );
        assert_eq!(
            expected.findings.iter().flat_map(Finding::members).count(),
            all.len()
        );
        assert!(expected.findings.iter().all(|f| {
            f.members()
                .all(|member| member.severity >= f.raised.severity)
        }));
        merges += all.len() - expected.findings.len();
    }
    assert!(merges > 1000);
}

#[test]
fn the_ruling_counts_the_findings_that_stand() {
    let all = [
        raised("A1", Severity::Blocker, "x"),
        raised("A2", Severity::Minor, "x"),
        raised("A3", Severity::Minor, "x"),
        raised("A4", Severity::Major, "x"),
    ];
    let ballots = ['B', 'C'].map(|judge| ballot(judge, &[("A4", Vote::Dispute)], &[]));
    let ruling = Ruling::of_findings(&plain(&all, &ballots));
    assert_eq!(ruling.counts.to_string(), "1 blocker, 2 minors");
}
