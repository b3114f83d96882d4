# A securityContext on the primary container replaces the operator's hardened default whole. So
# setting only runAsUser quietly gives back every capability and a writable root.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: hardened-context
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [compute.firebolt.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE]
        resources: [fireboltengines, fireboltengineclasses]
  validationActions: [Warn]
  failurePolicy: Ignore
  params:
    container: engine
  variables:
    - name: pod
      expression: object.?spec.?template.?spec.orValue({})
    # Unlike +, flatten() takes a list that is null.
    - name: containers
      expression: >-
        [
          variables.pod.?containers.orValue([]),
          variables.pod.?initContainers.orValue([]),
          variables.pod.?ephemeralContainers.orValue([])
        ].flatten()
    - name: primary
      expression: variables.containers.filter(c, c.?name.orValue('') == params.container)
    - name: contexts
      expression: variables.primary.map(c, c.?securityContext.orValue(null)).filter(s, s != null)
  validations:
    - expression: variables.contexts.all(s, s.?runAsNonRoot.orValue(false) == true)
      message: "this securityContext replaces the hardened default; set runAsNonRoot: true"

    - expression: variables.contexts.all(s, 'ALL' in [s.?capabilities.?drop.orValue([])].flatten())
      message: this securityContext replaces the hardened default; add ALL to capabilities.drop

    - expression: variables.contexts.all(s, s.?allowPrivilegeEscalation.orValue(true) == false)
      message: "this securityContext replaces the hardened default; set allowPrivilegeEscalation: false"

    - expression: variables.contexts.all(s, s.?readOnlyRootFilesystem.orValue(false) == true)
      message: "this securityContext replaces the hardened default; set readOnlyRootFilesystem: true"
