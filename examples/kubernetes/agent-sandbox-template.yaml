# For the Agent Sandbox controller (kubernetes-sigs/agent-sandbox) with its extensions. A SandboxClaim
# or a SandboxWarmPool names this template; the pool's idle members hibernate.
#
# This one is driven by `kubectl exec`. An image that serves HTTP, as the controller's router
# expects, needs `runtimeClassName: runcage-networked`, and stays awake.
apiVersion: extensions.agents.x-k8s.io/v1alpha1
kind: SandboxTemplate
metadata:
  name: runcage
spec:
  podTemplate:
    metadata:
      annotations:
        org.runcage.idle-pause: 60s
    spec:
      runtimeClassName: runcage
      containers:
        - name: sandbox
          image: python:3.13-slim
          command: [sleep, infinity]
          workingDir: /workspace
          resources:
            limits: {cpu: "1", memory: 1Gi}
            requests: {cpu: 50m, memory: 64Mi}
          volumeMounts:
            - {name: workspace, mountPath: /workspace}
      volumes:
        - name: workspace
          emptyDir: {sizeLimit: 1Gi}
