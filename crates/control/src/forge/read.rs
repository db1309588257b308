//! Reading a forge's open items, and the details that are needed to decide each.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Mutex;

use belay_forge::{Dated, Issue, Listing, Pull, Since, Stance};
use belay_history::clock::now;
use belay_history::config::forge::{ForgeSettings, Served};
use belay_records::internal::control::{Choice, Gap, ItemState, Read, ReadKind, Token};
use jiff::{SignedDuration, Timestamp};

use super::goal::as_shown;
use super::item::{ForgeItem, ISSUE_BRANCHES, branch_of_issue};
use super::link::Link;
use super::posts::is_from_belay;
use super::reply::{Command, Reply, addressed_to_belay};
use crate::error::forge_problem::Problem;
use crate::history::ChangeRequest;
use crate::history::ledger::Ledger;

const READERS: usize = 6;
/// How many lines of the diff show an author where an inline comment is.
const HUNK_LINES: usize = 5;
/// How long it is cached who has write access. Before a write, the forge is always asked.
const ACCESS_KEPT: SignedDuration = SignedDuration::from_mins(5);
/// How far this machine's clock may be ahead of the forge's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

type Result<T> = std::result::Result<T, Problem>;

pub(crate) struct ForgeReader<'a> {
    pub link: &'a Link,
    pub settings: &'a ForgeSettings,
    pub default_branch: Option<String>,
}

/// Every open item, without its details.
pub struct OpenItems {
    pub forge_items: Vec<ForgeItem>,
    pub reads: Vec<Read>,
    pub problem: Option<Problem>,
}

/// Reads one item's details, and records each read with its date or why it failed.
struct ItemReader<'a> {
    reader: &'a ForgeReader<'a>,
    since: Since,
    reads: RefCell<Vec<Read>>,
}

fn read(read: ReadKind, at: Timestamp, gap: Option<Gap>) -> Read {
    Read {
        read,
        date: at.into(),
        age: 0,
        gap,
    }
}

impl ForgeReader<'_> {
    pub fn open_items(&self, since: Since) -> OpenItems {
        let pulls = self.link.forge.open_pulls(since);
        let mut issues = self.link.forge.open_issues(since);
        // A repository can have its issues turned off.
        issues
            .gap
            .take_if(|gap| matches!(gap, belay_forge::Error::NotFound(_)) && pulls.gap.is_none());
        let problems = [&pulls.gap, &issues.gap].map(|gap| gap.clone().map(Problem::from));
        let gap = |position: usize| problems[position].as_ref().map(|problem| problem.gap);
        let reads = vec![
            read(ReadKind::PullRequests, pulls.at, gap(0)),
            read(ReadKind::Issues, issues.at, gap(1)),
        ];
        let unknown = "which branch is its default is not known here; run `git remote set-head origin --auto`";
        let problem = problems.into_iter().flatten().next();
        let problem = problem.or_else(|| {
            self.default_branch
                .is_none()
                .then(|| Problem::new(Gap::Refused, unknown))
        });

        let (ready, others): (Vec<_>, Vec<_>) = issues
            .items
            .into_iter()
            .partition(|issue| self.has_label(issue));
        let mut ready: BTreeMap<_, _> = ready
            .into_iter()
            .map(|issue| (branch_of_issue(issue.number), issue))
            .collect();
        let mut forge_items = Vec::new();
        for pull in pulls.items {
            let issue = (!pull.is_from_fork)
                .then(|| ready.remove(&pull.branch))
                .flatten();
            forge_items.push(
                self.without_details(issue.unwrap_or_else(|| pull.issue.clone()), Some(pull)),
            );
        }
        forge_items.extend(
            ready
                .into_values()
                .chain(others)
                .map(|issue| self.without_details(issue, None)),
        );
        for forge_item in &mut forge_items {
            (forge_item.reads, forge_item.problem) = (reads.clone(), problem.clone());
        }
        forge_items.sort_by_key(|forge_item| forge_item.source.number);
        OpenItems {
            forge_items,
            reads,
            problem,
        }
    }

    fn has_label(&self, issue: &Issue) -> bool {
        issue.has_label(&self.settings.ready_label)
    }

    fn without_details(&self, source: Issue, pull: Option<Pull>) -> ForgeItem {
        let is_labelled = self.has_label(&source);
        let is_served = match &pull {
            // Settings come from the default branch, and changes are measured against it.
            Some(pull) if Some(&pull.base) != self.default_branch.as_ref() => false,
            Some(pull) => {
                // Its issue was closed, or given up.
                let is_abandoned = !pull.is_from_fork && pull.branch.starts_with(ISSUE_BRANCHES);
                is_labelled
                    || self.settings.pull_requests == Served::All && !pull.is_draft && !is_abandoned
            }
            None => is_labelled,
        };
        ForgeItem {
            is_labelled,
            is_served,
            ..ForgeItem::new(source, pull)
        }
    }

    /// Reads the details of each served item, and of each other pull request that `is_wanted`.
    pub fn fill_all(
        &self,
        forge_items: &mut [ForgeItem],
        is_wanted: impl Fn(&ForgeItem) -> bool,
        since: &(impl Fn(&ForgeItem) -> Since + Sync),
    ) {
        let has_details = |forge_item: &&mut ForgeItem| {
            forge_item.problem.is_none()
                && (forge_item.is_served || forge_item.pull.is_some() && is_wanted(forge_item))
        };
        let queue =
            Mutex::new(Vec::from_iter(forge_items.iter_mut().filter(has_details)).into_iter());
        let next = || queue.lock().ok()?.next();
        std::thread::scope(|scope| {
            for _ in 0..READERS {
                scope.spawn(|| {
                    std::iter::from_fn(next)
                        .for_each(|forge_item| self.fill(forge_item, since(forge_item)))
                });
            }
        });
    }

    fn fill(&self, forge_item: &mut ForgeItem, since: Since) {
        let item_reader = ItemReader {
            reader: self,
            since,
            reads: RefCell::default(),
        };
        forge_item.problem = item_reader.details(forge_item).err();
        forge_item.reads.extend(item_reader.reads.take());
    }

    /// Reads an item again, bypassing the cache.
    pub fn reread(&self, earlier: &ForgeItem) -> Result<ForgeItem> {
        let forge = &self.link.forge;
        let pull = match &earlier.pull {
            Some(pull) => Some(forge.pull(pull.issue.number, Since::NOW)?.value),
            None => {
                let Listing { items, gap, .. } = forge.open_pulls(Since::NOW);
                gap.map_or(Ok(()), Err)?;
                items
                    .into_iter()
                    .find(|pull| !pull.is_from_fork && pull.branch == earlier.branch())
            }
        };
        let source = match &pull {
            Some(pull) if !earlier.is_from_issue() => pull.issue.clone(),
            _ => forge.issue(earlier.source.number, Since::NOW)?.value,
        };
        let mut forge_item = self.without_details(source, pull);
        self.fill(&mut forge_item, Since::NOW);
        forge_item.problem.take().map_or(Ok(forge_item), Err)
    }

    /// Fails unless the token's account is trusted. Anyone can comment, but an untrusted ledger
    /// would be ignored, and so be written again at every pass.
    pub fn require_trusted_account(&self) -> Result<()> {
        let since = Since(now().saturating_sub(ACCESS_KEPT).unwrap_or(Timestamp::MAX));
        match self.link.forge.account(since)? {
            Some(login) if !self.is_trusted(&login)? => Err(Problem::new(
                Gap::PermissionMissing,
                format!("the token's account, {login}, has no write access"),
            )),
            _ => Ok(()),
        }
    }

    /// Whether a ledger, comment or review that `login` posts as Belay's is accepted.
    pub fn is_trusted(&self, login: &str) -> Result<bool> {
        ItemReader {
            reader: self,
            since: Since(now()),
            reads: RefCell::default(),
        }
        .is_trusted(login)
    }
}

impl ItemReader<'_> {
    fn note<T>(&self, kind: ReadKind, result: belay_forge::Result<Dated<T>>) -> Result<T> {
        let result = result.map_err(Problem::from);
        self.reads.borrow_mut().push(match &result {
            Ok(dated) => read(kind, dated.at, None),
            Err(problem) => read(kind, now(), Some(problem.gap)),
        });
        result.map(|dated| dated.value)
    }

    fn details(&self, forge_item: &mut ForgeItem) -> Result<()> {
        let forge = &self.reader.link.forge;
        if forge_item.is_served && forge_item.state == ItemState::Open {
            self.read_comments(forge_item)?;
            if let Some(number) = forge_item.ledger.pull
                && forge_item.pull.is_none()
            {
                let pull = self.note(ReadKind::PullRequests, forge.pull(number, self.since))?;
                forge_item.state = pull.issue.state;
                if forge_item.state != ItemState::Open {
                    return Ok(());
                }
                // A list can lag behind a pull request that was just opened.
                let reads = std::mem::take(&mut forge_item.reads);
                *forge_item = ForgeItem {
                    reads,
                    ..self
                        .reader
                        .without_details(forge_item.source.clone(), Some(pull))
                };
                return self.details(forge_item);
            }
            self.head(forge_item)?;
            forge_item.expand_marks();
            forge_item.is_admitted = self.is_admitted(forge_item)?;
        }
        let Some(head) = forge_item
            .head
            .as_ref()
            .filter(|_| forge_item.pull.is_some())
        else {
            return Ok(());
        };
        forge_item.statuses = self.note(ReadKind::Statuses, forge.statuses(head, self.since))?;
        // A review updates the pull request's date, so cached reviews newer than that are current.
        let moved = Since(
            forge_item
                .item
                .updated_at
                .saturating_add(CLOCK_SKEW)
                .unwrap_or(Timestamp::MAX),
        );
        let since = if forge_item.is_served {
            self.since
        } else {
            self.since.min(moved)
        };
        for mut review in self.note(
            ReadKind::Reviews,
            forge.reviews(forge_item.item.number, since),
        )? {
            // GitHub does not tell every token who belongs to an organization.
            if forge_item.is_served && review.stance != Stance::Comments && !review.is_official {
                review.is_official = self.can_write(&review.author)?;
            }
            if !(forge_item.is_served && is_from_belay(&review.body))
                || self.is_trusted(&review.author)?
            {
                forge_item.reviews.push(review);
            }
        }
        if forge_item.is_served && forge_item.is_labelled && !forge_item.is_from_fork() {
            forge_item.review_requests = self.review_requests(forge_item)?;
        }
        Ok(())
    }

    /// What people with write access ask for: in a review that requests changes, and on lines.
    fn review_requests(&self, forge_item: &ForgeItem) -> Result<Vec<ChangeRequest>> {
        let forge = &self.reader.link.forge;
        let mut requests = Vec::new();
        let mut add = |id: String, text: String| {
            requests.push(ChangeRequest {
                id: Token::from_text(&id),
                text,
                is_binding: false,
            })
        };
        for review in &forge_item.reviews {
            if is_from_belay(&review.body)
                || review.stance == Stance::Dismissed
                || !self.can_write(&review.author)?
            {
                continue;
            }
            let body = as_shown(&review.body);
            if !body.trim().is_empty()
                && forge_item
                    .blocking_reviews()
                    .any(|blocking| blocking.id == review.id)
            {
                add(format!("review-{}", review.id), body);
            }
            let inline = forge.inline_comments(forge_item.item.number, review.id, self.since);
            for comment in self.note(ReadKind::Reviews, inline)? {
                if comment.author == review.author && !is_from_belay(&comment.body) {
                    let lines = Vec::from_iter(comment.hunk.lines());
                    let place = lines[lines.len().saturating_sub(HUNK_LINES)..].join("\n");
                    let text = format!(
                        "In {}, at the last of these lines of the diff:\n{place}\n\n{}",
                        comment.path,
                        as_shown(&comment.body)
                    );
                    add(format!("inline-{}", comment.id), text);
                }
            }
        }
        Ok(requests)
    }

    /// Reads the head from the branch itself, since a pull request can lag behind it or outlive it.
    fn head(&self, forge_item: &mut ForgeItem) -> Result<()> {
        if forge_item.is_from_fork() {
            return Ok(());
        }
        let branch = forge_item.branch();
        match self.note(
            ReadKind::Branch,
            self.reader.link.forge.branch(&branch, self.since),
        )? {
            None if forge_item.pull.is_some() || forge_item.ledger.head.is_some() => {
                return Err(Problem::new(
                    Gap::BranchMissing,
                    format!("its branch {branch} was deleted"),
                ));
            }
            head => forge_item.head = head,
        }
        Ok(())
    }

    fn read_comments(&self, forge_item: &mut ForgeItem) -> Result<()> {
        let mut numbers = vec![forge_item.source.number, forge_item.item.number];
        let mut unknown_app = None;
        numbers.dedup();
        for &number in &numbers {
            for comment in self.note(
                ReadKind::Comments,
                self.reader.link.forge.comments(number, self.since),
            )? {
                if addressed_to_belay(&comment.body).is_some() {
                    let has_write_access = self.can_write(&comment.author)?;
                    forge_item
                        .replies
                        .extend(Reply::of(&comment).filter(|_| has_write_access));
                    forge_item.commands.push(Command {
                        comment: comment.id,
                        author: comment.author,
                        has_write_access,
                    });
                } else if is_from_belay(&comment.body) && self.is_trusted(&comment.author)? {
                    forge_item.posts.push((number, comment));
                } else if Ledger::is_in(&comment.body) && comment.author.ends_with("[bot]") {
                    unknown_app = Some(comment.author);
                }
            }
        }
        forge_item.replies.sort_by_key(|reply| reply.comment);
        forge_item.commands.sort_by_key(|command| command.comment);
        let unreadable = |message: String| Problem::new(Gap::LedgerUnreadable, message);
        match (
            numbers
                .iter()
                .rev()
                .find_map(|number| forge_item.ledger_post(*number)),
            unknown_app,
        ) {
            (Some(post), _) => {
                let damaged = || {
                    unreadable(
                        "Belay's comment on it was edited, or is from a later release".to_owned(),
                    )
                };
                forge_item.ledger = Ledger::parse(&post.body).ok_or_else(damaged)?;
                Ok(())
            }
            // The app may be this very controller, which would then add a ledger at every pass.
            (None, Some(app)) => Err(unreadable(format!(
                "Belay's comment on it is by {app}, which is not among the `accounts` in [forge]"
            ))),
            (None, None) => Ok(()),
        }
    }

    fn is_admitted(&self, forge_item: &ForgeItem) -> Result<bool> {
        let is_named = forge_item.has_reply(Choice::Admit, forge_item.admission_mark().as_deref());
        if is_named || forge_item.is_from_fork() {
            return Ok(is_named);
        }
        let source = &forge_item.source;
        let reader = self.reader;
        let was_admitted = forge_item
            .replies
            .iter()
            .any(|reply| reply.choice == Choice::Admit);
        // Only someone with write access can have pushed to a branch of the repository.
        if !forge_item.is_from_issue() && was_admitted {
            return Ok(true);
        } else if !forge_item.is_labelled {
            return self.can_write(&source.author);
        }
        // An edited issue must be admitted again: the work was done for its earlier text.
        if let Some(contract) = forge_item.ledger.contract
            && forge_item.is_from_issue()
        {
            return Ok(contract == forge_item.goal_digest());
        }
        let label =
            reader
                .link
                .forge
                .labelled_by(source.number, &reader.settings.ready_label, self.since);
        let Some((labeller, at)) = self.note(ReadKind::Label, label)? else {
            return Ok(false);
        };
        // An outsider can rewrite their issue after it was labelled.
        let is_as_labelled = !forge_item.is_from_issue() || source.updated_at <= at;
        Ok(self.can_write(&labeller)? && (is_as_labelled || self.can_write(&source.author)?))
    }

    fn access_since(&self) -> Since {
        match self.since {
            since if since == Since::NOW => since,
            Since(since) => Since(since.saturating_sub(ACCESS_KEPT).unwrap_or(since)),
        }
    }

    fn can_write(&self, login: &str) -> Result<bool> {
        if login.is_empty() {
            return Ok(false);
        }
        let can_write = self.reader.link.forge.can_write(login, self.access_since());
        can_write.or_else(|error| self.note(ReadKind::Permissions, Err(error)))
    }

    fn is_trusted(&self, login: &str) -> Result<bool> {
        let ForgeReader { link, settings, .. } = self.reader;
        let is_named = login == link.endpoint.ci_account()
            || settings
                .accounts
                .iter()
                .any(|account| account.eq_ignore_ascii_case(login));
        Ok(is_named || self.can_write(login)?)
    }
}
