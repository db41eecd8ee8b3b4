{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) }}
{{- $hasAppArmorField := semverCompare ">= 1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- $hasWitness := not .Values.config.no_witness }}
{{- $secrets := append .Values.secrets .Values.calls.tokenSecret | compact | uniq }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.config.tls_key) }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  # Only one daemon can have a node's socket. The next takes back the sandboxes that the last was watching.
  updateStrategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      {{- if not $hasAppArmorField }}
      annotations:
        # The default profile lets a container signal only its own kind.
        container.apparmor.security.beta.kubernetes.io/sandwatch: unconfined
      {{- end }}
    spec:
      # A sandbox is known by its pid, which another pid namespace would see as 0.
      hostPID: true
      # Older runsc reaches a sandbox through an abstract socket, which belongs to the network namespace.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      serviceAccountName: {{ .Release.Name }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      {{- if .Values.node.wrapperFolder }}
      initContainers:
        - name: set-up-node
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - {name: FOLDER, value: {{ .Values.node.wrapperFolder | quote }}}
            - {name: RUNSC, value: {{ .Values.runsc.path | quote }}}
          command:
            - sh
            - -ec
            - |
              install /usr/bin/sandwatch-runsc /host/wrapper/.new
              mv /host/wrapper/.new /host/wrapper/sandwatch-runsc
              ln -sfn "$RUNSC" /host/wrapper/runsc
              echo 'fail_open: {{ .Values.config.fail_open | default false }}' >/host/wrapper/sandwatch.yaml
              {{- if .Values.node.setUpContainerd }}
              sandwatch setup containerd --apply --sysroot /host/root --wrapper "$FOLDER/sandwatch-runsc"
              {{- end }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: wrapper, mountPath: /host/wrapper}
            {{- if .Values.node.setUpContainerd }}
            - {name: root, mountPath: /host/root}
            {{- end }}
      {{- end }}
      containers:
        - name: sandwatch
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          securityContext:
            readOnlyRootFilesystem: true
            {{- if not $hasWitness }}
            # Kubernetes refuses this together with SYS_ADMIN.
            allowPrivilegeEscalation: false
            {{- end }}
            {{- if $hasAppArmorField }}
            # The default profile lets a container signal only its own kind.
            appArmorProfile: {type: Unconfined}
            {{- end }}
            capabilities:
              drop: [ALL]
              add: [KILL, CHOWN, SETUID, SETGID, SETPCAP, DAC_OVERRIDE, SYS_PTRACE{{ if $hasWitness }}, SYS_ADMIN, NET_ADMIN, NET_RAW{{ end }}]
          readinessProbe:
            httpGet: {scheme: {{ $scheme }}, host: 127.0.0.1, port: {{ .Values.port }}, path: /healthz}
            timeoutSeconds: 5
          # Not /healthz: a restart mends neither a full disk nor an unwatched sandbox.
          livenessProbe:
            httpGet: {scheme: {{ $scheme }}, host: 127.0.0.1, port: {{ .Values.port }}, path: /metrics}
            timeoutSeconds: 5
            failureThreshold: 12
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/sandwatch, readOnly: true}
            - {name: rules, mountPath: /etc/sandwatch-rules, readOnly: true}
            - {name: socket, mountPath: /run/sandwatch}
            - {name: store, mountPath: /var/lib/sandwatch}
            - {name: runsc-state, mountPath: {{ .Values.runsc.stateFolder | quote }}}
            - {name: runsc, mountPath: /host/runsc, readOnly: true}
            {{- range $number, $name := $secrets }}
            - {name: secret-{{ $number }}, mountPath: /etc/sandwatch-secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name }}}}
        - name: rules
          projected:
            sources:
              - configMap: {name: {{ .Release.Name }}-rules}
              {{- range .Values.rulesConfigMaps }}
              - configMap: {name: {{ . }}}
              {{- end }}
        - {name: socket, hostPath: {path: /run/sandwatch, type: DirectoryOrCreate}}
        - {name: store, hostPath: {path: /var/lib/sandwatch, type: DirectoryOrCreate}}
        - {name: runsc-state, hostPath: {path: {{ .Values.runsc.stateFolder | quote }}, type: DirectoryOrCreate}}
        - {name: runsc, hostPath: {path: {{ .Values.runsc.path | quote }}, type: File}}
        {{- if .Values.node.wrapperFolder }}
        - {name: wrapper, hostPath: {path: {{ .Values.node.wrapperFolder | quote }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if .Values.node.setUpContainerd }}
        # containerd's files are in different places on different kinds of node. Only the init container has this.
        - {name: root, hostPath: {path: /, type: Directory}}
        {{- end }}
        {{- range $number, $name := $secrets }}
        - {name: secret-{{ $number }}, secret: {secretName: {{ $name }}, defaultMode: 0400}}
        {{- end }}
