# Build it with deploy/Containerfile, and push it to your own registry.
image:
  repository: localhost/sandwatch
  tag: ""  # the chart's appVersion if empty
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The nodes that run gVisor. Each must have the runsc named below. To use another label, set this one to null.
nodeSelector:
  gvisor: "true"
tolerations:
  - operator: Exists
affinity: {}

runsc:
  # The node's own. gVisor's installer puts it here, and Debian's package in /usr/bin.
  path: /usr/local/bin/runsc
  # The folder with runsc's root for each containerd namespace.
  stateFolder: /run/containerd/runsc

node:
  # Puts sandwatch-runsc in this folder on each node. Empty leaves the nodes alone.
  wrapperFolder: /opt/sandwatch
  # Also runs `sandwatch setup containerd --apply` on the node's files. It never restarts containerd.
  setUpContainerd: false

# Any keys of sandwatch.yaml. A change is taken up with no restart.
config:
  audit: actions  # set it to false once the alerts look right
  # outputs:
  #   - type: webhook
  #     url: https://siem.example.com/sandwatch
  #     token: {file: /etc/sandwatch-secrets/siem/token}

# Files of rules and policies: by name and content, and from ConfigMaps of your own.
rules: {}
rulesConfigMaps: []

# Each is mounted at /etc/sandwatch-secrets/NAME.
secrets: []

# An Event on the pod for each kill, pause or isolation.
events: true

# The console, metrics and probes. It listens on the node's loopback, or with a ServiceMonitor on all its addresses.
port: 8076
serviceMonitor:
  enabled: false
  labels: {}

# The API for servers that declare tool calls, on all of each node's addresses.
calls:
  tokenSecret: ""  # a Secret with the key `token`; empty leaves the API off
  port: 8078

priorityClassName: system-node-critical
resources:
  requests: {cpu: 100m, memory: 128Mi}
