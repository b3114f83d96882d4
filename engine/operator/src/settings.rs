//! The settings of cluster mode, and their validation.

use std::path::PathBuf;
use std::time::Duration;

use celgate_oci::{Outbound, TrustedRootError};
use celgate_types::names::is_dns_label;
use celgate_webhook::ServeError;
use hyper::Uri;

/// How celgate runs in a cluster. Start from [`Settings::default`] and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// celgate's own namespace, to which no policy applies. Defaults to the namespace of celgate's
    /// Pod, or of the kubeconfig's context.
    pub namespace: Option<String>,
    /// The name of the Service, the Lease and the webhook configuration; `celgate` by default.
    pub name: String,
    /// The URL at which the API server reaches celgate. By default it uses the Service, on port
    /// 443.
    pub webhook_url: Option<String>,
    /// How long the API server waits for an answer: 1 to 30 whole seconds, 10 by default.
    pub webhook_timeout: Duration,
    /// Limits admission and watches to these namespaces. Empty, the default, means all.
    pub watch_namespaces: Vec<String>,
    /// Namespaces to which no policy applies, or patterns with `*`; `kube-system` by default.
    pub exclude_namespaces: Vec<String>,
    /// The namespaces whose PolicyExceptions count. By default none.
    pub exception_namespaces: Vec<String>,
    /// The namespaces in which the lock controller has a Role, so that it can be repaired while
    /// celgate is down. By default none.
    pub lock_namespaces: Vec<String>,
    /// The memory for the objects that rules look up, 320 MiB by default. Watches get four fifths of
    /// it, and direct reads the rest.
    pub lookup_memory_bytes: u64,
    /// Whether to enforce the cluster's policies and exceptions of `kyverno.io` and
    /// `policies.kyverno.io` too.
    pub kyverno_policies: bool,
    /// Whether those policies only audit, whatever their actions. Their creation is then not
    /// checked either, so celgate refuses nothing on their account.
    pub kyverno_audit: bool,
    /// Whether to write their status, which is otherwise left to Kyverno.
    pub kyverno_status: bool,
    /// Whether to enforce the cluster's ConstraintTemplates, constraints, ExpansionTemplates and
    /// mutators too.
    pub gatekeeper_policies: bool,
    /// Whether those constraints only audit, whatever their actions, and the mutators are off.
    /// Their creation is then not checked either.
    pub gatekeeper_audit: bool,
    /// Whether to do the work of Gatekeeper's controller: write each status, and make a CRD for the
    /// constraints of each template.
    pub gatekeeper_controller: bool,
    /// The namespace of Gatekeeper's Config; `gatekeeper-system` by default.
    pub gatekeeper_namespace: String,
    /// The hosts that rules may call, and the registries that they may read. By default none.
    pub allowed_hosts: Vec<String>,
    /// A file with Sigstore's trusted root. By default that of the public instance, which is built in.
    pub trusted_root: Option<PathBuf>,
    /// Whether to write Events for warnings, audit findings and controllers' refused Pods; on by default.
    pub events: bool,
    /// The name of an externally managed Secret with `tls.crt`, `tls.key` and `ca.crt`. By default
    /// celgate manages a Secret of its own, `NAME-tls`.
    pub tls_secret: Option<String>,
    /// How long a certificate that celgate issues is valid; 90 days by default.
    pub certificate_lifetime: Duration,
    /// How long the leader waits between audits of the cluster's objects. By default it runs none.
    pub audit_interval: Option<Duration>,
    /// Whether the leader's audits list Secrets when a policy matches them.
    pub audit_secrets: bool,
    /// The user that the leader's audits assume to have created each object. Without one, a rule
    /// that reads the user is reported as not auditable.
    pub audit_user: Option<String>,
}

/// A setting that celgate cannot run with.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum SettingsError {
    #[error("{0:?} cannot be the name of a namespace")]
    Namespace(String),
    #[error("{0:?} cannot be the name of a Service")]
    ServiceName(String),
    #[error("the webhook timeout must be 1 to 30 whole seconds")]
    WebhookTimeout,
    #[error("the audit interval must be at least a second")]
    AuditInterval,
    #[error("the webhook URL must be written as https://HOST:PORT")]
    WebhookUrl,
}

impl From<SettingsError> for ServeError {
    fn from(error: SettingsError) -> Self {
        ServeError::Cluster(error.to_string())
    }
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            namespace: None,
            name: "celgate".to_owned(),
            webhook_url: None,
            webhook_timeout: Duration::from_secs(10),
            watch_namespaces: Vec::new(),
            exclude_namespaces: vec!["kube-system".to_owned()],
            exception_namespaces: Vec::new(),
            lock_namespaces: Vec::new(),
            lookup_memory_bytes: 320 << 20,
            kyverno_policies: false,
            kyverno_audit: false,
            kyverno_status: false,
            gatekeeper_policies: false,
            gatekeeper_audit: false,
            gatekeeper_controller: false,
            gatekeeper_namespace: "gatekeeper-system".to_owned(),
            allowed_hosts: Vec::new(),
            trusted_root: None,
            events: true,
            tls_secret: None,
            certificate_lifetime: Duration::from_secs(90 * 24 * 60 * 60),
            audit_interval: None,
            audit_secrets: false,
            audit_user: None,
        }
    }
}

impl Settings {
    /// What answers rules' calls and verifies images, for a celgate that runs in `namespace`.
    pub(crate) fn outbound(&self, namespace: &str) -> Result<Outbound, TrustedRootError> {
        let outbound = Outbound::new(&self.allowed_hosts).with_namespace(namespace);
        self.trusted_root.iter().try_fold(outbound, Outbound::with_trusted_root)
    }

    /// Rejects bad settings at startup. Otherwise most would surface only when the API server
    /// refuses the webhook configuration.
    pub(crate) fn validate(&self) -> Result<(), SettingsError> {
        let mut namespaces = (self.namespace.iter().chain(&self.watch_namespaces))
            .chain(self.exception_namespaces.iter().chain(&self.lock_namespaces))
            .chain([&self.gatekeeper_namespace]);
        // A bare `*` would switch every policy off.
        let is_pattern =
            |it: &String| is_dns_label(&it.replace('*', "a")) && it.contains(|c| c != '*');
        let bad_pattern = self.exclude_namespaces.iter().find(|it| !is_pattern(it));
        if let Some(name) = namespaces.find(|name| !is_dns_label(name)).or(bad_pattern) {
            return Err(SettingsError::Namespace(name.clone()));
        }
        if !is_dns_label(&self.name) {
            return Err(SettingsError::ServiceName(self.name.clone()));
        }
        let timeout = self.webhook_timeout;
        if !(1..=30).contains(&timeout.as_secs()) || timeout.subsec_nanos() != 0 {
            return Err(SettingsError::WebhookTimeout);
        }
        if self.audit_interval.is_some_and(|interval| interval < Duration::from_secs(1)) {
            return Err(SettingsError::AuditInterval);
        }
        if self.webhook_url.is_some() && self.url_host().is_none() {
            return Err(SettingsError::WebhookUrl);
        }
        Ok(())
    }

    /// `webhook_url` without a trailing `/validate`, which users copy from the startup log.
    pub(crate) fn base_url(&self) -> Option<&str> {
        let url = self.webhook_url.as_deref()?.trim_end_matches('/');
        Some(url.strip_suffix("/validate").unwrap_or(url))
    }

    pub(crate) fn secret_name(&self) -> String {
        self.tls_secret.clone().unwrap_or_else(|| format!("{}-tls", self.name))
    }

    /// The host names that the serving certificate must cover.
    pub(crate) fn host_names(&self, namespace: &str) -> Vec<String> {
        [format!("{}.{namespace}.svc", self.name)].into_iter().chain(self.url_host()).collect()
    }

    fn url_host(&self) -> Option<String> {
        let url = self.base_url().filter(|url| !url.contains(['?', '#', '@']))?;
        let url = url.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("https"))?;
        Some(url.host()?.trim_matches(['[', ']']).to_owned()).filter(|host| !host.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_url(url: &str) -> Settings {
        Settings { webhook_url: Some(url.to_owned()), ..Settings::default() }
    }

    #[test]
    fn the_certificate_names_the_service_and_the_host_of_the_url() {
        let settings = with_url("https://[::1]:8443/validate");
        assert_eq!(settings.host_names("gate"), ["celgate.gate.svc", "::1"]);
        assert_eq!(settings.base_url(), Some("https://[::1]:8443"));
    }

    #[test]
    fn what_the_api_server_would_refuse_is_refused_at_the_start() {
        let defaults = Settings::default;
        for (settings, reason) in [
            (with_url("http://localhost:8443"), "https://HOST:PORT"),
            (with_url("https://localhost/?a=b"), "https://HOST:PORT"),
            (Settings { watch_namespaces: vec!["a,b".into()], ..defaults() }, "\"a,b\" cannot"),
            (Settings { exclude_namespaces: vec!["*".into()], ..defaults() }, "\"*\" cannot"),
            (Settings { exclude_namespaces: vec!["a.*".into()], ..defaults() }, "\"a.*\" cannot"),
            (Settings { name: "Gate".into(), ..defaults() }, "name of a Service"),
            (Settings { webhook_timeout: Duration::from_secs(31), ..defaults() }, "1 to 30"),
            (Settings { audit_interval: Some(Duration::ZERO), ..defaults() }, "at least a second"),
        ] {
            assert!(settings.validate().unwrap_err().to_string().contains(reason), "{settings:?}");
        }
        assert_eq!(defaults().validate(), Ok(()));
    }
}
