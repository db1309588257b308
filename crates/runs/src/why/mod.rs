//! Why a line is there: who wrote it, in which turn, and for which prompt.

pub mod agent_trace;
pub mod commits;
pub mod git_ai;
pub mod shares;
pub mod turn;
mod writers;

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use belay_history::authorship::{Authorship, LINE_LIMIT, SIZE_LIMIT, Text};
use belay_history::repo::Repo;
use belay_history::step_ref::TurnNumber;
use belay_history::{current, steps, work};
use belay_records::Slug;
use belay_store::Run;
use belay_worktree::{BlamedLine, CommitInfo, Entry, FileText, GitId, RepoPath, Snapshot};
use serde::Serialize;

use self::git_ai::Notes;
use self::turn::TurnSummary;
use self::writers::Writers;
pub use self::writers::{By, Writer};
use crate::{Error, Result};

/// The most earlier turns that are named for one line.
const EARLIER_TURNS: usize = 10;

/// Which version of a file is asked about.
pub enum Version<'a> {
    Worktree,
    /// As a step of the run has it. Step 0 is where the run began.
    Step(&'a Run, u32),
}

/// The answer for some lines of one file.
#[derive(Serialize)]
pub struct Why {
    pub path: RepoPath,
    pub lines: Vec<Line>,
    /// The turns that the lines name, oldest first.
    pub turns: Vec<TurnSummary>,
    /// What could not be used, such as a malformed note.
    pub problems: Vec<String>,
    #[serde(skip)]
    pub commits: HashMap<GitId, CommitInfo>,
}

#[derive(Serialize)]
pub struct Line {
    /// Counted from 1.
    pub line: u32,
    #[serde(flatten)]
    pub writer: Writer,
    /// The commit that last changed it. `None` if it is not committed.
    pub commit: Option<GitId>,
    /// The turns that wrote what stood here before, the latest first. Only for a range of lines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<TurnName>,
    #[serde(skip)]
    pub text: String,
}

/// A turn, among those of all runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct TurnName {
    pub run: Slug,
    pub turn: TurnNumber,
}

impl Why {
    pub fn turn(&self, name: &TurnName) -> Option<&TurnSummary> {
        self.turns.iter().find(|turn| turn.name == *name)
    }
}

/// Says who wrote the `lines` of `path`, or all of them.
pub fn why(
    repo: &Repo,
    version: Version<'_>,
    path: &RepoPath,
    lines: Option<RangeInclusive<u32>>,
) -> Result<Why> {
    let authorship = Authorship::open(repo)?;
    let run = match version {
        Version::Worktree => current::find_run(repo, &repo.worktree.head()?)?,
        Version::Step(run, _) => Some(run.clone()),
    };
    let snapshot = match version {
        Version::Worktree => present_files(repo, &authorship, run.as_ref(), path)?,
        Version::Step(run, 0) => work::base(repo, run)?,
        Version::Step(run, number) => {
            let step = belay_history::step_lookup::resolve(repo, run, &number.into())?;
            steps::snapshot_of(repo, run, &step)?
        }
    };
    let text = text_of(repo, &snapshot, path)?;
    let count = text.len() as u32;
    if let Some(&line) = lines
        .as_ref()
        .map(RangeInclusive::end)
        .filter(|last| **last > count)
    {
        return Err(Error::NoSuchLine {
            path: path.clone(),
            line,
            count,
        });
    }
    let origins = authorship.origins(run.map(|run| run.id), &snapshot, path, &text)?;

    let mut problems = Vec::new();
    let mut blame = HashMap::new();
    if matches!(version, Version::Worktree)
        && count > 0
        && repo.objects().committed(snapshot.commit, path)? != Entry::Absent
    {
        match repo
            .worktree
            .blame(path, lines.clone().map(RangeInclusive::into_inner))
        {
            Ok(lines) => blame = lines,
            Err(error) => problems.push(format!("the commits are not known: {error}")),
        }
    }

    let commits =
        HashSet::<_>::from_iter(blame.values().map(|line: &BlamedLine| line.commit)).into_iter();
    let commits = HashMap::<_, _>::from_iter(
        commits.filter_map(|id| Some((id, repo.worktree.commit_info(id).ok()?))),
    );
    let mut writers = Writers::new(repo, &authorship)?;
    let mut notes = Notes::of(repo);
    let mut turns = HashSet::new();
    let mut found = Vec::new();
    for number in lines.clone().unwrap_or(1..=count) {
        let index = number as usize - 1;
        let blamed = blame.get(&number);
        let mut writer = writers.of_committed(
            origins[index],
            blamed.and_then(|line| commits.get(&line.commit)),
        )?;
        if let Some(blamed) = blamed.filter(|_| writer.by == By::Unknown) {
            writer = notes.writer_of(blamed)?.unwrap_or(writer);
        }
        let mut earlier = Vec::new();
        if lines.is_some() && writer.run.is_some() {
            for before in writers.before(origins[index], EARLIER_TURNS)? {
                turns.extend(before.turn_id);
                earlier.extend(before.turn_name());
            }
        }
        turns.extend(writer.turn_id);
        found.push(Line {
            line: number,
            writer,
            commit: blamed.map(|blamed| blamed.commit),
            earlier,
            text: String::from_utf8_lossy(text.line(index)).into_owned(),
        });
    }
    problems.extend(notes.problems);

    Ok(Why {
        path: path.clone(),
        commits,
        turns: turn::summaries(repo, &authorship, turns)?,
        lines: found,
        problems,
    })
}

/// A snapshot that has the file as it is on disk. The worktree is scanned only if the last step's
/// does not.
fn present_files(
    repo: &Repo,
    authorship: &Authorship<'_>,
    run: Option<&Run>,
    path: &RepoPath,
) -> Result<Snapshot> {
    let head = repo.worktree.head()?;
    let mut last = Snapshot::clean(head.commit);
    if let Some(run) = run {
        last = steps::snapshot_of(repo, run, &steps::last_step(repo, run)?)?;
    }
    let on_disk = repo.root().join(path.as_path());
    if last.commit == head.commit
        && let FileText::Text(bytes) = repo.objects().file_text(&last, path, SIZE_LIMIT)?
        && on_disk
            .symlink_metadata()
            .is_ok_and(|meta| meta.is_file() && meta.len() == bytes.len() as u64)
        && std::fs::read(&on_disk).is_ok_and(|now| now == bytes)
    {
        return Ok(last);
    }
    Ok(authorship.with_unrecorded(run)?)
}

fn text_of(repo: &Repo, snapshot: &Snapshot, path: &RepoPath) -> Result<Text> {
    let on_disk = repo.root().join(path.as_path());
    let why = match repo.objects().file_text(snapshot, path, SIZE_LIMIT)? {
        FileText::Text(bytes) => match Text::new(bytes) {
            Some(text) => return Ok(text),
            None => NoLines::TooLarge,
        },
        FileText::Binary => NoLines::Binary,
        FileText::TooLarge => NoLines::TooLarge,
        FileText::Missing => NoLines::Thinned,
        FileText::NoFile => NoLines::NoPlainFile,
        FileText::Absent if on_disk.is_dir() => NoLines::NoPlainFile,
        FileText::Absent if on_disk.exists() => NoLines::NotRecorded,
        FileText::Absent => NoLines::Absent,
    };
    Err(Error::NoLines {
        path: path.clone(),
        why,
    })
}

/// Why a path has no lines to ask about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NoLines {
    #[error("does not exist")]
    Absent,
    #[error("is a binary file")]
    Binary,
    #[error("has over {LINE_LIMIT} lines, or is over {} MiB", SIZE_LIMIT >> 20)]
    TooLarge,
    #[error("is a folder, a link, or a file that steps skip")]
    NoPlainFile,
    #[error("is ignored by git, or is in another repository")]
    NotRecorded,
    #[error("is no longer stored as it was then")]
    Thinned,
}
