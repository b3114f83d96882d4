apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: a workload that names no namespace lands in default
    object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}
    expect: fail
    fields:
      - metadata.namespace

  - name: any other namespace will do
    object: {apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}}
    expect: pass

  - name: a controller that is already there keeps its Pods
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: '1'}]
    expect: skip
