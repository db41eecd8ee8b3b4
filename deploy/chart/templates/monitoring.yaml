{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}, labels: {app: {{ .Release.Name }}}}
spec:
  clusterIP: None
  ipFamilyPolicy: PreferDualStack
  # The metrics matter most while it is unhealthy.
  publishNotReadyAddresses: true
  selector: {app: {{ .Release.Name }}}
  ports: [{name: http, port: {{ .Values.port }}}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}, labels: {{ toJson .Values.serviceMonitor.labels }}}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  endpoints:
    - port: http
      path: /metrics
      scheme: {{ ternary "http" "https" (empty .Values.config.tls_key) }}
      # Whatever the release is called.
      relabelings: [{targetLabel: job, replacement: sandwatch}]
{{- end }}
