//! Makes a round's plan from the flags, the two configuration files and a template.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belay_council::{Library, Name, Plan, Record, Request, Roster};
use belay_history::config::{self, UserConfig};
use belay_history::redaction;
use belay_history::repo::Repo;
use belay_records::internal::text::list;

use crate::request::NewReview;
use crate::subject::ScreenedSubject;
use crate::{Error, Result, round, withhold};

pub(crate) struct Planner<'a> {
    repo: &'a Repo,
    review: &'a NewReview,
    roster: Roster,
    user: Library,
    /// The name and the text of the file that `--template` names.
    template_file: Option<(String, String)>,
    facts: BTreeMap<&'static str, String>,
    ledger: Vec<Record>,
    cache: Option<PathBuf>,
}

pub(crate) fn planner<'a>(
    repo: &'a Repo,
    review: &'a NewReview,
    goal: Option<&str>,
) -> Result<Planner<'a>> {
    let user = UserConfig::load()?;
    let libraries = [repo.config.library(), user.library()];
    let declared: Vec<_> = libraries
        .iter()
        .flat_map(|library| library.templates.keys())
        .collect();
    let template_file = match &review.flags.template {
        Some(name) if !declared.contains(&name) => {
            Some((name.clone(), read_template(repo, name, &declared)?))
        }
        _ => None,
    };
    let mut facts = BTreeMap::from([("stage", review.stage.to_string())]);
    facts.extend(goal.map(|goal| ("goal", goal.to_owned())));
    facts.extend(repo.worktree.head()?.branch.map(|name| ("branch", name)));
    let named = &repo.config.review;
    let mut own = user.library();
    // The user's default lenses and template would keep `belay review` from meeting `require`.
    if review.stage == Name::code()
        && named.require.is_some()
        && (named.models.is_some() || named.council.is_some())
    {
        (own.defaults.lenses, own.defaults.template) = (None, None);
    }
    Ok(Planner {
        repo,
        review,
        roster: user.roster(),
        user: own,
        template_file,
        facts,
        ledger: round::ledger(repo)?,
        cache: config::cache_dir().map(|dir| dir.join("catalogues")),
    })
}

fn read_template(repo: &Repo, name: &str, declared: &[&String]) -> Result<String> {
    let (cause, is_unknown) = match config::read_text(&repo.location.dir.join(name), name) {
        Ok(Some(text)) => return Ok(text),
        Ok(None) => (
            format!("there is no template called {name}, and no such file"),
            true,
        ),
        Err(error) => (error.to_string(), false),
    };
    let hint = if declared.is_empty() {
        "Give --template the path of a text file, or declare the name under [templates] in belay.toml.".to_owned()
    } else {
        format!(
            "Use one of {}, or give --template the path of a text file.",
            list(declared)
        )
    };
    Err(if is_unknown {
        Error::UnknownPreset { cause, hint }
    } else {
        Error::usage(cause, hint)
    })
}

impl Planner<'_> {
    pub fn plan(&self) -> Result<Plan> {
        let mut repository = self.repo.config.library();
        repository.templates.extend(self.template_file.clone());
        let mut plan = Plan::new(&self.request(&repository))?;
        if let Some(allowance) = self.review.allowance {
            plan.lower_ceiling(allowance);
        }
        Ok(plan)
    }

    /// Makes the briefing safe to send: redacted, and without instructions that `subject` adds.
    pub fn brief(&self, mut plan: Plan, subject: &ScreenedSubject) -> Result<Plan> {
        let repo = self.repo;
        let mut before = withhold::config_before(repo, subject)?.library();
        if let Some((name, text)) = self.template_file.clone() {
            let inside = repo.repo_path(Path::new(&name)).ok().flatten();
            let text = match inside.map(|path| path.to_string()) {
                Some(path) if subject.fingerprint.has(&path) => {
                    withhold::text_before(repo, subject, &path)?
                }
                _ => text,
            };
            before.templates.insert(name, text);
        }
        plan.brief_as(&self.request(&before));
        for text in [&mut plan.briefing, &mut plan.proposed_briefing]
            .into_iter()
            .flatten()
        {
            *text = redaction::redact(repo, text)?;
        }
        Ok(plan)
    }

    fn request<'a>(&'a self, repository: &'a Library) -> Request<'a> {
        Request {
            flags: self.review.flags.clone(),
            pack: self.review.pack.clone(),
            roster: &self.roster,
            repository,
            user: &self.user,
            facts: self.facts.clone(),
            ledger: &self.ledger,
            cache: self.cache.as_deref(),
        }
    }
}
