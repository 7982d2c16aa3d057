# An installer cleans its node as its pod ends, and needs its account for that. So before Helm deletes
# anything, this deletes the DaemonSet and waits for its pods.
apiVersion: batch/v1
kind: Job
metadata:
  name: runcage-removal
  namespace: {{ .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    spec:
      # Anywhere, since no node need have the label any longer.
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: {{ toJson .Values.tolerations }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      serviceAccountName: runcage-installer
      restartPolicy: Never
      containers:
        - name: removal
          {{- include "runcage.image" . | nindent 10 }}
          command: [python3, /installer/removal.py]
          {{- include "runcage.unprivileged" . | nindent 10 }}
