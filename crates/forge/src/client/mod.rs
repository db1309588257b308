//! The implementation of [`Forge`]. The two APIs differ so little that one client speaks both.

mod accounts;
mod branches;
mod check_runs;
mod job_logs;
mod labels;
mod merge;
mod reviews;
mod statuses;
mod threads;
mod wire;

use std::cmp::Reverse;
use std::path::Path;

use belay_records::internal::control::{ForgeKind, MergeMethod, StatusState};
use jiff::Timestamp;
use reqwest::Method;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;

use crate::api::{Api, List, Paging, Purpose, segment};
use crate::{
    Comment, Dated, Endpoint, Error, Forge, InlineComment, Issue, JobLog, Listing, NewPull,
    NewReview, Pull, RepoName, Result, Review, Since, Status, Thread,
};

pub struct Client {
    api: Api,
    kind: ForgeKind,
    repo: RepoName,
}

impl Client {
    pub fn new(endpoint: &Endpoint, repo: &RepoName, cache: Option<&Path>) -> Self {
        Self {
            api: Api::new(endpoint, cache),
            kind: endpoint.kind,
            repo: repo.clone(),
        }
    }

    fn path(&self, rest: &str) -> String {
        format!(
            "/repos/{}/{}/{rest}",
            segment(&self.repo.owner),
            segment(&self.repo.name)
        )
    }

    fn list<T: DeserializeOwned>(
        &self,
        rest: &str,
        noun: &str,
        paging: Paging,
        since: Since,
    ) -> Result<Dated<Vec<T>>> {
        self.api.list(
            &List {
                path: &self.path(rest),
                noun,
                paging,
            },
            since,
        )
    }

    fn open_items<W: DeserializeOwned, T>(
        &self,
        rest: &str,
        noun: &str,
        since: Since,
        convert: impl Fn(W) -> Option<T>,
    ) -> Listing<T> {
        let list = List {
            path: &self.path(rest),
            noun,
            paging: Paging::Plain,
        };
        let Listing { items, at, gap } = self.api.listing(&list, since);
        Listing {
            items: items.into_iter().filter_map(convert).collect(),
            at,
            gap,
        }
    }
}

impl Forge for Client {
    fn open_pulls(&self, since: Since) -> Listing<Pull> {
        // Sorted by creation, so that an update neither moves an item nor changes every page.
        let rest = match self.kind {
            ForgeKind::Github => "pulls?state=open&sort=created&direction=asc",
            ForgeKind::Gitea => "pulls?state=open&sort=oldest",
        };
        let convert = |pull: wire::Pull| Some(pull.into_model(self.kind));
        let mut listing = self.open_items(rest, "list of pull requests", since, convert);
        listing
            .items
            .sort_by_key(|pull| Reverse((pull.issue.updated_at, pull.issue.number)));
        listing
    }

    fn open_issues(&self, since: Since) -> Listing<Issue> {
        let rest = match self.kind {
            ForgeKind::Github => "issues?state=open&sort=created&direction=asc",
            ForgeKind::Gitea => "issues?state=open&type=issues",
        };
        let mut listing = self.open_items(rest, "list of issues", since, wire::Issue::unless_pull);
        listing
            .items
            .sort_by_key(|issue| Reverse((issue.updated_at, issue.number)));
        listing
    }

    fn pull(&self, number: u64, since: Since) -> Result<Dated<Pull>> {
        let path = self.path(&format!("pulls/{number}"));
        let noun = format!("pull request #{number}");
        let pull = self
            .api
            .get::<wire::Pull>(&path, since, Purpose::read(&noun))?;
        Ok(pull.map(|pull| pull.into_model(self.kind)))
    }

    fn issue(&self, number: u64, since: Since) -> Result<Dated<Issue>> {
        let path = self.path(&format!("issues/{number}"));
        let noun = format!("issue #{number}");
        let Dated { value, at } =
            self.api
                .get::<wire::Issue>(&path, since, Purpose::read(&noun))?;
        // A transferred issue redirects to its new number in another repository.
        let issue = value.unless_pull().filter(|issue| issue.number == number);
        Ok(Dated {
            value: issue.ok_or(Error::NotFound(noun))?,
            at,
        })
    }

    fn branch(&self, name: &str, since: Since) -> Result<Dated<Option<String>>> {
        branches::head(self, name, since)
    }

    fn comments(&self, number: u64, since: Since) -> Result<Dated<Vec<Comment>>> {
        let rest = format!("issues/{number}/comments");
        let noun = format!("list of comments on #{number}");
        let mut comments = self.list::<wire::Comment>(&rest, &noun, Paging::Plain, since)?;
        comments
            .value
            .sort_by_key(|comment| (comment.created_at, comment.id));
        Ok(comments.map(|comments| comments.into_iter().map(Into::into).collect()))
    }

    fn reviews(&self, number: u64, since: Since) -> Result<Dated<Vec<Review>>> {
        reviews::submitted(self, number, since)
    }

    fn inline_comments(
        &self,
        number: u64,
        review: u64,
        since: Since,
    ) -> Result<Dated<Vec<InlineComment>>> {
        reviews::inline_comments(self, number, review, since)
    }

    fn failed_job_logs(
        &self,
        commit: &str,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<JobLog>> {
        job_logs::of_failed(self, commit, is_wanted)
    }

    fn statuses(&self, commit: &str, since: Since) -> Result<Dated<Vec<Status>>> {
        statuses::latest(self, commit, since)
    }

    fn labelled_by(
        &self,
        number: u64,
        label: &str,
        since: Since,
    ) -> Result<Dated<Option<(String, Timestamp)>>> {
        labels::last_added(self, number, label, since)
    }

    fn can_write(&self, login: &str, since: Since) -> Result<bool> {
        accounts::can_write(self, login, since)
    }

    fn account(&self, since: Since) -> Result<Option<String>> {
        accounts::own(self, since)
    }

    fn open_threads(&self, number: u64) -> Result<Vec<Thread>> {
        match self.kind {
            ForgeKind::Github => threads::unresolved(self, number),
            ForgeKind::Gitea => Ok(Vec::new()),
        }
    }

    fn open_pull(&self, pull: &NewPull) -> Result<Pull> {
        let body =
            json!({"title": pull.title, "body": pull.body, "head": pull.branch, "base": pull.base});
        let purpose = Purpose::to("open a pull request from the", "branch");
        let opened: wire::Pull =
            self.api
                .write(Method::POST, &self.path("pulls"), Some(&body), purpose)?;
        Ok(opened.into_model(self.kind))
    }

    fn describe_pull(&self, number: u64, body: &str) -> Result<()> {
        let path = self.path(&format!("pulls/{number}"));
        let noun = format!("pull request #{number}");
        let body = json!({"body": body});
        self.api
            .write::<IgnoredAny>(
                Method::PATCH,
                &path,
                Some(&body),
                Purpose::to("edit", &noun),
            )
            .map(drop)
    }

    fn comment(&self, number: u64, body: &str) -> Result<Comment> {
        let path = self.path(&format!("issues/{number}/comments"));
        let noun = format!("item #{number}");
        let body = json!({"body": body});
        let purpose = Purpose::to("comment on", &noun);
        let comment: wire::Comment = self.api.write(Method::POST, &path, Some(&body), purpose)?;
        Ok(comment.into())
    }

    fn edit_comment(&self, id: u64, body: &str) -> Result<Comment> {
        let path = self.path(&format!("issues/comments/{id}"));
        let noun = format!("comment {id}");
        let body = json!({"body": body});
        let purpose = Purpose::to("edit", &noun);
        let comment: wire::Comment = self.api.write(Method::PATCH, &path, Some(&body), purpose)?;
        Ok(comment.into())
    }

    fn submit_review(&self, number: u64, review: &NewReview) -> Result<()> {
        reviews::submit(self, number, review)
    }

    fn resolve_thread(&self, thread: &Thread) -> Result<()> {
        match self.kind {
            ForgeKind::Github => threads::resolve(self, thread),
            ForgeKind::Gitea => Err(Error::NotFound("threads to resolve".to_owned())),
        }
    }

    fn set_status(
        &self,
        commit: &str,
        name: &str,
        state: StatusState,
        description: &str,
    ) -> Result<()> {
        statuses::set(self, commit, name, state, description)
    }

    fn add_label(&self, number: u64, label: &str) -> Result<()> {
        labels::add(self, number, label)
    }

    fn remove_label(&self, number: u64, label: &str) -> Result<()> {
        labels::remove(self, number, label)
    }

    fn merge(&self, number: u64, head: &str, method: MergeMethod) -> Result<()> {
        merge::at_head(self, number, head, method)
    }
}

impl<T> Dated<T> {
    fn map<U>(self, convert: impl FnOnce(T) -> U) -> Dated<U> {
        Dated {
            value: convert(self.value),
            at: self.at,
        }
    }
}
