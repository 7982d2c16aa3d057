# What the installer may ask of the API server.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: runcage-installer
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: runcage-installer
  namespace: {{ .Release.Namespace }}
rules:
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [runcage-installer], verbs: [get, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: runcage-installer
  namespace: {{ .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: runcage-installer}
subjects:
  - {kind: ServiceAccount, name: runcage-installer, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: runcage-installer
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: runcage-installer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: runcage-installer}
subjects:
  - {kind: ServiceAccount, name: runcage-installer, namespace: {{ quote .Release.Namespace }}}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy" }}
---
# A role cannot be held to one node. Without this, root on one node could draw other pods to it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: runcage-installer
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  matchConditions:
    - name: installer
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:runcage-installer"
  variables:
    - {name: new, expression: "object.metadata.?labels.orValue({})"}
    - {name: old, expression: "oldObject.metadata.?labels.orValue({})"}
  validations:
    - message: runcage's installer may change only its own node
      expression: request.userInfo.extra["authentication.kubernetes.io/node-name"] == [object.metadata.name]
    - message: runcage's installer may change only the labels of its handlers
      expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        [variables.new, variables.old].all(labels, labels.all(key,
          key.startsWith("handler.runcage.org/") || variables.new[?key] == variables.old[?key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: runcage-installer
spec:
  policyName: runcage-installer
  validationActions: [Deny]
{{- end }}
