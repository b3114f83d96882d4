apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: a Host header is not a host
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: Host, value: shop}]}}
            lifecycle: {preStop: {httpGet: {port: 80}}}
    expect: pass

  - name: no probe may name a host, not even loopback
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            livenessProbe: {httpGet: {port: 80, host: 127.0.0.1}}
            readinessProbe: {tcpSocket: {port: 80, host: db.example}}
            startupProbe: {httpGet: {port: 80}}
        initContainers:
          - name: setup
            startupProbe: {httpGet: {port: 80, host: db.example}}
    expect: fail
    fields:
      - spec.containers[0].livenessProbe.httpGet.host
      - spec.containers[0].readinessProbe.tcpSocket.host
      - spec.initContainers[0].startupProbe.httpGet.host

  - name: no lifecycle hook may name a host
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            lifecycle:
              postStart: {httpGet: {port: 80, host: db.example}}
              preStop: {tcpSocket: {port: 80, host: db.example}}
    expect: fail
    fields:
      - spec.containers[0].lifecycle.postStart.httpGet.host
      - spec.containers[0].lifecycle.preStop.tcpSocket.host
