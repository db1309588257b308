//! The JSON of replies that is nearly the same on both forges.

use belay_records::internal::control::{ForgeKind, ItemState};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Sha(pub String);

#[derive(Deserialize)]
pub struct User {
    login: String,
}

#[derive(Deserialize)]
pub struct Label {
    pub id: u64,
    pub name: String,
}

#[derive(Deserialize)]
pub struct Issue {
    number: u64,
    state: ItemState,
    title: String,
    body: Option<String>,
    user: Option<User>,
    pub labels: Option<Vec<Label>>,
    updated_at: Timestamp,
    html_url: String,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Pull {
    #[serde(flatten)]
    issue: Issue,
    draft: Option<bool>,
    merged_at: Option<IgnoredAny>,
    head: Head,
    base: Base,
}

#[derive(Deserialize)]
struct Head {
    sha: Sha,
    r#ref: String,
    label: Option<String>,
    repo: Option<Repository>,
}

#[derive(Deserialize)]
struct Base {
    r#ref: String,
    repo: Repository,
}

#[derive(Deserialize, PartialEq)]
struct Repository {
    id: i64,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    user: Option<User>,
    body: Option<String>,
    pub created_at: Timestamp,
}

pub fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The login in lower case. It is empty for a deleted account, which a forge may call `ghost`.
pub fn login(user: Option<User>) -> String {
    let login = user.map(|user| user.login.to_lowercase());
    login.filter(|login| login != "ghost").unwrap_or_default()
}

impl TryFrom<String> for Sha {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        is_commit(&text).then_some(Self(text)).ok_or("not a commit")
    }
}

impl Issue {
    pub fn unless_pull(self) -> Option<crate::Issue> {
        self.pull_request.is_none().then(|| self.into_model())
    }

    fn into_model(self) -> crate::Issue {
        let labels = self.labels.into_iter().flatten();
        crate::Issue {
            number: self.number,
            state: self.state,
            title: self.title,
            body: self.body.unwrap_or_default(),
            author: login(self.user),
            labels: labels.map(|label| label.name).collect(),
            updated_at: self.updated_at,
            url: self.html_url,
        }
    }
}

impl Pull {
    pub fn into_model(self, kind: ForgeKind) -> crate::Pull {
        let mut issue = self.issue.into_model();
        if self.merged_at.is_some() {
            issue.state = ItemState::Merged;
        }
        // Gitea gives this ref once the branch is deleted, and the branch's name as the label.
        // That is empty for a pull request pushed to `refs/for/`, which any reader may do.
        let branch = match kind {
            ForgeKind::Gitea if self.head.r#ref.starts_with("refs/pull/") => {
                self.head.label.unwrap_or_default()
            }
            _ => self.head.r#ref,
        };
        crate::Pull {
            issue,
            is_draft: self.draft.unwrap_or_default(),
            head: self.head.sha.0,
            is_from_fork: branch.is_empty() || self.head.repo != Some(self.base.repo),
            branch,
            base: self.base.r#ref,
        }
    }
}

impl From<Comment> for crate::Comment {
    fn from(comment: Comment) -> Self {
        Self {
            id: comment.id,
            author: login(comment.user),
            body: comment.body.unwrap_or_default(),
            created_at: comment.created_at,
        }
    }
}
