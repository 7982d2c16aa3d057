# A workspace for `kubectl exec`. It has no network, no capabilities, a read-only root and no token,
# and after a minute of idleness it uses no memory until the next command.
apiVersion: v1
kind: Pod
metadata:
  name: workspace
  annotations:
    org.runcage.idle-pause: 60s
spec:
  runtimeClassName: runcage
  containers:
    - name: workspace
      image: busybox:1.37
      command: [sleep, infinity]
      workingDir: /tmp
