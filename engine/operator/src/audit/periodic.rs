//! The leader's audit, again and again.

use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::metrics::{AuditMetrics, Counts, Snapshot};
use super::report_writer::{Reports, Writer};
use super::scan::Scan;
use super::{Audited, Observer, Options, policies};
use crate::lookups::cache::LiveState;
use crate::outbound::Outbound;
use crate::policies::compiler::Compiler;

/// Smaller than a command's, since the webhook shares this memory.
const PAGE_SIZE: u32 = 100;
/// Their name in the metric of what is stale.
const REPORTS: &str = "reports";

pub(crate) struct Schedule {
    pub(crate) own_namespace: String,
    pub(crate) compiler: Arc<Compiler>,
    pub(crate) state: Arc<LiveState>,
    pub(crate) leading: watch::Receiver<bool>,
    pub(crate) metrics: AuditMetrics,
}

struct Findings<'a> {
    leading: &'a watch::Receiver<bool>,
    counts: Counts,
    reports: Reports,
}

impl Schedule {
    /// Audits on being elected, and then `interval` after the end of each audit. Runs for ever.
    pub(crate) async fn run(self, interval: Duration) {
        let (mut leading, schedule) = (self.leading.clone(), Arc::new(self));
        while leading.wait_for(|is_leading| *is_leading).await.is_ok() {
            let (runtime, shared) = (Handle::current(), schedule.clone());
            if spawn_blocking(move || shared.audit(&runtime)).await.is_err() {
                tracing::error!("celgate failed during an audit, which is a bug");
            }
            let deposed = async { drop(leading.wait_for(|is_leading| !is_leading).await) };
            tokio::select! {
                () = deposed => {
                    schedule.metrics.publish(None);
                    schedule.compiler.metrics.set_stale(REPORTS, false);
                }
                () = sleep(interval) => {}
            }
        }
    }

    fn audit(&self, runtime: &Handle) {
        let Some(in_force) = self.compiler.current() else { return };
        let (started, settings) = (Instant::now(), &self.compiler.settings);
        let read = runtime.block_on(policies::of_kubernetes(&self.state));
        let documents = in_force.documents.iter().cloned().chain(read.documents).collect();
        let engine = self.compiler.compile(documents, self.compiler.loader()).engine;
        let excluded = settings.exclude_namespaces.iter().chain([&self.own_namespace]);
        let options = Options {
            namespaces: settings.watch_namespaces.clone(),
            exclude_namespaces: excluded.cloned().collect(),
            secrets: settings.audit_secrets,
            user: settings.audit_user.clone(),
            page_size: NonZero::new(PAGE_SIZE),
            ..Options::default()
        };
        let outbound = &Outbound::new(settings.allowed_hosts.clone());
        let (counts, reports) = Default::default();
        let mut findings = Findings { leading: &self.leading, counts, reports };
        let scan =
            Scan { runtime, state: &self.state, outbound, options: &options, engine: &engine };
        let mut coverage = scan.run(&mut findings);
        if !*self.leading.borrow() {
            return;
        }
        let broken = engine.documents().iter().filter(|status| !status.errors.is_empty());
        let broken = broken.map(|it| format!("the {} '{}' does not compile", it.kind, it.name));
        coverage.errors.extend(broken.chain(read.errors));
        for cause in coverage.gaps() {
            tracing::warn!(cause, "the audit is incomplete");
        }
        let writer = Writer { runtime, state: &self.state, settings, coverage: &coverage };
        let written = writer.write(findings.reports);
        self.compiler.metrics.set_stale(REPORTS, written.is_err());
        if let Err(cause) = &written {
            tracing::error!(cause, "cannot write a PolicyReport");
        }
        let (objects, denied, took) = (coverage.objects(), coverage.denied, started.elapsed());
        let (counts, ended) = (findings.counts, SystemTime::now());
        self.metrics.publish(Some(Snapshot { counts, coverage, ended, took }));
        tracing::info!(objects, denied, reports_written = written.ok(), "audited");
    }
}

impl Observer for Findings<'_> {
    fn object(&mut self, audited: &Audited<'_, '_>) {
        self.counts.add(audited.results);
        self.reports.add(audited);
    }

    fn progress(&mut self, _: usize, _: usize) -> bool {
        *self.leading.borrow()
    }
}
