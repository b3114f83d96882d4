//! The options of `celgate serve --cluster`.
//!
//! A build without the feature `cluster` parses them too, so that it can name the missing feature.

use std::time::Duration;

#[cfg(feature = "cluster")]
use celgate_operator::{LocalPolicies, Settings};
#[cfg(feature = "cluster")]
use celgate_webhook::{Config, ServeError};
use clap::{ArgGroup, Args};

use super::{parse_duration, parse_size};
#[cfg(feature = "cluster")]
use crate::inputs::{self, PolicyArgs};
#[cfg(feature = "cluster")]
use crate::outbound::OutboundArgs;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
#[command(group = ArgGroup::new("in_cluster").multiple(true).requires("cluster"))]
#[group(skip)]
pub(super) struct ClusterArgs {
    /// Take policies and state from the cluster (KUBECONFIG or in a Pod), and register the webhook
    #[arg(id = "cluster", long = "cluster", conflicts_with_all = ["tls_cert", "no_tls", "state", "now"])]
    pub(super) enabled: bool,

    /// celgate's own namespace, which is never judged [default: the Pod's or the context's]
    #[arg(long, value_name = "NS", group = "in_cluster")]
    namespace: Option<String>,

    /// The name of the Service, the Lease and the webhook configuration [default: celgate]
    #[arg(long, value_name = "NAME", group = "in_cluster")]
    name: Option<String>,

    /// Where the API server reaches celgate, as in https://127.0.0.1:8443 [default: the Service]
    #[arg(long, value_name = "URL", group = "in_cluster")]
    webhook_url: Option<String>,

    /// How long the API server waits for an answer, from 1 to 30 [default: 10]
    #[arg(long, value_name = "SECONDS", group = "in_cluster")]
    webhook_timeout: Option<u64>,

    /// Judge and watch only these namespaces [default: all]
    #[arg(long = "watch-namespace", value_name = "NS", group = "in_cluster")]
    watch_namespaces: Vec<String>,

    /// Do not judge these namespaces, which may be patterns such as openshift-*; '' for none [default: kube-system]
    #[arg(long = "exclude-namespace", value_name = "NS", group = "in_cluster")]
    exclude_namespaces: Vec<String>,

    /// Apply the PolicyExceptions in these namespaces [default: none]
    #[arg(long = "exception-namespace", value_name = "NS", group = "in_cluster")]
    exception_namespaces: Vec<String>,

    /// A namespace in which the lock controller has a Role, which can then be repaired while celgate is down
    #[arg(long = "lock-namespace", value_name = "NS", group = "in_cluster")]
    lock_namespaces: Vec<String>,

    /// The memory for the objects that rules look up, four fifths of it for watches [default: 320Mi]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, group = "in_cluster")]
    lookup_memory: Option<u64>,

    /// Also enforce the cluster's Kyverno policies and exceptions
    #[arg(long, group = "in_cluster")]
    kyverno_policies: bool,

    /// Only audit with Kyverno's policies, whatever their actions
    #[arg(long, requires = "kyverno_policies")]
    kyverno_audit: bool,

    /// Write the status of Kyverno's resources, for a cluster where Kyverno no longer does
    #[arg(long, requires = "kyverno_policies")]
    kyverno_status: bool,

    /// Also enforce the cluster's Gatekeeper templates, constraints and mutators
    #[arg(long, group = "in_cluster")]
    gatekeeper_policies: bool,

    /// Only audit with Gatekeeper's constraints, whatever their actions, and leave its mutators off
    #[arg(long, requires = "gatekeeper_policies")]
    gatekeeper_audit: bool,

    /// Make the CRDs of constraints and write statuses, for a cluster where Gatekeeper no longer does
    #[arg(long, requires = "gatekeeper_policies")]
    gatekeeper_controller: bool,

    /// The namespace of Gatekeeper's Config [default: gatekeeper-system]
    #[arg(long, value_name = "NS", requires = "gatekeeper_policies")]
    gatekeeper_namespace: Option<String>,

    /// Download plugins only from these hosts [default: any]
    #[arg(long = "plugin-host", value_name = "HOST", group = "in_cluster")]
    plugin_hosts: Vec<String>,

    /// Write no Events for warnings, audit findings and controllers' refused Pods
    #[arg(long, group = "in_cluster")]
    no_events: bool,

    /// Serve this Secret's tls.crt and tls.key, and register its ca.crt [default: NAME-tls, which celgate issues]
    #[arg(long, value_name = "NAME", group = "in_cluster")]
    tls_secret: Option<String>,

    /// How long a certificate that celgate makes is valid [default: 2160h]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, group = "in_cluster")]
    certificate_lifetime: Option<Duration>,

    /// Have the leader audit the cluster's objects this often, as in 1h [default: never]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, group = "in_cluster")]
    audit_interval: Option<Duration>,

    /// Audit Secrets too, if a policy matches them
    #[arg(long, requires = "audit_interval")]
    audit_secrets: bool,

    /// Audit the objects as if this user created them [default: rules that read the user are not auditable]
    #[arg(long = "audit-as", value_name = "USER", requires = "audit_interval")]
    audit_user: Option<String>,
}

#[cfg(feature = "cluster")]
impl ClusterArgs {
    pub(super) fn serve(
        self,
        config: &Config,
        policies: PolicyArgs,
        outbound: OutboundArgs,
    ) -> Result<(), ServeError> {
        let mut local = LocalPolicies::default();
        local.paths = policies.policies;
        local.packs = policies.packs;
        local.settings = policies.settings;
        local.skip_unsupported = policies.skip_unsupported;
        local.plugins = inputs::plugin_loader(&self.plugin_hosts);
        local.rego = inputs::rego_compiler();
        celgate_operator::serve(config, &self.settings(outbound), local)
    }

    fn settings(self, outbound: OutboundArgs) -> Settings {
        let mut settings = Settings::default();
        settings.namespace = self.namespace;
        settings.name = self.name.unwrap_or(settings.name);
        settings.webhook_url = self.webhook_url;
        settings.webhook_timeout =
            self.webhook_timeout.map_or(settings.webhook_timeout, Duration::from_secs);
        settings.watch_namespaces = self.watch_namespaces;
        if !self.exclude_namespaces.is_empty() {
            settings.exclude_namespaces = self.exclude_namespaces;
            settings.exclude_namespaces.retain(|name| !name.is_empty());
        }
        settings.exception_namespaces = self.exception_namespaces;
        settings.lock_namespaces = self.lock_namespaces;
        settings.lookup_memory_bytes = self.lookup_memory.unwrap_or(settings.lookup_memory_bytes);
        settings.kyverno_policies = self.kyverno_policies;
        settings.kyverno_audit = self.kyverno_audit;
        settings.kyverno_status = self.kyverno_status;
        settings.gatekeeper_policies = self.gatekeeper_policies;
        settings.gatekeeper_audit = self.gatekeeper_audit;
        settings.gatekeeper_controller = self.gatekeeper_controller;
        settings.gatekeeper_namespace =
            self.gatekeeper_namespace.unwrap_or(settings.gatekeeper_namespace);
        settings.allowed_hosts = outbound.allowed_hosts;
        settings.trusted_root = outbound.trusted_root;
        settings.events = !self.no_events;
        settings.tls_secret = self.tls_secret;
        settings.certificate_lifetime =
            self.certificate_lifetime.unwrap_or(settings.certificate_lifetime);
        settings.audit_interval = self.audit_interval;
        settings.audit_secrets = self.audit_secrets;
        settings.audit_user = self.audit_user;
        settings
    }
}
