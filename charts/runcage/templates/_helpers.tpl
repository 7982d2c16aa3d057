{{/* The labels of one part's pods. Called with the part's name. */}}
{{- define "runcage.labels" -}}
{app.kubernetes.io/name: runcage, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{- define "runcage.image" -}}
image: {{ quote .Values.image }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
{{- end }}

{{- define "runcage.placement" -}}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
{{- end }}

{{- define "runcage.unprivileged" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* All the profiles, as JSON. An entry of the values replaces one of gVisor's. */}}
{{- define "runcage.profiles" -}}
{{- $all := dict }}
{{- if (.Values.gvisor).enabled }}
{{- $_ := set $all "gvisor" (dict "isolation" "gvisor") }}
{{- $_ := set $all "gvisor-networked" (dict "extends" "networked" "isolation" "gvisor") }}
{{- end }}
{{- range $name, $keys := .Values.profiles }}
{{- $_ := set $all $name $keys }}
{{- end }}
{{- toJson $all }}
{{- end }}
