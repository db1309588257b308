//! `belay why`: says who wrote lines of a file, and for which prompt.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use belay_history::usage::meter;
use belay_runs::why::{self, Version};
use bstr::ByteSlice;

use super::App;
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};
use crate::ui;

/// Say who wrote lines of a file, and for which prompt
///
/// With lines, it gives the agent and its model or the person, the turn with its prompt and reply,
/// how the checks and the review stood, the commit, and the turns that wrote what was there before.
/// With only a file, it lays all of it out as `git blame` does.
///
/// It goes by content, so it holds for uncommitted work and through a rebase or a squash. A line
/// that Belay did not see written is `unknown`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay why src/upload.py:42
  belay why src/upload.py:40-55
  belay why src/upload.py")]
pub struct Args {
    /// The file, and after a colon a line or a range of lines
    #[arg(value_name = "FILE[:LINE[-LINE]]")]
    pub place: OsString,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        app.refuse_run_with("why, which covers every run")?;
        let repo = app.open_without_creating()?;
        let (file, lines) = parse(&app.location.dir, self.place.as_encoded_bytes())?;
        let path = repo
            .repo_path(&file)?
            .ok_or_else(|| usage("that is the whole worktree"))?;
        meter::catch_up(&repo);
        let is_whole = lines.is_none();
        let why = why::why(&repo, Version::Worktree, &path, lines)?;
        // An agent reads the file with its own tool, which its user's rules apply to.
        let shows_code = app.capture.is_none();
        app.print(&why, |out, paint| {
            out.page_if_long();
            match (is_whole, shows_code) {
                (true, true) => ui::why::write_file(out, paint, &why),
                (true, false) => ui::why::write_writers(out, paint, &why, ui::why::Detail::Brief),
                (false, true) => {
                    ui::why::write_writers(out, paint, &why, ui::why::Detail::WithCode)
                }
                (false, false) => ui::why::write_writers(out, paint, &why, ui::why::Detail::Full),
            }
        })
    }
}

fn usage(cause: impl ToString) -> Failure {
    Failure::new(
        ErrorCode::Usage,
        cause.to_string(),
        "Give FILE, FILE:LINE or FILE:FIRST-LAST. Lines count from 1.",
    )
}

/// Splits `place` into a file and its lines. A compiler's `FILE:LINE:COLUMN:` is taken too.
fn parse(dir: &Path, place: &[u8]) -> Outcome<(PathBuf, Option<RangeInclusive<u32>>)> {
    let path = |bytes| belay_platform::path_from_bytes(bytes).to_owned();
    let exists = |bytes| dir.join(path(bytes)).symlink_metadata().is_ok();
    // A file's own name may have a colon.
    let colons = Vec::from_iter(place.rfind_iter(":"));
    let colon = colons
        .iter()
        .find(|colon| exists(&place[..**colon]))
        .or(colons.last());
    let Some(&colon) = colon.filter(|_| !exists(place)) else {
        return Ok((path(place), None));
    };
    let rest = place[colon + 1..].to_str_lossy();
    let lines = rest.split(':').next().unwrap_or_default();
    let (first, last) = lines.split_once(['-', '–', ',']).unwrap_or((lines, lines));
    match [first, last].map(|number| number.trim().parse::<u32>()) {
        [Ok(first), Ok(last)] if (1..=last).contains(&first) => {
            Ok((path(&place[..colon]), Some(first..=last)))
        }
        _ => Err(usage(format!(
            "`{lines}` is no line, and no range of lines"
        ))),
    }
}
