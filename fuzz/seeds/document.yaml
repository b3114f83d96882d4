%YAML 1.1
---
apiVersion: v1
kind: Pod
metadata:
  name: &name "w\u00e9b\x41"
  labels: &labels {app: *name, ? tier : 'it''s', 1: !!str 0x1F}
  annotations:
    <<: [*labels]
    literal: |+2
        kept

    folded: >-
      two
      lines
    binary: !!binary aGk=
spec:
  hostNetwork: yes # a comment
  priority: 0o1_7
  containers:
  - {name: web, image: nginx, resources: {limits: {cpu: .5, memory: 1.5Gi}}, ports: [{containerPort: 8e1, hostPort: 80}]}
...
---
{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "b"}}]}
