# The team server. Its state is one database and one folder, so there is only ever one replica.
apiVersion: v1
kind: Namespace
metadata:
  name: paddock
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: paddock
  namespace: paddock
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock
  namespace: paddock-sandboxes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: paddock}
subjects:
  - {kind: ServiceAccount, name: paddock, namespace: paddock}
---
apiVersion: v1
kind: Service
metadata:
  name: paddock
  namespace: paddock
spec:
  selector: {app.kubernetes.io/name: paddock}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: paddock
  namespace: paddock
spec:
  replicas: 1
  serviceName: paddock
  selector:
    matchLabels: {app.kubernetes.io/name: paddock}
  template:
    metadata:
      labels: {app.kubernetes.io/name: paddock}
    spec:
      serviceAccountName: paddock
      enableServiceLinks: false
      # Time for the engine to save the files of every sandbox.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise each start would open the state folder's private files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: paddock
          image: paddock
          command:
            - sh
            - -ec
            - |
              mkdir -p -m 700 "$PADDOCK_HOME"
              ln -sf /etc/paddock/config.ini "$PADDOCK_HOME"
              trap 'paddock engine stop; exit $?' TERM
              paddock serve &
              wait $!
          env:
            - {name: HOME, value: /var/lib/paddock}
            - {name: PADDOCK_HOME, value: /var/lib/paddock/state}
          envFrom:
            # The model keys, such as ANTHROPIC_API_KEY.
            - secretRef: {name: paddock, optional: true}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/paddock}
            - {name: settings, mountPath: /etc/paddock}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: paddock}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
