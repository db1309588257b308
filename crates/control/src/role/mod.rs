//! Loading roles. A role does jobs: it has a manifest of what it may do, and a way to start it.

pub(crate) mod council;
pub(crate) mod program;
pub(crate) mod prompt;

use std::collections::BTreeMap;

use belay_agents::HeadlessAgent;
use belay_council::Name;
use belay_history::base_config::{self, BaseConfig};
use belay_history::config::checks::RelativePath;
use belay_history::config::drive::RoleSettings;
use belay_history::repo::Repo;
use belay_records::DocumentKind;
use belay_records::internal::control as kinds;
use belay_records::internal::control::{
    Category, Effect, Fault, Ignored, Intent, IntentSpec, Lens, Permit, RoleKind, RoleName, Tier,
    Token,
};
use belay_review::policy;
use belay_worktree::RepoPath;

use self::prompt::PublicText;
use crate::settings::read_table;
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub(crate) struct Role {
    pub manifest: kinds::Role,
    /// The manifest's path, or `None` for a built-in manifest.
    pub file: Option<RelativePath>,
    pub backend: RoleBackend,
}

#[derive(Debug, Clone)]
pub(crate) enum RoleBackend {
    Program(Program),
    Council { pack: Option<Name> },
}

#[derive(Debug, Clone)]
pub(crate) struct Program {
    /// The agent whose command line it takes. With `None`, it reads `task/1` and writes `result/1`.
    pub agent: Option<HeadlessAgent>,
    pub name: String,
    pub first_args: Vec<String>,
    pub last_args: Vec<String>,
}

/// What a role returned from one job.
pub(crate) struct RoleOutput {
    pub effects: std::result::Result<Vec<Effect>, Fault>,
    pub cost_usd: Option<f64>,
    /// The role's final message, or why it failed.
    pub detail: String,
    pub public: PublicText,
}

impl RoleOutput {
    pub fn fault(fault: Fault, detail: impl Into<String>) -> Self {
        Self {
            effects: Err(fault),
            cost_usd: None,
            detail: detail.into(),
            public: PublicText::default(),
        }
    }

    pub fn effects(effects: Vec<Effect>, detail: String) -> Self {
        Self {
            effects: Ok(effects),
            cost_usd: None,
            detail,
            public: PublicText::default(),
        }
    }
}

impl Role {
    pub fn name(&self) -> &RoleName {
        &self.manifest.name
    }

    pub fn is_author(&self) -> bool {
        self.manifest.kind == RoleKind::Author
    }

    pub fn permits(&self, intent: Intent) -> &[Permit] {
        self.manifest
            .intent(intent)
            .map_or(&[], |spec| &spec.permitted_effects)
    }

    /// Whether it settles the contested findings in `category`.
    pub fn adjudicates(&self, category: Category) -> bool {
        self.manifest.kind.is_binding()
            && self.manifest.owns.contains(&category)
            && self
                .permits(Intent::AdjudicateFindings)
                .contains(&Permit::SubmitReview)
    }

    /// Whether it reviews a change to `paths`.
    pub fn has_in_scope(&self, paths: &[RepoPath]) -> bool {
        self.manifest.intent(Intent::ReviewChange).is_some()
            && policy::is_in_scope(&self.manifest.lens.scope, paths)
    }

    /// The path of the eval cases for `intent`, from the repository's root.
    pub fn cases_file(&self, intent: &IntentSpec) -> Option<String> {
        let manifest = self.file.as_ref()?.to_string();
        let folder = manifest.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let place = format!("{folder}/{}/cases.toml", intent.evals.as_ref()?);
        Some(
            place
                .parse::<RelativePath>()
                .map_or(place, |place| place.to_string()),
        )
    }
}

/// Loads the built-in roles, the repository's, and the user's own authors.
pub(crate) fn load_roles(
    repo: &Repo,
    base: &BaseConfig,
    own: BTreeMap<RoleName, RoleSettings>,
) -> Result<Vec<Role>> {
    let built_in = HeadlessAgent::ALL
        .map(|agent| RoleName::from(agent.profile().agent))
        .into_iter()
        .chain([RoleName::council()]);
    let mut tables: BTreeMap<_, _> = built_in
        .map(|name| (name, RoleSettings::default()))
        .collect();
    tables.extend(base.roles().clone());
    let mut roles = Vec::new();
    for (name, table) in tables {
        let refuse = |rule: &str| {
            Error::settings(
                format!("{}: [roles.{name}]: {rule}", base.label()),
                "Correct the table.",
            )
        };
        let manifest = table
            .manifest
            .as_ref()
            .map(|place| read_table(repo, base, place, DocumentKind::Role));
        let role = assemble(&name, table, manifest.transpose()?).map_err(refuse)?;
        if let Some(rule) = broken_reference(repo, base, &role, &roles)? {
            return Err(refuse(&rule));
        }
        roles.push(role);
    }
    for (name, table) in own {
        let refuse = |rule: &str| {
            belay_history::Error::Config(format!("your config.toml: [roles.{name}]: {rule}"))
        };
        let shared = roles
            .iter()
            .position(|role| *role.name() == name)
            .map(|position| roles.remove(position));
        let is_program = table.manifest.is_none() && table.pack.is_none();
        let role = assemble(
            &name,
            table,
            shared.as_ref().map(|role| role.manifest.clone()),
        )
        .map_err(refuse)?;
        if !is_program || !role.is_author() {
            return Err(
                refuse("a role of your own is an author, with no `manifest` or `pack`").into(),
            );
        }
        roles.push(Role {
            file: shared.and_then(|role| role.file),
            ..role
        });
    }
    Ok(roles)
}

/// What the role's manifest names that does not exist, or that one of the `others` has already.
fn broken_reference(
    repo: &Repo,
    base: &BaseConfig,
    role: &Role,
    others: &[Role],
) -> Result<Option<String>> {
    for category in &role.manifest.owns {
        if let Some(other) = others
            .iter()
            .find(|other| other.manifest.owns.contains(category))
        {
            return Ok(Some(format!(
                "a category has one owner, and {} owns {category} too",
                other.name()
            )));
        }
    }
    for intent in &role.manifest.intents {
        let class = &intent.budget_class;
        if !base.drive().budgets.contains_key(class) && class.as_str().parse::<RoleKind>().is_err()
        {
            return Ok(Some(format!(
                "its budget class {class} is not in [drive.budgets]"
            )));
        }
        if let Some(path) = role.cases_file(intent)
            && let (label, None) = base_config::base_text(repo, base, &path)?
        {
            return Ok(Some(format!(
                "its manifest names an eval set, and there is no {label}"
            )));
        }
    }
    Ok(None)
}

fn assemble(
    name: &RoleName,
    table: RoleSettings,
    manifest: Option<kinds::Role>,
) -> std::result::Result<Role, &'static str> {
    let RoleSettings {
        agent,
        args,
        command,
        pack,
        manifest: file,
    } = table;
    let agent = agent.or(name.as_str().parse().ok());
    let program = command
        .split_first()
        .map(|(name, first)| (name.clone(), first.to_vec()));
    let backend =
        match program.or(agent.map(|agent| (agent.profile().program.to_owned(), Vec::new()))) {
            Some(_) if pack.is_some() => {
                return Err("`pack` is for a council, which has no `agent` or `command`");
            }
            Some((name, first_args)) => RoleBackend::Program(Program {
                agent,
                name,
                first_args,
                last_args: args,
            }),
            None if !args.is_empty() => return Err("`args` needs an `agent` or a `command`"),
            None => RoleBackend::Council { pack },
        };
    let is_council = matches!(backend, RoleBackend::Council { .. });
    let manifest = manifest.unwrap_or_else(|| built_in_manifest(name, is_council));
    let is_author = manifest.kind == RoleKind::Author;
    if manifest.name != *name {
        Err("its manifest has another `name`")
    } else if is_author && is_council {
        Err("an author needs an `agent` or a `command`")
    } else if !is_author && agent.is_some() {
        Err("an agent reviews as a seat of a council; give `pack` instead")
    } else if *name == RoleName::council() && !(is_council && manifest.kind.is_binding()) {
        Err("the council is a reviewer, and has no `command`")
    } else {
        Ok(Role {
            manifest,
            file,
            backend,
        })
    }
}

fn built_in_manifest(name: &RoleName, is_council: bool) -> kinds::Role {
    let (kind, intents, effects): (_, &[_], _) = if is_council {
        (
            RoleKind::Reviewer,
            &[Intent::ReviewChange],
            vec![Permit::SubmitReview],
        )
    } else {
        (
            RoleKind::Author,
            &[
                Intent::Implement,
                Intent::FixChecks,
                Intent::FixFindings,
                Intent::ResolveConflicts,
                Intent::Revise,
            ],
            vec![Permit::Commit, Permit::Comment],
        )
    };
    let spec = |&name: &Intent| IntentSpec {
        name,
        tier: Tier::Standard,
        permitted_effects: effects.clone(),
        budget_class: Token::from_text(kind.as_str()),
        evals: None,
    };
    kinds::Role {
        schema: Ignored,
        name: name.clone(),
        kind,
        owns: Vec::new(),
        shadows: Vec::new(),
        lens: Lens::default(),
        intents: intents.iter().map(spec).collect(),
    }
}
