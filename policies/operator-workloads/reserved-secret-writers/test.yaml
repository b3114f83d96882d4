apiVersion: celgate.dev/v1
kind: Test
defaults:
  user: developer@example.com
cases:
  - name: anyone may make an ordinary Secret
    object: {apiVersion: v1, kind: Secret, metadata: {name: a-engine-tls}}
    expect: pass

  - name: but not a reserved one
    object: &key {apiVersion: v1, kind: Secret, metadata: {name: a-g2-engine-tls}, stringData: {key: a}}
    expect: fail
    message: choose another

  - name: nor have its name generated
    object: {apiVersion: v1, kind: Secret, metadata: {generateName: a-auth-signing-}}
    expect: fail
    message: choose another

  - name: nor replace its data
    oldObject: *key
    object: {<<: *key, stringData: {key: b}}
    expect: fail
    message: choose another

  - name: its metadata may change
    oldObject: *key
    object: {<<: *key, metadata: {name: a-g2-engine-tls, labels: {backup: daily}}}
    expect: skip

  - name: cert-manager may write it
    user: system:serviceaccount:cert-manager:cert-manager
    object: *key
    expect: pass

  - name: an account of that name elsewhere may not
    user: system:serviceaccount:shop:cert-manager
    object: *key
    expect: fail
    message: choose another

  - name: the writers are a parameter
    set: {reserved-secret-writers.writers: [developer@example.com]}
    object: *key
    expect: pass
