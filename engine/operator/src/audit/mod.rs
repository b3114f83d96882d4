//! Judges the objects that are already in a cluster, each as if it were being created. See
//! [`Auditor`].
//!
//! ```text
//! engine -> kinds (discovery) -> pages -> item -> the engine -> owners -> Observer, Coverage
//!                                                 the engine -> answers -> lookups
//! leader -> schedule -> the same scan -> metrics, reports
//! ```

mod coverage;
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

pub use self::coverage::{Coverage, Listed, Reach};
pub(super) use self::metrics::AuditMetrics;
pub(super) use self::periodic::Schedule;
use self::scan::Scan;
use crate::Settings;
use crate::client::dynamic as api;
use crate::lookups::cache::LiveState;
use crate::outbound::Outbound;
use crate::policies::plugins::Plugins;
use celgate_webhook::components::BackgroundRuntime;

/// Which cluster to audit, and how much of it. Start from [`Options::default`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// By default `KUBECONFIG`, or else the Pod's account, or else `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    /// By default the kubeconfig's current one.
    pub context: Option<String>,
    /// The only namespaces to audit, which leaves out cluster-scoped objects. By default all.
    pub namespaces: Vec<String>,
    /// Namespaces not to audit.
    pub exclude_namespaces: Vec<String>,
    /// Whether to list Secrets, if a policy matches them.
    pub secrets: bool,
    /// The most objects to ask for at once; 500 by default. Large ones come in smaller pages.
    pub page_size: Option<NonZero<u32>>,
    /// As in [`Settings`], for the cluster's own policies.
    pub exception_namespaces: Vec<String>,
    /// As in [`Settings`], for the cluster's own policies.
    pub kyverno_policies: bool,
    /// As in [`Settings`].
    pub allowed_hosts: Vec<String>,
    /// Who is taken to create the objects. By default nobody knows, and rules that ask are
    /// [undetermined](RuleResult::is_undetermined).
    pub user: Option<String>,
    /// That user's groups, beyond those that Kubernetes would add.
    pub groups: Vec<String>,
    /// The time that rules see. By default that of the audit's start.
    pub now: Option<SystemTime>,
}

/// Is told what an audit finds as it goes, so that nothing has to be kept.
pub trait Observer {
    /// An object that a policy matched. One that only repeats its controller's results is left out.
    fn object(&mut self, audited: &Audited<'_, '_>);

    /// `done` objects have been judged, of the `known` ones so far. Gives whether to go on.
    fn progress(&mut self, done: usize, known: usize) -> bool;
}

/// What the policies made of an object.
#[non_exhaustive]
pub struct Audited<'a, 'e> {
    /// Its `uid` is the object's.
    pub subject: &'a Subject,
    /// Never empty. One that is [undetermined](RuleResult::is_undetermined) depends on who asked.
    pub results: &'a [RuleResult<'e>],
    /// Set if the results are not the subject's own, but those of objects that it controls.
    pub owned: Option<&'a Owned>,
}

/// Objects of one controller that all have the same results.
#[non_exhaustive]
pub struct Owned {
    /// `Pod`, `ReplicaSet` or `Job`.
    pub kind: &'static str,
    /// The names of the first few.
    pub names: Vec<String>,
    /// How many there are.
    pub count: usize,
}

/// Audits a cluster, which it only reads.
///
/// Its methods block, and it brings its own threads, so use it outside any async runtime.
pub struct Auditor {
    options: Options,
    settings: Settings,
    address: String,
    state: LiveState,
    threads: BackgroundRuntime,
}

impl Auditor {
    /// Reads the kubeconfig, and makes sure that the cluster answers.
    pub fn connect(options: Options) -> Result<Auditor, Diagnostic> {
        let settings = Settings {
            watch_namespaces: options.namespaces.clone(),
            exclude_namespaces: options.exclude_namespaces.clone(),
            exception_namespaces: options.exception_namespaces.clone(),
            kyverno_policies: options.kyverno_policies,
            ..Settings::default()
        };
        settings.check().map_err(Diagnostic::error)?;
        let threads = BackgroundRuntime::start("audit", 2)
            .map_err(|error| Diagnostic::error(format!("cannot start a thread: {error}")))?;
        let connected = threads.handle().block_on(async {
            let (client, address) =
                api::connect_to(options.kubeconfig.as_deref(), options.context.as_deref()).await?;
            let answer = api::call(client.list_core_api_versions()).await;
            answer.map_err(|cause| format!("cannot audit the cluster at {address}: {cause}"))?;
            Ok::<_, String>((client, address))
        });
        let (client, address) = connected.map_err(Diagnostic::error)?;
        let state = LiveState::without_watches(&client);
        Ok(Auditor { options, settings, address, state, threads })
    }

    /// The API server's host and port.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Adds the policies that are stored in the cluster to `builder`, whose own documents are
    /// `taken` and win over their namesakes.
    ///
    /// Also gives the engine's warnings, and an error for whatever could not be read or compiled.
    pub fn with_stored_policies(
        &self,
        builder: EngineBuilder,
        taken: &[DocumentStatus],
        loader: Option<Arc<dyn PluginLoader>>,
    ) -> (Engine, Vec<Diagnostic>) {
        let runtime = self.threads.handle();
        let _on_its_threads = runtime.enter();
        let builder = loader.into_iter().fold(builder, |builder, inner| {
            builder.plugins(Arc::new(Plugins::new(inner, &self.state.client, Arc::default())))
        });
        runtime.block_on(policies::all(&self.state, &self.settings)).compile(
            builder,
            taken,
            &self.settings,
        )
    }

    /// Judges every object that `engine`'s policies may match.
    pub fn run(&self, engine: &Engine, observer: &mut dyn Observer) -> Coverage {
        Scan {
            runtime: self.threads.handle(),
            state: &self.state,
            outbound: &Outbound::new(self.options.allowed_hosts.clone()),
            options: &self.options,
            engine,
        }
        .run(observer)
    }
}
