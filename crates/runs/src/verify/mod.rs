//! Verifying receipts against content and a policy. Stored indicators are never trusted.

mod file;
mod indicators;
mod policy;

use std::path::PathBuf;

use belay_records::IndicatorState::{Mismatch, Verified};
use belay_records::{Indicator, IndicatorName, Receipt, codes};
use belay_worktree::{Commit, Scope, Snapshot};
use serde::Serialize;

use self::file::{Contents, Sealed};
use self::indicators::Exhibit;
pub(crate) use self::policy::Policy;
use crate::observe::Purpose;
use crate::{CheckName, CheckState, Error, Listener, Outcome, Result, Workspace};

const REQUIRED_BY_DEFAULT: [IndicatorName; 2] = [IndicatorName::Inputs, IndicatorName::Proof];

#[derive(Debug, Clone, Default)]
pub struct Verify {
    /// A file or a receipt's id. Without it, the declared checks of the current run.
    pub what: Option<PathBuf>,
    /// The content to compare with, instead of the worktree or, for a bundle, HEAD.
    pub at: Option<String>,
    pub policy: Option<String>,
    pub signers: Option<PathBuf>,
    pub replay: bool,
    pub require: Option<Vec<IndicatorName>>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Verification {
    pub ok: bool,
    /// Every receipt was replayed, or is signed by a listed key.
    pub authenticated: bool,
    /// With their indicators filled in.
    pub receipts: Vec<Receipt>,
    /// Why it is not `ok`, the gravest first.
    pub findings: Vec<Finding>,
    /// True, and worth knowing, but no failure.
    pub remarks: Vec<String>,
    /// Of a bundle as a whole.
    pub signature: Option<Indicator>,
    #[serde(skip)]
    pub outcomes: Vec<Option<Outcome>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub code: FindingCode,
    pub message: String,
}

codes! {
    pub enum FindingCode: "finding" {
        Corrupt = "corrupt",
        OlderBase = "older_base",
        ChangedSinceClose = "changed_since_close",
        Stale = "stale",
        CheckFailed = "check_failed",
        ReplayDiffers = "replay_differs",
        NoReceipt = "no_receipt",
        NotVerified = "not_verified",
    }
}

impl FindingCode {
    pub fn words(self) -> &'static str {
        match self {
            Self::Corrupt => "corrupt",
            Self::OlderBase => "intact, but tested on an older base",
            Self::ChangedSinceClose => "changed since close",
            Self::Stale => "stale",
            Self::CheckFailed => "a check did not pass",
            Self::ReplayDiffers => "the replay differs",
            Self::NoReceipt => "a receipt is missing",
            Self::NotVerified => "not verified",
        }
    }
}

/// What is put before the verifier.
#[derive(Default)]
struct Case {
    exhibits: Vec<Exhibit>,
    sealed: Option<Box<Sealed>>,
    /// One receipt was asked about, so other checks need none.
    is_single: bool,
    flaky: Vec<CheckName>,
}

impl Verification {
    fn find(&mut self, code: FindingCode, message: String) {
        self.findings.push(Finding { code, message });
    }
}

impl Workspace {
    pub fn verify(&self, request: &Verify, listener: &mut dyn Listener) -> Result<Verification> {
        let resolve = |revision: &Option<String>| {
            revision
                .as_ref()
                .map(|name| self.revision(name))
                .transpose()
        };
        let (policy_at, at) = (resolve(&request.policy)?, resolve(&request.at)?);
        let policy = self.policy(
            request.policy.as_deref().zip(policy_at),
            request.signers.as_deref(),
        )?;
        let mut report = Verification::default();

        let single = |exhibit| Case {
            exhibits: vec![exhibit],
            is_single: true,
            ..Case::default()
        };
        let file = request.what.as_ref().filter(|what| {
            self.location.dir.join(what).exists()
                || what.extension().is_some()
                || what.components().count() > 1
        });
        let mut case = match (file, &request.what) {
            (Some(file), _) => match self.read_evidence(file, &policy)? {
                Contents::Receipt(exhibit) => single(*exhibit),
                Contents::Bundle(sealed, exhibits) => Case {
                    flaky: sealed.context.flaky.clone(),
                    sealed: Some(sealed),
                    exhibits,
                    is_single: false,
                },
                Contents::Corrupt(why) => {
                    report.find(FindingCode::Corrupt, format!("{}: {why}", file.display()));
                    return Ok(report);
                }
            },
            (None, Some(id)) => single(self.exhibit_of(self.receipt(&id.to_string_lossy())?)?),
            (None, None) => Case::default(),
        };
        let subject = match (at, &case.sealed) {
            (Some(commit), _) => Snapshot::clean(Some(commit)),
            (None, Some(_)) => Snapshot::clean(Some(self.revision("HEAD")?)),
            (None, None) => self
                .objects()
                .pin(&mut self.observe(None, Purpose::Reading)?.look)?,
        };
        if request.what.is_none() {
            self.gather(&mut case, &policy, &subject)?;
        }

        for exhibit in &case.exhibits {
            let mut receipt = exhibit.receipt.clone();
            receipt.checks = self.indicators(exhibit, &policy, &subject)?;
            if request.replay {
                receipt.checks.replay = self.replay(
                    exhibit,
                    (&policy, &subject),
                    &receipt.checks.inputs,
                    listener,
                )?;
            }
            report.receipts.push(receipt);
            report.outcomes.push(exhibit.outcome());
        }
        let moved = match &case.sealed {
            Some(sealed) => {
                self.judge_bundle(&mut report, sealed, request, (&policy, policy_at), &subject)?
            }
            None => FindingCode::Stale,
        };
        judge_receipts(&mut report, &case, &policy, request, moved);
        Ok(report)
    }

    fn revision(&self, name: &str) -> Result<Commit> {
        self.worktree
            .revision(name)
            .ok_or_else(|| Error::UnknownRevision(name.to_owned()))
    }

    /// For each declared check, the receipt that `status` would go by.
    fn gather(&self, case: &mut Case, policy: &Policy, subject: &Snapshot) -> Result<()> {
        let run = self.current_run()?;
        for state in self.states_of(&policy.checks, Some(&run), (subject, subject))? {
            case.flaky
                .extend((state.state == CheckState::Flaky).then_some(state.name));
            if let Some(stored) = state.stored {
                case.exhibits.push(self.exhibit_of(*stored)?);
            }
        }
        Ok(())
    }

    /// Returns what to call content that is not what the receipts were got on.
    fn judge_bundle(
        &self,
        report: &mut Verification,
        sealed: &Sealed,
        request: &Verify,
        (policy, policy_at): (&Policy, Option<Commit>),
        subject: &Snapshot,
    ) -> Result<FindingCode> {
        let Sealed { context, signature } = sealed;
        let needs_signer = request
            .require
            .iter()
            .flatten()
            .any(|name| *name == IndicatorName::Producer);
        if signature.state == Mismatch {
            report.find(
                FindingCode::Corrupt,
                format!("the bundle: {}", signature.note),
            );
        } else if signature.state != Verified && needs_signer {
            report.find(
                FindingCode::NotVerified,
                format!("the bundle is {}", signature.note),
            );
        }
        report.signature = Some(signature.clone());
        report.remarks.extend(
            context
                .forced
                .then(|| "it was closed with --force".to_owned()),
        );

        let tree = self
            .objects()
            .tree_id(subject, &Scope::new(&[], &[], &policy.reports))?;
        let Some(tip) = subject.commit.filter(|_| tree != context.tree) else {
            return Ok(FindingCode::Stale);
        };
        let moved = match self.is_same_change(context.change, tip, policy_at)? {
            true => FindingCode::OlderBase,
            false => FindingCode::ChangedSinceClose,
        };
        let trees = format!(
            "it was closed on tree {:.12}, and this is tree {tree:.12}",
            context.tree
        );
        if report.receipts.is_empty() {
            report.find(moved, trees);
        } else if report
            .receipts
            .iter()
            .all(|receipt| receipt.checks.inputs.state == Verified)
        {
            report
                .remarks
                .push(format!("{trees}; no check depends on the difference"));
        }
        Ok(moved)
    }
}

fn judge_receipts(
    report: &mut Verification,
    case: &Case,
    policy: &Policy,
    request: &Verify,
    moved: FindingCode,
) {
    let required = request.require.as_deref().unwrap_or(&REQUIRED_BY_DEFAULT);
    let (mut findings, mut vouched) = (Vec::new(), Vec::new());
    for (exhibit, receipt) in case.exhibits.iter().zip(&report.receipts) {
        let check = exhibit.check();
        let title = check
            .as_ref()
            .map_or(receipt.run_id.to_string(), ToString::to_string);
        let is_declared = policy.declared(check.as_ref()).is_some();
        // A receipt that the policy has no use for need only be intact.
        let counts = is_declared || case.is_single;
        for (name, indicator) in receipt.checks.each() {
            let is_required =
                required.contains(&name) || name == IndicatorName::Replay && request.replay;
            let code = match (indicator.state, name) {
                (Verified, _) => continue,
                (Mismatch, IndicatorName::Inputs) => moved,
                (Mismatch, IndicatorName::Replay) => FindingCode::ReplayDiffers,
                (Mismatch, _) => FindingCode::Corrupt,
                _ if is_required && (counts || policy.checks.is_empty()) => {
                    FindingCode::NotVerified
                }
                _ => continue,
            };
            findings.push((code, format!("{title}: {name}: {}", indicator.note)));
        }
        match exhibit.outcome() {
            _ if !counts => report
                .remarks
                .push(format!("{} does not declare {title}", policy.source)),
            Some(Outcome::Passed) if check.is_some_and(|name| case.flaky.contains(&name)) => {
                findings.push((
                    FindingCode::CheckFailed,
                    format!("{title} is flaky: it also failed on this content"),
                ));
            }
            Some(Outcome::Passed) => {}
            Some(other) => findings.push((
                FindingCode::CheckFailed,
                format!("{title} {}", other.words()),
            )),
            None => findings.push((
                FindingCode::NotVerified,
                format!("{title}: its outcome is unknown"),
            )),
        }
        let checks = &receipt.checks;
        vouched.extend(
            counts.then_some(checks.producer.state == Verified || checks.replay.state == Verified),
        );
    }
    for check in policy.checks.iter().filter(|_| !case.is_single) {
        if !case
            .exhibits
            .iter()
            .any(|exhibit| exhibit.check() == check.name)
        {
            findings.push((
                FindingCode::NoReceipt,
                format!("{} has no receipt", check.title()),
            ));
        }
    }
    if policy.checks.is_empty() && !case.is_single {
        let nothing = format!(
            "{} declares no check, so nothing says that the work was tested",
            policy.source
        );
        // A bundle still has its own content to be verified, unless more was asked for.
        match case.sealed.is_some() && request.require.is_none() && !request.replay {
            true => report.remarks.push(nothing),
            false => findings.push((FindingCode::NoReceipt, nothing)),
        }
    }
    findings
        .into_iter()
        .for_each(|(code, message)| report.find(code, message));
    report.findings.sort_by_key(|finding| finding.code);
    report.ok = report.findings.is_empty();
    report.authenticated = report.ok && !vouched.is_empty() && vouched.iter().all(|is| *is);
}
