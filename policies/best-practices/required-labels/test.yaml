apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: the workload has its name
    object: {apiVersion: apps/v1, kind: Deployment, metadata: {labels: {app.kubernetes.io/name: web}}}
    expect: pass

  - name: an empty label is missing
    set: {required-labels.labels: [team, tier, owner]}
    object: {apiVersion: batch/v1, kind: CronJob, metadata: {labels: {team: '', tier: web}}}
    expect: fail
    message: add the label team and owner
