//! Reading a forge's open items, and of each what it takes to decide.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Mutex;

use belay_forge::{Dated, Issue, Listing, Pull, Since, Stance};
use belay_history::clock::now;
use belay_history::config::forge::{ForgeSettings, Served};
use belay_records::internal::control::{Choice, Gap, ItemState, Read, ReadKind};
use jiff::{SignedDuration, Timestamp};

use super::item::{ForgeItem, ISSUE_BRANCHES, branch_of_issue};
use super::ledger::Ledger;
use super::posts::is_belays;
use super::reply::Reply;
use super::{Link, Problem};

const READERS: usize = 6;
/// For how long it is not asked again who can write, except before a write.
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
    pub remotes: Vec<ForgeItem>,
    pub reads: Vec<Read>,
    pub problem: Option<Problem>,
}

/// The reads for one item, each noted with its date or with why it failed.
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
    pub fn board(&self, since: Since) -> OpenItems {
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
        let mut remotes = Vec::new();
        for pull in pulls.items {
            let issue = (!pull.is_from_fork)
                .then(|| ready.remove(&pull.branch))
                .flatten();
            remotes.push(self.outline(issue.unwrap_or_else(|| pull.issue.clone()), Some(pull)));
        }
        remotes.extend(
            ready
                .into_values()
                .chain(others)
                .map(|issue| self.outline(issue, None)),
        );
        for remote in &mut remotes {
            (remote.reads, remote.problem) = (reads.clone(), problem.clone());
        }
        remotes.sort_by_key(|remote| remote.source.number);
        OpenItems {
            remotes,
            reads,
            problem,
        }
    }

    fn has_label(&self, issue: &Issue) -> bool {
        issue
            .labels
            .iter()
            .any(|label| label.eq_ignore_ascii_case(&self.settings.ready_label))
    }

    fn outline(&self, source: Issue, pull: Option<Pull>) -> ForgeItem {
        let is_labelled = self.has_label(&source);
        let is_served = match &pull {
            // Settings and the change itself are those against the default branch.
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

    /// Reads the details of each item that is served, and of each other pull request that is wanted.
    pub fn fill_all(
        &self,
        remotes: &mut [ForgeItem],
        is_wanted: impl Fn(&ForgeItem) -> bool,
        since: &(impl Fn(&ForgeItem) -> Since + Sync),
    ) {
        let has_details = |remote: &&mut ForgeItem| {
            remote.problem.is_none()
                && (remote.is_served || remote.pull.is_some() && is_wanted(remote))
        };
        let queue = Mutex::new(Vec::from_iter(remotes.iter_mut().filter(has_details)).into_iter());
        let next = || queue.lock().ok()?.next();
        std::thread::scope(|scope| {
            for _ in 0..READERS {
                scope.spawn(|| {
                    std::iter::from_fn(next).for_each(|remote| self.fill(remote, since(remote)))
                });
            }
        });
    }

    fn fill(&self, remote: &mut ForgeItem, since: Since) {
        let visit = ItemReader {
            reader: self,
            since,
            reads: RefCell::default(),
        };
        remote.problem = visit.details(remote).err();
        remote.reads.extend(visit.reads.take());
    }

    /// As it is at this instant.
    pub fn again(&self, earlier: &ForgeItem) -> Result<ForgeItem> {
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
        let mut remote = self.outline(source, pull);
        self.fill(&mut remote, Since::NOW);
        remote.problem.take().map_or(Ok(remote), Err)
    }

    /// Anyone can comment, but a ledger that does not count would be written again at every pass.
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

    /// Whether what `login` writes in Belay's name counts.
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

    fn details(&self, remote: &mut ForgeItem) -> Result<()> {
        let forge = &self.reader.link.forge;
        if remote.is_served && remote.state == ItemState::Open {
            self.conversation(remote)?;
            if let Some(number) = remote.ledger.pull.filter(|_| remote.pull.is_none()) {
                let pull = self.note(ReadKind::PullRequests, forge.pull(number, self.since))?;
                remote.state = pull.issue.state;
                if remote.state != ItemState::Open {
                    return Ok(());
                }
                // A list can lag behind a pull request that was just opened.
                let reads = std::mem::take(&mut remote.reads);
                *remote = ForgeItem {
                    reads,
                    ..self.reader.outline(remote.source.clone(), Some(pull))
                };
                return self.details(remote);
            }
            self.head(remote)?;
            remote.is_admitted = self.is_admitted(remote)?;
        }
        let Some(head) = remote.head.as_ref().filter(|_| remote.pull.is_some()) else {
            return Ok(());
        };
        remote.statuses = self.note(ReadKind::Statuses, forge.statuses(head, self.since))?;
        // A review moves the pull request's date, which a status does not.
        let moved = Since(
            remote
                .item
                .updated_at
                .saturating_add(CLOCK_SKEW)
                .unwrap_or(Timestamp::MAX),
        );
        let since = if remote.is_served {
            self.since
        } else {
            self.since.min(moved)
        };
        for mut review in self.note(ReadKind::Reviews, forge.reviews(remote.item.number, since))? {
            // GitHub does not tell every token who belongs to an organization.
            if remote.is_served && review.stance != Stance::Comments && !review.is_official {
                review.is_official = self.can_write(&review.author)?;
            }
            if !(remote.is_served && is_belays(&review.body)) || self.is_trusted(&review.author)? {
                remote.reviews.push(review);
            }
        }
        Ok(())
    }

    /// A pull request can lag behind its branch, and outlive it.
    fn head(&self, remote: &mut ForgeItem) -> Result<()> {
        if remote.is_from_fork() {
            return Ok(());
        }
        let branch = remote.branch();
        match self.note(
            ReadKind::Branch,
            self.reader.link.forge.branch(&branch, self.since),
        )? {
            None if remote.pull.is_some() || remote.ledger.head.is_some() => {
                return Err(Problem::new(
                    Gap::BranchMissing,
                    format!("its branch {branch} was deleted"),
                ));
            }
            head => remote.head = head,
        }
        Ok(())
    }

    fn conversation(&self, remote: &mut ForgeItem) -> Result<()> {
        let mut numbers = vec![remote.source.number, remote.item.number];
        let mut stranger = None;
        numbers.dedup();
        for &number in &numbers {
            for comment in self.note(
                ReadKind::Comments,
                self.reader.link.forge.comments(number, self.since),
            )? {
                if let Some(reply) = Reply::of(&comment) {
                    remote
                        .replies
                        .extend(self.can_write(&comment.author)?.then_some(reply));
                } else if is_belays(&comment.body) && self.is_trusted(&comment.author)? {
                    remote.posts.push((number, comment));
                } else if Ledger::is_in(&comment.body) && comment.author.ends_with("[bot]") {
                    stranger = Some(comment.author);
                }
            }
        }
        remote.replies.sort_by_key(|reply| reply.comment);
        let unreadable = |words: String| Problem::new(Gap::LedgerUnreadable, words);
        match (
            numbers
                .iter()
                .rev()
                .find_map(|number| remote.ledger_post(*number)),
            stranger,
        ) {
            (Some(post), _) => {
                let damaged = || {
                    unreadable(
                        "Belay's comment on it was edited, or is from a later release".to_owned(),
                    )
                };
                remote.ledger = Ledger::parse(&post.body).ok_or_else(damaged)?;
                Ok(())
            }
            // It may well be this very controller's, which would then write one at every pass.
            (None, Some(app)) => Err(unreadable(format!(
                "Belay's comment on it is by {app}, which is not among the `accounts` in [forge]"
            ))),
            (None, None) => Ok(()),
        }
    }

    fn is_admitted(&self, remote: &ForgeItem) -> Result<bool> {
        let is_named = remote.has_reply(Choice::Admit, remote.admission_mark().as_deref());
        if is_named || remote.is_from_fork() {
            return Ok(is_named);
        }
        let source = &remote.source;
        let reader = self.reader;
        let was_admitted = remote
            .replies
            .iter()
            .any(|reply| reply.choice == Choice::Admit);
        // Only someone with write access can have pushed to a branch of the repository.
        if !remote.is_from_issue() && was_admitted {
            return Ok(true);
        } else if !remote.is_labelled {
            return self.can_write(&source.author);
        }
        // Work that was done for one text must not close another.
        if let Some(contract) = remote.ledger.contract.filter(|_| remote.is_from_issue()) {
            return Ok(contract == remote.contract());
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
        let is_as_labelled = !remote.is_from_issue() || source.updated_at <= at;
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
