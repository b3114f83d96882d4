apiVersion: celgate.dev/v1
kind: Plugin
metadata:
  name: cron
spec:
  source: ./plugin.wasm # written by `celgate plugin build`
---
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: cron-interval
spec:
  params:
    shortest: 5m
  matchConstraints:
    resourceRules:
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs]
  validations:
    - expression: plugins.cron.shortestInterval(object.spec.schedule) >= duration(params.shortest)
      messageExpression: >-
        'a CronJob may run at most every ' + params.shortest + ', but this one can run again after '
        + string(plugins.cron.shortestInterval(object.spec.schedule))
    - expression: plugins.cron.fires(object.spec.schedule)
      message: the schedule never fires; `suspend` is the way to pause a CronJob
      action: Warn
