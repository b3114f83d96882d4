apiVersion: v1
kind: Pod
metadata: {name: bare}
spec: {containers: [{name: app, image: nginx}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: zeros-and-nulls
  creationTimestamp: null
  deletionTimestamp: "2030-01-02T03:04:05Z"
  generation: 7
  labels: {empty: null}
  annotations: {}
  finalizers: []
spec:
  hostNetwork: false
  hostUsers: false
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 0
  dnsPolicy: ""
  nodeSelector: {}
  affinity: {}
  volumes: null
  securityContext: {runAsUser: 0, runAsNonRoot: false, sysctls: [], readOnlyRootFilesystem: true}
  containers:
    - name: app
      image: registry.example:5000/app
      args: [null, ""]
      stdin: false
      env: [{name: EMPTY, value: ""}]
      ports: [{containerPort: 80, hostPort: 0, protocol: ""}]
      resources: {limits: {}}
      securityContext: {privileged: false, capabilities: {add: []}}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: images}
spec:
  serviceAccount: old-name
  containers:
    - {name: tag, image: "app:1"}
    - {name: latest, image: "app:latest"}
    - {name: digest, image: "app@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
    - {name: both, image: "app:latest@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
    - {name: unparsable, image: "${IMAGE}"}
    - {name: upper-case, image: "registry.example/Team/app"}
    - {name: no-host, image: ".example/app"}
    - {name: upper-case-host, image: "Registry:5000/a__b/c--d:latest"}
    - {name: short-digest, image: "app:latest@sha256:0123"}
    - {name: stated, image: app, imagePullPolicy: Never}
---
apiVersion: v1
kind: Pod
metadata: {name: quantities}
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  initContainers: [{name: first, image: app, resources: {limits: {cpu: 0.0001, memory: 1e9}}}]
  containers:
    - name: app
      image: app
      ports: [{containerPort: 80}]
      resources: {limits: {cpu: 1000m, memory: 1.5Gi, ephemeral-storage: "1e3"}, requests: {cpu: 1}}
---
apiVersion: v1
kind: Pod
metadata: {name: burstable}
spec:
  tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists}]
  schedulingGates: [{name: example.com/wait}]
  containers: [{name: app, image: app, resources: {limits: {cpu: 0.5}, requests: {cpu: 0}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: own-limits}
spec:
  resources: {limits: {cpu: 4, memory: 4Gi}}
  tolerations: [{operator: Exists}]
  initContainers: [{name: sidecar, image: app, restartPolicy: Always, resources: {requests: {memory: 512Mi}}}]
  containers: [{name: app, image: app, resources: {limits: {memory: 1Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: probes-and-volumes
  labels: {app: web, track: stable}
  annotations:
    container.apparmor.security.beta.kubernetes.io/app: localhost/strict
    container.apparmor.security.beta.kubernetes.io/same: runtime/default
spec:
  serviceAccountName: web
  securityContext: {appArmorProfile: {type: RuntimeDefault}}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: zone, labelSelector: {}, matchLabelKeys: [app, absent], mismatchLabelKeys: [track]}
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [app]}
  containers:
    - {name: same, image: app}
    - name: app
      image: app
      livenessProbe: {httpGet: {port: http}, initialDelaySeconds: 0, periodSeconds: 0}
      readinessProbe: {grpc: {port: 9000}}
      lifecycle: {preStop: {httpGet: {port: 80}}}
      envFrom: [{configMapRef: {name: settings, optional: false}, prefix: ""}]
      env:
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
  volumes:
    - {name: implied}
    - {name: scratch, emptyDir: {sizeLimit: 0.5Gi, medium: ""}}
    - {name: host, hostPath: {path: /var/log}}
    - {name: settings, configMap: {name: settings}}
    - {name: secret, secret: {secretName: tls, defaultMode: 0400}}
    - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
    - name: claim
      ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: template}
template:
  spec: {hostNetwork: true, containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]}
