//! Every item that was public in release 0.1.0 is still at its path, with its signature.
//!
//! The test is that this file compiles. Its functions are never called.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use celgate::{
    Decision, Diagnostic, DocumentStatus, Engine, EngineBuilder, PluginLoader, ReviewError,
    RuleResult, State, Subject,
};
use celgate_server::cluster::{self, audit, locks};
use celgate_server::{journal, webhook};

/// Compiles only if the struct has each of the fields, with the given type.
macro_rules! fields {
    ($owner:ty { $($field:ident: $type:ty),* $(,)? }) => {
        const _: fn(&$owner) = |value| {
            $(let _: &$type = &value.$field;)*
        };
    };
}

fields!(webhook::Config {
    listen: SocketAddr,
    ops_listen: Option<SocketAddr>,
    tls: webhook::Tls,
    client_ca: Option<PathBuf>,
    client_crl: Option<PathBuf>,
    drain_delay: Duration,
    drain_timeout: Duration,
    journal: Option<journal::Journal>,
});

fn _webhook(config: &webhook::Config, file: PathBuf, address: SocketAddr) {
    use webhook::{ServeError, Tls};
    let load = |_: Option<&Engine>| Err::<(Engine, State), Vec<Diagnostic>>(Vec::new());
    let _: Result<(), ServeError> = webhook::serve(config, vec![file.clone()], load);
    let _ = [Tls::Throwaway, Tls::Off, Tls::Files { certificate: file.clone(), key: file }];
    let _: [&dyn Error; 4] = [
        &ServeError::Load(Vec::<Diagnostic>::new()),
        &ServeError::Cluster(String::new()),
        &ServeError::Listen { address, cause: io::Error::other("") },
        &ServeError::System(io::Error::other("")),
    ];
}

fields!(journal::Settings {
    folder: PathBuf,
    most_bytes: u64,
    keep_config_maps: bool,
    keep_env: bool
});
fields!(journal::Violation { policy: String, outcome: String, action: String });
fields!(journal::Gap {
    cause: journal::Cause,
    from: Option<journal::Time>,
    to: Option<journal::Time>,
    lost: Option<u64>,
});
fields!(journal::Source {
    name: String,
    replica: String,
    span: Option<(journal::Time, journal::Time)>,
    ending: journal::Ending,
    refused: u64,
});
fields!(journal::Coverage {
    window: journal::Window,
    sources: Vec<journal::Source>,
    gaps: Vec<journal::Gap>,
});
fields!(journal::Summary {
    uid: String,
    user: String,
    operation: String,
    group: String,
    resource: String,
    kind: String,
    namespace: String,
    name: String,
});

fn _journal(entry: &journal::Entry, engine: &Engine, error: &journal::ReadError) {
    use journal::{
        Cause, Coverage, Ending, Journal, ReadError, Registration, Source, Time, Window,
    };
    let _: io::Result<Journal> = Journal::open(&journal::Settings::new("folder"));
    let _: fn(&Journal) = Journal::close;
    let _: Result<Vec<Source>, ReadError> = journal::read_journals(&[], &mut drop);
    let log: Result<Source, ReadError> = journal::read_audit_log("", io::empty(), &[], &mut drop);
    let _: &dyn Error = error;

    let _: (Time, bool, usize) = (entry.time(), entry.allowed(), entry.bytes());
    let _: (&[journal::Violation], journal::Summary) = (entry.violations(), entry.summary());
    let _: Result<(Decision<'_>, Vec<&'static str>), ReviewError> =
        entry.judge(engine, &State::default(), Some(SystemTime::from(entry.time())));

    let window = Window { since: Some(Time::now().minus(Duration::ZERO)), until: None };
    let _: bool = window.contains(Time::from(SystemTime::now()));
    let _: Result<Time, &'static str> = entry.time().to_string().parse();
    let _: bool = journal::covers(("", "*"), ("", "pods"));
    match Coverage::of(Vec::from_iter(log), window).registration("", "pods", "CREATE") {
        Registration::Never
        | Registration::Partly
        | Registration::Unknown
        | Registration::Always => {}
    }
    let _ = |(Ending::Stopped | Ending::Running | Ending::Cut | Ending::Log): Ending| {};
    let _: [&'static str; 10] = [
        Cause::QueueFull,
        Cause::DiskFull,
        Cause::WriteFailed,
        Cause::TooLarge,
        Cause::NoVerdict,
        Cause::Crash,
        Cause::Downtime,
        Cause::Rotation,
        Cause::Damage,
        Cause::Unwritten,
    ]
    .map(Cause::describe);
}

fields!(cluster::LocalPolicies {
    paths: Vec<PathBuf>,
    packs: Vec<String>,
    settings: Vec<(String, String)>,
    plugins: Option<Arc<dyn PluginLoader>>,
});
fields!(cluster::Settings {
    namespace: Option<String>,
    name: String,
    webhook_url: Option<String>,
    webhook_timeout: Duration,
    watch_namespaces: Vec<String>,
    exclude_namespaces: Vec<String>,
    exception_namespaces: Vec<String>,
    kyverno_policies: bool,
    allowed_hosts: Vec<String>,
    tls_secret: Option<String>,
    certificate_lifetime: Duration,
    audit_interval: Option<Duration>,
    audit_secrets: bool,
    audit_user: Option<String>,
});
fields!(locks::ControllerSettings {
    namespace: Option<String>,
    name: String,
    watch_namespaces: Vec<String>,
    ops_listen: Option<SocketAddr>,
});

fn _cluster(config: &webhook::Config) {
    let _: Result<(), webhook::ServeError> =
        cluster::serve(config, &cluster::Settings::default(), cluster::LocalPolicies::default());
    let _: Result<(), webhook::ServeError> = locks::run(&locks::ControllerSettings::default());
}

fields!(audit::Options {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    namespaces: Vec<String>,
    exclude_namespaces: Vec<String>,
    secrets: bool,
    page_size: Option<NonZero<u32>>,
    exception_namespaces: Vec<String>,
    kyverno_policies: bool,
    allowed_hosts: Vec<String>,
    user: Option<String>,
    groups: Vec<String>,
    now: Option<SystemTime>,
});
fields!(audit::Coverage {
    resources: Vec<audit::Listed>,
    namespaces: Vec<String>,
    excluded_namespaces: Vec<String>,
    errors: Vec<String>,
    denied: usize,
    undetermined: usize,
    under_controllers: usize,
    not_auditable: BTreeMap<String, usize>,
    unmatched_policies: Vec<String>,
    assumptions: Vec<String>,
});
fields!(audit::Listed { resource: String, objects: usize, reach: audit::Reach, cause: String });
fields!(audit::Owned { kind: &'static str, names: Vec<String>, count: usize });
fields!(audit::Audited<'_, '_> {
    subject: &Subject,
    results: &[RuleResult<'_>],
    owned: Option<&audit::Owned>,
});

struct _Observer;

impl audit::Observer for _Observer {
    fn object(&mut self, _: &audit::Audited<'_, '_>) {}

    fn progress(&mut self, done: usize, known: usize) -> bool {
        done < known
    }
}

fn _audit(auditor: &audit::Auditor, builder: EngineBuilder, taken: &[DocumentStatus]) {
    use audit::{Auditor, Coverage, Listed, Options, Reach};
    let _: Result<Auditor, Diagnostic> = Auditor::connect(Options::default());
    let _: &str = auditor.address();
    let (engine, _): (Engine, Vec<Diagnostic>) =
        auditor.with_stored_policies(builder, taken, None::<Arc<dyn PluginLoader>>);
    let coverage: Coverage = auditor.run(&engine, &mut _Observer);
    let _: (usize, Vec<String>) = (coverage.objects(), coverage.gaps());
    let _: fn(&Listed) -> bool = Listed::is_gap;
    let _: [&'static str; 4] =
        [Reach::Complete, Reach::Excluded, Reach::Forbidden, Reach::Failed].map(Reach::as_str);
}
