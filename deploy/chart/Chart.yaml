apiVersion: v2
name: celgate
description: A policy engine for Kubernetes, with rules in CEL and plugins in WebAssembly
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [admission, cel, policy]
