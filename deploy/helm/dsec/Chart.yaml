apiVersion: v2
name: dsec
description: DSec's API servers and nodes. Kubernetes runs the daemons; sandboxes are not pods.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
