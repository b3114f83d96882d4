apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, properties: {ready: {type: boolean}}}
            spec:
              type: object
              properties:
                size: {type: integer, default: 3, minimum: 0}
                colour: {type: string, nullable: false}
                owner: {type: string, nullable: true, default: nobody}
                limits: {type: object, additionalProperties: {type: integer, default: 5}}
                network: {type: object, default: {}, properties: {port: {type: integer, default: 80}}}
                parts:
                  type: array
                  items: {type: object, default: {}, properties: {count: {type: integer, default: 1}}}
                free:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {known: {type: object}}
                template:
                  type: object
                  x-kubernetes-embedded-resource: true
                  properties: {spec: {type: object}}
