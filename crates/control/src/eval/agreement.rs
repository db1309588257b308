//! How often a shadow has agreed with the role that it shadows, on the changes that both reviewed.

use std::collections::BTreeMap;

use belay_records::Verdict;
use belay_records::internal::control::{Effect, Intent, RoleKind, RoleName, Severity};
use serde::Serialize;

use crate::history::{ItemHistory, submissions};
use crate::role::Role;
use crate::{Controller, Result};

/// How a shadow's reviews compare with those of one other role.
#[derive(Debug, Clone, Serialize)]
pub struct Agreement {
    pub with: RoleName,
    /// How many changes both have reviewed.
    pub compared: u32,
    /// How many of those both would stop, or both would let through.
    pub agreed: u32,
}

/// The agreement of `role` with the owner of each category that it shadows. The council stands in
/// where there is none. It is empty unless `role` is a shadow.
pub(super) fn of(controller: &Controller, role: &Role) -> Result<Vec<Agreement>> {
    if role.manifest.kind != RoleKind::Shadow {
        return Ok(Vec::new());
    }
    let categories = &role.manifest.shadows;
    let mut owners = Vec::from_iter(
        controller
            .settings
            .roles
            .iter()
            .filter(|other| {
                other
                    .manifest
                    .owns
                    .iter()
                    .any(|owned| categories.contains(owned))
            })
            .map(|owner| owner.name().clone()),
    );
    if owners.is_empty() {
        owners.push(RoleName::council());
    }
    let would_stop = |effect: &Effect| match effect {
        Effect::SubmitReview {
            verdict, findings, ..
        } => {
            let mut grave = findings
                .iter()
                .filter(|finding| finding.severity <= Severity::Major)
                .peekable();
            Some(if categories.is_empty() || grave.peek().is_none() {
                *verdict == Verdict::Fail || grave.next().is_some()
            } else {
                grave.any(|finding| categories.contains(&finding.category))
            })
        }
        _ => None,
    };
    // Whether a role would stop a change, by its latest review of that change.
    let mut stops = BTreeMap::new();
    for run in controller.repo.store().runs()? {
        let history = ItemHistory::of(&controller.repo, &run)?;
        for submission in submissions(&controller.repo, &run)? {
            let mut starts = history.jobs.iter().map(|job| &job.start);
            if let Some(start) = starts.find(|start| {
                start.run == submission.result.run && start.intent == Intent::ReviewChange
            }) && let Some(stops_it) = submission.result.effects.iter().find_map(would_stop)
            {
                stops.insert((start.role.clone(), start.content_id.clone()), stops_it);
            }
        }
    }
    let compare = |with: RoleName| {
        let own = stops.iter().filter(|((by, _), _)| by == role.name());
        let is_same = Vec::from_iter(own.filter_map(|((_, change), own)| {
            Some(stops.get(&(with.clone(), change.clone()))? == own)
        }));
        Agreement {
            compared: is_same.len() as u32,
            agreed: is_same.iter().filter(|is| **is).count() as u32,
            with,
        }
    };
    Ok(owners.into_iter().map(compare).collect())
}
