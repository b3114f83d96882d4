//! Evaluates the objects that are already in a cluster, each as if it were being created. See
//! [`Auditor`].
//!
//! ```text
//! scan:      resources -> pager -> item -> the engine -> owners -> Observer, Coverage
//!                                          the engine -> lookups (cached for the scan)
//! periodic:  the leader runs the same scan -> metrics, report -> report_writer
//! ```

mod coverage;
mod error;
mod item;
mod lookups;
mod metrics;
mod owners;
mod pager;
mod periodic;
mod policies;
mod report;
mod report_writer;
mod resources;
mod scan;
mod workloads;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use celgate::{
    Diagnostic, DocumentStatus, Engine, EngineBuilder, PluginLoader, RuleResult, Subject,
};
use celgate_oci::Outbound;
use celgate_webhook::components::BackgroundRuntime;

pub use self::coverage::{Coverage, ListStatus, ResourceCoverage};
use self::error::StartError;
pub(crate) use self::metrics::AuditMetrics;
pub(crate) use self::periodic::PeriodicAudit;
use self::scan::Scan;
// The names under which these types were released.
pub use self::{
    AuditedObject as Audited, ListStatus as Reach, OwnedObjects as Owned,
    ResourceCoverage as Listed,
};
use crate::Settings;
use crate::client::{self, Connection};
use crate::lookups::cache::ClusterCache;
use crate::policies::plugins::{ClusterPluginLoader, WaitingLoader};

/// Which cluster to audit, and how much of it. Start from [`Options::default`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The kubeconfig to use. By default `KUBECONFIG`, or else the Pod's ServiceAccount, or else
    /// `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use. By default its current context.
    pub context: Option<String>,
    /// Limits the audit to these namespaces, which leaves out cluster-scoped objects. Empty, the
    /// default, means the whole cluster.
    pub namespaces: Vec<String>,
    /// Namespaces not to audit.
    pub exclude_namespaces: Vec<String>,
    /// Whether to list Secrets, if a policy matches them.
    pub secrets: bool,
    /// The maximum number of objects in a page; 500 by default. Pages of large objects are shorter.
    pub page_size: Option<NonZero<u32>>,
    /// The namespaces whose stored PolicyExceptions count. See [`Settings::exception_namespaces`].
    pub exception_namespaces: Vec<String>,
    /// Whether the stored policies include Kyverno's. See [`Settings::kyverno_policies`].
    pub kyverno_policies: bool,
    /// Whether they include Gatekeeper's. See [`Settings::gatekeeper_policies`].
    pub gatekeeper_policies: bool,
    /// See [`Settings::gatekeeper_namespace`], which gives the default.
    pub gatekeeper_namespace: Option<String>,
    /// The hosts that rules may call. See [`Settings::allowed_hosts`].
    pub allowed_hosts: Vec<String>,
    /// See [`Settings::trusted_root`].
    pub trusted_root: Option<PathBuf>,
    /// The namespace of the registry Secrets that cluster-scoped policies name; `celgate` by default.
    pub secret_namespace: Option<String>,
    /// The user who is assumed to create each object. Without one, a rule that reads the user is
    /// [undetermined](RuleResult::is_undetermined).
    pub user: Option<String>,
    /// The groups of `user`, besides those that Kubernetes would add.
    pub groups: Vec<String>,
    /// The time that rules see. By default the time at which the audit starts.
    pub now: Option<SystemTime>,
}

/// Receives an audit's results as they are produced, so that the audit need not hold them.
pub trait Observer {
    /// Called for each object that a policy matched, unless the object only repeats its
    /// controller's results.
    fn object(&mut self, audited: &AuditedObject<'_, '_>);

    /// Called after each object: `done` objects have been evaluated, of the `known` so far. Return
    /// `false` to stop the audit.
    fn progress(&mut self, done: usize, known: usize) -> bool;
}

/// The results for one object.
#[non_exhaustive]
pub struct AuditedObject<'a, 'e> {
    /// The object. `uid` is the object's UID, not a request's.
    pub subject: &'a Subject,
    /// Never empty. An [undetermined](RuleResult::is_undetermined) result depends on the user who
    /// makes the request.
    pub results: &'a [RuleResult<'e>],
    /// Set if the results belong to objects that `subject` controls, rather than to `subject`
    /// itself.
    pub owned: Option<&'a OwnedObjects>,
}

/// Objects of one controller that all have the same results.
#[non_exhaustive]
pub struct OwnedObjects {
    /// `Pod`, `ReplicaSet` or `Job`.
    pub kind: &'static str,
    /// The names of the first few objects.
    pub names: Vec<String>,
    /// The number of objects.
    pub count: usize,
}

/// Audits a cluster, without writing to it.
///
/// The methods block, and the auditor starts its own threads, so use it outside any async runtime.
pub struct Auditor {
    options: Options,
    settings: Settings,
    address: String,
    cache: ClusterCache,
    outbound: Outbound,
    runtime: BackgroundRuntime,
}

impl Auditor {
    /// Reads the kubeconfig, and makes sure that the cluster answers.
    pub fn connect(options: Options) -> Result<Auditor, Diagnostic> {
        Auditor::start(options).map_err(|error| Diagnostic::error(error.to_string()))
    }

    fn start(options: Options) -> Result<Auditor, StartError> {
        let settings = Settings {
            watch_namespaces: options.namespaces.clone(),
            exclude_namespaces: options.exclude_namespaces.clone(),
            exception_namespaces: options.exception_namespaces.clone(),
            kyverno_policies: options.kyverno_policies,
            gatekeeper_policies: options.gatekeeper_policies,
            gatekeeper_namespace: (options.gatekeeper_namespace.clone())
                .unwrap_or(Settings::default().gatekeeper_namespace),
            allowed_hosts: options.allowed_hosts.clone(),
            trusted_root: options.trusted_root.clone(),
            ..Settings::default()
        };
        settings.validate()?;
        let outbound =
            settings.outbound(options.secret_namespace.as_deref().unwrap_or("celgate"))?;
        let runtime = BackgroundRuntime::start("audit", 2)?;
        let connecting = client::connect(
            options.kubeconfig.as_deref(),
            options.context.as_deref(),
            client::Retries::Patient,
        );
        let Connection { client, address } = runtime.handle().block_on(connecting)?;
        if let Err(source) =
            runtime.handle().block_on(client::call(client.list_core_api_versions()))
        {
            return Err(StartError::NoAnswer { address, source });
        }
        let cache = ClusterCache::without_watches(&client);
        Ok(Auditor { options, settings, address, cache, outbound, runtime })
    }

    /// The API server's host and port.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Adds the policies that are stored in the cluster to `builder`, and builds the engine.
    /// `local` describes the documents already in `builder`, which win over stored ones of the same
    /// name.
    ///
    /// The diagnostics are the engine's warnings, and an error for each policy that could not be
    /// read or compiled.
    pub fn with_stored_policies(
        &self,
        builder: EngineBuilder,
        local: &[DocumentStatus],
        loader: Option<Arc<dyn PluginLoader>>,
    ) -> (Engine, Vec<Diagnostic>) {
        let runtime = self.runtime.handle();
        let _runtime_guard = runtime.enter();
        let builder = loader.into_iter().fold(builder, |builder, inner| {
            let loader = ClusterPluginLoader::new(inner, &self.cache.client, Arc::default());
            builder.plugins(Arc::new(WaitingLoader(loader)))
        });
        let stored = runtime.block_on(policies::read_all(&self.cache, &self.settings));
        stored.compile(builder, local, &self.settings)
    }

    /// Evaluates every object that the policies of `engine` may match.
    pub fn run(&self, engine: &Engine, observer: &mut dyn Observer) -> Coverage {
        Scan {
            runtime: self.runtime.handle(),
            cache: &self.cache,
            outbound: &self.outbound.for_one_run(),
            options: &self.options,
            engine,
        }
        .run(observer)
    }
}
