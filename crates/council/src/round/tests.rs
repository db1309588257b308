//! The whole pipeline against providers that fail, bill and answer at random, and are cut off.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fastrand::Rng;
use futures_util::FutureExt;
use serde_json::json;

use super::*;
use crate::money::Tokens;
use crate::plan::resolve::Model;
use crate::prompt::Prompt;
use crate::provider::{Exchange, Metered};
use crate::{Activity, FaultKind, File, Name, SeatId, SubjectKind, Usage, Usd};

#[derive(Default)]
struct World {
    random: RefCell<Rng>,
    /// What the providers would put on the invoice.
    billed: Cell<Usd>,
    entries: RefCell<Vec<LogEntry>>,
}

impl World {
    fn pick(&self, below: u64) -> u64 {
        self.random.borrow_mut().u64(..below)
    }

    /// Lets other calls overtake this one.
    async fn yield_randomly(&self) {
        for _ in 0..self.pick(4) {
            tokio::task::yield_now().await;
        }
    }
}

impl Gateway for World {
    async fn serve(&self, _: &[&Name]) -> std::result::Result<Option<Option<u32>>, String> {
        Ok(None)
    }

    fn stop_servers(&self) {}

    async fn acquire_permit(&self, _: &Model) -> impl Sized {
        self.yield_randomly().await;
    }

    async fn send(&self, model: &Model, prompt: &Prompt, _: &dyn Subject) -> Result<Exchange> {
        if self.pick(12) == 0 {
            return Ok(Exchange::unpaid(
                [FaultKind::RateLimited, FaultKind::TooLarge][self.pick(2) as usize].because(""),
            ));
        }
        // The most tokens that a provider may count. It bills them even if no reply arrives.
        let most = Tokens {
            input: prompt.joined().len() as u64,
            output: model.max_output.into(),
        };
        let tokens = if self.pick(3) == 0 {
            Tokens {
                input: most.input / 4,
                output: self.pick(most.output),
            }
        } else {
            most
        };
        self.billed
            .set(self.billed.get() + model.price.unwrap().of(tokens));
        self.yield_randomly().await;
        let votes = ["A1", "B1", "C1"].map(|id| json!({ "id": id, "verdict": (["agree", "dispute"][self.pick(2) as usize]), "action": "defend" }));
        let finding = json!({ "severity": "major", "claim": "Wrong.", "path": "x", "line": 1 });
        let reply = json!({ "overall": "Bad.", "findings": [finding], "ranking": [], "adjudications": votes, "responses": votes, "revotes": votes, "synthesis": "Bad.", "verdict": "FAIL" });
        Ok(Exchange {
            metered: Some(Metered {
                estimate: None,
                tokens: (self.pick(5) > 0).then_some(tokens),
                cost: None,
            }),
            reply: match self.pick(10) {
                0 => return Ok(Exchange::cut_off(FaultKind::Timeout.because(""))),
                1 => Ok("words ".repeat(self.pick(2000) as usize)),
                _ => Ok(reply.to_string()),
            },
        })
    }
}

type Hosted<T> = std::result::Result<T, HostError>;

impl Subject for World {
    fn file(&self, _: &str) -> Hosted<Option<String>> {
        Ok(None)
    }

    fn checkout(&self) -> Hosted<PathBuf> {
        Err("no program sits here".into())
    }

    fn redact(&self, text: &str) -> String {
        text.to_owned()
    }
}

impl Log for World {
    fn entries(&self) -> Hosted<Vec<LogEntry>> {
        let stored = serde_json::to_string(&self.entries)?;
        Ok(serde_json::from_str(&stored)?)
    }

    fn append(&self, entry: &LogEntry) -> Hosted<()> {
        self.entries.borrow_mut().push(entry.clone());
        Ok(())
    }

    fn manifest(&self) -> Hosted<Option<Manifest>> {
        Ok(None)
    }

    fn write_manifest(&self, _: &Manifest) -> Hosted<()> {
        Ok(())
    }
}

impl Observer for World {
    fn report(&self, _: StageName, _: &SeatId, _: Activity, _: &Usage) {}

    fn interruption(&self) -> Option<u8> {
        None
    }
}

fn plan(world: &World) -> Plan {
    let names: Vec<_> = (0..2 + world.pick(4))
        .map(|number| format!("m{number}"))
        .collect();
    let seats = names
        .iter()
        .map(|name| json!({ "id": name, "alias": name, "role": "seat", "position": 1 }));
    let model = |name| {
        let price = json!({ "input": world.pick(300) as f64 / 100.0, "output": world.pick(15) });
        (
            name,
            json!({ "provider": "p", "price": price, "context": 5000 + world.pick(9000), "maxOutput": 500 + world.pick(1000) }),
        )
    };
    let options =
        json!({ "debate": world.pick(2) == 0, "maxCost": world.pick(600) as f64 / 1000.0 });
    let plan = json!({
        "id": "00000000", "createdAt": "2026-01-01T00:00:00Z", "chair": "m0", "substitutes": [], "dropped": [], "options": options,
        "seats": Vec::from_iter(seats), "models": BTreeMap::from_iter(names.iter().map(model)),
    });
    serde_json::from_value(plan).unwrap()
}

fn dossier(world: &World) -> Dossier {
    Dossier {
        kind: SubjectKind::Document,
        name: "x".to_owned(),
        stage: Name::code(),
        round: 1,
        goal: None,
        checks: Vec::new(),
        files: vec![File::document(
            "x".to_owned(),
            &"a line of the text\n".repeat(1 + world.pick(400) as usize),
        )],
        excluded: Vec::new(),
        screened: Default::default(),
        earlier: Vec::new(),
        objection: None,
    }
}

#[test]
fn the_ceiling_is_never_passed_and_no_finished_call_is_repeated_whatever_fails_or_is_killed() {
    let mut refused = 0;
    let mut ruled = 0;
    let mut killed = 0;
    for seed in 0..300 {
        let world = World {
            random: Rng::with_seed(seed).into(),
            ..World::default()
        };
        let plan = plan(&world);
        let dossier = dossier(&world);
        let context = RoundContext {
            plan: &plan,
            dossier: &dossier,
            subject: &world,
            log: &world,
            observer: &world,
            gate: false,
        };
        let until_killed = async || {
            let mut round = std::pin::pin!(run_round(context, &world));
            (0..1 + world.pick(40)).find_map(|_| round.as_mut().now_or_never())
        };
        let manifest = loop {
            match block_on(until_killed()).unwrap() {
                Some(manifest) => break manifest.unwrap(),
                None => killed += 1,
            }
        };

        let cost = &manifest.usage.cost;
        assert!(
            world.billed.get() <= cost.at_most && cost.amount <= cost.at_most,
            "seed {seed}"
        );
        assert!(Some(cost.at_most) <= plan.options.max_cost, "seed {seed}");
        let mut finished = std::collections::HashSet::new();
        for entry in world.entries.take() {
            match entry {
                LogEntry::Started { call, .. } => assert!(!finished.contains(&call), "seed {seed}"),
                LogEntry::Finished(call) => assert!(finished.insert(call.call), "seed {seed}"),
            }
        }
        assert!(
            manifest.budget_refusals.is_empty()
                || manifest.is_degraded()
                || !manifest.degrades.is_empty(),
            "seed {seed}"
        );
        refused += usize::from(!manifest.budget_refusals.is_empty());
        ruled += usize::from(manifest.verdict.is_some());
    }
    assert!(
        refused > 100 && ruled > 200 && killed > 100,
        "{refused} {ruled} {killed}"
    );
}
