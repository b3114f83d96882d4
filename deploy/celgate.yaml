# Written by deploy/generate: the chart with its default values.
---
apiVersion: "apiextensions.k8s.io/v1"
kind: "CustomResourceDefinition"
metadata:
  annotations:
    helm.sh/resource-policy: "keep"
  name: "validatingpolicies.celgate.dev"
spec:
  group: "celgate.dev"
  names:
    categories: ["celgate"]
    kind: "ValidatingPolicy"
    plural: "validatingpolicies"
  scope: "Cluster"
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: "Ready"
      type: "string"
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].reason"
      name: "Reason"
      type: "string"
    - jsonPath: ".status.action"
      name: "Action"
      type: "string"
    - jsonPath: ".status.violations"
      name: "Violations"
      type: "integer"
    - jsonPath: ".metadata.creationTimestamp"
      name: "Age"
      type: "date"
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: "Message"
      priority: 1
      type: "string"
    name: "v1"
    schema:
      openAPIV3Schema:
        description: "What a policy judges, and by which rules."
        properties:
          spec:
            description: "What a policy judges, and by which rules."
            properties:
              attestations:
                items:
                  description: "A kind of signed statement about an image."
                  properties:
                    intoto:
                      description: "An in-toto statement."
                      properties:
                        type:
                          description: "Its predicate type."
                          type: "string"
                      required: ["type"]
                      type: "object"
                    name:
                      description: "Rules write `attestations.NAME`."
                      type: "string"
                    referrer:
                      description: "Unsupported."
                      x-kubernetes-preserve-unknown-fields: true
                  required: ["name"]
                  type: "object"
                type: "array"
              attestors:
                description: "Those whose signatures `verifyImageSignatures` can ask about."
                items:
                  description: "Someone whose signature a rule can ask about."
                  properties:
                    cosign:
                      description: "A signer who uses cosign. It has one of `key`, `certificate` and `keyless`."
                      properties:
                        annotations:
                          additionalProperties:
                            type: "string"
                          description: "Annotations that the signature must have."
                          type: "object"
                        certificate:
                          description: "A certificate that holds the public key."
                          properties:
                            cert:
                              description: "The certificate as PEM."
                              properties:
                                expression:
                                  description: "CEL that gives `value`."
                                  type: "string"
                                value:
                                  type: "string"
                              type: "object"
                            certChain:
                              description: "Unsupported."
                              properties:
                                expression:
                                  description: "CEL that gives `value`."
                                  type: "string"
                                value:
                                  type: "string"
                              type: "object"
                          type: "object"
                        ctlog:
                          description: "The transparency logs."
                          properties:
                            ctLogPubKey:
                              description: "A PEM key, in the place of those of its certificate transparency logs."
                              type: "string"
                            insecureIgnoreSCT:
                              description: "Accepts a certificate that is in no certificate transparency log."
                              type: "boolean"
                            insecureIgnoreTlog:
                              description: "Accepts a signature that is in no transparency log."
                              type: "boolean"
                            rekorPubKey:
                              description: "A PEM key, in the place of those of the trusted root's transparency logs."
                              type: "string"
                            tsaCertChain:
                              description: "Unsupported: give `trustedRoot`."
                              type: "string"
                            url:
                              description: "It has no effect, since an entry is verified offline."
                              type: "string"
                          type: "object"
                        key:
                          description: "A public key."
                          properties:
                            data:
                              description: "The key as PEM. Of several keys, one is enough."
                              type: "string"
                            expression:
                              description: "CEL that gives `data`."
                              type: "string"
                            hashAlgorithm:
                              description: "It must be sha256, which is the default."
                              type: "string"
                            kms:
                              description: "Unsupported: give the public key itself."
                              type: "string"
                          type: "object"
                        keyless:
                          description: "A signer with a short-lived certificate from Fulcio."
                          properties:
                            additionalExtensions:
                              additionalProperties:
                                type: "string"
                              description: "Extensions that the certificate must have, such as githubWorkflowRepository."
                              type: "object"
                            identities:
                              description: "The certificate must be for one of them."
                              items:
                                description: "A subject and an issuer. Both must be given, and both must match."
                                properties:
                                  issuer:
                                    type: "string"
                                  issuerRegExp:
                                    type: "string"
                                  subject:
                                    type: "string"
                                  subjectExpression:
                                    description: "CEL that gives `subject`."
                                    type: "string"
                                  subjectRegExp:
                                    description: "It may match anywhere in the subject, so anchor it with `^` and `$`."
                                    type: "string"
                                type: "object"
                              type: "array"
                            roots:
                              description: "PEM certificates to trust, in the place of the trusted root's authorities."
                              type: "string"
                          type: "object"
                        source:
                          description: "Where signatures are stored. By default they are beside the image."
                          properties:
                            PullSecrets:
                              description: "They are added to `credentials.secrets`."
                              items:
                                properties:
                                  name:
                                    type: "string"
                                required: ["name"]
                                type: "object"
                              type: "array"
                            repository:
                              type: "string"
                            tagPrefix:
                              type: "string"
                          type: "object"
                        trustedRoot:
                          description: "Sigstore's trusted root as JSON, in the place of the one that celgate was given."
                          properties:
                            expression:
                              description: "CEL that gives `value`."
                              type: "string"
                            value:
                              type: "string"
                          type: "object"
                        tuf:
                          description: "Unsupported: give `trustedRoot`."
                          x-kubernetes-preserve-unknown-fields: true
                      type: "object"
                    name:
                      description: "Rules write `attestors.NAME`."
                      type: "string"
                    notary:
                      description: "Unsupported."
                      x-kubernetes-preserve-unknown-fields: true
                  required: ["name"]
                  type: "object"
                type: "array"
              auditAnnotations:
                items:
                  description: "A value for the API server's audit log."
                  properties:
                    key:
                      type: "string"
                    valueExpression:
                      description: "CEL that gives a string, or null for no annotation."
                      type: "string"
                  required: ["key","valueExpression"]
                  type: "object"
                type: "array"
              autogen:
                description: "How a policy for Pods extends to their controllers."
                properties:
                  podControllers:
                    properties:
                      controllers:
                        description: "The plurals of the controllers to cover: by default all, and with `[]` none."
                        items:
                          type: "string"
                        type: "array"
                    type: "object"
                  validatingAdmissionPolicy:
                    description: "Accepted for Kyverno's sake; it has no effect."
                    properties:
                      enabled:
                        type: "boolean"
                    type: "object"
                type: "object"
              credentials:
                description: "How to log in to registries, beside Docker's configuration."
                properties:
                  allowInsecureRegistry:
                    description: "It has no effect: only a registry on loopback is reached without TLS."
                    type: "boolean"
                  providers:
                    description: "It may hold only `default`, which is Docker's configuration."
                    items:
                      type: "string"
                    type: "array"
                  secrets:
                    description: "Secrets of the type kubernetes.io/dockerconfigjson, in celgate's namespace."
                    items:
                      type: "string"
                    type: "array"
                type: "object"
              evaluation:
                description: "When and on what the policy runs."
                properties:
                  admission:
                    description: "Turned off, failures are only audited."
                    properties:
                      enabled:
                        type: "boolean"
                    type: "object"
                  background:
                    description: "Accepted for Kyverno's sake; it has no effect."
                    properties:
                      enabled:
                        type: "boolean"
                    type: "object"
                  mode:
                    description: "With JSON, `object` is any document, and nothing is matched."
                    enum: ["Kubernetes","JSON"]
                    type: "string"
                type: "object"
              existingViolations:
                description: "With Allow, an update passes a validation that the old object broke too, unless it adds an offending field. The default is Deny."
                enum: ["Allow","Deny"]
                type: "string"
              failurePolicy:
                description: "Whether an expression that ends in an error counts as a failure. The default is Fail."
                enum: ["Fail","Ignore"]
                type: "string"
              images:
                description: "CEL that gives more lists of images, which expressions read as `images.NAME`."
                items:
                  description: "A CEL expression with a name."
                  properties:
                    expression:
                      type: "string"
                    name:
                      type: "string"
                  required: ["name","expression"]
                  type: "object"
                type: "array"
              matchConditions:
                description: "CEL that must all be true for the policy to apply."
                items:
                  description: "A CEL expression with a name."
                  properties:
                    expression:
                      type: "string"
                    name:
                      type: "string"
                  required: ["name","expression"]
                  type: "object"
                type: "array"
              matchConstraints:
                description: "Required, except in JSON mode."
                properties:
                  excludeResourceRules:
                    description: "A request must match none of these."
                    items:
                      description: "Resources and operations. `*` stands for all."
                      properties:
                        apiGroups:
                          description: "The core group is ''."
                          items:
                            type: "string"
                          type: "array"
                        apiVersions:
                          items:
                            type: "string"
                          type: "array"
                        operations:
                          items:
                            enum: ["CREATE","UPDATE","DELETE","CONNECT","*"]
                            type: "string"
                          type: "array"
                        resourceNames:
                          description: "Only objects of these names."
                          items:
                            type: "string"
                          type: "array"
                        resources:
                          description: "Plurals, such as `pods`, or with a subresource, such as `pods/exec`."
                          items:
                            type: "string"
                          type: "array"
                        scope:
                          enum: ["Cluster","Namespaced","*"]
                          type: "string"
                      required: ["apiGroups","apiVersions","operations","resources"]
                      type: "object"
                    type: "array"
                  matchPolicy:
                    description: "With Equivalent, the default, other versions of a listed resource match too."
                    enum: ["Exact","Equivalent"]
                    type: "string"
                  namespaceSelector:
                    description: "Selects by the labels of the object's namespace."
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            key:
                              type: "string"
                            operator:
                              enum: ["In","NotIn","Exists","DoesNotExist"]
                              type: "string"
                            values:
                              items:
                                type: "string"
                              type: "array"
                          required: ["key","operator"]
                          type: "object"
                        type: "array"
                      matchLabels:
                        additionalProperties:
                          type: "string"
                        type: "object"
                    type: "object"
                  objectSelector:
                    description: "Selects by the labels of the new or the old object."
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            key:
                              type: "string"
                            operator:
                              enum: ["In","NotIn","Exists","DoesNotExist"]
                              type: "string"
                            values:
                              items:
                                type: "string"
                              type: "array"
                          required: ["key","operator"]
                          type: "object"
                        type: "array"
                      matchLabels:
                        additionalProperties:
                          type: "string"
                        type: "object"
                    type: "object"
                  resourceRules:
                    description: "A request must match one of these."
                    items:
                      description: "Resources and operations. `*` stands for all."
                      properties:
                        apiGroups:
                          description: "The core group is ''."
                          items:
                            type: "string"
                          type: "array"
                        apiVersions:
                          items:
                            type: "string"
                          type: "array"
                        operations:
                          items:
                            enum: ["CREATE","UPDATE","DELETE","CONNECT","*"]
                            type: "string"
                          type: "array"
                        resourceNames:
                          description: "Only objects of these names."
                          items:
                            type: "string"
                          type: "array"
                        resources:
                          description: "Plurals, such as `pods`, or with a subresource, such as `pods/exec`."
                          items:
                            type: "string"
                          type: "array"
                        scope:
                          enum: ["Cluster","Namespaced","*"]
                          type: "string"
                      required: ["apiGroups","apiVersions","operations","resources"]
                      type: "object"
                    type: "array"
                type: "object"
              matchImageReferences:
                description: "The images that the policy is for. By default it is for all."
                items:
                  description: "Selects images, by one of its two fields."
                  properties:
                    expression:
                      description: "CEL that is true for the image `ref`."
                      type: "string"
                    glob:
                      description: "A pattern with `*` and `?`, such as ghcr.io/acme/*."
                      type: "string"
                  type: "object"
                type: "array"
              params:
                description: "Settings that expressions read as `params.KEY`, and that `--set` can change."
                type: "object"
                x-kubernetes-preserve-unknown-fields: true
              skipImageReferences:
                description: "Globs for images to leave out, which are compared with REGISTRY/PATH:TAG or REGISTRY/PATH@DIGEST."
                items:
                  type: "string"
                type: "array"
              validationActions:
                description: "What a failed validation leads to. The default is Deny."
                items:
                  enum: ["Deny","Warn","Audit"]
                  type: "string"
                type: "array"
              validationConfigurations:
                description: "What is demanded of the images beside the validations. Each is on by default."
                properties:
                  mutateDigest:
                    description: "Adds to each tag the digest that it stands for."
                    type: "boolean"
                  required:
                    description: "Refuses an image whose signature or attestation no policy has verified."
                    type: "boolean"
                  verifyDigest:
                    description: "Refuses an image that has no digest."
                    type: "boolean"
                type: "object"
              validations:
                items:
                  description: "A rule that a request must satisfy."
                  properties:
                    action:
                      description: "Replaces the policy's `validationActions` for this rule."
                      enum: ["Deny","Warn","Audit"]
                      type: "string"
                    expression:
                      description: "CEL that is true if the request is acceptable."
                      type: "string"
                    message:
                      description: "What to say when it is not."
                      type: "string"
                    messageExpression:
                      description: "CEL that gives the message. `message` stands in if it fails."
                      type: "string"
                    plugin:
                      description: "A plugin's check, run in place of an expression."
                      properties:
                        check:
                          description: "Which of its checks; needed only if it has several."
                          type: "string"
                        name:
                          description: "The name of a Plugin."
                          type: "string"
                        settings:
                          description: "Passed to the check, which validates them when the policy loads."
                          type: "object"
                          x-kubernetes-preserve-unknown-fields: true
                        settingsExpression:
                          description: "CEL that gives a map of further settings from `params`. It runs when the policy loads."
                          type: "string"
                      required: ["name"]
                      type: "object"
                    reason:
                      description: "The status of a denial. The default is Invalid."
                      enum: ["Unauthorized","Forbidden","Invalid","RequestEntityTooLarge"]
                      type: "string"
                  type: "object"
                type: "array"
              variables:
                description: "CEL that other expressions read as `variables.NAME`, evaluated when first read."
                items:
                  description: "A CEL expression with a name."
                  properties:
                    expression:
                      type: "string"
                    name:
                      type: "string"
                  required: ["name","expression"]
                  type: "object"
                type: "array"
              webhookConfiguration:
                description: "Accepted for Kyverno's sake; it has no effect."
                properties:
                  timeoutSeconds:
                    type: "integer"
                type: "object"
            type: "object"
          status:
            description: "Written by celgate."
            properties:
              action:
                description: "What its failures lead to."
                type: "string"
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: "date-time"
                      type: "string"
                    message:
                      type: "string"
                    observedGeneration:
                      format: "int64"
                      type: "integer"
                    reason:
                      type: "string"
                    status:
                      enum: ["True","False","Unknown"]
                      type: "string"
                    type:
                      type: "string"
                  required: ["type","status"]
                  type: "object"
                type: "array"
                x-kubernetes-list-map-keys: ["type"]
                x-kubernetes-list-type: "map"
              observedGeneration:
                format: "int64"
                type: "integer"
              violations:
                description: "Its failures and errors at the last scheduled audit."
                type: "integer"
            type: "object"
        required: ["spec"]
        type: "object"
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: "apiextensions.k8s.io/v1"
kind: "CustomResourceDefinition"
metadata:
  annotations:
    helm.sh/resource-policy: "keep"
  name: "mutatingpolicies.celgate.dev"
spec:
  group: "celgate.dev"
  names:
    categories: ["celgate"]
    kind: "MutatingPolicy"
    plural: "mutatingpolicies"
  scope: "Cluster"
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: "Ready"
      type: "string"
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].reason"
      name: "Reason"
      type: "string"
    - jsonPath: ".metadata.creationTimestamp"
      name: "Age"
      type: "date"
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: "Message"
      priority: 1
      type: "string"
    name: "v1"
    schema:
      openAPIV3Schema:
        description: "Which objects a policy changes, and how."
        properties:
          spec:
            description: "Which objects a policy changes, and how."
            properties:
              auditAnnotations:
                items:
                  description: "A value for the API server's audit log."
                  properties:
                    key:
                      type: "string"
                    valueExpression:
                      description: "CEL that gives a string, or null for no annotation."
                      type: "string"
                  required: ["key","valueExpression"]
                  type: "object"
                type: "array"
              autogen:
                description: "The controllers whose templates a policy for Pods also changes. By default it changes only Pods."
                properties:
                  mutatingAdmissionPolicy:
                    description: "Accepted for Kyverno's sake; it has no effect."
                    properties:
                      enabled:
                        type: "boolean"
                    type: "object"
                  podControllers:
                    properties:
                      controllers:
                        description: "The plurals of the controllers to cover: by default all, and with `[]` none."
                        items:
                          type: "string"
                        type: "array"
                    type: "object"
                type: "object"
              evaluation:
                description: "When the policy runs."
                properties:
                  admission:
                    description: "Turned off, the policy does nothing."
                    properties:
                      enabled:
                        type: "boolean"
                    type: "object"
                  background:
                    description: "Accepted for Kyverno's sake; it has no effect."
                    properties:
                      enabled:
                        type: "boolean"
                    type: "object"
                  mode:
                    description: "It must be Kubernetes."
                    enum: ["Kubernetes","JSON"]
                    type: "string"
                  mutateExisting:
                    description: "It cannot be turned on: celgate changes no object that exists already."
                    properties:
                      enabled:
                        type: "boolean"
                    type: "object"
                  skipBackgroundRequests:
                    description: "Accepted for Kyverno's sake; it has no effect."
                    type: "boolean"
                  useServerSideApply:
                    description: "Accepted for Kyverno's sake; atomic fields can always be replaced."
                    type: "boolean"
                type: "object"
              failurePolicy:
                description: "Whether an error denies the request, or only drops the policy's changes. The default is Fail."
                enum: ["Fail","Ignore"]
                type: "string"
              matchConditions:
                description: "CEL that must all be true for the policy to apply."
                items:
                  description: "A CEL expression with a name."
                  properties:
                    expression:
                      type: "string"
                    name:
                      type: "string"
                  required: ["name","expression"]
                  type: "object"
                type: "array"
              matchConstraints:
                description: "Which requests to judge."
                properties:
                  excludeResourceRules:
                    description: "A request must match none of these."
                    items:
                      description: "Resources and operations. `*` stands for all."
                      properties:
                        apiGroups:
                          description: "The core group is ''."
                          items:
                            type: "string"
                          type: "array"
                        apiVersions:
                          items:
                            type: "string"
                          type: "array"
                        operations:
                          items:
                            enum: ["CREATE","UPDATE","DELETE","CONNECT","*"]
                            type: "string"
                          type: "array"
                        resourceNames:
                          description: "Only objects of these names."
                          items:
                            type: "string"
                          type: "array"
                        resources:
                          description: "Plurals, such as `pods`, or with a subresource, such as `pods/exec`."
                          items:
                            type: "string"
                          type: "array"
                        scope:
                          enum: ["Cluster","Namespaced","*"]
                          type: "string"
                      required: ["apiGroups","apiVersions","operations","resources"]
                      type: "object"
                    type: "array"
                  matchPolicy:
                    description: "With Equivalent, the default, other versions of a listed resource match too."
                    enum: ["Exact","Equivalent"]
                    type: "string"
                  namespaceSelector:
                    description: "Selects by the labels of the object's namespace."
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            key:
                              type: "string"
                            operator:
                              enum: ["In","NotIn","Exists","DoesNotExist"]
                              type: "string"
                            values:
                              items:
                                type: "string"
                              type: "array"
                          required: ["key","operator"]
                          type: "object"
                        type: "array"
                      matchLabels:
                        additionalProperties:
                          type: "string"
                        type: "object"
                    type: "object"
                  objectSelector:
                    description: "Selects by the labels of the new or the old object."
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            key:
                              type: "string"
                            operator:
                              enum: ["In","NotIn","Exists","DoesNotExist"]
                              type: "string"
                            values:
                              items:
                                type: "string"
                              type: "array"
                          required: ["key","operator"]
                          type: "object"
                        type: "array"
                      matchLabels:
                        additionalProperties:
                          type: "string"
                        type: "object"
                    type: "object"
                  resourceRules:
                    description: "A request must match one of these."
                    items:
                      description: "Resources and operations. `*` stands for all."
                      properties:
                        apiGroups:
                          description: "The core group is ''."
                          items:
                            type: "string"
                          type: "array"
                        apiVersions:
                          items:
                            type: "string"
                          type: "array"
                        operations:
                          items:
                            enum: ["CREATE","UPDATE","DELETE","CONNECT","*"]
                            type: "string"
                          type: "array"
                        resourceNames:
                          description: "Only objects of these names."
                          items:
                            type: "string"
                          type: "array"
                        resources:
                          description: "Plurals, such as `pods`, or with a subresource, such as `pods/exec`."
                          items:
                            type: "string"
                          type: "array"
                        scope:
                          enum: ["Cluster","Namespaced","*"]
                          type: "string"
                      required: ["apiGroups","apiVersions","operations","resources"]
                      type: "object"
                    type: "array"
                type: "object"
              mutations:
                description: "They run in order, and each sees the work of those before it."
                items:
                  description: "One change to the object."
                  properties:
                    applyConfiguration:
                      description: "Fields to merge into the object."
                      properties:
                        expression:
                          description: "CEL that gives an `Object{…}`, or a list of them."
                          type: "string"
                      required: ["expression"]
                      type: "object"
                    jsonPatch:
                      description: "Operations on the object."
                      properties:
                        expression:
                          description: "CEL that gives a list of `JSONPatch{…}`."
                          type: "string"
                        missingPaths:
                          description: "With Allow, `add` creates missing parents, and `remove` passes over a missing field. The default is Deny."
                          enum: ["Allow","Deny"]
                          type: "string"
                      required: ["expression"]
                      type: "object"
                    patchType:
                      description: "Which of the other fields is set. It is left out with `plugin`."
                      enum: ["ApplyConfiguration","JSONPatch"]
                      type: "string"
                    plugin:
                      description: "A plugin's check, run in place of an expression."
                      properties:
                        check:
                          description: "Which of its checks; needed only if it has several."
                          type: "string"
                        name:
                          description: "The name of a Plugin."
                          type: "string"
                        settings:
                          description: "Passed to the check, which validates them when the policy loads."
                          type: "object"
                          x-kubernetes-preserve-unknown-fields: true
                        settingsExpression:
                          description: "CEL that gives a map of further settings from `params`. It runs when the policy loads."
                          type: "string"
                      required: ["name"]
                      type: "object"
                  type: "object"
                type: "array"
              params:
                description: "Settings that expressions read as `params.KEY`, and that `--set` can change."
                type: "object"
                x-kubernetes-preserve-unknown-fields: true
              reinvocationPolicy:
                description: "With IfNeeded, the policy runs once more if a later one changes the object. The default is Never."
                enum: ["Never","IfNeeded"]
                type: "string"
              variables:
                description: "CEL that other expressions read as `variables.NAME`, evaluated anew for each mutation."
                items:
                  description: "A CEL expression with a name."
                  properties:
                    expression:
                      type: "string"
                    name:
                      type: "string"
                  required: ["name","expression"]
                  type: "object"
                type: "array"
              webhookConfiguration:
                description: "Accepted for Kyverno's sake; it has no effect."
                properties:
                  timeoutSeconds:
                    type: "integer"
                type: "object"
            required: ["matchConstraints"]
            type: "object"
          status:
            description: "Written by celgate."
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: "date-time"
                      type: "string"
                    message:
                      type: "string"
                    observedGeneration:
                      format: "int64"
                      type: "integer"
                    reason:
                      type: "string"
                    status:
                      enum: ["True","False","Unknown"]
                      type: "string"
                    type:
                      type: "string"
                  required: ["type","status"]
                  type: "object"
                type: "array"
                x-kubernetes-list-map-keys: ["type"]
                x-kubernetes-list-type: "map"
              observedGeneration:
                format: "int64"
                type: "integer"
            type: "object"
        required: ["spec"]
        type: "object"
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: "apiextensions.k8s.io/v1"
kind: "CustomResourceDefinition"
metadata:
  annotations:
    helm.sh/resource-policy: "keep"
  name: "policyexceptions.celgate.dev"
spec:
  group: "celgate.dev"
  names:
    categories: ["celgate"]
    kind: "PolicyException"
    plural: "policyexceptions"
  scope: "Namespaced"
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: "Ready"
      type: "string"
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].reason"
      name: "Reason"
      type: "string"
    - jsonPath: ".metadata.creationTimestamp"
      name: "Age"
      type: "date"
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: "Message"
      priority: 1
      type: "string"
    name: "v1"
    schema:
      openAPIV3Schema:
        description: "Which requests are exempt from which policies."
        properties:
          spec:
            description: "Which requests are exempt from which policies."
            properties:
              allowedValues:
                description: "Instead of exempting, passes these to the policy as `exceptions.allowedValues`."
                items:
                  type: "string"
                type: "array"
              evaluationMode:
                description: "Accepted for Kyverno's sake; the policy's own mode counts."
                enum: ["Kubernetes","JSON"]
                type: "string"
              expiresAt:
                description: "An RFC 3339 time from which it no longer applies."
                type: "string"
              images:
                description: "Instead of exempting, passes these to the policy as `exceptions.allowedImages`."
                items:
                  type: "string"
                type: "array"
              matchConditions:
                description: "CEL that must all be true for the exception to apply. With none, it always does."
                items:
                  description: "A CEL expression with a name."
                  properties:
                    expression:
                      type: "string"
                    name:
                      type: "string"
                  required: ["name","expression"]
                  type: "object"
                type: "array"
              policyRefs:
                items:
                  description: "A policy, by its kind and name."
                  properties:
                    kind:
                      description: "Such as ValidatingPolicy, MutatingPolicy or ValidatingAdmissionPolicy."
                      type: "string"
                    name:
                      type: "string"
                  required: ["kind","name"]
                  type: "object"
                type: "array"
              properties:
                additionalProperties:
                  type: "string"
                description: "Free-form notes, such as a ticket."
                type: "object"
              reason:
                description: "Why the exception is needed."
                type: "string"
              reportResult:
                description: "How an exempt request is reported. The default is skip."
                enum: ["skip","pass"]
                type: "string"
            required: ["policyRefs","reason"]
            type: "object"
          status:
            description: "Written by celgate."
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: "date-time"
                      type: "string"
                    message:
                      type: "string"
                    observedGeneration:
                      format: "int64"
                      type: "integer"
                    reason:
                      type: "string"
                    status:
                      enum: ["True","False","Unknown"]
                      type: "string"
                    type:
                      type: "string"
                  required: ["type","status"]
                  type: "object"
                type: "array"
                x-kubernetes-list-map-keys: ["type"]
                x-kubernetes-list-type: "map"
              observedGeneration:
                format: "int64"
                type: "integer"
            type: "object"
        required: ["spec"]
        type: "object"
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: "apiextensions.k8s.io/v1"
kind: "CustomResourceDefinition"
metadata:
  annotations:
    helm.sh/resource-policy: "keep"
  name: "plugins.celgate.dev"
spec:
  group: "celgate.dev"
  names:
    categories: ["celgate"]
    kind: "Plugin"
    plural: "plugins"
  scope: "Cluster"
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: "Ready"
      type: "string"
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].reason"
      name: "Reason"
      type: "string"
    - jsonPath: ".status.sha256"
      name: "SHA256"
      type: "string"
    - jsonPath: ".metadata.creationTimestamp"
      name: "Age"
      type: "date"
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: "Message"
      priority: 1
      type: "string"
    name: "v1"
    schema:
      openAPIV3Schema:
        description: "A WebAssembly module, and what it may do."
        properties:
          spec:
            description: "A WebAssembly module, and what it may do."
            properties:
              limits:
                description: "The limits on one call."
                properties:
                  memory:
                    description: "From 1Mi to 1Gi. The default is 64Mi."
                    type: "string"
                  timeout:
                    description: "At most 30s. The default is 1s."
                    type: "string"
                type: "object"
              lookups:
                description: "The kinds that it may look up. By default none."
                items:
                  properties:
                    apiVersion:
                      type: "string"
                    kind:
                      type: "string"
                  required: ["apiVersion","kind"]
                  type: "object"
                type: "array"
              sha256:
                description: "The digest that the module must have. Required for an OCI source that has none of its own."
                type: "string"
              source:
                description: "A file, from this document's folder; `oci://registry/repository@sha256:…`; or in a cluster `configmap://namespace/name/key`."
                type: "string"
            required: ["source"]
            type: "object"
          status:
            description: "Written by celgate."
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: "date-time"
                      type: "string"
                    message:
                      type: "string"
                    observedGeneration:
                      format: "int64"
                      type: "integer"
                    reason:
                      type: "string"
                    status:
                      enum: ["True","False","Unknown"]
                      type: "string"
                    type:
                      type: "string"
                  required: ["type","status"]
                  type: "object"
                type: "array"
                x-kubernetes-list-map-keys: ["type"]
                x-kubernetes-list-type: "map"
              observedGeneration:
                format: "int64"
                type: "integer"
              sha256:
                description: "The digest of the module that is running."
                type: "string"
            type: "object"
        required: ["spec"]
        type: "object"
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: "apiextensions.k8s.io/v1"
kind: "CustomResourceDefinition"
metadata:
  annotations:
    helm.sh/resource-policy: "keep"
  name: "resourcelocks.celgate.dev"
spec:
  group: "celgate.dev"
  names:
    categories: ["celgate"]
    kind: "ResourceLock"
    plural: "resourcelocks"
  scope: "Namespaced"
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: "Ready"
      type: "string"
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].reason"
      name: "Reason"
      type: "string"
    - jsonPath: ".status.conditions[?(@.type==\"Preventing\")].reason"
      name: "Preventing"
      type: "string"
    - jsonPath: ".spec.serviceAccountRef.name"
      name: "Account"
      type: "string"
    - jsonPath: ".metadata.creationTimestamp"
      name: "Age"
      type: "date"
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: "Message"
      priority: 1
      type: "string"
    name: "v1"
    schema:
      openAPIV3Schema:
        description: "Objects and patches that must stay as they are."
        properties:
          spec:
            description: "Objects and patches that must stay as they are."
            properties:
              enforcement:
                description: "Only to refuse drift at admission, or only to undo it. The default is both."
                enum: ["Prevent","Repair"]
                type: "string"
              patches:
                description: "Patches to hold on objects that something else owns."
                items:
                  properties:
                    id:
                      description: "Its name within the lock."
                      type: "string"
                    patchExpression:
                      description: "CEL that gives the patch, instead of a template. `sources` is the list of sources."
                      type: "string"
                    patchTemplate:
                      description: "A Go template that gives the patch as YAML. `.` is the list of sources."
                      type: "string"
                    patchType:
                      description: "The default is a strategic merge patch."
                      enum: ["application/strategic-merge-patch+json","application/merge-patch+json","application/json-patch+json","application/apply-patch+yaml"]
                      type: "string"
                    sourceObjectRefs:
                      description: "The objects that the patch is computed from."
                      items:
                        description: "An object, by its kind and name."
                        properties:
                          apiVersion:
                            type: "string"
                          fieldPath:
                            description: "For a source, the part of it to pass on, such as `$.metadata.uid`."
                            type: "string"
                          kind:
                            type: "string"
                          name:
                            type: "string"
                          namespace:
                            description: "The default is the lock's."
                            type: "string"
                          resourceVersion:
                            description: "Accepted for ResourceLocker's sake, and not used."
                            type: "string"
                          uid:
                            description: "Accepted for ResourceLocker's sake, and not used."
                            type: "string"
                        required: ["apiVersion","kind","name"]
                        type: "object"
                      type: "array"
                    targetObjectRef:
                      description: "An object, by its kind and name."
                      properties:
                        apiVersion:
                          type: "string"
                        fieldPath:
                          description: "For a source, the part of it to pass on, such as `$.metadata.uid`."
                          type: "string"
                        kind:
                          type: "string"
                        name:
                          type: "string"
                        namespace:
                          description: "The default is the lock's."
                          type: "string"
                        resourceVersion:
                          description: "Accepted for ResourceLocker's sake, and not used."
                          type: "string"
                        uid:
                          description: "Accepted for ResourceLocker's sake, and not used."
                          type: "string"
                      required: ["apiVersion","kind","name"]
                      type: "object"
                  required: ["id","targetObjectRef"]
                  type: "object"
                type: "array"
              resources:
                description: "Objects to create if they are missing, and to keep as written."
                items:
                  properties:
                    excludedPaths:
                      description: "What may change freely, such as `.spec.hard['requests.cpu']`. `.metadata`, `.status` and `.spec.replicas` always may."
                      items:
                        type: "string"
                      type: "array"
                    object:
                      description: "An object of any kind. With no namespace, it is in the lock's."
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                  required: ["object"]
                  type: "object"
                type: "array"
              serviceAccountRef:
                description: "The ServiceAccount, in the lock's namespace, as which every read and write is made."
                properties:
                  name:
                    description: "The default is `default`."
                    type: "string"
                type: "object"
            type: "object"
          status:
            description: "Written by celgate."
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: "date-time"
                      type: "string"
                    message:
                      type: "string"
                    observedGeneration:
                      format: "int64"
                      type: "integer"
                    reason:
                      type: "string"
                    status:
                      enum: ["True","False","Unknown"]
                      type: "string"
                    type:
                      type: "string"
                  required: ["type","status"]
                  type: "object"
                type: "array"
                x-kubernetes-list-map-keys: ["type"]
                x-kubernetes-list-type: "map"
              observedGeneration:
                format: "int64"
                type: "integer"
              patches:
                items:
                  properties:
                    apiVersion:
                      type: "string"
                    conditions:
                      items:
                        properties:
                          lastTransitionTime:
                            format: "date-time"
                            type: "string"
                          message:
                            type: "string"
                          observedGeneration:
                            format: "int64"
                            type: "integer"
                          reason:
                            type: "string"
                          status:
                            enum: ["True","False","Unknown"]
                            type: "string"
                          type:
                            type: "string"
                        required: ["type","status"]
                        type: "object"
                      type: "array"
                      x-kubernetes-list-map-keys: ["type"]
                      x-kubernetes-list-type: "map"
                    id:
                      type: "string"
                    kind:
                      type: "string"
                    name:
                      type: "string"
                    namespace:
                      type: "string"
                    proof:
                      description: "What the controller tells the webhook, sealed with a key that only they hold."
                      type: "string"
                  type: "object"
                type: "array"
              resources:
                items:
                  properties:
                    apiVersion:
                      type: "string"
                    conditions:
                      items:
                        properties:
                          lastTransitionTime:
                            format: "date-time"
                            type: "string"
                          message:
                            type: "string"
                          observedGeneration:
                            format: "int64"
                            type: "integer"
                          reason:
                            type: "string"
                          status:
                            enum: ["True","False","Unknown"]
                            type: "string"
                          type:
                            type: "string"
                        required: ["type","status"]
                        type: "object"
                      type: "array"
                      x-kubernetes-list-map-keys: ["type"]
                      x-kubernetes-list-type: "map"
                    id:
                      type: "string"
                    kind:
                      type: "string"
                    name:
                      type: "string"
                    namespace:
                      type: "string"
                    proof:
                      description: "What the controller tells the webhook, sealed with a key that only they hold."
                      type: "string"
                  type: "object"
                type: "array"
            type: "object"
        required: ["spec"]
        type: "object"
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: Namespace
metadata:
  name: celgate
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "celgate"
  namespace: "celgate"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "celgate"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
    celgate.dev/rbac-profile: controller
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: ["celgate"]
  verbs: [get, list, watch, update, patch]
- apiGroups: [celgate.dev]
  resources: [validatingpolicies, mutatingpolicies, plugins]
  verbs: [get, list, watch]
- apiGroups: [celgate.dev]
  resources: [validatingpolicies/status, mutatingpolicies/status, plugins/status]
  verbs: [update, patch]
- apiGroups: [celgate.dev]
  resources: [policyexceptions]
  verbs: [get, list, watch]
- apiGroups: [celgate.dev]
  resources: [policyexceptions/status]
  verbs: [update, patch]
- apiGroups: [celgate.dev]
  resources: [resourcelocks]
  verbs: [get, list, watch]
- apiGroups: [celgate.dev]
  resources: [resourcelocks/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: celgate-lookups
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
    celgate.dev/rbac-profile: controller
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      celgate.dev/aggregate-to-lookups: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "celgate"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "celgate"
subjects:
- kind: ServiceAccount
  name: "celgate"
  namespace: "celgate"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "celgate-lookups"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "celgate-lookups"
subjects:
- kind: ServiceAccount
  name: "celgate"
  namespace: "celgate"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "celgate"
  namespace: "celgate"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
    celgate.dev/rbac-profile: controller
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: ["celgate"]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: ["celgate-tls"]
  verbs: [get, list, watch, update]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: ["celgate-locks"]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "celgate"
  namespace: "celgate"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "celgate"
subjects:
- kind: ServiceAccount
  name: "celgate"
  namespace: "celgate"
---
apiVersion: v1
kind: Secret
metadata:
  name: "celgate-tls"
  namespace: "celgate"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: "celgate"
  annotations: {"admissions.enforcer/disabled":"true"}
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: "celgate"
  annotations: {"admissions.enforcer/disabled":"true"}
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: "celgate"
  namespace: "celgate"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: "celgate"
  namespace: "celgate"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: celgate
      app.kubernetes.io/instance: "celgate"
  policyTypes: [Ingress, Egress]
  ingress:
  - ports: [{protocol: TCP, port: 8443}]
  - ports: [{protocol: TCP, port: 8080}]
  egress: [{}]
---
apiVersion: v1
kind: Service
metadata:
  name: "celgate"
  namespace: "celgate"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: ops, port: 8080, targetPort: ops}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "celgate"
  namespace: "celgate"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: celgate
      app.kubernetes.io/instance: "celgate"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "celgate"
  namespace: "celgate"
  labels:
    app.kubernetes.io/name: celgate
    app.kubernetes.io/instance: "celgate"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: celgate
      app.kubernetes.io/instance: "celgate"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: celgate
        app.kubernetes.io/name: celgate
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: "celgate"
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - topologyKey: "kubernetes.io/hostname"
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: celgate
            app.kubernetes.io/instance: "celgate"
      - topologyKey: "topology.kubernetes.io/zone"
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: celgate
            app.kubernetes.io/instance: "celgate"
      containers:
      - name: celgate
        image: "celgate:0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - "serve"
        - "--cluster"
        - "--certificate-lifetime=2160h"
        - "--drain-delay=5s"
        - "--listen=0.0.0.0:8443"
        - "--log-format=json"
        - "--log-level=info"
        - "--name=celgate"
        - "--namespace=celgate"
        - "--ops-listen=0.0.0.0:8080"
        - "--webhook-timeout=10"
        - "--exclude-namespace=kube-system"
        env:
        - {name: XDG_CACHE_HOME, value: /var/cache/celgate}
        - {name: TMPDIR, value: /var/cache/celgate}
        ports:
        - {name: webhook, containerPort: 8443}
        - {name: ops, containerPort: 8080}
        startupProbe:
          httpGet: {path: /livez, port: ops}
          periodSeconds: 1
          failureThreshold: 300
        livenessProbe:
          httpGet: {path: /livez, port: ops}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: ops}
          periodSeconds: 2
          timeoutSeconds: 2
        resources:
          limits:
            cpu: "2"
            memory: 2560Mi
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: cache, mountPath: /var/cache/celgate}
      volumes:
      - name: cache
        emptyDir: {sizeLimit: "512Mi"}
