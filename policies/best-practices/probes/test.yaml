apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: each container needs one
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app, readinessProbe: {tcpSocket: {port: 80}}}, {name: proxy}]
    expect: fail
    fields:
      - spec.containers[1].readinessProbe

  - name: a Job serves nobody
    object:
      apiVersion: batch/v1
      kind: Job
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate}]}}}
    expect: skip

  - name: another probe may be required
    set: {probes.probes: [livenessProbe]}
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app, livenessProbe: {tcpSocket: {port: 80}}}]
    expect: pass
