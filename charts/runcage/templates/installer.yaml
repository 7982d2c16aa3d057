# Root on each chosen node. It listens on nothing. Its program is charts/installer.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: runcage-installer
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels: {{ include "runcage.labels" "installer" }}
  template:
    metadata:
      labels: {{ include "runcage.labels" "installer" }}
      annotations:
        # Not in `env` itself, where the kubelet would expand a $.
        runcage.org/values: {{ set (pick .Values "containerd" "installDirectory" "requireCriu" "metrics") "profiles" (include "runcage.profiles" . | fromJson) | toJson | quote }}
    spec:
      {{- include "runcage.placement" . | nindent 6 }}
      serviceAccountName: runcage-installer
      priorityClassName: system-node-critical
      hostPID: true
      # Enough to restart containerd, and to put its configuration back.
      terminationGracePeriodSeconds: {{ mul 4 .Values.containerd.restartSeconds }}
      containers:
        - name: installer
          {{- include "runcage.image" . | nindent 10 }}
          command: [python3, /installer/main.py]
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: VALUES
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['runcage.org/values']"}}
          securityContext: {privileged: true}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          startupProbe:
            exec: {command: [python3, -S, -c, "raise SystemExit(open('/problem').read() or 0)"]}
            periodSeconds: 2
            timeoutSeconds: 10
            # It tries again by itself, and has to be there to clean up.
            failureThreshold: 1000000000
