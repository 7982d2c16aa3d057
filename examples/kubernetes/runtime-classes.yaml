# Each handler is a runtime of containerd.toml.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: runcage
handler: runcage
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: runcage-networked
handler: runcage-networked
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: runcage-service
handler: runcage-service
