# Runs a script once, for at most five minutes.
apiVersion: batch/v1
kind: Job
metadata:
  name: untrusted-script
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        org.runcage.timeout: 5m
    spec:
      runtimeClassName: runcage
      restartPolicy: Never
      containers:
        - name: script
          image: busybox:1.37
          command: [sh, -c, 'echo "interfaces: $(ls /sys/class/net)"']
          resources:
            limits: {cpu: 500m, memory: 128Mi}
