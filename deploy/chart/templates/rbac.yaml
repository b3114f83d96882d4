{{- $name := .Release.Name }}
{{- $foreignSecret := include "celgate.foreignSecret" . }}
apiVersion: v1
kind: ServiceAccount
{{ include "celgate.metadata" (list . "" .Values.serviceAccountAnnotations) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "celgate.roleLabels" . | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [{{ quote $name }}]
  verbs: [get, list, watch, update, patch]
- apiGroups: [celgate.dev]
  resources: [validatingpolicies, mutatingpolicies, plugins]
  verbs: [get, list, watch]
- apiGroups: [celgate.dev]
  resources: [validatingpolicies/status, mutatingpolicies/status, plugins/status]
  verbs: [update, patch]
{{- if .Values.kyvernoPolicies }}
- apiGroups: [policies.kyverno.io]
  resources: [validatingpolicies, mutatingpolicies, imagevalidatingpolicies]
  verbs: [get, list, watch]
- apiGroups: [kyverno.io]
  resources: [clusterpolicies]
  verbs: [get, list, watch]
{{- /* For `roles` and `clusterRoles` in a rule's match, which count bindings in every namespace. */}}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterrolebindings, rolebindings]
  verbs: [get, list, watch]
{{- end }}
{{- if .Values.crds.kyverno }}
- apiGroups: [policies.kyverno.io]
  resources: [validatingpolicies/status, mutatingpolicies/status, imagevalidatingpolicies/status]
  verbs: [patch]
- apiGroups: [kyverno.io]
  resources: [clusterpolicies/status]
  verbs: [patch]
{{- end }}
{{- if .Values.gatekeeperPolicies }}
{{- /* Each template adds a resource to the group of constraints, so those cannot be named. */}}
{{- range $group, $resources := dict
  "templates" "constrainttemplates" "constraints" "'*'" "expansion" "expansiontemplate"
  "mutations" "assign, assignimage, assignmetadata, modifyset" "config" "configs" "syncset" "syncsets"
}}
- apiGroups: [{{ $group }}.gatekeeper.sh]
  resources: [{{ $resources }}]
  verbs: [get, list, watch]
{{- end }}
{{- end }}
{{- if .Values.crds.gatekeeper }}
{{- range $group, $resources := dict
  "templates" "constrainttemplates/status" "constraints" "'*/status'" "expansion" "expansiontemplate/status"
  "mutations" "assign/status, assignimage/status, assignmetadata/status, modifyset/status"
}}
- apiGroups: [{{ $group }}.gatekeeper.sh]
  resources: [{{ $resources }}]
  verbs: [patch]
{{- end }}
{{- /* RBAC cannot limit this to one group, so a policy in gatekeeper-crds.yaml does. */}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [create, patch]
{{- end }}
{{- if not .Values.watchNamespaces }}
{{ include "celgate.exceptionRules" . }}
{{ include "celgate.lockRules" . }}
{{- include "celgate.eventRules" . }}
{{- include "celgate.lookupRules" . }}
{{- end }}
---
{{ include "celgate.binding" (dict "root" . "name" $name "kind" "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "celgate.roleLabels" . | nindent 4 }}
rules:
{{- /* celgate makes a missing Lease through an update, for which RBAC checks `create` by name. */}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote $name }}]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ $foreignSecret | default (print $name "-tls") | quote }}]
  verbs: [get, list, watch{{ if not $foreignSecret }}, update{{ end }}]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ print $name "-locks" | quote }}]
  verbs: [get, list, watch]
{{- with .Values.registrySecrets }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ toJson . }}
  verbs: [get]
{{- end }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch]
---
{{ include "celgate.binding" (dict "root" . "name" $name "kind" "Role" "namespace" .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-lookups
  labels:
    {{- include "celgate.roleLabels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      celgate.dev/aggregate-to-lookups: "true"
{{- range .Values.watchNamespaces | uniq | default (list "") }}
---
{{ include "celgate.binding" (dict "root" $ "name" (print $name "-lookups") "kind" "ClusterRole" "namespace" .) }}
{{- end }}
{{- if .Values.watchNamespaces }}
{{- range concat .Values.watchNamespaces .Values.exceptionNamespaces | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-watch
  namespace: {{ quote . }}
  labels:
    {{- include "celgate.roleLabels" $ | nindent 4 }}
rules:
{{ include "celgate.exceptionRules" $ }}
{{- if has . $.Values.watchNamespaces }}
{{ include "celgate.lockRules" $ }}
{{- include "celgate.eventRules" $ }}
{{- include "celgate.lookupRules" $ }}
{{- end }}
---
{{ include "celgate.binding" (dict "root" $ "name" (print $name "-watch") "kind" "Role" "namespace" .) }}
{{- end }}
{{- end }}
