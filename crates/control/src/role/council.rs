//! A Role that is a council: a round of review, told as a Result.

use belay_council as council;
use belay_council::{Choices, DegradeKind, FaultKind, Manifest, Plan, Status, Usd};
use belay_records::internal::control::{
    Category, Effect, Fault, Intent, Location, NewFinding, Path, Severity, Tag, Tier, Token,
};
use belay_records::internal::text::list;
use belay_review::base::Baseline;
use belay_review::policy::stage_of_role;
use belay_review::request::{NewReview, ReviewSubject};

use super::{Role, RoleBackend, RoleOutput};

/// The built-in council's rounds are those of `belay review`. Any other's are a stage of its name.
pub(crate) fn request(
    role: &Role,
    subject: ReviewSubject,
    goal: Option<String>,
    allowance_usd: f64,
    baseline: Baseline,
) -> NewReview {
    let is_deep = role
        .manifest
        .intent(Intent::ReviewChange)
        .is_some_and(|spec| spec.tier == Tier::Deep);
    NewReview {
        baseline,
        flags: Choices {
            debate: is_deep.then_some(true),
            ..Choices::default()
        },
        pack: match &role.backend {
            RoleBackend::Council { pack } => pack.clone(),
            RoleBackend::Program(_) => None,
        },
        stage: stage_of_role(role.name()),
        subject,
        goal,
        allowance: Usd::try_from(allowance_usd).ok(),
    }
}

/// Code goes to a model that Belay merely found only once the person has agreed.
pub(crate) fn unagreed(plan: &Plan, may_use_found_models: bool) -> Option<RoleOutput> {
    let found: Vec<_> = plan.offered.keys().collect();
    (!found.is_empty() && !may_use_found_models).then(|| {
        let why = format!("no model is configured for review; set `models` under [review] in ~/.config/belay/config.toml, or give --yes to use {}", list(&found));
        RoleOutput::fault(Fault::NotStarted, why)
    })
}

/// `raises` are the categories that the Role is for. A model's own word for one is only a hint.
pub(crate) fn returned(manifest: &Manifest, raises: &[Category]) -> RoleOutput {
    let cost = &manifest.usage.cost;
    let is_priced = cost.reported_legs + cost.estimated_legs > 0 || cost.at_most > Usd::ZERO;
    let degrades = || {
        manifest
            .degrades
            .iter()
            .filter(|entry| entry.kind == DegradeKind::Degrade)
    };
    let returned = match &manifest.verdict {
        _ if manifest.status == Status::Aborted => RoleOutput::fault(Fault::Interrupted, ""),
        None => {
            let is_limited = degrades()
                .filter_map(|entry| entry.data.as_ref())
                .any(|leg| leg.reason == FaultKind::RateLimited);
            let first = degrades()
                .next()
                .map(|entry| format!(": {}: {}. {}", entry.what, entry.why, entry.remedy));
            let why = manifest.error.clone().unwrap_or_default() + &first.unwrap_or_default();
            RoleOutput::fault(
                if is_limited {
                    Fault::RateLimited
                } else {
                    Fault::NoVerdict
                },
                why,
            )
        }
        Some(ruling) => {
            let open = manifest
                .tally
                .iter()
                .flat_map(|tally| &tally.findings)
                .filter(|finding| finding.is_open());
            let fit = |mut finding: NewFinding| {
                if let Some(first) = raises
                    .first()
                    .filter(|_| !raises.contains(&finding.category))
                {
                    finding.category = *first;
                }
                finding
            };
            let review = Effect::SubmitReview {
                id: Token::from_text(manifest.run_id.as_str()),
                verdict: ruling.verdict,
                findings: open.map(finding).map(fit).collect(),
                body: ruling
                    .chair
                    .as_ref()
                    .map(|chair| chair.synthesis.clone())
                    .unwrap_or_default(),
            };
            RoleOutput {
                effects: Ok(vec![review]),
                cost_usd: None,
                detail: ruling.reasons.join("; "),
            }
        }
    };
    RoleOutput {
        cost_usd: is_priced.then(|| cost.at_most.into()),
        ..returned
    }
}

pub(crate) fn finding(council::Finding { raised, .. }: &council::Finding) -> NewFinding {
    let line = raised.line.unwrap_or(0);
    NewFinding {
        schema: Tag,
        location: raised.path.as_deref().map(|path| Location {
            path: Path::from_text(path),
            start_line: line,
            end_line: line,
        }),
        category: Category::nearest(&raised.category),
        severity: match raised.severity {
            council::Severity::Blocker => Severity::Blocker,
            council::Severity::Major => Severity::Major,
            council::Severity::Minor => Severity::Minor,
            council::Severity::Nit => Severity::Nit,
        },
        claim: raised.claim.clone(),
        rationale: raised.rationale.clone(),
    }
}
