//! The log of the long-running commands, which goes to stderr.

use clap::ValueEnum;
use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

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

pub(crate) fn init(format: LogFormat, level: LogLevel) {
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
    let layer = layer.with_writer(std::io::stderr).with_target(false);
    let layer = match format {
        LogFormat::Text => layer.boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
    // A panic's message can quote an object, so only its location is logged.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(place = panic.location().map(ToString::to_string), "panic");
    }));
}
