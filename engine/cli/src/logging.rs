//! The log of the long-running commands, which goes to stderr.

use std::io::{self, BufWriter, Stderr, Write};
use std::thread;
use std::time::Duration;

use clap::ValueEnum;
use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Further lines are dropped, so that a stalled reader of the log holds up no request.
const MAX_QUEUED_LINES: usize = 8192;
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(5);
const LOSS_REPORT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

/// The log's thread flushes whenever its queue is empty. Waking it for each line would cost a third
/// of what a denial does, so it then pauses, and lines gather.
struct Batches(BufWriter<Stderr>);

impl Write for Batches {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().inspect(|()| thread::sleep(PAUSE_BETWEEN_BATCHES))
    }
}

/// Starts the log. Dropping the guard writes the lines that are still queued.
pub(crate) fn init(format: LogFormat, level: LogLevel) -> io::Result<WorkerGuard> {
    let own_level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    // Libraries log from `warn` only: their debug output could contain a request's body.
    let filter =
        Targets::new().with_default(own_level.min(Level::WARN)).with_target("celgate", own_level);
    // kube logs any body that it cannot parse, which may be a Secret. celgate logs kube's errors
    // itself.
    let filter = filter.with_target("kube", LevelFilter::OFF);
    // If stderr is closed, reporting a failed write to stderr would panic.
    let layer = tracing_subscriber::fmt::layer().log_internal_errors(false);
    let queue =
        NonBlockingBuilder::default().buffered_lines_limit(MAX_QUEUED_LINES).thread_name("log");
    let (writer, guard) = queue.finish(Batches(BufWriter::new(io::stderr())));
    let dropped = writer.error_counter();
    thread::Builder::new().name("log-losses".into()).spawn(move || report_losses(&dropped))?;
    let layer = layer.with_writer(writer).with_target(false);
    let layer = match format {
        LogFormat::Text => layer.boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
    // A panic's message can quote an object, so only its location is logged.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(place = panic.location().map(ToString::to_string), "panic");
    }));
    Ok(guard)
}

/// A report that is itself dropped raises the count, so it is repeated until the reader is back.
fn report_losses(dropped: &ErrorCounter) {
    let mut reported = 0;
    loop {
        thread::sleep(LOSS_REPORT_INTERVAL);
        let total = dropped.dropped_lines();
        if total > reported {
            tracing::error!(total, "log lines were dropped, since they were not read in time");
            reported = total;
        }
    }
}
