# What the `kubernetes` backend needs in a cluster: kubectl apply -f manifests.yaml
# Keep this namespace for sandboxes alone. Whoever may create pods in it can read its secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: sandsmith
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/enforce-version: latest
---
# The identity of Sandsmith itself. Sandboxes get no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sandsmith
  namespace: sandsmith
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandsmith
  namespace: sandsmith
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  # A WebSocket opens with GET, and newer API servers ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # Only events say why a node cannot set a pod up.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandsmith
  namespace: sandsmith
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sandsmith
subjects:
  - kind: ServiceAccount
    name: sandsmith
    namespace: sandsmith
---
# A second wall. `network: none` does not rely on it, since many clusters ignore such policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: sandsmith
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# Narrow this rule to keep `network: all` away from your own networks.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-egress-when-asked
  namespace: sandsmith
spec:
  podSelector:
    matchLabels:
      sandsmith.network: all
  policyTypes: [Egress]
  egress:
    - {}
