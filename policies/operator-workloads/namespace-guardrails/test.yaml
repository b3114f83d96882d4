apiVersion: celgate.dev/v1
kind: Test
defaults:
  object: {apiVersion: compute.firebolt.io/v1alpha1, kind: FireboltEngine, metadata: {namespace: data}}
  set: {namespace-guardrails.defaultDeny: [Ingress], namespace-guardrails.resourceQuota: true}
cases:
  - name: a guarded namespace
    state:
      - &quota {apiVersion: v1, kind: ResourceQuota, metadata: {name: all, namespace: data}}
      - &deny
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: {name: deny, namespace: data}
        spec: {podSelector: {}}
    expect: pass

  - name: a quota elsewhere does not count
    state: [*deny, {<<: *quota, metadata: {name: all, namespace: lab}}]
    expect: fail
    action: warn
    message: add a ResourceQuota to the namespace data

  - name: nor does a policy for some Pods
    state: [*quota, {<<: *deny, spec: {podSelector: {matchLabels: {app: a}}}}]
    expect: fail
    action: warn
    message: add a NetworkPolicy to the namespace data

  - name: nor one that allows traffic
    state: [*quota, {<<: *deny, spec: {podSelector: {}, ingress: [{}]}}]
    expect: fail
    message: allows no Ingress

  - name: egress can be required too
    set: {namespace-guardrails.defaultDeny: [Ingress, Egress]}
    state: [*deny]
    expect: fail
    message: allows no Ingress or Egress

  - name: with no parameters it looks nothing up
    set: {}
    expect: skip
