# Each node's containerd must also be set up: see `sandwatch setup containerd`.
apiVersion: v1
kind: ConfigMap
metadata: {name: sandwatch, namespace: kube-system}
data:
  sandwatch.yaml: |
    audit: true  # remove this once the alerts look right
    user: sandwatch
    runsc: /host/runsc
    listen: 127.0.0.1:8076
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: sandwatch, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: sandwatch}
  template:
    metadata:
      labels: {app: sandwatch}
    spec:
      # A sandbox is known by its pid, which another pid namespace would see as 0.
      hostPID: true
      # Older runsc reaches a sandbox through an abstract socket, which belongs to the network namespace.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      tolerations: [{operator: Exists}]
      containers:
        - name: sandwatch
          image: sandwatch:0.1.0
          args: [run]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            # The default profile lets a container signal only its own kind.
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add: [KILL, CHOWN, SETUID, SETGID, SETPCAP, DAC_OVERRIDE]
          # Not liveness: a restart mends neither a full disk nor an unwatched sandbox.
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: 8076, path: /healthz}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/sandwatch, readOnly: true}
            - {name: socket, mountPath: /run/sandwatch}
            - {name: store, mountPath: /var/lib/sandwatch}
            - {name: runsc-state, mountPath: /run/containerd/runsc}
            - {name: runsc, mountPath: /host/runsc, readOnly: true}
      volumes:
        - {name: config, configMap: {name: sandwatch}}
        - {name: socket, hostPath: {path: /run/sandwatch, type: DirectoryOrCreate}}
        - {name: store, hostPath: {path: /var/lib/sandwatch, type: DirectoryOrCreate}}
        - {name: runsc-state, hostPath: {path: /run/containerd/runsc, type: DirectoryOrCreate}}
        - {name: runsc, hostPath: {path: /usr/local/bin/runsc, type: File}}
