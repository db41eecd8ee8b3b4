# Made by scripts/manifest from deploy/chart, with its default values. docs/kubernetes.md says what to change.
---
# Source: sandwatch/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: sandwatch, namespace: kube-system}
---
# Source: sandwatch/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: sandwatch, namespace: kube-system}
data:
  sandwatch.yaml: |
    audit: actions
    kubernetes: in-cluster
    listen: 127.0.0.1:8076
    outputs:
    - type: kubernetes
    rules:
    - /etc/sandwatch-rules
    runsc: /host/runsc
    runsc_root: /run/containerd/runsc/*
    user: sandwatch
    watch_files: true
---
# Source: sandwatch/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: sandwatch-rules, namespace: kube-system}
data: {}

---
# Source: sandwatch/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sandwatch}
rules:
  - {apiGroups: [""], resources: [pods, namespaces], verbs: [get, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
# Source: sandwatch/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sandwatch}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandwatch}
subjects:
  - {kind: ServiceAccount, name: sandwatch, namespace: kube-system}

---
# Source: sandwatch/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: sandwatch, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: sandwatch}
  # Only one daemon can have a node's socket. The next takes back the sandboxes that the last was watching.
  updateStrategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app: sandwatch}
      annotations:
        # The default profile lets a container signal only its own kind.
        container.apparmor.security.beta.kubernetes.io/sandwatch: unconfined
    spec:
      # A sandbox is known by its pid, which another pid namespace would see as 0.
      hostPID: true
      # Older runsc reaches a sandbox through an abstract socket, which belongs to the network namespace.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      serviceAccountName: sandwatch
      priorityClassName: "system-node-critical"
      nodeSelector: {"gvisor":"true"}
      tolerations: [{"operator":"Exists"}]
      affinity: {}
      imagePullSecrets: []
      initContainers:
        - name: set-up-node
          image: "localhost/sandwatch:0.1.0"
          imagePullPolicy: IfNotPresent
          env:
            - {name: FOLDER, value: "/opt/sandwatch"}
            - {name: RUNSC, value: "/usr/local/bin/runsc"}
          command:
            - sh
            - -ec
            - |
              install /usr/bin/sandwatch-runsc /host/wrapper/.new
              mv /host/wrapper/.new /host/wrapper/sandwatch-runsc
              ln -sfn "$RUNSC" /host/wrapper/runsc
              echo 'fail_open: false' >/host/wrapper/sandwatch.yaml
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: wrapper, mountPath: /host/wrapper}
      containers:
        - name: sandwatch
          image: "localhost/sandwatch:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [run]
          securityContext:
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [KILL, CHOWN, SETUID, SETGID, SETPCAP, DAC_OVERRIDE, SYS_PTRACE, SYS_ADMIN, NET_ADMIN, NET_RAW]
          readinessProbe:
            httpGet: {scheme: HTTP, host: 127.0.0.1, port: 8076, path: /healthz}
            timeoutSeconds: 5
          # Not /healthz: a restart mends neither a full disk nor an unwatched sandbox.
          livenessProbe:
            httpGet: {scheme: HTTP, host: 127.0.0.1, port: 8076, path: /metrics}
            timeoutSeconds: 5
            failureThreshold: 12
          resources: {"requests":{"cpu":"100m","memory":"128Mi"}}
          volumeMounts:
            - {name: config, mountPath: /etc/sandwatch, readOnly: true}
            - {name: rules, mountPath: /etc/sandwatch-rules, readOnly: true}
            - {name: socket, mountPath: /run/sandwatch}
            - {name: store, mountPath: /var/lib/sandwatch}
            - {name: runsc-state, mountPath: "/run/containerd/runsc"}
            - {name: runsc, mountPath: /host/runsc, readOnly: true}
      volumes:
        - {name: config, configMap: {name: sandwatch}}
        - name: rules
          projected:
            sources:
              - configMap: {name: sandwatch-rules}
        - {name: socket, hostPath: {path: /run/sandwatch, type: DirectoryOrCreate}}
        - {name: store, hostPath: {path: /var/lib/sandwatch, type: DirectoryOrCreate}}
        - {name: runsc-state, hostPath: {path: "/run/containerd/runsc", type: DirectoryOrCreate}}
        - {name: runsc, hostPath: {path: "/usr/local/bin/runsc", type: File}}
        - {name: wrapper, hostPath: {path: "/opt/sandwatch", type: DirectoryOrCreate}}
