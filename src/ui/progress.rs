//! A progress bar on standard error, for work that turns out to be long.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use belay_worktree::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const SHOWN_AFTER: Duration = Duration::from_millis(300);

/// A progress bar that appears after [`SHOWN_AFTER`], and only on a terminal.
#[derive(Default)]
pub struct Bar {
    task: RefCell<Option<Task>>,
}

struct Task {
    began: Instant,
    bar: Option<ProgressBar>,
}

impl Progress for Bar {
    fn report(&self, name: &'static str, done: usize, total: usize) {
        let mut task = self.task.borrow_mut();
        if done == total {
            *task = None;
            return;
        }
        let task = task.get_or_insert_with(|| Task {
            began: Instant::now(),
            bar: None,
        });
        if task.began.elapsed() > SHOWN_AFTER {
            let bar = task.bar.get_or_insert_with(|| new_bar(name, total));
            bar.set_position(done as u64);
        }
    }
}

fn new_bar(name: &'static str, total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}");
    ProgressBar::new(total as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(name)
        .with_finish(ProgressFinish::AndClear)
}
