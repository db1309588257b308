//! Getting a round ready: its plan, and the dossier that the models will be sent.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use belay_council::{Choices, Dossier, Earlier, File, Name, Plan, Request, RoundId, SubjectKind};
use belay_store::{Mark, Run};
use belay_worktree::{ChangeKind, Scope};
use serde::{Deserialize, Serialize};

use super::Round;
use super::change::{Imprint, OwnChange, path_text};
use crate::check::{Check, Definition, Moment};
use crate::config::{self, FILE_NAME, UserConfig};
use crate::encoding::Encoding;
use crate::evidence::InputsDocument;
use crate::text::one_line;
use crate::{Cause, Error, Result, Workspace};

const SUBJECT_LIMIT: usize = 4 << 20;
/// A model that cannot open files needs more of them than a person does.
const CONTEXT_LINES: usize = 12;
const PROMPTS_SHOWN: usize = 3;

#[derive(Debug, Clone)]
pub enum ReviewSubject {
    /// The run's change, or all since a revision.
    Change {
        base: Option<String>,
    },
    /// For either file, `-` is standard input.
    Diff(PathBuf),
    Document(PathBuf),
}

#[derive(Debug, Clone)]
pub struct NewReview {
    pub subject: ReviewSubject,
    pub flags: Choices,
    pub pack: Option<Name>,
    pub stage: Name,
}

/// A round that is ready to be held, or to be gone on with.
pub struct Prepared {
    pub(super) run: Run,
    pub(super) round: Round,
    pub(super) papers: Papers,
    pub(super) is_new: bool,
}

/// All that a round is held with, whatever has happened to the worktree or the settings since.
#[derive(Serialize, Deserialize)]
pub(super) struct Papers {
    pub plan: Plan,
    pub dossier: Dossier,
    pub exclude: Vec<String>,
    pub inputs: InputsDocument,
}

impl Prepared {
    pub fn plan(&self) -> &Plan {
        &self.papers.plan
    }

    pub fn dossier(&self) -> &Dossier {
        &self.papers.dossier
    }
}

/// A subject that has been read and redacted.
struct Material {
    kind: SubjectKind,
    name: String,
    files: Vec<File>,
    excluded: Vec<String>,
    imprint: Imprint,
}

impl Workspace {
    /// Takes a step if the worktree has none, and calls no model.
    pub fn prepare_review(&self, request: &NewReview) -> Result<Prepared> {
        self.require_config()?;
        let (given, base) = match &request.subject {
            ReviewSubject::Change { base } => (None, base.clone()),
            ReviewSubject::Diff(path) => (Some(self.read_subject(SubjectKind::Diff, path)?), None),
            ReviewSubject::Document(path) => {
                (Some(self.read_subject(SubjectKind::Document, path)?), None)
            }
        };
        let known = self.target_unless_idle()?;
        let goal = known
            .run()
            .map(|run| self.goal_for_review(run))
            .transpose()?
            .flatten();
        let plan = self.plan_review(request, goal.as_deref())?;

        let mut moment = self.moment(Cause::BeforeReview)?;
        self.require_on_branch(&moment.run, &moment.seen.head)?;
        let is_change = given.is_none();
        let material = match given {
            Some(material) => material,
            None => {
                let change =
                    self.own_change(&moment.run, &mut moment.seen.look, base.as_deref())?;
                self.read_change(&moment.run, &change)?
            }
        };
        let mut rounds = self.rounds(&moment.run)?;
        rounds.retain(|round| round.stage == request.stage && round.verdict().is_some());
        let number = rounds.len() as u32 + 1;
        let papers = Papers {
            inputs: self.review_inputs(&moment, &material)?,
            exclude: self.config.review.exclude.clone(),
            dossier: Dossier {
                earlier: self.earlier_findings(&rounds, &material)?,
                kind: material.kind,
                name: material.name.clone(),
                stage: request.stage.clone(),
                round: number,
                // A diff from elsewhere was not written towards this run's goal.
                goal: goal.filter(|_| material.kind != SubjectKind::Diff),
                checks: if is_change {
                    self.fresh_checks(&moment)?
                } else {
                    Vec::new()
                },
                files: material.files,
                excluded: material.excluded,
            },
            plan,
        };
        let round = Round {
            id: papers.plan.id.clone(),
            stage: request.stage.clone(),
            number,
            step: moment.step,
            at: papers.plan.created_at,
            kind: material.kind,
            name: material.name,
            base,
            imprint: material.imprint,
            papers: self
                .store()
                .put_blob(&mut &serde_json::to_vec(&papers)?[..])?
                .0,
            ending: None,
        };
        Ok(Prepared {
            run: moment.run,
            round,
            papers,
            is_new: true,
        })
    }

    pub fn reopen_review(&self, id: &RoundId) -> Result<Prepared> {
        self.require_config()?;
        let ((run, round), mut bytes) = (self.round(id)?, Vec::new());
        if !self.store().copy_blob(&round.papers, &mut bytes)? {
            return Err(
                belay_store::Error::Damaged(format!("the papers of review {id} are gone")).into(),
            );
        }
        Ok(Prepared {
            papers: serde_json::from_slice(&bytes)?,
            run,
            round,
            is_new: false,
        })
    }

    fn plan_review(&self, request: &NewReview, goal: Option<&str>) -> Result<Plan> {
        let (user, mut repository) = (UserConfig::load()?, self.config.library());
        let is_declared = |name: &&String| {
            repository.templates.contains_key(*name) || user.library().templates.contains_key(*name)
        };
        if let Some(name) = request
            .flags
            .template
            .as_ref()
            .filter(|name| !is_declared(name))
            && let Some(text) = config::read_text(&self.location.dir.join(name), name)?
        {
            repository.templates.insert(name.clone(), text);
        }
        let mut facts = BTreeMap::from([("stage", request.stage.to_string())]);
        facts.extend(goal.map(|goal| ("goal", goal.to_owned())));
        facts.extend(
            self.worktree
                .head()?
                .branch
                .map(|branch| ("branch", branch)),
        );
        let mut plan = Plan::new(&Request {
            flags: request.flags.clone(),
            pack: request.pack.clone(),
            roster: &user.roster(),
            repository: &repository,
            user: &user.library(),
            facts,
            ledger: &self.ledger()?,
            cache: config::cache_dir()
                .map(|dir| dir.join("catalogues"))
                .as_deref(),
        })?;
        plan.briefing = plan.briefing.map(|text| self.redact(&text)).transpose()?;
        Ok(plan)
    }

    fn goal_for_review(&self, run: &Run) -> Result<Option<String>> {
        let narrative = self.last_marked(run, Mark::Narrative)?;
        let mut asked = self.asked_since(run, narrative.as_ref(), None)?;
        // The first request began the work, and the latest ones outrank it.
        asked.drain(
            asked.len().min(1)
                ..asked
                    .len()
                    .saturating_sub(PROMPTS_SHOWN)
                    .max(asked.len().min(1)),
        );
        let goal = narrative
            .and_then(|step| step.checkpoint.soft)
            .map(|soft| one_line(&soft.goal, 4000));
        let asked = asked
            .iter()
            .map(|prompt| format!("The person asked: {}", one_line(&prompt.text, 2000)));
        let lines: Vec<_> = goal.into_iter().chain(asked).collect();
        (!lines.is_empty())
            .then(|| self.redact(&lines.join("\n")))
            .transpose()
    }

    fn fresh_checks(&self, moment: &Moment) -> Result<Vec<String>> {
        let content = (&moment.pinned, &moment.seen.look.snapshot);
        let states = self.states_of(&self.config.declared(), Some(&moment.run), content)?;
        let fresh = states
            .iter()
            .filter(|check| check.passes + check.failures > 0);
        fresh
            .map(|check| self.redact(&format!("{}: {}", check.name, check.summary)))
            .collect()
    }

    fn read_change(&self, run: &Run, change: &OwnChange) -> Result<Material> {
        let scope = Scope::new(&[], &self.config.review.exclude, &[]);
        // The file that says what is left out is never left out.
        let is_sent = |change: &belay_worktree::Change| {
            scope.includes(&change.path) || change.path.as_bytes() == FILE_NAME.as_bytes()
        };
        let (sent, excluded): (Vec<_>, Vec<_>) = change.changes.iter().cloned().partition(is_sent);
        if sent.is_empty() {
            let why = match excluded.is_empty() {
                true => "no file differs from the base",
                false => "`exclude` in [review] covers every changed file",
            };
            return Err(Error::NothingToReview(why.to_owned()));
        }
        let (redactor, mut files, mut size) = (self.redactor()?, Vec::new(), 0);
        self.each_own_patch(change, &sent, CONTEXT_LINES, |change, patch| {
            let text = patch.to_text();
            size += text.len();
            if size > SUBJECT_LIMIT {
                return Err(Error::ReviewTooLarge(format!(
                    "the change, as far as {},",
                    change.path
                )));
            }
            let mut file = File::of_patch(path_text(change), &text);
            file.unshown = patch
                .unshown()
                .filter(|_| change.kind() != ChangeKind::Deleted);
            file.redact(|text| redactor.lines(text));
            files.push(file);
            Ok(())
        })?;
        Ok(Material {
            kind: SubjectKind::Change,
            name: run.slug.to_string(),
            files: require_text(files)?,
            excluded: excluded.iter().map(path_text).collect(),
            imprint: self.imprint(change, None)?,
        })
    }

    fn read_subject(&self, kind: SubjectKind, path: &Path) -> Result<Material> {
        let (source, name): (Box<dyn Read>, _) = match path == Path::new("-") {
            true => (Box::new(std::io::stdin()), "standard input".to_owned()),
            false => {
                let file =
                    std::fs::File::open(self.location.dir.join(path)).map_err(Error::file(path))?;
                let inside = self
                    .repo_path(path)
                    .ok()
                    .flatten()
                    .map(|inside| inside.to_string());
                (
                    Box::new(file),
                    inside.unwrap_or_else(|| {
                        path.file_name()
                            .unwrap_or_default()
                            .to_string_lossy()
                            .into_owned()
                    }),
                )
            }
        };
        let mut bytes = Vec::new();
        source
            .take(SUBJECT_LIMIT as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(Error::file(path))?;
        if bytes.len() > SUBJECT_LIMIT {
            return Err(Error::ReviewTooLarge(name));
        }
        // A diff holds its files' bytes, in whatever encoding they have.
        let lossy = || {
            (!bytes.contains(&0)).then(|| {
                String::from_utf8_lossy(&bytes)
                    .trim_start_matches('\u{feff}')
                    .to_owned()
            })
        };
        let text = Encoding::decode(&bytes)
            .map(|(text, _)| text)
            .or_else(lossy);
        let text =
            text.ok_or_else(|| Error::usage(format!("{name} is not text"), "Save it as UTF-8."))?;
        if text.trim().is_empty() {
            return Err(Error::NothingToReview(format!("{name} is empty")));
        }
        let mut files = match kind {
            SubjectKind::Document => vec![File::document(name.clone(), &text)],
            _ => File::parse_diff(&text),
        };
        if files.is_empty() {
            let hint = "Write one with `git diff --no-color`, or have any text reviewed with --prompt-file.";
            return Err(Error::usage(format!("{name} is not a unified diff"), hint));
        }
        let (imprint, redactor) = (Imprint::of_texts(&files)?, self.redactor()?);
        files
            .iter_mut()
            .for_each(|file| file.redact(|text| redactor.lines(text)));
        Ok(Material {
            kind,
            name,
            files: require_text(files)?,
            excluded: Vec::new(),
            imprint,
        })
    }

    /// From the last round on this very content, so that asking again drops nothing; else from
    /// the last round on this subject.
    fn earlier_findings(&self, rounds: &[Round], material: &Material) -> Result<Vec<Earlier>> {
        let is_alike = |round: &&Round| round.kind == material.kind && round.name == material.name;
        let mut alike = rounds.iter().filter(is_alike);
        let same = alike
            .clone()
            .rfind(|round| round.imprint.differences(&material.imprint).is_empty());
        let Some(round) = same.or(alike.next_back()) else {
            return Ok(Vec::new());
        };
        let changed = round.imprint.differences(&material.imprint);
        let findings = self
            .manifest(&round.id)?
            .tally
            .unwrap_or_default()
            .findings
            .into_iter();
        let earlier = findings
            .filter(|finding| finding.is_open())
            .map(|finding| Earlier {
                round: round.number,
                has_changed: !changed.is_empty(),
                is_touched: finding
                    .raised
                    .path
                    .as_ref()
                    .is_none_or(|path| changed.contains(path) || !round.imprint.has(path)),
                finding,
            });
        Ok(earlier.collect())
    }

    fn review_inputs(&self, moment: &Moment, material: &Material) -> Result<InputsDocument> {
        let definition = Definition {
            run: "belay review".to_owned(),
            ..Definition::default()
        };
        let check = Check::new(None, definition, &self.config.reports());
        let mut inputs = self.inputs(&check, &moment.pinned)?;
        if material.kind != SubjectKind::Change {
            inputs.unpinned.push(format!(
                "it is a review of {}, not of the worktree",
                material.name
            ));
        }
        InputsDocument::new(self, &check, &moment.pinned, inputs)
    }
}

fn require_text(files: Vec<File>) -> Result<Vec<File>> {
    match files.iter().any(|file| file.unshown.is_none()) {
        true => Ok(files),
        false => Err(Error::NothingToReview(
            "no changed file is text that a model could read".to_owned(),
        )),
    }
}
