# One slip, such as 640Gi for 64Gi, leaves a Pod pending for ever or makes the autoscaler buy the
# largest node. An engine that sets no resources gets those of its class, so the class is looked up.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: resource-ceilings
  annotations:
    lint.celgate.dev/blind-spot.name: only the primary container decides whether the class counts
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [compute.firebolt.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE]
        resources: [fireboltengines, fireboltengineclasses]
  matchConditions:
    - name: not-just-finalizing
      expression: >-
        oldObject == null || !has(oldObject.metadata.deletionTimestamp)
        || object.?spec != oldObject.?spec
  params:
    container: engine
    ceilings: {memory: 64Gi, cpu: '32'}
    classField: engineClassRef
    classApiVersion: compute.firebolt.io/v1alpha1
    classResource: fireboltengineclasses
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
    - name: own
      expression: >-
        (variables.containers + [variables.pod])
          .map(c, [c.?resources.?requests.orValue({}), c.?resources.?limits.orValue({})]).flatten()
    # An init container of that name is not the primary one.
    - name: primary
      expression: >-
        [variables.pod.?containers.orValue([])].flatten()
          .filter(c, c.?name.orValue('') == params.container)
    - name: overridesClass
      expression: >-
        variables.primary.size() > 0 && variables.primary.all(c,
          ['requests', 'limits', 'claims'].exists(part,
            c.?resources[?part].orValue(null) != null && c.resources[part].size() > 0))
    - name: className
      expression: object.?spec[?params.classField].orValue(dyn(''))
    - name: class
      expression: >-
        resource.Get(params.classApiVersion, params.classResource,
          request.?namespace.orValue(''), variables.className)
    - name: classPod
      expression: variables.class.?spec.?template.?spec.orValue({})
    - name: inherited
      expression: >-
        [
          variables.classPod.?containers.orValue([]),
          variables.classPod.?initContainers.orValue([]),
          variables.classPod.?ephemeralContainers.orValue([]),
          variables.classPod
        ].flatten()
          .map(c, [c.?resources.?requests.orValue({}), c.?resources.?limits.orValue({})]).flatten()
    - name: ceilings
      expression: >-
        params.ceilings.transformList(name, ceiling, name + ' ' + string(ceiling)).sort().join(', ')
  validations:
    - expression: >-
        variables.own.all(amounts, params.ceilings.all(name, ceiling,
          amounts[?name].orValue(null) == null
          || isQuantity(string(amounts[name]))
            && !quantity(string(amounts[name])).isGreaterThan(quantity(string(ceiling)))))
      messageExpression: "'lower requests and limits to at most ' + variables.ceilings"

    - expression: >-
        variables.className == null || variables.className == '' || variables.overridesClass
        || variables.inherited.all(amounts, params.ceilings.all(name, ceiling,
          amounts[?name].orValue(null) == null
          || isQuantity(string(amounts[name]))
            && !quantity(string(amounts[name])).isGreaterThan(quantity(string(ceiling)))))
      messageExpression: >-
        'the class ' + variables.className + ' asks for more than ' + variables.ceilings
        + '; lower that, or choose another class'
