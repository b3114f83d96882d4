{{- define "celgate.selector" -}}
app.kubernetes.io/name: celgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "celgate.labels" -}}
{{ include "celgate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes the context, a name suffix and any annotations. */}}
{{- define "celgate.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ print $root.Release.Name (index . 1) | quote }}
  namespace: {{ $root.Release.Namespace | quote }}
  {{- with first (slice . 2) }}
  annotations: {{ toJson . }}
  {{- end }}
  labels:
    {{- include "celgate.labels" $root | nindent 4 }}
{{- end }}

{{/* The Secret that someone else writes the certificate to, or nothing if celgate does. */}}
{{- define "celgate.foreignSecret" -}}
{{- if and .Values.tls.existingSecret .Values.tls.certManager.enabled }}
{{- fail "set only one of tls.existingSecret and tls.certManager.enabled" }}
{{- else if .Values.tls.certManager.enabled }}
{{- .Release.Name }}-issued-tls
{{- else if eq .Values.tls.existingSecret (print .Release.Name "-tls") }}
{{- fail (print "tls.existingSecret cannot be " .Release.Name "-tls, which is the chart's own Secret") }}
{{- else }}
{{- .Values.tls.existingSecret }}
{{- end }}
{{- end }}

{{/* One item of `packs`, as --pack takes it. */}}
{{- define "celgate.pack" -}}
{{- if kindIs "string" . }}{{ . }}
{{- else }}{{ .name }}{{ with .version }}@{{ . }}{{ end }}:{{ .action | default "deny" }}{{ with .namespaceSelector }}:{{ toJson . }}{{ end }}
{{- end }}
{{- end }}

{{/* Not empty if Events are on. After `--reuse-values` from an earlier chart, the value is missing. */}}
{{- define "celgate.events" -}}
{{- if ne (toString .Values.events) "false" }}true{{ end }}
{{- end }}

{{/* The container's arguments, as a JSON list. */}}
{{- define "celgate.arguments" -}}
{{- $all := list "serve" "--cluster" }}
{{- $foreignSecret := include "celgate.foreignSecret" . }}
{{- $clientCA := .Values.tls.clientCA }}
{{- if and $clientCA.revocationList (not $clientCA.configMap) }}
{{- fail "tls.clientCA.revocationList needs tls.clientCA.configMap" }}
{{- end }}
{{- range $flag, $value := dict
  "namespace" .Release.Namespace
  "name" .Release.Name
  "listen" (print .Values.listenAddress ":" (int .Values.ports.webhook))
  "ops-listen" (print .Values.listenAddress ":" (int .Values.ports.ops))
  "drain-delay" "5s"
  "log-level" .Values.log.level
  "log-format" .Values.log.format
  "webhook-timeout" (int .Values.webhook.timeoutSeconds)
  "lookup-memory" .Values.lookupMemory
  "webhook-url" .Values.webhook.url
  "audit-interval" (.Values.audit.enabled | ternary .Values.audit.interval "")
  "audit-as" (.Values.audit.enabled | ternary .Values.audit.as "")
  "tls-secret" $foreignSecret
  "certificate-lifetime" (empty $foreignSecret | ternary .Values.tls.lifetime "")
  "trusted-root" (empty .Values.trustedRoot | ternary "" "/etc/celgate/sigstore/trusted_root.json")
  "client-ca" (empty $clientCA.configMap | ternary "" "/etc/celgate/client-ca/ca.crt")
  "client-crl" ($clientCA.revocationList | ternary "/etc/celgate/client-ca/ca.crl" "")
}}
{{- if $value }}{{ $all = append $all (print "--" $flag "=" $value) }}{{ end }}
{{- end }}
{{- $lockNamespaces := list }}
{{- if .Values.locks.enabled }}
{{- range .Values.locks.serviceAccounts }}{{ $lockNamespaces = append $lockNamespaces .namespace | uniq }}{{ end }}
{{- end }}
{{- $packs := list }}
{{- range .Values.packs }}{{ $packs = append $packs (include "celgate.pack" .) }}{{ end }}
{{- /* With no --exclude-namespace at all, kube-system would be left out. */}}
{{- range $flag, $values := dict
  "pack" $packs
  "watch-namespace" .Values.watchNamespaces
  "exclude-namespace" (.Values.excludeNamespaces | default (list .Release.Namespace))
  "exception-namespace" .Values.exceptionNamespaces
  "lock-namespace" $lockNamespaces
  "allow-host" .Values.allowHosts
  "plugin-host" .Values.pluginHosts
}}
{{- range $values }}{{ $all = append $all (print "--" $flag "=" .) }}{{ end }}
{{- end }}
{{- range $policy, $params := .Values.params }}
{{- range $key, $value := $params }}
{{- $all = append $all (print "--set=" $policy "." $key "=" (kindIs "string" $value | ternary $value (toRawJson $value))) }}
{{- end }}
{{- end }}
{{- if not (include "celgate.events" .) }}{{ $all = append $all "--no-events" }}{{ end }}
{{- if .Values.kyvernoPolicies }}{{ $all = append $all "--kyverno-policies" }}
{{- else if or .Values.kyvernoAudit .Values.crds.kyverno }}{{ fail "kyvernoAudit and crds.kyverno need kyvernoPolicies" }}
{{- end }}
{{- if .Values.kyvernoAudit }}{{ $all = append $all "--kyverno-audit" }}{{ end }}
{{- if .Values.crds.kyverno }}{{ $all = append $all "--kyverno-status" }}{{ end }}
{{- if .Values.gatekeeperPolicies }}{{ $all = append $all "--gatekeeper-policies" }}
{{- with .Values.gatekeeperNamespace }}{{ $all = append $all (print "--gatekeeper-namespace=" .) }}{{ end }}
{{- else if or .Values.gatekeeperAudit .Values.crds.gatekeeper }}{{ fail "gatekeeperAudit and crds.gatekeeper need gatekeeperPolicies" }}
{{- end }}
{{- if .Values.gatekeeperAudit }}{{ $all = append $all "--gatekeeper-audit" }}{{ end }}
{{- if .Values.crds.gatekeeper }}{{ $all = append $all "--gatekeeper-controller" }}{{ end }}
{{- if .Values.skipUnsupported }}{{ $all = append $all "--skip-unsupported" }}{{ end }}
{{- if and .Values.audit.enabled .Values.audit.secrets }}{{ $all = append $all "--audit-secrets" }}{{ end }}
{{- toJson $all }}
{{- end }}

{{/* Takes the context, the binding's name and namespace (or ""), the role's kind and name, and any other account. */}}
{{- define "celgate.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "celgate.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .name | quote }}
subjects:
- kind: ServiceAccount
  name: {{ .account | default .root.Release.Name | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "celgate.roleLabels" -}}
{{ include "celgate.labels" . }}
celgate.dev/rbac-profile: controller
{{- end }}

{{- define "celgate.exceptionRules" -}}
- apiGroups: [celgate.dev]
  resources: [policyexceptions]
  verbs: [get, list, watch]
- apiGroups: [celgate.dev]
  resources: [policyexceptions/status]
  verbs: [update, patch]
{{- if .Values.kyvernoPolicies }}
- apiGroups: [policies.kyverno.io]
  resources: [namespacedvalidatingpolicies, namespacedmutatingpolicies, namespacedimagevalidatingpolicies, policyexceptions]
  verbs: [get, list, watch]
- apiGroups: [kyverno.io]
  resources: [policies, policyexceptions]
  verbs: [get, list, watch]
{{- end }}
{{- if .Values.crds.kyverno }}
- apiGroups: [policies.kyverno.io]
  resources: [namespacedvalidatingpolicies/status, namespacedmutatingpolicies/status, namespacedimagevalidatingpolicies/status, policyexceptions/status]
  verbs: [patch]
- apiGroups: [kyverno.io]
  resources: [policies/status, policyexceptions/status]
  verbs: [patch]
{{- end }}
{{- end }}

{{- define "celgate.lockRules" -}}
- apiGroups: [celgate.dev]
  resources: [resourcelocks]
  verbs: [get, list, watch]
- apiGroups: [celgate.dev]
  resources: [resourcelocks/status]
  verbs: [patch]
{{- end }}

{{- define "celgate.eventRules" -}}
{{- if include "celgate.events" . }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- /* To find the Deployment or the CronJob of a Pod. */}}
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
{{- end }}
{{- end }}

{{- define "celgate.lookupRules" -}}
{{- range .Values.lookups }}
- apiGroups: {{ toJson .apiGroups }}
  resources: {{ toJson .resources }}
  verbs: [get, list, watch]
{{- end }}
{{- end }}
