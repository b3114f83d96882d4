//! `celgate audit`: judges what is already in a cluster, and prints as it goes.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use celgate::{Cluster, Diagnostic, Engine, PluginLoader, Severity, State};
use celgate_server::cluster::audit::{Audited, Auditor, Observer, Options};
use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args};

use super::{Failure, Status};
use crate::inputs::{self, PolicyArgs};
use crate::output::{self, Format, Judged, Printer, Report, terminal};
use crate::progress::Progress;

#[derive(Args)]
#[command(mut_arg("state", |state| state.hide(true)))]
#[command(group = ArgGroup::new("given").args(["policies", "packs"]).multiple(true))]
#[command(mut_arg("settings", |settings| settings.requires("given")))]
pub(crate) struct Audit {
    /// How to print the results
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    /// Exit with 0 even if something is denied
    #[arg(long)]
    exit_zero: bool,

    /// Judge the objects as if this user created them [default: rules that ask are not auditable]
    #[arg(long = "as", value_name = "USER", value_parser = NonEmptyStringValueParser::new())]
    user: Option<String>,

    /// A group of that user's
    #[arg(long = "as-group", value_name = "GROUP", requires = "user")]
    groups: Vec<String>,

    #[command(flatten)]
    policies: PolicyArgs,

    /// Use the cluster's own policies beside those of -p and --pack [default: only without them]
    #[arg(long)]
    cluster_policies: bool,

    /// Count the cluster's PolicyExceptions in these namespaces [default: none]
    #[arg(long = "exception-namespace", value_name = "NS")]
    exception_namespaces: Vec<String>,

    /// Count the cluster's policies.kyverno.io resources among its policies
    #[arg(long)]
    kyverno_policies: bool,

    /// Let `http` and `image.GetMetadata` reach this host [default: none]
    #[arg(long = "allow-host", value_name = "HOST")]
    allowed_hosts: Vec<String>,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
struct ClusterArgs {
    /// The kubeconfig [default: KUBECONFIG, or the Pod's account, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// Audit only these namespaces, and nothing cluster-scoped [default: all]
    #[arg(short, long = "namespace", value_name = "NS")]
    namespaces: Vec<String>,

    /// Do not audit these namespaces
    #[arg(long = "exclude-namespace", value_name = "NS")]
    exclude_namespaces: Vec<String>,

    /// Audit Secrets too, if a policy matches them
    #[arg(long)]
    secrets: bool,

    /// The most objects to ask for at once [default: 500]
    #[arg(long, value_name = "COUNT")]
    page_size: Option<NonZero<u32>>,
}

struct Screen {
    printer: Printer,
    progress: Progress,
}

impl Audit {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        self.refuse_contradictions()?;
        let given = match self.policies.names_no_policy() {
            true => None,
            false => Some(self.policies.builder()?.build()?),
        };
        let started = jiff::Timestamp::now();
        let auditor = Auditor::connect(self.options()?)?;
        let (engine, mut faults) = match given {
            Some(engine) if !self.cluster_policies => {
                terminal::report(engine.warnings());
                (engine, Vec::new())
            }
            given => self.with_stored_policies(&auditor, given.as_ref())?,
        };

        let mut screen = Screen { printer: self.output.printer(), progress: Progress::new() };
        screen.progress.begin("auditing", 0);
        let coverage = auditor.run(&engine, &mut screen);
        drop(screen.progress);
        faults.extend(coverage.gaps().into_iter().map(Diagnostic::error));
        let report = Report {
            policy_count: engine.policy_names().count(),
            objects: coverage.objects(),
            denied: coverage.denied,
            faults: &faults,
            assumptions: coverage.assumptions.iter().map(String::as_str).collect(),
            audit: Some(output::Audit { cluster: auditor.address(), started, coverage: &coverage }),
            ..Report::default()
        };
        report.assumptions.iter().for_each(|assumption| terminal::note(assumption));
        terminal::report(&faults);
        screen.printer.end(&report)?;
        let status = report.status();
        Ok(if self.exit_zero && status == Status::Denied { Status::Clean } else { status })
    }

    fn refuse_contradictions(&self) -> Result<(), Diagnostic> {
        let is_given_alone = !self.policies.names_no_policy() && !self.cluster_policies;
        let reads_stdin = self.policies.policies.iter().any(|path| inputs::is_stdin(path));
        let is_for_stored = self.kyverno_policies || !self.exception_namespaces.is_empty();
        Err(Diagnostic::error(if !self.policies.state.is_empty() {
            "an audit takes its state from the cluster, so leave --state out"
        } else if is_given_alone && is_for_stored {
            "beside -p or --pack, --exception-namespace and --kyverno-policies need --cluster-policies"
        } else if reads_stdin && self.cluster_policies {
            "--cluster-policies needs the other policies in files, not on stdin"
        } else {
            return self.policies.check_stdin([]);
        }))
    }

    fn options(&self) -> Result<Options, Failure> {
        let (cluster, mut options) = (&self.cluster, Options::default());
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
        options.allowed_hosts.clone_from(&self.allowed_hosts);
        options.now = Some(self.policies.fill(State::default())?.now());
        Ok(options)
    }

    /// Also gives what could not be read or compiled, which leaves the audit incomplete.
    fn with_stored_policies(
        &self,
        auditor: &Auditor,
        given: Option<&Engine>,
    ) -> Result<(Engine, Vec<Diagnostic>), Failure> {
        let builder = match given {
            Some(engine) => self.policies.builder()?.reusing(engine),
            None => Engine::builder(),
        };
        let taken = given.map_or(&[][..], Engine::documents);
        let (engine, diagnostics) = auditor.with_stored_policies(builder, taken, plugin_loader());
        let (mut faults, warnings): (Vec<_>, Vec<_>) =
            diagnostics.into_iter().partition(|it| it.severity == Severity::Error);
        terminal::report(&warnings);
        if engine.policy_names().next().is_none() {
            faults.push(Diagnostic::error(
                "no policy was found in the cluster: pass -p PATH or --pack NAME",
            ));
            return Err(Failure(faults));
        }
        Ok((engine, faults))
    }
}

fn plugin_loader() -> Option<Arc<dyn PluginLoader>> {
    #[cfg(feature = "plugins")]
    return Some(Arc::new(celgate_wasm::Loader::default()));
    #[cfg(not(feature = "plugins"))]
    None
}

impl Observer for Screen {
    fn object(&mut self, audited: &Audited<'_, '_>) {
        let Audited { subject, results, owned, .. } = *audited;
        let judged = Judged { subject, results, explanations: &[], location: None, owned };
        let Screen { printer, progress } = self;
        printer.add(&judged);
        if printer.has_news_for_a_terminal() {
            progress.suspend(|| printer.flush());
        }
    }

    fn progress(&mut self, done: usize, known: usize) -> bool {
        self.progress.reach(done, known);
        !self.printer.has_failed()
    }
}
