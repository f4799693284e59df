# Where sandboxes run, and all that Paddock may do there.
apiVersion: v1
kind: Namespace
metadata:
  name: paddock-sandboxes
  labels:
    # The guest needs NET_ADMIN, which `baseline` refuses. The admission policy below stands in.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddock
  namespace: paddock-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, patch, delete]
  # A WebSocket opens with a GET, and newer clusters ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # To say why a pod does not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: paddock-closed
  namespace: paddock-sandboxes
spec:
  podSelector:
    matchLabels: {paddock.network: closed}
  policyTypes: [Ingress, Egress]
---
# Before any workload runs, a pod shows that it reaches another with this label, and no longer does
# with the one above.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: paddock-trial
  namespace: paddock-sandboxes
spec:
  podSelector:
    matchLabels: {paddock.network: trial}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{key: paddock.network, operator: Exists}]
  egress:
    - to:
        - podSelector:
            matchLabels: {paddock.network: trial}
---
# Without this, the right to create a pod here would be the right to take over a node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-sandboxes
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  validations:
    - message: a sandbox shares nothing with its node, and has no volume or token
      expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) &&
        !object.spec.?hostIPC.orValue(false) && !has(object.spec.volumes) &&
        !has(object.spec.initContainers) && object.spec.containers.all(c, !has(c.ports))
    - message: a sandbox has no privilege but NET_ADMIN, SETUID, SETGID and CHOWN
      expression: >-
        object.spec.containers.all(c,
          !c.?securityContext.?privileged.orValue(false) &&
          !c.?securityContext.?allowPrivilegeEscalation.orValue(true) &&
          c.?securityContext.?capabilities.?drop.orValue([]) == ['ALL'] &&
          c.securityContext.capabilities.?add.orValue([]).all(each,
            each in ['NET_ADMIN', 'SETUID', 'SETGID', 'CHOWN']))
    - message: a sandbox keeps the runtime's own seccomp, AppArmor and SELinux settings
      expression: >-
        object.spec.?securityContext.?seccompProfile.?type.orValue('') == 'RuntimeDefault' &&
        !has(object.spec.securityContext.appArmorProfile) &&
        !has(object.spec.securityContext.seLinuxOptions) &&
        object.spec.containers.all(c,
          !c.?securityContext.?seccompProfile.hasValue() &&
          !c.?securityContext.?appArmorProfile.hasValue() &&
          !c.?securityContext.?seLinuxOptions.hasValue() &&
          !c.?securityContext.?procMount.hasValue())
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-sandboxes
spec:
  policyName: paddock-sandboxes
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: paddock-sandboxes}
