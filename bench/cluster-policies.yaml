# The rules of policies.yaml, as Kyverno's users write them.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: privileged
spec:
  rules:
  - name: privileged
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: containers must not be privileged
      pattern:
        spec:
          containers:
          - =(securityContext): {=(privileged): false}
          =(initContainers):
          - =(securityContext): {=(privileged): false}
          =(ephemeralContainers):
          - =(securityContext): {=(privileged): false}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: host-namespaces
spec:
  rules:
  - name: host-namespaces
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: host namespaces must not be shared
      pattern:
        spec: {=(hostNetwork): false, =(hostPID): false, =(hostIPC): false}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: host-paths
spec:
  rules:
  - name: host-paths
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: hostPath volumes are not allowed
      pattern:
        spec:
          =(volumes):
          - X(hostPath): "null"
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: host-ports
spec:
  rules:
  - name: host-ports
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: host ports are not allowed
      pattern:
        spec:
          containers:
          - =(ports): [{=(hostPort): 0}]
          =(initContainers):
          - =(ports): [{=(hostPort): 0}]
          =(ephemeralContainers):
          - =(ports): [{=(hostPort): 0}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: added-capabilities
spec:
  rules:
  - name: added-capabilities
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: only NET_BIND_SERVICE and CHOWN may be added
      deny:
        conditions:
          all:
          - key: "{{ request.object.spec.[containers, initContainers, ephemeralContainers][].securityContext.capabilities.add[] }}"
            operator: AnyNotIn
            value: [NET_BIND_SERVICE, CHOWN]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: dropped-capabilities
spec:
  rules:
  - name: dropped-capabilities
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: containers must drop ALL capabilities
      foreach:
      - list: request.object.spec.[containers, initContainers, ephemeralContainers][]
        deny:
          conditions:
            any:
            - key: ALL
              operator: AnyNotIn
              value: "{{ element.securityContext.capabilities.drop || `[]` }}"
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: escalation
spec:
  rules:
  - name: escalation
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: privilege escalation must be off
      pattern:
        spec:
          containers:
          - securityContext: {allowPrivilegeEscalation: false}
          =(initContainers):
          - securityContext: {allowPrivilegeEscalation: false}
          =(ephemeralContainers):
          - securityContext: {allowPrivilegeEscalation: false}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: non-root
spec:
  rules:
  - name: non-root
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: containers must run as non-root
      anyPattern:
      - spec:
          securityContext: {runAsNonRoot: true}
          containers:
          - =(securityContext): {=(runAsNonRoot): true}
          =(initContainers):
          - =(securityContext): {=(runAsNonRoot): true}
          =(ephemeralContainers):
          - =(securityContext): {=(runAsNonRoot): true}
      - spec:
          containers:
          - securityContext: {runAsNonRoot: true}
          =(initContainers):
          - securityContext: {runAsNonRoot: true}
          =(ephemeralContainers):
          - securityContext: {runAsNonRoot: true}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: seccomp
spec:
  rules:
  - name: seccomp
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: a seccomp profile is required
      anyPattern:
      - spec:
          securityContext: {seccompProfile: {type: RuntimeDefault | Localhost}}
          containers:
          - =(securityContext): {=(seccompProfile): {type: RuntimeDefault | Localhost}}
          =(initContainers):
          - =(securityContext): {=(seccompProfile): {type: RuntimeDefault | Localhost}}
          =(ephemeralContainers):
          - =(securityContext): {=(seccompProfile): {type: RuntimeDefault | Localhost}}
      - spec:
          containers:
          - securityContext: {seccompProfile: {type: RuntimeDefault | Localhost}}
          =(initContainers):
          - securityContext: {seccompProfile: {type: RuntimeDefault | Localhost}}
          =(ephemeralContainers):
          - securityContext: {seccompProfile: {type: RuntimeDefault | Localhost}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: images
spec:
  rules:
  - name: images
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: images must be pinned and from registry.example.com
      foreach:
      - list: request.object.spec.[containers, initContainers, ephemeralContainers][]
        deny:
          conditions:
            any:
            - key: "{{ element.image }}"
              operator: NotEquals
              value: registry.example.com/*
            - key: "{{ regex_match('(:v?[0-9]+([.][0-9]+)*|@sha256:[0-9a-f]{64})$', element.image) }}"
              operator: Equals
              value: false
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: labels
spec:
  rules:
  - name: labels
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: the name and team labels are required
      deny:
        conditions:
          any:
          - key: >-
              {{ regex_match('^[a-z][a-z0-9-]+$', request.object.metadata.labels."app.kubernetes.io/name" || '') }}
            operator: Equals
            value: false
          - key: >-
              {{ regex_match('^[a-z][a-z0-9-]+$', request.object.metadata.labels.team || '') }}
            operator: Equals
            value: false
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: memory
spec:
  rules:
  - name: memory
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
    validate:
      failureAction: Enforce
      message: a memory limit of at most 2Gi is required
      pattern:
        spec:
          containers:
          - resources: {limits: {memory: "?* & <=2Gi"}}
          =(initContainers):
          - resources: {limits: {memory: "?* & <=2Gi"}}
          =(ephemeralContainers):
          - resources: {limits: {memory: "?* & <=2Gi"}}
