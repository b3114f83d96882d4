apiVersion: example.com/v1
kind: Widget
metadata: {name: defaults}
spec: {}
status: {ready: true}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: nulls}
spec: {size: null, colour: null, owner: null, parts: [null, {count: 0}], limits: {first: null, second: 0}}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: pruned}
unknown: 1
spec:
  unknown: 1
  parts: [{unknown: 1}]
  free: {kept: {deep: null}, known: {unknown: 1}}
  template: {apiVersion: v1, kind: Thing, metadata: {name: inner, labels: {}}, unknown: 1}
