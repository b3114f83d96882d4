{{- /*
celgate may not create the Secret or the registration, and the Lease is here so that uninstalling removes it.
Their contents must go unmentioned, even as empty, or an upgrade would reset them.
*/}}
apiVersion: coordination.k8s.io/v1
kind: Lease
{{ include "celgate.metadata" (list . "") }}
{{- if not (include "celgate.foreignSecret" .) }}
---
apiVersion: v1
kind: Secret
{{ include "celgate.metadata" (list . "-tls") }}
{{- end }}
{{- range list "Validating" "Mutating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
metadata:
  name: {{ quote $.Release.Name }}
  {{- /* AKS would otherwise add to the selectors, and celgate undo that, without end. */}}
  annotations: {{ merge (dict) ($.Values.webhook.annotations | default dict) (dict "admissions.enforcer/disabled" "true") | toJson }}
  labels:
    {{- include "celgate.labels" $ | nindent 4 }}
{{- end }}
