//! `celgate audit`: judges what is already in a cluster, and prints as it goes.

use std::num::NonZero;
use std::path::PathBuf;

use celgate::{Cluster, Diagnostic, Engine, Severity, State};
use celgate_operator::audit::{Audited, Auditor, Coverage, Listed, Observer, Options, Reach};
use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args};

use crate::exit::{FailOn, Failure, Status};
use crate::inputs::{self, PolicyArgs};
use crate::outbound::OutboundArgs;
use crate::output::audit::{AuditSummary, ListStatus, OwnedObjects, ResourceCoverage};
use crate::output::{Format, ObjectResults, Printer, Report, terminal};
use crate::progress::Progress;

#[derive(Args)]
#[command(mut_arg("state", |state| state.hide(true)))]
#[command(group = ArgGroup::new("given").args(["policies", "packs"]).multiple(true))]
#[command(mut_arg("settings", |settings| settings.requires("given")))]
pub(crate) struct Audit {
    /// How to print the results
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    /// The weakest action that fails the run
    #[arg(long, value_enum, default_value_t, value_name = "ACTION")]
    fail_on: FailOn,

    /// Exit with 0 even if something is denied
    #[arg(long)]
    exit_zero: bool,

    /// Judge the objects as if this user created them [default: rules that read the user are not auditable]
    #[arg(long = "as", value_name = "USER", value_parser = NonEmptyStringValueParser::new())]
    user: Option<String>,

    /// A group that the --as user belongs to
    #[arg(long = "as-group", value_name = "GROUP", requires = "user")]
    groups: Vec<String>,

    #[command(flatten)]
    policies: PolicyArgs,

    /// Add the cluster's policies to those of -p and --pack [default: only if neither is given]
    #[arg(long)]
    cluster_policies: bool,

    /// Apply the cluster's PolicyExceptions in these namespaces [default: none]
    #[arg(long = "exception-namespace", value_name = "NS")]
    exception_namespaces: Vec<String>,

    /// Also use the cluster's Kyverno policies and exceptions
    #[arg(long)]
    kyverno_policies: bool,

    /// Also use the cluster's Gatekeeper templates, constraints and mutators
    #[arg(long)]
    gatekeeper_policies: bool,

    /// The namespace of Gatekeeper's Config [default: gatekeeper-system]
    #[arg(long, value_name = "NS", requires = "gatekeeper_policies")]
    gatekeeper_namespace: Option<String>,

    /// The namespace of the registry Secrets that cluster-scoped policies name [default: celgate]
    #[arg(long, value_name = "NS")]
    secret_namespace: Option<String>,

    /// Download the cluster's plugins only from these hosts [default: any]
    #[arg(long = "plugin-host", value_name = "HOST")]
    plugin_hosts: Vec<String>,

    #[command(flatten)]
    outbound: OutboundArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
struct ClusterArgs {
    /// The kubeconfig [default: KUBECONFIG, or the Pod's service account, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// Audit only these namespaces, and nothing cluster-scoped [default: all]
    #[arg(short, long = "namespace", value_name = "NS")]
    namespaces: Vec<String>,

    /// Do not audit these namespaces, which may be patterns such as openshift-*
    #[arg(long = "exclude-namespace", value_name = "NS")]
    exclude_namespaces: Vec<String>,

    /// Audit Secrets too, if a policy matches them
    #[arg(long)]
    secrets: bool,

    /// The maximum number of objects in one list request [default: 500]
    #[arg(long, value_name = "COUNT")]
    page_size: Option<NonZero<u32>>,
}

struct AuditPrinter {
    printer: Printer,
    progress: Progress,
    fail_on: FailOn,
    fails: bool,
}

impl Audit {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        self.check_option_conflicts()?;
        let local = match self.policies.has_no_policies() {
            true => None,
            false => Some(self.policies.builder()?.build()?),
        };
        let started = jiff::Timestamp::now();
        let auditor = Auditor::connect(self.options()?)?;
        let (engine, mut errors) = match local {
            Some(engine) if !self.cluster_policies => {
                terminal::report(engine.warnings());
                (engine, Vec::new())
            }
            local => self.with_stored_policies(&auditor, local.as_ref())?,
        };

        let mut observer = AuditPrinter {
            printer: self.output.printer(),
            progress: Progress::new(),
            fail_on: self.fail_on,
            fails: false,
        };
        observer.progress.begin("auditing", 0);
        let coverage = auditor.run(&engine, &mut observer);
        drop(observer.progress);
        errors.extend(coverage.gaps().into_iter().map(Diagnostic::error));
        let audit = summarize(auditor.address(), started, &coverage);
        let report = Report {
            policy_count: engine.policy_names().count(),
            objects: coverage.objects(),
            denied: coverage.denied,
            fails: observer.fails,
            errors: &errors,
            assumptions: coverage.assumptions.iter().map(String::as_str).collect(),
            skipped: engine.skipped().collect(),
            audit: Some(&audit),
            ..Report::default()
        };
        report.assumptions.iter().for_each(|assumption| terminal::note(assumption));
        terminal::report(&errors);
        observer.printer.finish(&report)?;
        let status = report.status();
        Ok(if self.exit_zero && status == Status::Denied { Status::Clean } else { status })
    }

    fn check_option_conflicts(&self) -> Result<(), Diagnostic> {
        let uses_only_local = !self.policies.has_no_policies() && !self.cluster_policies;
        let reads_stdin = self.policies.policies.iter().any(|path| inputs::is_stdin(path));
        let has_cluster_policy_options = self.kyverno_policies
            || self.gatekeeper_policies
            || !self.exception_namespaces.is_empty();
        Err(Diagnostic::error(if !self.policies.state.is_empty() {
            "an audit takes its state from the cluster, so leave --state out"
        } else if uses_only_local && has_cluster_policy_options {
            "beside -p or --pack, --exception-namespace, --kyverno-policies and --gatekeeper-policies need --cluster-policies"
        } else if reads_stdin && self.cluster_policies {
            "--cluster-policies needs the other policies in files, not on stdin"
        } else {
            return self.policies.check_stdin([]);
        }))
    }

    fn options(&self) -> Result<Options, Failure> {
        let cluster = &self.cluster;
        let mut options = Options::default();
        options.kubeconfig.clone_from(&cluster.kubeconfig);
        options.context.clone_from(&cluster.context);
        options.namespaces.clone_from(&cluster.namespaces);
        options.exclude_namespaces.clone_from(&cluster.exclude_namespaces);
        options.user.clone_from(&self.user);
        options.groups.clone_from(&self.groups);
        options.secrets = cluster.secrets;
        options.page_size = cluster.page_size;
        options.exception_namespaces.clone_from(&self.exception_namespaces);
        options.kyverno_policies = self.kyverno_policies;
        options.gatekeeper_policies = self.gatekeeper_policies;
        options.gatekeeper_namespace = self.gatekeeper_namespace.clone();
        options.allowed_hosts.clone_from(&self.outbound.allowed_hosts);
        options.trusted_root.clone_from(&self.outbound.trusted_root);
        options.secret_namespace.clone_from(&self.secret_namespace);
        options.now = Some(self.policies.load_state(State::default())?.now());
        Ok(options)
    }

    /// Builds an engine from the cluster's policies and the `local` ones. Also returns an error for
    /// each policy that could not be read or compiled, which leaves the audit incomplete.
    fn with_stored_policies(
        &self,
        auditor: &Auditor,
        local: Option<&Engine>,
    ) -> Result<(Engine, Vec<Diagnostic>), Failure> {
        let builder = match local {
            Some(engine) => self.policies.builder()?.reusing(engine),
            None => inputs::engine_builder(self.policies.skip_unsupported),
        };
        let local_documents = local.map_or(&[][..], Engine::documents);
        let (engine, diagnostics) = auditor.with_stored_policies(
            builder,
            local_documents,
            inputs::plugin_loader(&self.plugin_hosts),
        );
        let (mut errors, warnings): (Vec<_>, Vec<_>) =
            diagnostics.into_iter().partition(|diagnostic| diagnostic.severity == Severity::Error);
        terminal::report(&warnings);
        if engine.policy_names().next().is_none() {
            errors.push(Diagnostic::error(
                "no policy was found in the cluster: pass -p PATH or --pack NAME",
            ));
            return Err(Failure(errors));
        }
        Ok((engine, errors))
    }
}

fn summarize<'a>(
    cluster: &'a str,
    started: jiff::Timestamp,
    coverage: &'a Coverage,
) -> AuditSummary<'a> {
    AuditSummary {
        cluster,
        started,
        resources: coverage.resources.iter().map(resource_coverage).collect(),
        namespaces: &coverage.namespaces,
        excluded_namespaces: &coverage.excluded_namespaces,
        undetermined: coverage.undetermined,
        under_controllers: coverage.under_controllers,
        not_auditable: &coverage.not_auditable,
        unmatched_policies: &coverage.unmatched_policies,
    }
}

fn resource_coverage(listed: &Listed) -> ResourceCoverage<'_> {
    let status = match listed.reach {
        Reach::Complete => ListStatus::Complete,
        Reach::Excluded => ListStatus::Excluded,
        Reach::Forbidden => ListStatus::Forbidden,
        _ => ListStatus::Failed,
    };
    ResourceCoverage {
        resource: &listed.resource,
        objects: listed.objects,
        status,
        cause: &listed.cause,
    }
}

impl Observer for AuditPrinter {
    fn object(&mut self, audited: &Audited<'_, '_>) {
        let Audited { subject, results, owned, .. } = *audited;
        let owned = owned.map(|owned| OwnedObjects {
            kind: owned.kind,
            names: &owned.names,
            count: owned.count,
        });
        let object = ObjectResults {
            subject,
            results,
            explanations: &[],
            location: None,
            rendered: None,
            owned,
        };
        self.fails |= results.iter().any(|it| !it.is_undetermined() && self.fail_on.covers(it));
        let AuditPrinter { printer, progress, .. } = self;
        printer.add(&object);
        if printer.needs_flush() {
            progress.suspend(|| printer.flush());
        }
    }

    fn progress(&mut self, done: usize, known: usize) -> bool {
        self.progress.set_position(done, known);
        !self.printer.has_failed()
    }
}
