apiVersion: celgate.dev/v1
kind: Plugin
metadata:
  name: secret-scan
spec:
  source: ./plugin.wasm # written by `celgate plugin build`
---
# A policy of its own, so that it also covers the Pods' controllers.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: secret-scan-pods
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  validations:
    - plugin:
        name: secret-scan
---
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: secret-scan-configmaps
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps]
  validations:
    - plugin:
        name: secret-scan
