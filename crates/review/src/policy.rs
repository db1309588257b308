//! The reviews that one `belay.toml` requires: the council's, and those of its binding roles.

use belay_agents::HeadlessAgent;
use belay_council::{Name, Panel, RequiredPanel};
use belay_documents::source::Source;
use belay_history::committed_text;
use belay_history::config::drive::RoleSettings;
use belay_history::config::{Config, FILE_NAME};
use belay_history::repo::Repo;
use belay_records::internal::control::{self, Intent, Role, RoleName};
use belay_records::{DocumentKind, Verdict};
use belay_worktree::{RepoPath, Scope};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::record::ReviewRecord;

/// What to call a file in messages, and its text if it exists.
type NamedText = (String, Option<String>);

/// The reviews that one version of `belay.toml` requires.
pub struct ReviewPolicy {
    /// Where the policy was read from, for messages.
    pub source: String,
    pub council: Option<CouncilRequirement>,
    pub roles: Vec<BindingRole>,
}

/// The council review that `require` under `[review]` asks for.
pub struct CouncilRequirement {
    /// The worst verdict with which a run may close.
    pub worst: Verdict,
    /// The acceptable panels. There can be two, since `belay drive` may seat the council from a
    /// pack.
    panels: Vec<RequiredPanel>,
}

/// A role other than the council that must pass every change in its scope.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BindingRole {
    pub name: RoleName,
    scope: control::Scope,
}

impl ReviewPolicy {
    /// Reads a policy. `read` gives `belay.toml` and the roles' manifests, all from one commit.
    pub fn read(read: impl Fn(&str) -> Result<NamedText>) -> Result<Self> {
        let (source, text) = read(FILE_NAME)?;
        let config = Config::parse(&source, &text.unwrap_or_default())?;
        Self::of(source, &config, read)
    }

    /// Reads the policy that is in force in the worktree of `repo`.
    pub fn of_worktree(repo: &Repo) -> Result<Self> {
        let read = |name: &str| Ok(committed_text::text_at(repo, None, name)?);
        Self::of(FILE_NAME.to_owned(), &repo.config, read)
    }

    fn of(
        source: String,
        config: &Config,
        read: impl Fn(&str) -> Result<NamedText>,
    ) -> Result<Self> {
        let mut roles = Vec::new();
        for (name, settings) in &config.roles {
            let scope = binding_scope(name, settings, &read)?;
            roles.extend(scope.map(|scope| BindingRole {
                name: name.clone(),
                scope,
            }));
        }
        Ok(Self {
            source,
            council: CouncilRequirement::of(config),
            roles,
        })
    }

    /// Why the council's rounds among `reviews` do not meet `require`, if they do not.
    pub fn unmet_by_council(&self, reviews: &[ReviewRecord]) -> Option<String> {
        let required = self.council.as_ref()?;
        let fresh = Vec::from_iter(reviews.iter().filter(|it| it.fresh && it.is_councils()));
        let found = match required.decisive(&fresh) {
            None => "none".to_owned(),
            Some((round, Some(why))) => format!("a {} that does not count: {why}", round.verdict),
            Some((round, None)) if round.verdict > required.worst => round.verdict.to_string(),
            Some(_) => return None,
        };
        Some(format!(
            "{} requires a review with {}, and the change has {found}",
            self.source, required.worst
        ))
    }

    /// Why `role` has not passed the change, if it has not.
    pub fn unmet_by_role(&self, role: &BindingRole, reviews: &[ReviewRecord]) -> Option<String> {
        let is_its = |review: &&ReviewRecord| review.role.as_ref() == Some(&role.name);
        let why = match reviews.iter().rfind(is_its) {
            Some(review) if review.fresh => review.objection()?,
            Some(review) => format!("its {} was on other content", review.verdict),
            None => "it has given none".to_owned(),
        };
        Some(format!(
            "{} requires the review of {}, and {why}",
            self.source, role.name
        ))
    }
}

impl CouncilRequirement {
    /// The requirement in `config`, if it sets `require`.
    pub fn of(config: &Config) -> Option<Self> {
        let worst = config.review.require?;
        let library = config.library();
        let role = config.roles.get(&RoleName::council());
        let pack = role.and_then(|role| role.pack.as_ref());
        let packs = [None].into_iter().chain(pack.map(Some));
        Some(Self {
            worst,
            panels: Vec::from_iter(packs.map(|pack| RequiredPanel::new(&library, pack))),
        })
    }

    /// How `panel` differs from the one that the repository names, if it does.
    pub fn shortfall(&self, panel: &Panel) -> Option<String> {
        let each = self.panels.iter().map(|required| required.shortfall(panel));
        each.collect::<Option<Vec<_>>>()?.into_iter().next()
    }

    /// Picks the deciding round among `rounds` on one change, with the reason if its verdict does
    /// not count. A panel other than the named one can stop a change, but cannot pass it.
    pub fn decisive<'a>(
        &self,
        rounds: &[&'a ReviewRecord],
    ) -> Option<(&'a ReviewRecord, Option<String>)> {
        let shortfall = |round: &ReviewRecord| self.shortfall(round.panel.as_ref()?);
        let last = *rounds.last()?;
        if last.verdict > self.worst {
            return Some((last, None));
        }
        let named = rounds.iter().rfind(|round| shortfall(round).is_none());
        Some(named.map_or_else(|| (last, shortfall(last)), |round| (*round, None)))
    }
}

impl BindingRole {
    /// Whether this role must review a change to `paths`.
    pub fn has_in_scope(&self, paths: &[RepoPath]) -> bool {
        is_in_scope(&self.scope, paths)
    }
}

/// Whether a role with this scope reviews a change to `paths`.
pub fn is_in_scope(scope: &control::Scope, paths: &[RepoPath]) -> bool {
    let patterns = |paths: &[control::Path]| Vec::from_iter(paths.iter().map(ToString::to_string));
    let globs = Scope::new(&patterns(&scope.paths), &patterns(&scope.exclude), &[]);
    scope.always || paths.iter().any(|path| globs.includes(path))
}

/// The stage that the reviews of `role` count as.
pub fn stage_of_role(role: &RoleName) -> Name {
    if *role == RoleName::council() {
        return Name::code();
    }
    let own = format!("role-{role:.59}").parse::<Name>();
    own.unwrap_or_else(|_| Name::code())
}

/// Whether `panel` is the one that `config` names for `stage`. True if it names none.
pub(crate) fn is_named_panel(config: &Config, stage: &Name, panel: &Panel) -> bool {
    let shortfall = if *stage == Name::code() {
        CouncilRequirement::of(config).and_then(|required| required.shortfall(panel))
    } else {
        let mut roles = config.roles.iter();
        let role = roles.find(|(name, _)| stage_of_role(name) == *stage);
        role.and_then(|(_, role)| {
            RequiredPanel::new(&config.library(), role.pack.as_ref()).shortfall(panel)
        })
    };
    shortfall.is_none()
}

/// The scope that a role must review. `None` for an author, an advisor, a shadow and the council.
fn binding_scope(
    name: &RoleName,
    settings: &RoleSettings,
    read: impl Fn(&str) -> Result<NamedText>,
) -> Result<Option<control::Scope>> {
    let is_agent = settings.agent.is_some() || name.as_str().parse::<HeadlessAgent>().is_ok();
    if is_agent || *name == RoleName::council() {
        return Ok(None);
    }
    let Some(place) = &settings.manifest else {
        return Ok(settings.command.is_empty().then(control::Scope::default));
    };
    let (label, text) = read(&place.to_string())?;
    let text = text.ok_or_else(|| {
        belay_history::Error::Config(format!("[roles.{name}]: there is no {label}"))
    })?;
    let manifest: Role = Source::of_text(label, text)
        .only(DocumentKind::Role)
        .map_err(|error| belay_history::Error::Config(error.to_string()))?;
    let binds = manifest.kind.is_binding() && manifest.intent(Intent::ReviewChange).is_some();
    Ok(binds.then_some(manifest.lens.scope))
}
