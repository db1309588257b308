//! The rules for control documents that a JSON Schema cannot express.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Applied, Decision, Directive, Ending, Facts, Fault, Feed, Finding, Lifecycle, Outcome, Pass,
    Release, Role, RoleResult, Task, ViewItems, ViewMeta,
};
use crate::DocumentKind;

/// A rule that a document breaks, with a JSON Pointer to the place and a hint.
#[derive(Debug, Clone)]
pub struct BrokenRule {
    pub pointer: String,
    pub rule: String,
    pub hint: &'static str,
}

impl BrokenRule {
    pub(super) fn new(
        pointer: impl Into<String>,
        rule: impl Into<String>,
        hint: &'static str,
    ) -> Self {
        let pointer = pointer.into();
        let rule = rule.into();
        Self {
            pointer,
            rule,
            hint,
        }
    }
}

/// The rules that `document` breaks. It must already fit its schema.
pub(crate) fn broken_rules(kind: DocumentKind, document: &Value) -> Vec<BrokenRule> {
    use DocumentKind as Kind;
    fn none<T>(_: &T) -> Vec<BrokenRule> {
        Vec::new()
    }
    let is_foreign = !document["release"]
        .as_str()
        .is_some_and(Release::is_from_belay);
    match kind {
        Kind::RunBundle | Kind::Checkpoint | Kind::RunRecord | Kind::CouncilRun => Vec::new(),
        Kind::Pass if is_foreign => Vec::new(),
        Kind::Pass => check_as(document, of_pass),
        Kind::Task => check_as(document, none::<Task>),
        Kind::Result => check_as(document, of_result),
        Kind::Applied => check_as(document, none::<Applied>),
        Kind::Outcome => check_as(document, of_outcome),
        Kind::ViewMeta => check_as(document, none::<ViewMeta>),
        Kind::ViewItems => check_as(document, none::<ViewItems>),
        Kind::Facts => check_as(document, none::<Facts>),
        Kind::Decision => check_as(document, of_decision),
        Kind::Finding => check_as(document, none::<Finding>),
        Kind::Role => check_as(document, Role::broken_rules),
        Kind::Feed => check_as(document, Feed::broken_rules),
        Kind::Lifecycle => check_as(document, Lifecycle::broken_rules),
    }
}

fn check_as<T: DeserializeOwned>(
    document: &Value,
    rules: fn(&T) -> Vec<BrokenRule>,
) -> Vec<BrokenRule> {
    match T::deserialize(document) {
        Ok(typed) => rules(&typed),
        // A schema lets `1.0` pass for a count, and any year for a time.
        Err(error) => vec![BrokenRule::new(
            "",
            error.to_string(),
            "Write a value in range.",
        )],
    }
}

/// A broken rule for each key that occurs a second time in the list at `pointer`.
pub(super) fn repeats<K: Ord + Display>(
    pointer: &str,
    keys: impl Iterator<Item = (usize, K)>,
) -> Vec<BrokenRule> {
    let mut seen = BTreeSet::new();
    let mut broken = Vec::new();
    for (position, key) in keys {
        if let Some(key) = seen.replace(key) {
            let rule = format!("nothing may be given twice, and `{key}` has come before");
            broken.push(BrokenRule::new(
                format!("{pointer}/{position}"),
                rule,
                "Remove one of the two.",
            ));
        }
    }
    broken
}

fn of_result(result: &RoleResult) -> Vec<BrokenRule> {
    let requests = || {
        result
            .effects
            .iter()
            .map(|effect| effect.requested())
            .enumerate()
    };
    let singular = requests().filter(|(_, request)| request.permit != super::Permit::Comment);
    [
        repeats(
            "/effects",
            requests().map(|(position, request)| (position, request.id)),
        ),
        repeats(
            "/effects",
            singular.map(|(position, request)| (position, request.permit)),
        ),
    ]
    .concat()
}

fn of_outcome(outcome: &Outcome) -> Vec<BrokenRule> {
    let class = outcome.reason.map_or(Ending::Success, Fault::class);
    let rule = match outcome.reason {
        Some(fault) => {
            format!("the outcome is the class of its fault, and that of {fault} is {class}")
        }
        None => "every outcome but success has a `reason`".to_owned(),
    };
    let broken = || BrokenRule::new("/outcome", rule, "Change the outcome or the reason.");
    Vec::from_iter((class != outcome.outcome).then(broken))
}

fn of_decision(decision: &Decision) -> Vec<BrokenRule> {
    let is = |outcome| decision.outcome == outcome;
    let fits = is(Directive::Admit) == decision.admit.is_some()
        && is(Directive::Act) == decision.act.is_some();
    let rule = "`admit` and `act` go with the outcome of that name, and with no other";
    let broken = || BrokenRule::new("/outcome", rule, "Change the outcome, or that key.");
    Vec::from_iter((!fits).then(broken))
}

fn of_pass(pass: &Pass) -> Vec<BrokenRule> {
    let mut broken = Vec::new();
    for (position, judged) in pass.items.iter().enumerate() {
        broken.extend(
            of_decision(&judged.decision)
                .into_iter()
                .map(|inner| BrokenRule {
                    pointer: format!("/items/{position}/decision{}", inner.pointer),
                    ..inner
                }),
        );
    }
    broken
}
