apiVersion: apps/v1
kind: Deployment
{{ include "celgate.metadata" (list . "" .Values.deploymentAnnotations) }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- /* On the host's network, a new Pod may have to wait for an old one's ports. */}}
    rollingUpdate: {maxSurge: 1, maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}}
  selector:
    matchLabels:
      {{- include "celgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "celgate.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote .Release.Name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      {{- with .Values.spreadAcross }}
      topologySpreadConstraints:
      {{- range . }}
      - topologyKey: {{ quote . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            {{- include "celgate.selector" $ | nindent 12 }}
      {{- end }}
      {{- end }}
      containers:
      - name: celgate
        {{- with .Values.image }}
        image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
        imagePullPolicy: {{ .pullPolicy }}
        {{- end }}
        args:
        {{- /* The kubelet expands $(NAME), and reads $$ as $. */}}
        {{- range include "celgate.arguments" . | fromJsonArray }}
        - {{ replace "$" "$$" . | quote }}
        {{- end }}
        {{- if .Values.journal.enabled }}
        - "--journal=/var/lib/celgate/journal"
        - "--journal-size={{ .Values.journal.size }}"
        {{- range .Values.journal.keep }}
        - "--journal-keep={{ . }}"
        {{- end }}
        {{- end }}
        env:
        - {name: XDG_CACHE_HOME, value: /var/cache/celgate}
        - {name: TMPDIR, value: /var/cache/celgate}
        {{- if .Values.registryCredentials }}
        - {name: DOCKER_CONFIG, value: /etc/celgate/docker}
        {{- end }}
        {{- if .Values.trustedCAs }}
        - {name: SSL_CERT_FILE, value: /etc/ssl/certs/ca-certificates.crt}
        - {name: SSL_CERT_DIR, value: /etc/celgate/trusted-cas}
        {{- end }}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
        - {name: ops, containerPort: {{ .Values.ports.ops }}}
        startupProbe:
          httpGet: {path: /livez, port: ops}
          periodSeconds: 1
          failureThreshold: 300
        livenessProbe:
          httpGet: {path: /livez, port: ops}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: ops}
          periodSeconds: 2
          timeoutSeconds: 2
        resources:
          {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: cache, mountPath: /var/cache/celgate}
        {{- if .Values.journal.enabled }}
        - {name: journal, mountPath: /var/lib/celgate}
        {{- end }}
        {{- if .Values.tls.clientCA.configMap }}
        - {name: client-ca, mountPath: /etc/celgate/client-ca, readOnly: true}
        {{- end }}
        {{- if .Values.registryCredentials }}
        - {name: docker, mountPath: /etc/celgate/docker, readOnly: true}
        {{- end }}
        {{- if .Values.trustedCAs }}
        - {name: trusted-cas, mountPath: /etc/celgate/trusted-cas, readOnly: true}
        {{- end }}
        {{- if .Values.trustedRoot }}
        - {name: sigstore, mountPath: /etc/celgate/sigstore, readOnly: true}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
      - name: cache
        emptyDir: {sizeLimit: {{ quote .Values.cacheSizeLimit }}}
      {{- if .Values.journal.enabled }}
      - name: journal
        {{- with .Values.journal.existingClaim }}
        persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- else }}
        {{- /* No sizeLimit, since passing one would evict the Pod. celgate keeps to journal.size. */}}
        emptyDir: {}
        {{- end }}
      {{- end }}
      {{- with .Values.tls.clientCA.configMap }}
      - name: client-ca
        configMap: {name: {{ quote . }}}
      {{- end }}
      {{- with .Values.registryCredentials }}
      - name: docker
        secret:
          secretName: {{ quote . }}
          items: [{key: .dockerconfigjson, path: config.json}]
      {{- end }}
      {{- with .Values.trustedCAs }}
      - name: trusted-cas
        configMap: {name: {{ quote . }}}
      {{- end }}
      {{- with .Values.trustedRoot }}
      - name: sigstore
        configMap: {name: {{ quote . }}}
      {{- end }}
      {{- with .Values.extraVolumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- if .Values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "celgate.metadata" (list . "") }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "celgate.selector" . | nindent 6 }}
{{- end }}
