apiVersion: celgate.dev/v1
kind: Test
defaults:
  state:
    - apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: web, namespace: shop}
      spec: {rules: [{host: shop.example.com}, {}]}
cases:
  - name: a namespace may use its own host again
    object: &ingress
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: canary, namespace: shop}
      spec: {rules: [{host: lab.example.com}, {host: shop.example.com}, {}]}
    expect: pass

  - name: another namespace may not
    object: {<<: *ingress, metadata: {name: web, namespace: lab}}
    expect: fail
    fields:
      - spec.rules[1].host
