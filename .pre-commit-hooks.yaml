- id: celgate-check
  name: celgate check
  description: Judges Kubernetes manifests against policies. Needs celgate on PATH.
  entry: celgate check
  language: system
  files: \.(ya?ml|json)$
  # The manifests of one run are each other's state, so they must not be split between processes.
  require_serial: true
