{{- /*
They have no schema, since celgate's webhook checks each document. They serve every version in which Kyverno may have
stored one, which lets them replace Kyverno's own CRDs in place.
*/}}
{{- if .Values.crds.kyverno }}
{{- $cel := list "v1" "v1beta1" "v1alpha1" }}
{{- $classic := list "v1" "v2beta1" }}
{{- range list
  (dict "group" "kyverno.io" "kind" "ClusterPolicy" "plural" "clusterpolicies" "short" "cpol" "scope" "Cluster" "versions" $classic)
  (dict "group" "kyverno.io" "kind" "Policy" "plural" "policies" "short" "pol" "scope" "Namespaced" "versions" $classic)
  (dict "group" "kyverno.io" "kind" "PolicyException" "plural" "policyexceptions" "short" "polex" "scope" "Namespaced" "versions" (list "v2" "v2beta1" "v2alpha1"))
  (dict "group" "policies.kyverno.io" "kind" "ValidatingPolicy" "plural" "validatingpolicies" "short" "vpol" "scope" "Cluster" "versions" $cel)
  (dict "group" "policies.kyverno.io" "kind" "NamespacedValidatingPolicy" "plural" "namespacedvalidatingpolicies" "short" "nvpol" "scope" "Namespaced" "versions" $cel)
  (dict "group" "policies.kyverno.io" "kind" "MutatingPolicy" "plural" "mutatingpolicies" "short" "mpol" "scope" "Cluster" "versions" $cel)
  (dict "group" "policies.kyverno.io" "kind" "NamespacedMutatingPolicy" "plural" "namespacedmutatingpolicies" "short" "nmpol" "scope" "Namespaced" "versions" $cel)
  (dict "group" "policies.kyverno.io" "kind" "ImageValidatingPolicy" "plural" "imagevalidatingpolicies" "short" "ivpol" "scope" "Cluster" "versions" $cel)
  (dict "group" "policies.kyverno.io" "kind" "NamespacedImageValidatingPolicy" "plural" "namespacedimagevalidatingpolicies" "short" "nivpol" "scope" "Namespaced" "versions" $cel)
  (dict "group" "policies.kyverno.io" "kind" "PolicyException" "plural" "policyexceptions" "scope" "Namespaced" "versions" $cel)
}}
{{- $isPolicy := ne .kind "PolicyException" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ .plural }}.{{ .group }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: {{ .group }}
  names:
    kind: {{ .kind }}
    plural: {{ .plural }}
    categories: [kyverno]
    {{- with .short }}
    shortNames: [{{ . }}]
    {{- end }}
  scope: {{ .scope }}
  conversion: {strategy: None}
  versions:
  {{- range $index, $version := .versions }}
  - name: {{ $version }}
    served: true
    storage: {{ eq $index 0 }}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    {{- if $isPolicy }}
    - {name: Action, type: string, jsonPath: .status.action}
    {{- end }}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
  {{- end }}
{{- end }}
{{- end }}
