apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: unsupported-source}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  dataSource: {apiGroup: example.com, kind: Backup, name: nightly}
---
apiVersion: v1
kind: Service
metadata: {name: headless-ipv6}
spec: {clusterIP: None, ipFamilies: [IPv6]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: owned-twice
  ownerReferences:
    - &owner {apiVersion: v1, kind: Service, name: web, uid: '7'}
    - *owner
---
apiVersion: batch/v1
kind: Job
metadata: {name: empty-labels}
spec:
  template:
    metadata: {labels: {}}
    spec: {restartPolicy: Never, containers: [{name: job, image: 'job:1'}]}
---
apiVersion: v1
kind: Pod
metadata: {name: huge-pages}
spec:
  resources: {limits: {cpu: 2, memory: 2Gi}}
  containers:
    - {name: a, image: 'a:1', resources: {limits: {memory: 1Gi, hugepages-2Mi: 4Mi}}}
    - {name: b, image: 'b:1', resources: {limits: {memory: 1Gi, hugepages-2Mi: 2Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: empty-pod-resources}
spec:
  resources: {}
  containers: [{name: a, image: 'a:1', resources: {limits: {cpu: 1, memory: 1Gi}}}]
