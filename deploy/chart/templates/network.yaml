apiVersion: v1
kind: Service
{{ include "celgate.metadata" (list . "" .Values.serviceAnnotations) }}
spec:
  selector:
    {{- include "celgate.selector" . | nindent 4 }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: ops, port: 8080, targetPort: ops}
{{- with .Values.networkPolicy }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "celgate.metadata" (list $ "") }}
spec:
  podSelector:
    matchLabels:
      {{- include "celgate.selector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
  - ports: [{protocol: TCP, port: {{ $.Values.ports.webhook }}}]
    {{- with .webhookFrom }}
    from: {{ toJson . }}
    {{- end }}
  - ports: [{protocol: TCP, port: {{ $.Values.ports.ops }}}]
    {{- with .metricsFrom }}
    from: {{ toJson . }}
    {{- end }}
  egress: {{ .egress | default (list dict) | toJson }}
{{- end }}
{{- end }}
