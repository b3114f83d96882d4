{{- if .Values.tls.certManager.enabled }}
{{- if not .Values.tls.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "celgate.metadata" (list . "") }}
spec:
  selfSigned: {}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "celgate.metadata" (list . "") }}
spec:
  secretName: {{ include "celgate.foreignSecret" . }}
  duration: {{ .Values.tls.lifetime }}
  subject: {organizations: [celgate]}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  usages: [digital signature, server auth]
  dnsNames:
  - {{ .Release.Name }}.{{ .Release.Namespace }}.svc
  {{- with .Values.webhook.url }}
  {{- $host := (urlParse .).hostname }}
  {{- if regexMatch "^[0-9.]+$|:" $host }}
  ipAddresses:
  {{- end }}
  - {{ quote $host }}
  {{- end }}
  issuerRef: {{ .Values.tls.certManager.issuerRef | default (dict "name" .Release.Name) | toJson }}
{{- end }}
