apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: pinned-images
spec:
  autogen: {podControllers: {controllers: [deployments]}}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  validations:
    - expression: object.spec.containers.all(c, !c.image.endsWith(':latest'))
      message: pin the image
---
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: no-debug-logs
spec:
  autogen: {podControllers: {controllers: []}}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  validations:
    - expression: object.spec.containers.all(c, c.?env.orValue([]).all(e, e.name != 'LOG' || e.value != 'debug'))
