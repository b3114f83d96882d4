image:
  # A released chart names its own image here. docs/install.md shows how to build one.
  repository: celgate
  # By default the chart's appVersion.
  tag: ""
  # Such as sha256:...; it wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

replicas: 2

# Built-in packs to enforce. Each is a name, such as pod-security/baseline, or in full:
#   {name: pod-security/restricted, version: "1.35", action: warn, namespaceSelector: {matchLabels: {env: test}}}
packs: []
# Their parameters, as POLICY: {KEY: VALUE}.
params: {}

# Judge only these namespaces, and hold namespaced permissions only there. Empty means all.
watchNamespaces: []
# Never judged. celgate's own namespace and node leases never are either.
# Patterns such as openshift-* work too, but whoever may create a matching Namespace escapes every policy.
excludeNamespaces: [kube-system]
# PolicyExceptions count only in these.
exceptionNamespaces: []
# Also enforce the cluster's Kyverno policies and exceptions. See docs/kyverno.md.
kyvernoPolicies: false
# Only audit with those, whatever their actions.
kyvernoAudit: false
# Also enforce the cluster's Gatekeeper templates, constraints and mutators. See docs/gatekeeper.md.
gatekeeperPolicies: false
# Only audit with those constraints, whatever their actions, and leave the mutators off.
gatekeeperAudit: false
# Where Gatekeeper's Config is.
gatekeeperNamespace: gatekeeper-system
# Leave out the rules that celgate does not support. Otherwise such a validate rule is an error wherever it matches.
skipUnsupported: false
# The hosts that rules may call, and the registries that they may read. Empty means none.
allowHosts: []
# The hosts from which plugins may be downloaded, redirects and token services included. Empty means any.
pluginHosts: []
# A Secret of the type kubernetes.io/dockerconfigjson, for reading images and downloading plugins.
registryCredentials: ""
# More such Secrets in celgate's namespace, which policies may name in `credentials.secrets`.
registrySecrets: []
# A ConfigMap with the key trusted_root.json, to verify signatures with. Empty means Sigstore's public instance.
trustedRoot: ""
# A ConfigMap of PEM certificates, to trust beside the public CAs in rules' calls and plugin downloads.
trustedCAs: ""
# Writes Events for warnings, audit findings and controllers' refused Pods.
events: true
# What rules may read, as in [{apiGroups: [""], resources: [services]}].
lookups: []
# The memory for the objects that they read, by default 320Mi. Raise resources.limits.memory with it.
lookupMemory: ""

# The leader judges what is already in the cluster. See docs/audit.md.
audit:
  enabled: false
  # From the end of one audit to the start of the next, in seconds, minutes or hours.
  interval: 1h
  # What it may list. Name whatever the policies match, or the audit is incomplete.
  resources:
  - {apiGroups: [""], resources: [pods]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets]}
  - {apiGroups: [batch], resources: [cronjobs, jobs]}
  # Lets celgate, and so any policy, read every Secret.
  secrets: false
  # Judge objects as if this user created them. Otherwise rules that ask who did are not auditable.
  as: ""

# The controller that repairs what ResourceLocks hold.
locks:
  enabled: false
  # The accounts that locks may act as, as in [{namespace: shop, name: locker}].
  serviceAccounts: []
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {cpu: "1", memory: 512Mi}

crds:
  # They stay, with all policies, when the release is uninstalled.
  install: true
  # Minimal CRDs for Kyverno's kinds, for a cluster without Kyverno. celgate then writes their status.
  kyverno: false
  # The same for Gatekeeper's kinds. celgate then also makes the CRD of each template's constraints.
  gatekeeper: false

webhook:
  timeoutSeconds: 10
  # Where the API server reaches /validate, if not through the Service.
  url: ""
  # Of the two webhook configurations.
  annotations: {}

# By default celgate makes and renews its own certificate.
tls:
  # In seconds, minutes or hours.
  lifetime: 2160h
  # Or take tls.crt, tls.key and ca.crt from this Secret.
  existingSecret: ""
  # Or ask cert-manager for one.
  certManager:
    enabled: false
    # {name, kind, group} of an issuer that fills in ca.crt. By default a self-signed one.
    issuerRef: {}
  # Mutual TLS. Set up the API server's client certificate first.
  clientCA:
    # A ConfigMap with the key ca.crt.
    configMap: ""
    # Whether it also has the key ca.crl.
    revocationList: false

# Records requests for `celgate replay`.
journal:
  enabled: false
  size: 1Gi
  # Values to record that are redacted by default: configmaps, env.
  keep: []
  # A ReadWriteMany claim that all replicas share. By default each Pod has an emptyDir, which goes with it.
  existingClaim: ""

log:
  level: info
  format: json

# Use "[::]" where Pods have IPv6 addresses.
listenAddress: 0.0.0.0
ports:
  webhook: 8443
  ops: 8080
# For API servers that cannot reach the Pod network. No Pod Security level below privileged allows it.
hostNetwork: false

resources:
  requests: {cpu: 100m, memory: 128Mi}
  # The memory limit holds the sum of celgate's own limits, which docs/webhook.md lists.
  limits: {cpu: "2", memory: 2560Mi}
# For downloaded and compiled plugins.
cacheSizeLimit: 512Mi

podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
# For the webhook's container and Pod, as in a Pod's spec. A proxy is set here, with HTTPS_PROXY and NO_PROXY.
extraEnv: []
extraVolumeMounts: []
extraVolumes: []
deploymentAnnotations: {}
serviceAnnotations: {}
serviceAccountAnnotations: {}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
# Replicas prefer to differ in each of these node labels.
spreadAcross: [kubernetes.io/hostname, topology.kubernetes.io/zone]

disruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # NetworkPolicy peers. Empty means anyone, since the API server's address differs by cluster.
  webhookFrom: []
  metricsFrom: []
  # NetworkPolicy egress rules, which must let it reach the API server. Empty means no limit.
  egress: []

# Needs the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# A PrometheusRule with files/alerts.yaml. Needs the Prometheus operator.
alerts:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
