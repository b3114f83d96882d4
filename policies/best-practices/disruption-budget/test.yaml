apiVersion: celgate.dev/v1
kind: Test
defaults:
  state:
    - apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: web, namespace: shop}
      spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
cases:
  - name: a budget selects the Pods
    object: &deployment
      apiVersion: apps/v1
      kind: Deployment
      metadata: {namespace: shop}
      spec: {replicas: 2, template: {metadata: {labels: {app: web}}}}
    expect: pass

  - name: a budget counts only in its own namespace
    object: {<<: *deployment, metadata: {namespace: lab}}
    expect: fail
    action: warn

  - name: one replica cannot be kept up anyway
    object: {<<: *deployment, spec: {template: {metadata: {labels: {app: mail}}}}}
    expect: skip
