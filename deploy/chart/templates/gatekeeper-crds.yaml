{{- /*
They have no schema, since celgate's webhook checks each document. They serve every version in which Gatekeeper may have
stored one, which lets them replace Gatekeeper's own CRDs in place.
*/}}
{{- if .Values.crds.gatekeeper }}
{{- $all := list "v1" "v1beta1" "v1alpha1" }}
{{- $alpha := list "v1alpha1" }}
{{- range $crd := list
  (dict "group" "templates" "kind" "ConstraintTemplate" "plural" "constrainttemplates" "versions" $all)
  (dict "group" "expansion" "kind" "ExpansionTemplate" "plural" "expansiontemplate" "versions" (list "v1alpha1" "v1beta1"))
  (dict "group" "mutations" "kind" "Assign" "plural" "assign" "versions" $all)
  (dict "group" "mutations" "kind" "AssignImage" "plural" "assignimage" "versions" $alpha)
  (dict "group" "mutations" "kind" "AssignMetadata" "plural" "assignmetadata" "versions" $all)
  (dict "group" "mutations" "kind" "ModifySet" "plural" "modifyset" "versions" $all)
  (dict "group" "config" "kind" "Config" "plural" "configs" "versions" $alpha)
  (dict "group" "syncset" "kind" "SyncSet" "plural" "syncsets" "versions" $alpha)
}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ .plural }}.{{ .group }}.gatekeeper.sh
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: {{ .group }}.gatekeeper.sh
  names:
    kind: {{ .kind }}
    plural: {{ .plural }}
  scope: {{ eq .kind "Config" | ternary "Namespaced" "Cluster" }}
  conversion: {strategy: None}
  versions:
  {{- range $index, $version := .versions }}
  - name: {{ $version }}
    served: true
    storage: {{ eq $index 0 }}
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        {{- if and (eq $crd.group "templates") (ne $version "v1") }}
        {{- /* A template is stored as v1, so it must keep the default of the version that it was written in. */}}
        {{- $schema := dict "legacySchema" (dict "type" "boolean" "default" true) }}
        {{- range list "validation" "spec" "crd" "spec" }}
        {{- $schema = dict . (dict "type" "object" "x-kubernetes-preserve-unknown-fields" true "properties" $schema) }}
        {{- if eq . "validation" }}{{ $_ := set $schema.validation "default" (dict "legacySchema" true) }}{{ end }}
        {{- end }}
        properties: {{ toJson $schema }}
        {{- end }}
    subresources:
      status: {}
    {{- if not (has $crd.group (list "config" "syncset")) }}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    {{- end }}
  {{- end }}
{{- end }}
{{- $name := print .Release.Name "-constraint-crds" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "celgate.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [apiextensions.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [customresourcedefinitions]}
  matchConditions:
  - name: is-celgate
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}'
  validations:
  - expression: >-
      object.spec.group == 'constraints.gatekeeper.sh' && object.spec.?conversion.?strategy.orValue('None') == 'None'
    reason: Forbidden
    message: celgate may write only the CRDs of constraints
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
{{- end }}
