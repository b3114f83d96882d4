{{- /* The lock controller. It has an account of its own, so that the webhook never may impersonate. */}}
{{- if .Values.locks.enabled }}
{{- $name := print .Release.Name "-locks" }}
{{- $binding := dict "root" . "name" $name "account" $name }}
{{- /* The webhook's Service must not select these Pods. */}}
{{- $selector := dict "app.kubernetes.io/name" "celgate-locks" "app.kubernetes.io/instance" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
{{ include "celgate.metadata" (list . "-locks") }}
---
{{- /* The controller fills these two. Their contents must go unmentioned, or an upgrade would reset them. */}}
apiVersion: coordination.k8s.io/v1
kind: Lease
{{ include "celgate.metadata" (list . "-locks") }}
---
apiVersion: v1
kind: Secret
{{ include "celgate.metadata" (list . "-locks") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "celgate.roleLabels" . | nindent 4 }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote $name }}]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ quote $name }}]
  verbs: [get, list, watch, update]
---
{{ include "celgate.binding" (merge (dict "kind" "Role" "namespace" .Release.Namespace) $binding) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-status
  labels:
    {{- include "celgate.roleLabels" . | nindent 4 }}
rules:
{{ include "celgate.lockRules" . }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- range .Values.watchNamespaces | uniq | default (list "") }}
---
{{ include "celgate.binding" (merge (dict "name" (print $name "-status") "kind" "ClusterRole" "namespace" .) $binding) }}
{{- end }}
{{- $accounts := dict }}
{{- range .Values.locks.serviceAccounts }}
{{- $_ := set $accounts .namespace (append (get $accounts .namespace | default list) .name | uniq) }}
{{- end }}
{{- range $namespace, $names := $accounts }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-impersonate
  namespace: {{ quote $namespace }}
  labels:
    {{- include "celgate.roleLabels" $ | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: {{ toJson $names }}
  verbs: [impersonate]
---
{{ include "celgate.binding" (merge (dict "name" (print $name "-impersonate") "kind" "Role" "namespace" $namespace) $binding) }}
{{- end }}
---
{{- /* The webhook checks this too, but the controller also runs while that is not registered. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "celgate.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [celgate.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [resourcelocks]}
  matchConditions:
  - name: changes-the-spec
    expression: oldObject == null || object.spec != oldObject.spec
  validations:
  - expression: >-
      [object, oldObject].filter(lock, lock != null)
        .map(lock, string(lock.spec.?serviceAccountRef.?name.orValue('')))
        .map(name, name == '' ? 'default' : name)
        .all(name, authorizer.group('').resource('serviceaccounts')
          .namespace(request.namespace).name(name).check('impersonate').allowed())
    reason: Forbidden
    message: you may not impersonate the ServiceAccount as which the lock acts
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "celgate.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
---
apiVersion: apps/v1
kind: Deployment
{{ include "celgate.metadata" (list . "-locks" .Values.deploymentAnnotations) }}
spec:
  replicas: {{ .Values.locks.replicas }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector (include "celgate.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote $name }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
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
      containers:
      - name: locks
        {{- with .Values.image }}
        image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
        imagePullPolicy: {{ .pullPolicy }}
        {{- end }}
        args:
        - locks
        - --namespace={{ .Release.Namespace }}
        - --name={{ .Release.Name }}
        - {{ print "--ops-listen=" .Values.listenAddress ":" (int .Values.ports.ops) | quote }}
        - --log-level={{ .Values.log.level }}
        - --log-format={{ .Values.log.format }}
        {{- range .Values.watchNamespaces }}
        - --watch-namespace={{ . }}
        {{- end }}
        ports:
        - {name: ops, containerPort: {{ .Values.ports.ops }}}
        livenessProbe:
          httpGet: {path: /livez, port: ops}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: ops}
        resources:
          {{- toYaml .Values.locks.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
{{- with .Values.networkPolicy }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "celgate.metadata" (list $ "-locks") }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
  - ports: [{protocol: TCP, port: {{ $.Values.ports.ops }}}]
    {{- with .metricsFrom }}
    from: {{ toJson . }}
    {{- end }}
  egress: {{ .egress | default (list dict) | toJson }}
{{- end }}
{{- end }}
{{- end }}
