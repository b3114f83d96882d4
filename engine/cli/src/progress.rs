//! A progress bar on stderr, which appears only on a terminal and only once a run is taking long.

use std::io::{IsTerminal, stderr};
use std::sync::Once;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const SHOW_AFTER: Duration = Duration::from_millis(300);

pub(crate) struct Progress {
    /// `None` if stderr is not a terminal.
    bar: Option<ProgressBar>,
    start: Instant,
    shown: Once,
}

impl Progress {
    pub(crate) fn new() -> Progress {
        let bar = stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}");
            ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        });
        Progress { bar, start: Instant::now(), shown: Once::new() }
    }

    pub(crate) fn begin(&self, stage: &'static str, steps: usize) {
        if let Some(bar) = &self.bar {
            bar.set_message(stage);
            bar.set_position(0);
            bar.set_length(steps as u64);
        }
    }

    pub(crate) fn step(&self) {
        self.update(|bar| bar.inc(1));
    }

    /// For a stage whose total grows as it runs, as an audit's does with each page.
    #[cfg(feature = "cluster")]
    pub(crate) fn set_position(&self, step: usize, steps: usize) {
        self.update(|bar| {
            if bar.length() != Some(steps as u64) {
                bar.set_length(steps as u64);
            }
            bar.set_position(step as u64);
        });
    }

    /// Takes the bar off the screen while something else is printed.
    #[cfg(feature = "cluster")]
    pub(crate) fn suspend(&self, print: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    fn update(&self, change: impl FnOnce(&ProgressBar)) {
        let Some(bar) = &self.bar else { return };
        if self.start.elapsed() > SHOW_AFTER {
            self.shown.call_once(|| bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
        change(bar);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
