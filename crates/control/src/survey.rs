//! One pass: read every open item, have the kernel decide, and make the feed of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use belay_history::base_config;
use belay_history::overview::{self, OpenRun};
use belay_history::repo::Repo;
use belay_kernel::{Bounds, decide_all, view_items, view_meta};
use belay_records::Slug;
use belay_records::internal::control::{
    Context, Decision, Ending, Item, JobRecord, JobStatus, Judged, Pass, PassId, Read, ReadKind,
    Release, Tag, Time, Token, ViewItems, ViewMeta,
};
use belay_store::Run;
use belay_worktree::Scan;

use crate::forge::{ForgeCache, Link, Problem};
use crate::history::{ItemHistory, JobReport, submissions};
use crate::item::{claim_name, present, random};
use crate::pause::is_paused;
use crate::settings::Settings;
use crate::team::TeamWorker;
use crate::undecided::{ItemDetails, UndecidedItem};
use crate::{Explain, ItemName, Result, Row};

/// How long every item waits after a provider has said that it is busy.
const REST: Duration = Duration::from_secs(60);

pub struct Controller {
    pub(crate) repo: Repo,
    pub(crate) settings: Arc<Settings>,
    pub(crate) link: Option<Link>,
    pub(crate) memory: ForgeCache,
    pub(crate) team_worker: Option<TeamWorker>,
    repo_name: Token,
}

pub struct Survey {
    pub pass: Pass,
    pub meta: ViewMeta,
    /// What needs a person comes first.
    pub rows: Vec<Row>,
    pub bounds: Bounds,
    /// Why the forge's lists could not be read whole.
    pub problem: Option<Problem>,
    /// Runs for items that the forge no longer has Belay serve.
    pub(crate) abandoned: Vec<Run>,
}

impl Survey {
    pub fn view(&self) -> ViewItems {
        let items = self.rows.iter().map(|row| row.view.clone()).collect();
        ViewItems {
            schema: Tag,
            pass: self.pass.pass.clone(),
            release: self.pass.release.clone(),
            items,
            gap: self.problem.as_ref().map(|problem| problem.gap),
        }
    }
}

impl Controller {
    pub fn new(mut repo: Repo, explain: Explain) -> Result<Self> {
        let settings = Arc::new(Settings::load(&repo, explain)?);
        base_config::adopt(&mut repo, &settings.base, &[]);
        let repo_name = Token::from_text(
            &repo
                .main_root()
                .file_name()
                .unwrap_or_default()
                .to_string_lossy(),
        );
        Ok(Self {
            repo,
            settings,
            link: None,
            memory: ForgeCache::default(),
            team_worker: None,
            repo_name,
        })
    }

    /// One pass over every open item, or over `only` those. It writes nothing.
    pub fn survey(&self, only: &[ItemName]) -> Result<Survey> {
        self.pass(only, None)
    }

    /// For a caller that has just looked at this worktree, and has no use for other items.
    pub fn row(&self, slug: &Slug, scan: Option<Scan>) -> Result<(Row, Bounds)> {
        let reading = self.reading(overview::run_called(&self.repo, slug)?)?;
        let context = self.context(std::slice::from_ref(&reading), None);
        let survey = self.decide(vec![reading], context, scan, vec![read_now(ReadKind::Runs)])?;
        let row = survey
            .rows
            .into_iter()
            .next()
            .ok_or_else(|| belay_history::Error::UnknownRun(slug.clone()))?;
        Ok((row, survey.bounds))
    }

    /// `since` is when the controller started, if this pass is to be acted on.
    pub(crate) fn pass(&self, only: &[ItemName], since: Option<Time>) -> Result<Survey> {
        let (mut reads, open) = (
            vec![read_now(ReadKind::Runs)],
            overview::open_runs(&self.repo)?,
        );
        let mut readings = open
            .into_iter()
            .map(|open| self.reading(open))
            .collect::<Result<Vec<_>>>()?;
        // What waits for a person or a controller must not drop out of sight.
        readings.retain(|reading| {
            reading.open.as_ref().is_some_and(|open| !open.is_idle)
                || reading.history.is_task()
                || reading.history.author.is_some()
                || reading.history.is_held
        });
        let (problem, abandoned) =
            self.join_forge(&mut readings, &mut reads, only, since.is_some())?;
        let context = self.context(&readings, since);
        readings
            .retain(|reading| only.is_empty() || only.iter().any(|name| reading.is_called(name)));
        readings.retain(|reading| {
            self.team_worker
                .as_ref()
                .is_none_or(|team_worker| team_worker.covers(reading))
        });
        for name in only {
            if let ItemName::Run(slug) = name
                && !readings.iter().any(|reading| reading.is_called(name))
            {
                readings.push(self.reading(overview::run_called(&self.repo, slug)?)?);
            }
        }
        Ok(Survey {
            problem,
            abandoned,
            ..self.decide(readings, context, None, reads)?
        })
    }

    /// By a job's id, or the start of it.
    pub fn report(&self, id: &str) -> Result<Option<JobReport>> {
        for run in self.repo.store().runs()? {
            let is_it = |record: &JobRecord| record.run.as_str().starts_with(id);
            let (history, is_claimed) = self.claimed_history(&run)?;
            let item = history.origin().cloned().unwrap_or_else(|| self.item(&run));
            let records = history.records(&item, is_claimed).into_iter();
            if let Some((record, past)) =
                records.zip(history.runs).find(|(record, _)| is_it(record))
            {
                let mut results = submissions(&self.repo, &run)?
                    .into_iter()
                    .map(|submission| submission.result);
                let (outcome, applied) = past.end.map(|end| (end.outcome, end.applied)).unzip();
                let result = results.find(|result| result.run == record.run);
                return Ok(Some(JobReport {
                    record,
                    result,
                    applied: applied.flatten(),
                    outcome,
                    detail: past.detail,
                }));
            }
        }
        Ok(None)
    }

    fn item(&self, run: &Run) -> Item {
        Item::Run {
            repo: self.repo_name.clone(),
            slug: run.slug.clone(),
        }
    }

    /// Work that has not ended is under way if its claim is held, and else was interrupted.
    fn claimed_history(&self, run: &Run) -> Result<(ItemHistory, bool)> {
        let history = ItemHistory::of(&self.repo, run)?;
        let is_unfinished = history.is_unfinished;
        match is_unfinished && !self.repo.store().is_locked(&claim_name(run)) {
            // It may have ended since it was read.
            true => Ok((ItemHistory::of(&self.repo, run)?, false)),
            false => Ok((history, is_unfinished)),
        }
    }

    pub(crate) fn reading(&self, open: OpenRun) -> Result<UndecidedItem> {
        let (history, is_claimed) = self.claimed_history(&open.run)?;
        let item = history
            .origin()
            .cloned()
            .unwrap_or_else(|| self.item(&open.run));
        Ok(UndecidedItem {
            open: Some(open),
            history,
            is_claimed,
            ..UndecidedItem::of(item)
        })
    }

    fn context(&self, readings: &[UndecidedItem], passes_since: Option<Time>) -> Context {
        let records = || readings.iter().flat_map(UndecidedItem::records);
        let limited = records()
            .filter(|run| run.outcome == Some(Ending::Capacity))
            .filter_map(|run| run.ended_at);
        Context {
            paused: is_paused(&self.repo),
            active_runs: records()
                .filter(|run| run.status == JobStatus::Running)
                .count() as u32,
            model_deferred_until: limited.max().map(|at| at.after(REST)),
            passes_since,
            max_cost_usd: self.settings.own.max_cost.map(f64::from),
        }
    }

    fn decide(
        &self,
        readings: Vec<UndecidedItem>,
        context: Context,
        mut scan: Option<Scan>,
        mut reads: Vec<Read>,
    ) -> Result<Survey> {
        let mut sites = BTreeMap::new();
        reads.push(read_now(ReadKind::Facts));
        let mut looked: Vec<_> = readings
            .iter()
            .map(|reading| self.look_at(reading, &mut sites, &mut scan))
            .collect();
        let (now, config) = (present(), &self.settings.kernel);
        let of_items = looked
            .iter_mut()
            .flat_map(|looked| &mut looked.facts.forge)
            .flat_map(|forge| &mut forge.reads);
        of_items
            .chain(&mut reads)
            .for_each(|read| read.age = now.since(read.date).as_secs());
        let runs: Vec<_> = readings.iter().flat_map(UndecidedItem::records).collect();
        let decisions = decide_all(
            looked.iter().map(|looked| &looked.facts),
            &runs,
            &context,
            config,
            now,
        );
        let judged = |(looked, decision): (&ItemDetails, &Decision)| Judged {
            facts: looked.facts.clone(),
            decision: decision.clone(),
            run: None,
        };
        let pass = Pass {
            schema: Tag,
            pass: PassId::from(random()),
            release: Release::own(),
            now,
            config: self.settings.reference()?,
            context,
            runs,
            reads,
            items: looked.iter().zip(&decisions).map(judged).collect(),
        };
        let parts = readings.into_iter().zip(looked).zip(decisions);
        let mut parts: BTreeMap<_, _> = parts
            .map(|((reading, looked), decision)| {
                (decision.item.clone(), (reading, looked, decision))
            })
            .collect();
        let views = view_items(&pass, &self.settings.feed).items.into_iter();
        let rows = views.filter_map(|view| {
            parts
                .remove(&view.item)
                .map(|parts| self.row_of(view, parts))
        });
        Ok(Survey {
            rows: rows.collect::<Result<_>>()?,
            meta: view_meta(&pass),
            bounds: config.bounds,
            pass,
            problem: None,
            abandoned: Vec::new(),
        })
    }
}

fn read_now(read: ReadKind) -> Read {
    Read {
        read,
        date: present(),
        age: 0,
        gap: None,
    }
}
