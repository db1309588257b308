//! Running a council as a role: requesting a review round, and turning it into the role's output.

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

/// The review request for a council role. The built-in council shares its rounds with `belay
/// review`; any other has a stage named after it.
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

/// A fault if the plan uses models that Belay only found, and the person has not agreed to them.
pub(crate) fn refuse_found_models(plan: &Plan, may_use_found_models: bool) -> Option<RoleOutput> {
    let found: Vec<_> = plan.offered.keys().collect();
    (!found.is_empty() && !may_use_found_models).then(|| {
        let why = format!("no model is configured for review; set `models` under [review] in ~/.config/belay/config.toml, or give --yes to use {}", list(&found));
        RoleOutput::fault(Fault::NotStarted, why)
    })
}

/// Turns a finished round into a role's output. `raises` are the role's categories; a finding in
/// any other gets the first of them, since a model's category is only a hint.
pub(crate) fn role_output(manifest: &Manifest, raises: &[Category]) -> RoleOutput {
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
                if let Some(first) = raises.first()
                    && !raises.contains(&finding.category)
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
            RoleOutput::effects(vec![review], ruling.reasons.join("; "))
        }
    };
    RoleOutput {
        cost_usd: is_priced.then(|| cost.at_most.into()),
        ..returned
    }
}

/// The id by which facts and jobs know a finding of the council.
pub(crate) fn id_of(finding: &council::Finding) -> Token {
    Token::from_text(finding.raised.permanent_id.as_str())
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
