//! One history: passes among people, and then passes without them until nothing moves.

use std::sync::LazyLock;

use belay_kernel::{built_in_feed, decide_all, replay, view_items};
use belay_records::internal::control::*;

use crate::tally::{Event, Tally};
use crate::world::World;
use crate::{facts, oracle};

const PASSES_TO_REST: u32 = 150;
const REPLAYED_SEEDS: u64 = 50;

static FEED: LazyLock<Feed> = LazyLock::new(built_in_feed);

struct History {
    world: World,
    is_replayed: bool,
    is_traced: bool,
    judged: Vec<Judged>,
}

pub fn live(seed: u64, is_traced: bool) -> Tally {
    let is_replayed = seed.is_multiple_of(REPLAYED_SEEDS);
    let mut history = History {
        world: World::new(seed),
        is_replayed,
        is_traced,
        judged: Vec::new(),
    };
    for _ in 0..history.world.dice.below(30) {
        history.world.meddle();
        history.decide();
        history.answer();
        history.land();
        history.carry_out();
    }
    history.come_to_rest();
    history.world.tally
}

impl History {
    fn decide(&mut self) {
        let world = &self.world;
        let facts = Vec::from_iter(
            world
                .subjects
                .iter()
                .map(|subject| facts::of(subject, world)),
        );
        let decisions = decide_all(
            &facts,
            &world.records,
            &world.context(),
            &world.config,
            world.now,
        );
        let judged = facts.into_iter().zip(decisions);
        self.judged = judged
            .map(|(facts, decision)| Judged {
                facts,
                decision,
                run: None,
            })
            .collect();
        self.world.tally.note(Event::Pass);
        if self.is_traced {
            for Judged { decision, .. } in &self.judged {
                println!(
                    "{} {}",
                    self.world.now,
                    serde_json::to_string(decision).unwrap()
                );
            }
        }
        if self.is_replayed {
            let stored = serde_json::to_string(&self.pass()).unwrap();
            assert_eq!(
                replay(&serde_json::from_str(&stored).unwrap(), &self.world.config),
                []
            );
            self.world.tally.note(Event::Replayed);
        }
    }

    fn pass(&self) -> Pass {
        Pass {
            schema: Tag,
            pass: 0.into(),
            release: Release::own(),
            rules: belay_kernel::RULES,
            now: self.world.now,
            config: ConfigRef {
                digest: "0".repeat(64).parse().unwrap(),
                commit: None,
            },
            context: self.world.context(),
            runs: self.world.records.clone(),
            reads: Vec::new(),
            items: self.judged.clone(),
        }
    }

    fn is_asking(&self) -> bool {
        self.judged
            .iter()
            .any(|judged| judged.decision.reason.needs_a_person())
    }

    fn read_feed(&self) -> Vec<ViewItem> {
        let rows = view_items(&self.pass(), &FEED).items;
        for row in &rows {
            let has_choice = row
                .decision_required
                .as_ref()
                .is_some_and(|asked| !asked.choices.is_empty());
            assert_eq!(has_choice, row.reason.needs_a_person());
            assert!(!has_choice || row.next_actor == Actor::Maintainer);
        }
        rows
    }

    /// Someone may look at the feed, and answer the questions in it.
    fn answer(&mut self) {
        if !self.is_asking() || !self.world.dice.percent(40) {
            return;
        }
        for row in self.read_feed() {
            let index = self
                .judged
                .iter()
                .position(|judged| judged.facts.item == row.item)
                .unwrap();
            let stands = |judged: &Judged| {
                (judged.decision.reason, &judged.decision.evidence) == (row.reason, &row.evidence)
            };
            let Some(asked) = row
                .decision_required
                .as_ref()
                .filter(|_| stands(&self.judged[index]))
            else {
                continue;
            };
            // People seldom give up.
            let dice = &mut self.world.dice;
            let choices = [(); 3].map(|()| dice.pick(&asked.choices));
            let choice = choices
                .into_iter()
                .find(|choice| *choice != Choice::Close)
                .unwrap_or(Choice::Close);
            if self.is_traced {
                println!("{} answers {choice}", row.item);
            }
            self.world.answer(index, row.reason, choice);
            self.world.tally.note(Event::Answered(row.reason, choice));
            self.decide();
            assert!(
                !stands(&self.judged[index]),
                "{choice} does not move {}",
                row.reason
            );
        }
    }

    /// Someone may close what has converged, or merge it at once on the feed's word alone.
    fn land(&mut self) {
        for index in 0..self.judged.len() {
            let world = &mut self.world;
            if self.judged[index].decision.reason != Reason::Converged || !world.dice.percent(50) {
                continue;
            }
            let subject = &mut world.subjects[index];
            subject.is_closed = true;
            subject.is_unmerged = !subject.is_task && world.dice.percent(30);
            if !subject.is_unmerged {
                oracle::assert_lands_green(&world.subjects[index], world);
                world.tally.note(Event::Landed {
                    after_base_moved: world.base > 0,
                    after_revision: world.subjects[index].requests > 0,
                });
                world.move_base();
            }
            self.decide();
        }
    }

    fn carry_out(&mut self) {
        let world = &mut self.world;
        for (index, Judged { decision, .. }) in self.judged.iter().enumerate() {
            let subject = &world.subjects[index];
            oracle::assert_is_sound(decision, subject, world);
            world.tally.note(Event::Decided(decision.reason));
            let review = subject.review_by(crate::subject::Cast::Council);
            if decision.state == State::Converged
                && review.is_some_and(|review| review.base != subject.base)
            {
                world.tally.note(Event::ReviewOutlivedBase);
            }
            world.start(index, decision);
        }
        world.wait(30);
        world.work();
    }

    /// Roles go on failing, and the controller on crashing.
    fn come_to_rest(&mut self) {
        for subject in &mut self.world.subjects {
            subject.has_own_agent = false;
        }
        for passes in 1..=PASSES_TO_REST {
            self.decide();
            let mut pairs = self.judged.iter().zip(&self.world.subjects);
            let is_at_rest =
                pairs.all(|(judged, subject)| oracle::is_at_rest(&judged.decision, subject));
            self.carry_out();
            if is_at_rest {
                for row in self.read_feed() {
                    self.world.tally.note(Event::EndedAs(row.reason));
                }
                self.world.tally.most_passes_to_rest = passes;
                return;
            }
        }
        panic!("it is still moving: {:#?}", self.judged);
    }
}
