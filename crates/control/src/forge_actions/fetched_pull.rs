//! Reading an issue for `start --ticket`, and reviewing a pull request for `review --pr`.

use belay_council::Manifest;
use belay_forge::{RepoName, Since};
use belay_history::repo::Repo;
use belay_records::Ticket;
use belay_records::internal::control::{Effect, Gap, RoleName};
use belay_review::request::ReviewSubject;
use belay_worktree::GitId;

use super::effects::review_of;
use crate::Result;
use crate::error::forge_problem::Problem;
use crate::forge::goal::goal_of;
use crate::forge::link::{Link, connect};
use crate::forge::posts::Judgement;
use crate::role::council;

/// Lines of context in the diff. A model that cannot open the files needs more than a person.
const CONTEXT_LINES: usize = 12;

/// A pull request whose commits are fetched, but not checked out.
pub struct FetchedPull {
    link: Link,
    number: u64,
    base: GitId,
    head: GitId,
}

impl Link {
    /// Reads the ticket's issue as a goal. The ticket may be in another repository on this forge.
    pub fn goal_of(&self, ticket: &Ticket) -> Result<String> {
        let repo = RepoName {
            owner: ticket.owner.clone(),
            name: ticket.repo.clone(),
        };
        let issue = connect(&self.endpoint, &repo).issue(ticket.number.get().into(), Since::NOW)?;
        Ok(goal_of(&issue.value))
    }
}

impl FetchedPull {
    /// Fetches a pull request. With `is_to_be_posted`, it fails early if Belay may not write there.
    pub fn fetch(repo: &Repo, number: u64, is_to_be_posted: bool) -> Result<Self> {
        let link = Link::require(repo)?;
        if is_to_be_posted {
            link.require_writable(None)?;
        }
        let pull = link.forge.pull(number, Since::NOW)?.value;
        let base = link.fetch_branch(repo, &pull.base)?;
        let head = link.fetch_for(repo, number, &format!("refs/pull/{number}/head"))?;
        if head.to_string() == pull.head {
            Ok(Self {
                link,
                number,
                base,
                head,
            })
        } else {
            Err(Problem::new(Gap::Incomplete, format!("#{number} is being pushed to")).into())
        }
    }

    /// The pull request's diff, as the subject of a review.
    pub fn subject(&self, repo: &Repo) -> Result<ReviewSubject> {
        Ok(ReviewSubject::Patch {
            name: format!(
                "{}#{} at {:.7}",
                self.link.repo,
                self.number,
                self.head.to_string()
            ),
            bytes: repo
                .worktree()
                .diff_since_fork(self.base, self.head, CONTEXT_LINES)?,
        })
    }

    /// Posts the review on the head that was reviewed, and returns whether it did. It posts nothing
    /// if there is no verdict, or if that head has this verdict already.
    pub fn post(&self, repo: &Repo, manifest: &Manifest) -> Result<bool> {
        let effects = council::role_output(manifest, &[])
            .effects
            .unwrap_or_default();
        let Some(Effect::SubmitReview {
            verdict,
            findings,
            body,
            ..
        }) = effects.first()
        else {
            return Ok(false);
        };
        let role = RoleName::council();
        let head = self.head.to_string();
        let forge = &*self.link.forge;
        let judgement = Judgement {
            role: &role,
            content: &head,
            verdict: *verdict,
            findings,
            summary: body,
        };
        let own = forge.account(Since::NOW)?;
        let reviews = forge.reviews(self.number, Since::NOW)?.value;
        let is_own = |author: &String| {
            own.as_ref().map_or(
                author.ends_with("[bot]") || author == self.link.endpoint.ci_account(),
                |own| own == author,
            )
        };
        if reviews
            .iter()
            .any(|review| review.body.starts_with(&judgement.key()) && is_own(&review.author))
        {
            return Ok(false);
        }
        review_of(repo, &judgement, self.base, self.head)?.submit(forge, self.number)?;
        Ok(true)
    }
}
