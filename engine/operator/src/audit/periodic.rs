//! The audit that the leader repeats at an interval, with its metrics and PolicyReports.

use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use celgate_oci::Outbound;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::metrics::{AuditMetrics, ResultCounts, Snapshot};
use super::report_writer::{ReportWriter, Reports};
use super::scan::Scan;
use super::{AuditedObject, Observer, Options, policies};
use crate::lookups::cache::ClusterCache;
use crate::policies::compiler::Compiler;

/// Smaller than the pages of `celgate audit`, since this audit shares its memory limit with the
/// webhook.
const PAGE_SIZE: u32 = 100;
/// The label of PolicyReports in the staleness metric.
const REPORTS_LABEL: &str = "reports";

pub(crate) struct PeriodicAudit {
    pub(crate) own_namespace: String,
    pub(crate) compiler: Arc<Compiler>,
    pub(crate) cache: Arc<ClusterCache>,
    pub(crate) outbound: Outbound,
    pub(crate) leading: watch::Receiver<bool>,
    pub(crate) metrics: AuditMetrics,
}

/// Collects results for the metrics and the reports, and stops the audit if leadership is lost.
struct Findings<'a> {
    leading: &'a watch::Receiver<bool>,
    counts: ResultCounts,
    reports: Reports,
}

impl PeriodicAudit {
    /// Audits on being elected, and then `interval` after the end of each audit. Runs for ever.
    pub(crate) async fn run(self, interval: Duration) {
        let mut leading = self.leading.clone();
        let periodic = Arc::new(self);
        while leading.wait_for(|is_leading| *is_leading).await.is_ok() {
            let runtime = Handle::current();
            let shared = periodic.clone();
            if spawn_blocking(move || shared.audit(&runtime)).await.is_err() {
                tracing::error!("celgate failed during an audit, which is a bug");
            }
            let leadership_lost = async { drop(leading.wait_for(|is_leading| !is_leading).await) };
            tokio::select! {
                () = leadership_lost => {
                    periodic.metrics.publish(None);
                    periodic.compiler.metrics.set_stale(REPORTS_LABEL, false);
                }
                () = sleep(interval) => {}
            }
        }
    }

    fn audit(&self, runtime: &Handle) {
        let Some(compiled) = self.compiler.current() else { return };
        let started = Instant::now();
        let settings = &self.compiler.settings;
        let admission_policies = runtime.block_on(policies::read_admission_policies(&self.cache));
        let documents =
            compiled.documents.iter().cloned().chain(admission_policies.documents).collect();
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
        let outbound = &self.outbound.for_one_run();
        let mut findings = Findings {
            leading: &self.leading,
            counts: ResultCounts::default(),
            reports: Reports::default(),
        };
        let scan =
            Scan { runtime, cache: &self.cache, outbound, options: &options, engine: &engine };
        let mut coverage = scan.run(&mut findings);
        if !*self.leading.borrow() {
            return;
        }
        let invalid = engine.documents().iter().filter(|status| !status.errors.is_empty());
        let invalid =
            invalid.map(|status| format!("the {} '{}' does not compile", status.kind, status.name));
        coverage
            .errors
            .extend(invalid.chain(admission_policies.errors.iter().map(ToString::to_string)));
        for cause in coverage.gaps() {
            tracing::warn!(cause, "the audit is incomplete");
        }
        let writer = ReportWriter { runtime, cache: &self.cache, settings, coverage: &coverage };
        let written = writer.write(findings.reports);
        self.compiler.metrics.set_stale(REPORTS_LABEL, written.is_err());
        if let Err(error) = &written {
            tracing::error!(cause = error.to_string(), "cannot write a PolicyReport");
        }
        let objects = coverage.objects();
        let denied = coverage.denied;
        self.metrics.publish(Some(Snapshot {
            counts: findings.counts,
            policies: engine.policy_names().map(str::to_owned).collect(),
            coverage,
            ended: SystemTime::now(),
            duration: started.elapsed(),
        }));
        tracing::info!(objects, denied, reports_written = written.ok(), "audited");
    }
}

impl Observer for Findings<'_> {
    fn object(&mut self, audited: &AuditedObject<'_, '_>) {
        self.counts.add(audited.results);
        self.reports.add(audited);
    }

    fn progress(&mut self, _: usize, _: usize) -> bool {
        *self.leading.borrow()
    }
}
