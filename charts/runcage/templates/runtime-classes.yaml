{{- range $profile, $keys := include "runcage.profiles" . | fromJson }}
{{- if kindIs "map" $keys }}
{{- $name := eq $profile "default" | ternary "runcage" (printf "runcage-%s" $profile) }}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: {{ $name }}
handler: {{ $name }}
scheduling:
  # The installer gives a node this label once containerd runs with the handler.
  nodeSelector: {{ merge (dict (printf "handler.runcage.org/%s" $name) "ready") (default dict $.Values.nodeSelector) | toJson }}
  tolerations: {{ toJson $.Values.tolerations }}
{{- with eq (toString $keys.isolation) "gvisor" | ternary ($.Values.gvisor).overhead $.Values.overhead }}
overhead:
  podFixed: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}
