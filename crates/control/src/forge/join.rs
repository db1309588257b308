//! Pairing a forge's items with local runs, so that each piece of work is one row.

use belay_forge::Since;
use belay_history::{overview, redaction};
use belay_records::internal::control::{Choice, Read, RoleName};
use belay_store::Run;
use belay_worktree::{Ancestry, GitId};

use super::goal::goal_of;
use super::ledger::Event;
use super::read::{ForgeReader, OpenItems};
use super::remote::ForgeItem;
use super::{Link, Problem, worktree};
use crate::history::{Entry, ItemHistory, TaskTerms};
use crate::item::present;
use crate::undecided::UndecidedItem;
use crate::{Controller, Error, ItemName, Result};

impl Controller {
    /// From here on, passes include the forge's items, if the repository has one.
    pub fn with_forge(mut self) -> Result<Self> {
        self.link = Link::find(&self.repo)?;
        Ok(self)
    }

    pub fn link(&self) -> Option<&Link> {
        self.link.as_ref()
    }

    pub(super) fn reader(&self) -> Result<ForgeReader<'_>> {
        Ok(ForgeReader {
            link: self.link.as_ref().ok_or(Error::NoForge)?,
            settings: self.settings.base.forge(),
            default_branch: self.repo.worktree().default_branch(),
        })
    }

    /// Returns why the forge's lists are not whole, and the runs of items that are no longer served.
    pub(crate) fn join_forge(
        &self,
        readings: &mut Vec<UndecidedItem>,
        reads: &mut Vec<Read>,
        only: &[ItemName],
        is_driving: bool,
    ) -> Result<(Option<Problem>, Vec<Run>)> {
        let is_number = |name: &ItemName| matches!(name, ItemName::Number(_));
        if self.link.is_none() && !only.iter().any(is_number) {
            return Ok((None, Vec::new()));
        }
        let (reader, ages) = (self.reader()?, self.memory.ages());
        let OpenItems {
            mut remotes,
            reads: lists,
            problem,
        } = reader.board(ages.lists());
        reads.extend(lists);
        let is_named = |remote: &ForgeItem| {
            only.iter().any(|name| match name {
                ItemName::Number(number) => remote.is_numbered(*number),
                ItemName::Run(slug) => {
                    let mut named = readings.iter().filter(|reading| reading.is_called(name));
                    *slug == remote.slug()
                        || named.any(|reading| {
                            reading
                                .run()
                                .is_some_and(|run| run.branch == Some(remote.branch()))
                        })
                }
            })
        };
        remotes.retain(|remote| only.is_empty() || is_named(remote));
        // `drive` does nothing for other people's pull requests, and a job has few requests to spend.
        let is_wanted = |remote: &ForgeItem| {
            let mut runs = readings.iter().filter_map(UndecidedItem::run);
            !is_driving || runs.any(|run| run.branch == Some(remote.branch()))
        };
        reader.fill_all(&mut remotes, is_wanted, &|remote: &ForgeItem| -> Since {
            ages.of(remote)
        });

        let mut joined = Vec::new();
        for mut remote in remotes {
            let served = remote
                .is_served
                .then(|| self.served_reading(reader.link, &remote, readings))
                .transpose()?
                .flatten();
            if let Some(own) = self.own_reading(&remote, readings)? {
                own.remote = Some(remote);
                continue;
            }
            let item = remote.name(reader.link.name());
            let mut reading = UndecidedItem {
                item: item.clone(),
                ..served.unwrap_or_else(|| UndecidedItem::of(item))
            };
            if remote.is_served && remote.problem.is_none() {
                self.add_news(reader.link, &remote, &mut reading)?;
            }
            remote.problem = remote
                .problem
                .take()
                .or_else(|| self.memory.refusal(&remote));
            joined.push(UndecidedItem {
                remote: Some(remote),
                ..reading
            });
        }
        let is_whole = problem.is_none() && only.is_empty();
        let is_abandoned = |reading: &UndecidedItem| is_whole && reading.history.origin().is_some();
        let abandoned = readings
            .iter()
            .filter(|reading| is_abandoned(reading))
            .filter_map(UndecidedItem::run)
            .cloned()
            .collect();
        readings.retain(|reading| !is_abandoned(reading) || reading.is_claimed);
        readings.extend(joined);
        Ok((problem, abandoned))
    }

    /// Takes it out of `readings`, which lack it once it is sealed.
    fn served_reading(
        &self,
        link: &Link,
        remote: &ForgeItem,
        readings: &mut Vec<UndecidedItem>,
    ) -> Result<Option<UndecidedItem>> {
        let slug = remote.slug();
        if self.repo.store().run_named(&slug)?.is_none() {
            return Ok(None);
        }
        let reading = self.reading(overview::run_called(&self.repo, &slug)?)?;
        let is_ours = match &reading.history.terms {
            Some(terms) => terms.origin == Some(remote.origin(link.name())),
            // A crash can come between opening it and saying what it is for.
            None => reading
                .run()
                .and_then(|run| self.repo.root_of(&run.worktree))
                .is_some_and(|root| root.ends_with(slug.as_str())),
        };
        readings.retain(|other| !(is_ours && other.is_called(&ItemName::Run(slug.clone()))));
        Ok(is_ours.then_some(reading))
    }

    /// A person's run on the pull request's branch, if that is where the work now stands.
    fn own_reading<'a>(
        &self,
        remote: &ForgeItem,
        readings: &'a mut Vec<UndecidedItem>,
    ) -> Result<Option<&'a mut UndecidedItem>> {
        let branch = remote
            .pull
            .as_ref()
            .filter(|pull| !pull.is_from_fork)
            .map(|pull| &pull.branch);
        let is_on_it = |reading: &UndecidedItem| {
            reading.remote.is_none()
                && reading.history.origin().is_none()
                && branch.is_some()
                && reading
                    .run()
                    .is_some_and(|run| run.branch.as_ref() == branch)
        };
        let Some((position, run)) = readings
            .iter()
            .rposition(is_on_it)
            .and_then(|position| Some((position, readings[position].run()?)))
        else {
            return Ok(None);
        };
        let is_here = self.site_of(run).is_ok_and(|site| {
            site.is_some_and(|(_, resident)| resident.run.as_ref() == Some(&run.slug))
        });
        let is_ahead = !self.has_all_of(remote, run)?;
        let stands_here = match remote.is_served {
            true => is_here && (is_ahead || readings[position].history.author.is_some()),
            false => is_here || is_ahead,
        };
        if !stands_here {
            readings.remove(position);
        }
        Ok(readings.get_mut(position).filter(|_| stands_here))
    }

    /// Whether all of the run's work has been pushed to the pull request.
    fn has_all_of(&self, remote: &ForgeItem, run: &Run) -> Result<bool> {
        let (worktree, Some(commit)) = (
            self.repo.worktree(),
            worktree::committed_work(&self.repo, run)?,
        ) else {
            return Ok(false);
        };
        let head = remote
            .head
            .as_ref()
            .and_then(|head| head.parse::<GitId>().ok())
            .filter(|head| worktree.has_commit(*head));
        let fetched = || {
            Some(
                worktree
                    .revision(&format!("refs/remotes/origin/{}", remote.branch()))?
                    .id,
            )
        };
        Ok(worktree.ancestry(Some(commit), head.or_else(fetched))? == Ancestry::Descends)
    }

    /// Belay edits only what has the label, and cannot push to a fork.
    fn author_for(&self, remote: &ForgeItem) -> Option<RoleName> {
        self.settings
            .author()
            .filter(|_| remote.is_labelled && !remote.is_from_fork())
    }

    fn add_news(
        &self,
        link: &Link,
        remote: &ForgeItem,
        UndecidedItem { history, news, .. }: &mut UndecidedItem,
    ) -> Result<()> {
        let usual_dir = || {
            self.worktrees_dir()
                .join(remote.slug().as_str())
                .to_string_lossy()
                .into_owned()
        };
        let terms = TaskTerms {
            goal: redaction::redact(&self.repo, &goal_of(&remote.source))?,
            criteria: Vec::new(),
            branch: remote.own_branch(),
            dir: history
                .terms
                .as_ref()
                .map_or_else(usual_dir, |terms| terms.dir.clone()),
            origin: Some(remote.origin(link.name())),
        };
        let mut add = |history: &mut ItemHistory, entry: Entry| {
            history.add(entry.clone());
            news.push(entry);
        };
        if history.terms.as_ref() != Some(&terms) {
            add(history, Entry::Served { terms });
        }
        let answered = |choice| Entry::Answered {
            choice,
            approval: None,
            question: None,
            at: present(),
        };
        match self.author_for(remote) {
            author if author == history.author => {}
            Some(author) => add(
                history,
                Entry::HandedOver {
                    author,
                    terms: None,
                },
            ),
            None => add(history, answered(Choice::Close)),
        }
        let moved_at = history.moved_at;
        if remote.is_held() != history.is_held {
            add(
                history,
                answered(if remote.is_held() {
                    Choice::Hold
                } else {
                    Choice::EndHold
                }),
            );
        }
        history.moved_at = moved_at;
        for learnt in remote
            .ledger
            .events
            .iter()
            .cloned()
            .chain(remote.unheeded().map(Event::Reply))
        {
            if !history.knows(&learnt) {
                add(history, Entry::Learnt { learnt });
            }
        }
        for objection in &remote.ledger.objections {
            if !history.objections.contains(objection) {
                add(history, Entry::Objected(objection.clone()));
            }
        }
        Ok(())
    }
}
