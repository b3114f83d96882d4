# YAML that kubectl reads in its own way, in a field that the server keeps as it is.
apiVersion: example.com/v1
kind: Widget
metadata: {name: spellings}
spec:
  free:
    booleans: [Off, Y, yEs, 'on']
    numbers: [0755, -0x_f, 0O17, -0b11, 1_000, 09, 2.0, 2e2, -.25]
    strings: [1e400, ._5, +inf, 2:30, 2030-01-02, !!str 1, !Ref 2, !!binary aGk=]
    keys: {no: a, 0x10: b, 2.50: c, 1e7: d, twice: 1, twice: 2}
    base: &base {a: 2, b: 2}
    merged: {a: 1, <<: [*base, {b: 4, c: 4}], c: 3}
    colons: {a:, b:c}
    loose: [
  "one
two",
    ]
    folded: >+
      one
      two

        three
