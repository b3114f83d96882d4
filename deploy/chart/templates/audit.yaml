{{- if .Values.audit.enabled }}
{{- $name := .Release.Name }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-audit
  labels:
    {{- include "celgate.roleLabels" . | nindent 4 }}
rules:
{{- range .Values.audit.resources }}
- apiGroups: {{ toJson .apiGroups }}
  resources: {{ toJson .resources }}
  verbs: [get, list]
{{- end }}
{{- if .Values.audit.secrets }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [list]
{{- end }}
{{- /* A server-side apply names its object even when it creates it. */}}
- apiGroups: [wgpolicyk8s.io]
  resources: [policyreports{{ if not .Values.watchNamespaces }}, clusterpolicyreports{{ end }}]
  resourceNames: [{{ quote $name }}]
  verbs: [list, create, patch]
- apiGroups: [openreports.io]
  resources: [reports{{ if not .Values.watchNamespaces }}, clusterreports{{ end }}]
  resourceNames: [{{ quote $name }}]
  verbs: [list, create, patch]
{{- range .Values.watchNamespaces | uniq | default (list "") }}
---
{{ include "celgate.binding" (dict "root" $ "name" (print $name "-audit") "kind" "ClusterRole" "namespace" .) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-audit-policies
  labels:
    {{- include "celgate.roleLabels" . | nindent 4 }}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list]
---
{{ include "celgate.binding" (dict "root" . "name" (print $name "-audit-policies") "kind" "ClusterRole") }}
{{- end }}
