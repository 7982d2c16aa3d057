{{- if .Values.server.enabled }}
{{- $server := .Values.server }}
{{- $namespace := .Release.Namespace }}
{{- $suffix := printf "%s.svc.%s" $namespace $server.clusterDomain }}
{{- $templates := dict }}
{{- range $name, $keys := $server.templates }}
{{- if kindIs "map" $keys }}
{{- $_ := set $templates (printf "%s.json" $name) (toPrettyJson $keys) }}
{{- end }}
{{- end }}
# For clients. Any replica will do, since it passes a request on to the one that has the sandbox.
apiVersion: v1
kind: Service
metadata:
  name: runcage-server
  namespace: {{ $namespace }}
spec:
  selector: {{ include "runcage.labels" "server" }}
  ports:
    - {name: api, port: 7070}
---
# Gives each replica a name. It has that from its start, so that no resolver remembers it as missing.
apiVersion: v1
kind: Service
metadata:
  name: runcage-replicas
  namespace: {{ $namespace }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ include "runcage.labels" "server" }}
  ports:
    - {name: api, port: 7070}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: runcage-templates
  namespace: {{ $namespace }}
data: {{ toJson $templates }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: runcage-server
  namespace: {{ $namespace }}
spec:
  serviceName: runcage-replicas
  replicas: {{ int $server.replicas }}
  # No replica needs another to start.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ include "runcage.labels" "server" }}
  template:
    metadata:
      labels: {{ include "runcage.labels" "server" }}
      annotations:
        # A server reads them only as it starts.
        runcage.org/templates: {{ toJson $templates | sha256sum | quote }}
    spec:
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") (default dict $server.nodeSelector) | toJson }}
      tolerations: {{ toJson $server.tolerations }}
      affinity: {{ toJson $server.affinity }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int $server.graceSeconds }}
      containers:
        - name: server
          {{- include "runcage.image" . | nindent 10 }}
          command: [python3, /server/start.py, runcage, serve]
          args:
            - --listen=0.0.0.0:7070
            - --keys=/etc/runcage/keys/keys
            - --templates=/etc/runcage/templates
            - --quota={{ int $server.quota }}
            - --capacity={{ int $server.capacity }}
            - --hibernate-on-stop
            - --replica=$(REPLICA)
            {{- range until (int $server.replicas) }}
            - --peer=runcage-server-{{ . }}.runcage-replicas.{{ $suffix }}.:7070
            {{- end }}
            {{- range $server.domains }}
            - --domain={{ . }}
            {{- end }}
            {{- range list (printf ".%s" $suffix) (printf ".%s.svc" $namespace) (printf ".%s" $namespace) "" }}
            - --domain=runcage-server{{ . }}
            {{- end }}
            {{- if $server.tlsSecret }}
            - --tls-cert=/etc/runcage/tls/tls.crt
            - --tls-key=/etc/runcage/tls/tls.key
            {{- end }}
          env:
            - name: REPLICA
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
          ports:
            - {name: api, containerPort: 7070}
          securityContext: {privileged: true}
          resources: {{ toJson $server.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          readinessProbe:
            httpGet: {path: /health, port: api, scheme: {{ empty $server.tlsSecret | ternary "HTTP" "HTTPS" }}}
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            # The server refuses connections at once, and the Service takes a moment to send no more.
            preStop: {exec: {command: [sleep, "2"]}}
          volumeMounts:
            - {name: store, mountPath: /var/lib/runcage}
            - {name: keys, mountPath: /etc/runcage/keys, readOnly: true}
            - {name: templates, mountPath: /etc/runcage/templates, readOnly: true}
            {{- if $server.tlsSecret }}
            - {name: tls, mountPath: /etc/runcage/tls, readOnly: true}
            {{- end }}
            {{- range $server.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: keys
          secret: {secretName: {{ quote $server.keysSecret }}, defaultMode: 0400, items: [{key: keys, path: keys}]}
        - name: templates
          configMap: {name: runcage-templates}
        {{- with $server.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0400}
        {{- end }}
        {{- range $server.volumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec:
        accessModes: [ReadWriteOnce]
        {{- if kindIs "string" $server.storage.className }}
        storageClassName: {{ quote $server.storage.className }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $server.storage.size }}}
{{- end }}
