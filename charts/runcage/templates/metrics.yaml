{{- if .Values.metrics.enabled }}
# Serves the file that the installer writes. It is a pod of its own, so that what reads requests from
# the network has no privileges, no token and no view of the node's processes.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: runcage-metrics
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels: {{ include "runcage.labels" "metrics" }}
  template:
    metadata:
      labels: {{ include "runcage.labels" "metrics" }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ quote .Values.metrics.port }}
    spec:
      {{- include "runcage.placement" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: metrics
          {{- include "runcage.image" . | nindent 10 }}
          command:
            - prometheus-node-exporter
            - --web.listen-address=:{{ .Values.metrics.port }}
            - --web.disable-exporter-metrics
            - --collector.disable-defaults
            - --collector.textfile
            - --collector.textfile.directory=/metrics
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          {{- include "runcage.unprivileged" . | nindent 10 }}
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 128Mi}
          volumeMounts:
            - {name: metrics, mountPath: /metrics, readOnly: true}
      volumes:
        - name: metrics
          hostPath: {path: /run/runcage-metrics, type: DirectoryOrCreate}
{{- end }}
