//! Puts the parts of one replica together.

pub(crate) mod bootstrap;
pub(crate) mod leader;
pub(crate) mod metrics;
pub(crate) mod readiness;

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use crate::LocalPolicies;
use crate::Settings;
use crate::admission::Admission;
use crate::audit::Schedule;
use crate::certificates::{self, CertificateSettings, Served};
use crate::client::dynamic as api;
use crate::election::lease;
use crate::locks::prevention::{Guard, LOCKS_PATH, Overseer};
use crate::lookups::cache::LiveState;
use crate::outbound::Outbound;
use crate::policies::compiler::Compiler;
use crate::policies::documents::Documents;
use crate::policies::local::Local;
use crate::policies::permissions::Permissions;
use crate::policies::plugins::Plugins;
use crate::policies::status::Statuses;
use crate::registration::{DOCUMENTS_PATH, OBJECTS_PATH, Registration};
use crate::replica::leader::Leader;
use crate::replica::metrics::Gauges;
use crate::replica::readiness::Startup;
use celgate_webhook::components::{
    Endpoint, FileReloader, Metrics, Reviewer, ServerComponents, record_registrations,
};
use celgate_webhook::{Config, ServeError};

/// Past this, the Lease is left to run out.
const LONGEST_RESIGNATION: Duration = Duration::from_secs(3);

/// It only reads the cluster until it is started, so one that cannot listen changes nothing.
pub(crate) struct Replica {
    client: Client,
    namespace: String,
    compiler: Arc<Compiler>,
    state: Arc<LiveState>,
    guard: Guard,
    gauges: Gauges,
    leading: watch::Sender<bool>,
    certificate: watch::Receiver<Option<Arc<Served>>>,
    awaited: watch::Sender<Option<&'static str>>,
}

impl Replica {
    /// Call it with the cluster's runtime entered, but not from a task.
    pub(crate) fn new(
        config: &Config,
        settings: &Settings,
        local: LocalPolicies,
    ) -> Result<(Replica, ServerComponents), ServeError> {
        let client = Handle::current().block_on(api::connect()).map_err(ServeError::Cluster)?;
        let namespace = settings.namespace.as_deref().unwrap_or(client.default_namespace());
        let gauges = Gauges::default();
        let metrics = Arc::new(Metrics::new(config, |registry| gauges.register(registry)));
        let mut reloaders = FileReloader::new(config, metrics.clone());
        let compiler = start_compiler(&client, settings, local, &mut reloaders, &metrics)?;
        if let Some(journal) = config.journal.clone() {
            tokio::spawn(record_registrations(journal, compiler.in_force.subscribe(), |it| {
                &it.engine
            }));
        }
        let state = Arc::new(LiveState::new(&client, namespace, settings));
        let leading = watch::Sender::new(false);
        let certificate = certificates::follow(
            client.clone(),
            certificate_settings(settings, namespace),
            leading.subscribe(),
            // The certificate is needed to the very end of a drain.
            CancellationToken::new(),
        );
        let awaited = watch::Sender::new(Some("the start"));
        let guard = Guard::start(&client, namespace, settings);
        let mut unjournaled = config.clone();
        unjournaled.journal = None;
        let admission = Arc::new(Admission {
            runtime: Handle::current(),
            compiler: compiler.clone(),
            state: state.clone(),
            outbound: Outbound::new(settings.allowed_hosts.clone()),
            judge: Reviewer::new(metrics.clone(), config),
            guard: guard.clone(),
            lock_judge: Reviewer::new(metrics.clone(), &unjournaled),
        });
        let parts = ServerComponents {
            metrics,
            reloader: reloaders,
            endpoints: endpoints(admission),
            certificate: Some(Arc::new(FromSecret(certificate.clone()))),
            waiting_for: awaited.subscribe(),
        };
        let namespace = namespace.to_owned();
        let replica = Replica {
            client,
            namespace,
            compiler,
            state,
            guard,
            gauges,
            leading,
            certificate,
            awaited,
        };
        Ok((replica, parts))
    }

    /// Gives what to await at the stop, which hands the Lease on.
    pub(crate) fn start(self) -> impl Future<Output = ()> {
        let Replica {
            client,
            namespace,
            compiler,
            state,
            guard,
            gauges,
            leading,
            certificate,
            awaited,
        } = self;
        let registration = Arc::new(Registration::new(&client, &namespace, &compiler.settings));
        let permissions = Permissions::new(state.clone());
        let leader = Leader {
            leading: leading.subscribe(),
            certificate: certificate.clone(),
            registration: registration.clone(),
            statuses: Statuses { client: client.clone(), compiler: compiler.clone(), permissions },
        };
        tokio::spawn(leader.run());
        let overseer = Overseer::new(guard, state.clone(), registration.clone());
        tokio::spawn(overseer.run(leading.subscribe()));
        if let Some(interval) = compiler.settings.audit_interval {
            let schedule = Schedule {
                own_namespace: namespace.clone(),
                compiler: compiler.clone(),
                state: state.clone(),
                leading: leading.subscribe(),
                metrics: gauges.audit.clone(),
            };
            tokio::spawn(schedule.run(interval));
        }
        tokio::spawn(state.clone().sweep());
        tokio::spawn(gauges.follow(
            compiler.clone(),
            state.clone(),
            leading.subscribe(),
            certificate.clone(),
        ));
        let in_force = compiler.in_force.subscribe();
        tokio::spawn(Startup { in_force, state, certificate, registration, awaited }.run());
        let stop = CancellationToken::new();
        let standing = tokio::spawn(stand(client, namespace, compiler, leading, stop.clone()));
        async move {
            stop.cancel();
            let _ = tokio::time::timeout(LONGEST_RESIGNATION, standing).await;
        }
    }
}

fn start_compiler(
    client: &Client,
    settings: &Settings,
    mut local: LocalPolicies,
    reloaders: &mut FileReloader,
    metrics: &Arc<Metrics>,
) -> Result<Arc<Compiler>, ServeError> {
    let (changed, modules_changed) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let wrap = |inner| Arc::new(Plugins::new(inner, client, modules_changed.clone()));
    let plugins = local.plugins.take().map(wrap);
    local.plugins = plugins.clone().map(|plugins| plugins as _);
    let compiler = Arc::new(Compiler {
        settings: Arc::new(settings.clone()),
        local: Local::keep_loaded(reloaders, local, changed.clone())?,
        documents: Documents::watch(client, settings, &changed),
        plugins,
        metrics: metrics.clone(),
        in_force: watch::Sender::new(None),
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
    let (vetting, locking) = (admission.clone(), admission.clone());
    vec![
        Endpoint::blocking(OBJECTS_PATH, move |body, deadline| admission.judge(body, deadline)),
        Endpoint::blocking(DOCUMENTS_PATH, move |body, deadline| vetting.vet(body, deadline)),
        Endpoint::blocking(LOCKS_PATH, move |body, deadline| {
            locking.judge_by_locks(body, deadline)
        }),
    ]
}

/// Stands for election once the policies have loaded, since a leader without them could register
/// nothing. Returns when the Lease has been given up.
async fn stand(
    client: Client,
    namespace: String,
    compiler: Arc<Compiler>,
    leading: watch::Sender<bool>,
    stop: CancellationToken,
) {
    let mut in_force = compiler.in_force.subscribe();
    let loaded = async {
        drop(in_force.wait_for(Option::is_some).await);
        bootstrap::make_missing(&client, &namespace, &compiler.settings).await;
    };
    if stop.run_until_cancelled(loaded).await.is_some() {
        let mut elected = lease::elect(client, &namespace, &compiler.settings.name, stop);
        loop {
            leading.send_replace(*elected.borrow_and_update());
            if elected.changed().await.is_err() {
                break;
            }
        }
    }
    leading.send_replace(false);
}

struct FromSecret(watch::Receiver<Option<Arc<Served>>>);

impl ResolvesServerCert for FromSecret {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.borrow().as_ref().map(|served| served.certified.clone())
    }
}

impl std::fmt::Debug for FromSecret {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("FromSecret").finish_non_exhaustive()
    }
}
