apiVersion: celgate.dev/v1
kind: Test
defaults:
  oldObject: &old
    <<: &crd {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}
    spec:
      versions:
        - &v1 {name: v1, served: true, storage: false}
        - &v2 {name: v2, served: true, storage: true}
        - {name: v3, served: true, storage: false}
    status: {storedVersions: [v1, v2]}
cases:
  - name: a version that was never stored may go
    object: {<<: *crd, spec: {versions: [*v1, *v2]}}
    expect: pass

  - name: a stored one may not, whatever status the update claims
    object: {<<: *crd, spec: {versions: [*v2]}, status: {storedVersions: [v2]}}
    expect: fail
    message: objects may still be stored as v1;

  - name: nor stop being served
    object: &off {<<: *old, spec: {versions: [{<<: *v1, served: false}, *v2]}}
    expect: fail
    message: objects may still be stored as v1;

  - name: one that was already off may stay so
    oldObject: *off
    object: *off
    expect: pass

  - name: after the migration it may go
    oldObject: {<<: *old, status: {storedVersions: [v2]}}
    object: {<<: *crd, spec: {versions: [*v2]}}
    expect: pass

  - name: a file with no status has stored nothing
    oldObject: {<<: *old, status: null}
    object: {<<: *crd, spec: {versions: [*v2]}}
    expect: pass
