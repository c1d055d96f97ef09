# What the person who runs cordon needs. The pods themselves need nothing.
#
# RBAC cannot tell one user's pods from another's, so all who hold this Role can
# enter each other's. Give people who must be kept apart a namespace each.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cordon
  namespace: cordon
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  # The guest's channel. A WebSocket is opened with get, the older SPDY with create.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # Why a Job has no pod, such as a full quota, is told only in an event.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cordon
  namespace: cordon
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: cordon
subjects:
  # Put your own users or groups here.
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: cordon-users
