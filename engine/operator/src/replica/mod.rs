//! Wires together the parts of one webhook replica, and starts their tasks.

mod bootstrap;
mod leader;
mod metrics;
mod readiness;
mod rollout;
mod staleness;

use std::sync::Arc;
use std::time::Instant;

use celgate_oci::Outbound;
use celgate_webhook::components::{
    Endpoint, FileReloader, Metrics, RequestError, ReviewResponse, Reviewer, ServerComponents,
    record_registrations,
};
use celgate_webhook::{Config, ServeError};
use kube::Client;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use self::leader::{Registrar, write_statuses};
use self::metrics::ClusterMetrics;
use self::readiness::Readiness;
use self::staleness::Staleness;
use crate::admission::Admission;
use crate::audit::PeriodicAudit;
use crate::certificates::{self, CertificateSettings, ServingCertificate};
use crate::election::{RELEASE_TIMEOUT, lease};
use crate::events::ViolationEvents;
use crate::locks::prevention::{LOCKS_PATH, LockWatcher, RegistrationSync};
use crate::lookups::cache::ClusterCache;
use crate::policies::compiler::Compiler;
use crate::policies::constraint_crds::ConstraintCrds;
use crate::policies::local::LocalSnapshot;
use crate::policies::permissions::PermissionChecker;
use crate::policies::plugins::ClusterPluginLoader;
use crate::policies::status::StatusWriter;
use crate::policies::watches::DocumentWatches;
use crate::registration::{
    DOCUMENTS_PATH, MUTATION_PATH, OBJECT_VERSION_PATH, OBJECTS_PATH, Plurals, Registration,
};
use crate::{LocalPolicies, Settings, client};

/// One webhook replica. It only reads the cluster until [`Replica::start`], so a replica that fails
/// to bind its port changes nothing.
pub(crate) struct Replica {
    client: Client,
    namespace: String,
    compiler: Arc<Compiler>,
    cache: Arc<ClusterCache>,
    outbound: Outbound,
    locks: LockWatcher,
    cluster_metrics: ClusterMetrics,
    leading: watch::Sender<bool>,
    certificate: watch::Receiver<Option<Arc<ServingCertificate>>>,
    is_certificate_stale: watch::Receiver<bool>,
    waiting_for: watch::Sender<Option<&'static str>>,
}

impl Replica {
    /// Also returns the parts that the HTTP server needs. Call this with the cluster's runtime
    /// entered, but not from an async task.
    pub(crate) fn new(
        config: &Config,
        settings: &Settings,
        local: LocalPolicies,
    ) -> Result<(Replica, ServerComponents), ServeError> {
        let client =
            Handle::current().block_on(client::connect(None, None, client::Retries::Brief))?.client;
        let namespace = settings.namespace.as_deref().unwrap_or(client.default_namespace());
        let outbound =
            settings.outbound(namespace).map_err(|error| ServeError::Cluster(error.to_string()))?;
        let cluster_metrics = ClusterMetrics::default();
        let metrics = Arc::new(Metrics::new(config, |registry| cluster_metrics.register(registry)));
        let mut reloader = FileReloader::new(config, metrics.clone());
        let compiler = start_compiler(&client, settings, local, &mut reloader, &metrics)?;
        if let Some(journal) = config.journal.clone() {
            tokio::spawn(record_registrations(
                journal,
                compiler.compiled.subscribe(),
                |compiled| &compiled.engine,
            ));
        }
        let cache = Arc::new(ClusterCache::new(&client, namespace, settings));
        let leading = watch::Sender::new(false);
        let (certificate_staleness, is_certificate_stale) = watch::channel(true);
        let certificate = certificates::watch(
            client.clone(),
            certificate_settings(settings, namespace),
            leading.subscribe(),
            certificate_staleness,
            // Never cancelled, since connections need the certificate until the end of a drain.
            CancellationToken::new(),
        );
        let waiting_for = watch::Sender::new(Some("the start"));
        let locks = LockWatcher::start(&client, namespace, settings);
        let mut without_journal = config.clone();
        without_journal.journal = None;
        let admission = Arc::new(Admission {
            runtime: Handle::current(),
            compiler: compiler.clone(),
            cache: cache.clone(),
            outbound: outbound.clone(),
            events: settings
                .events
                .then(|| ViolationEvents::start(&client, &settings.watch_namespaces)),
            policy_reviewer: Reviewer::new(metrics.clone(), config),
            locks: locks.clone(),
            lock_reviewer: Reviewer::new(metrics.clone(), &without_journal),
        });
        let components = ServerComponents {
            metrics,
            reloader,
            endpoints: endpoints(admission),
            certificate: Some(Arc::new(SecretResolver(certificate.clone()))),
            waiting_for: waiting_for.subscribe(),
        };
        let namespace = namespace.to_owned();
        let replica = Replica {
            client,
            outbound,
            namespace,
            compiler,
            cache,
            locks,
            cluster_metrics,
            leading,
            certificate,
            is_certificate_stale,
            waiting_for,
        };
        Ok((replica, components))
    }

    /// Starts the background tasks. Await the returned future at shutdown, to release the Lease.
    pub(crate) fn start(self) -> impl Future<Output = ()> {
        let Replica {
            client,
            outbound,
            namespace,
            compiler,
            cache,
            locks,
            cluster_metrics,
            leading,
            certificate,
            is_certificate_stale,
            waiting_for,
        } = self;
        let registration = Arc::new(Registration::new(&client, &namespace, &compiler.settings));
        let (attempt, attempts) = watch::channel(None);
        let (registration_staleness, is_registration_stale) = watch::channel(true);
        let registrar = Registrar {
            leading: leading.subscribe(),
            policies: compiler.compiled.subscribe(),
            certificate: certificate.clone(),
            registration: registration.clone(),
            plurals: Plurals::new(&client),
            attempt,
            is_stale: registration_staleness,
        };
        tokio::spawn(registrar.run());
        let permissions = PermissionChecker::new(cache.clone());
        let statuses = StatusWriter {
            client: client.clone(),
            compiler: compiler.clone(),
            permissions,
            audit: cluster_metrics.audit.clone(),
            constraint_crds: ConstraintCrds::default(),
        };
        tokio::spawn(write_statuses(statuses, attempts));
        let (renewals, lease_renewed) = watch::channel(tokio::time::Instant::now());
        let staleness = Staleness {
            compiler: compiler.clone(),
            cache: cache.clone(),
            locks: locks.clone(),
            lease_renewed,
            registration: is_registration_stale,
            certificate: is_certificate_stale,
        };
        tokio::spawn(staleness.run());
        let lock_sync = RegistrationSync::new(locks.clone(), cache.clone(), registration.clone());
        tokio::spawn(lock_sync.run(leading.subscribe()));
        if let Some(interval) = compiler.settings.audit_interval {
            let audit = PeriodicAudit {
                own_namespace: namespace.clone(),
                compiler: compiler.clone(),
                cache: Arc::new(cache.for_audit()),
                outbound,
                leading: leading.subscribe(),
                metrics: cluster_metrics.audit.clone(),
            };
            tokio::spawn(audit.run(interval));
        }
        tokio::spawn(cache.clone().evict_idle_watches());
        tokio::spawn(cluster_metrics.run(cache.clone(), leading.subscribe(), certificate.clone()));
        let policies = compiler.compiled.subscribe();
        let (allow_serving, may_serve) = watch::channel(false);
        tokio::spawn(rollout::await_plugins(
            client.clone(),
            namespace.clone(),
            compiler.clone(),
            allow_serving,
        ));
        let has_plugins = may_serve.clone();
        tokio::spawn(
            Readiness { policies, has_plugins, cache, certificate, registration, waiting_for }
                .run(),
        );
        let stop = CancellationToken::new();
        let election = tokio::spawn(run_election(
            client,
            namespace,
            compiler,
            may_serve,
            leading,
            renewals,
            stop.clone(),
        ));
        async move {
            stop.cancel();
            let _ = tokio::time::timeout(RELEASE_TIMEOUT, election).await;
        }
    }
}

fn start_compiler(
    client: &Client,
    settings: &Settings,
    mut local: LocalPolicies,
    reloader: &mut FileReloader,
    metrics: &Arc<Metrics>,
) -> Result<Arc<Compiler>, ServeError> {
    let changed = Arc::new(Notify::new());
    let modules_changed = Arc::new(Notify::new());
    let wrap = |inner| Arc::new(ClusterPluginLoader::new(inner, client, modules_changed.clone()));
    let plugins = local.plugins.take().map(wrap);
    local.plugins = plugins.clone().map(|plugins| plugins as _);
    let compiler = Arc::new(Compiler {
        settings: Arc::new(settings.clone()),
        local: LocalSnapshot::load_and_watch(reloader, local, changed.clone())?,
        documents: DocumentWatches::watch(client, settings, &changed),
        plugins,
        metrics: metrics.clone(),
        compiled: watch::Sender::new(None),
    });
    tokio::spawn(compiler.clone().run(changed, modules_changed));
    Ok(compiler)
}

fn certificate_settings(settings: &Settings, namespace: &str) -> CertificateSettings {
    CertificateSettings {
        namespace: namespace.to_owned(),
        secret: settings.secret_name(),
        managed: settings.tls_secret.is_none(),
        dns_names: settings.host_names(namespace),
        lifetime: settings.certificate_lifetime,
    }
}

fn endpoints(admission: Arc<Admission>) -> Vec<Endpoint> {
    let endpoint =
        |path, handler: fn(&Admission, &[u8], Instant) -> Result<ReviewResponse, RequestError>| {
            let admission = admission.clone();
            Endpoint::blocking(path, move |body, deadline| handler(&admission, body, deadline))
        };
    vec![
        endpoint(OBJECTS_PATH, Admission::validate_object),
        endpoint(OBJECT_VERSION_PATH, Admission::validate_object_version),
        endpoint(MUTATION_PATH, Admission::mutate_object),
        endpoint(DOCUMENTS_PATH, Admission::validate_document),
        endpoint(LOCKS_PATH, Admission::validate_locked_object),
    ]
}

/// Joins the leader election once the replica `may_serve`, since a leader without policies has
/// nothing to register. Returns when the Lease has been released.
async fn run_election(
    client: Client,
    namespace: String,
    compiler: Arc<Compiler>,
    mut may_serve: watch::Receiver<bool>,
    leading: watch::Sender<bool>,
    renewals: watch::Sender<tokio::time::Instant>,
    stop: CancellationToken,
) {
    let loaded = async {
        drop(may_serve.wait_for(|may_serve| *may_serve).await);
        bootstrap::create_missing_secret(&client, &namespace, &compiler.settings).await;
    };
    if stop.run_until_cancelled(loaded).await.is_some() {
        let mut election = lease::elect(client, &namespace, &compiler.settings.name, stop);
        loop {
            leading.send_replace(*election.leading.borrow_and_update());
            renewals.send_replace(*election.renewed.borrow_and_update());
            tokio::select! {
                Ok(()) = election.leading.changed() => {}
                Ok(()) = election.renewed.changed() => {}
                else => break,
            }
        }
    }
    leading.send_replace(false);
}

/// Gives each TLS handshake the current certificate from the Secret.
struct SecretResolver(watch::Receiver<Option<Arc<ServingCertificate>>>);

impl ResolvesServerCert for SecretResolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.borrow().as_ref().map(|serving| serving.certified.clone())
    }
}

impl std::fmt::Debug for SecretResolver {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("SecretResolver").finish_non_exhaustive()
    }
}
