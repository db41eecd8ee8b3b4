{{- $outputs := .Values.config.outputs | default list }}
{{- if .Values.events }}
{{- $outputs = append $outputs (dict "type" "kubernetes") }}
{{- end }}
{{- $rules := concat (list "/etc/sandwatch-rules") (.Values.config.rules | default list) }}
{{- $defaults := dict
  "user" "sandwatch"
  "runsc" "/host/runsc"
  "runsc_root" (printf "%s/*" .Values.runsc.stateFolder)
  "kubernetes" "in-cluster"
  "watch_files" true
  "listen" (printf "%s:%v" (ternary "[::]" "127.0.0.1" .Values.serviceMonitor.enabled) .Values.port) }}
{{- if .Values.calls.tokenSecret }}
{{- $_ := set $defaults "calls_listen" (printf "[::]:%v" .Values.calls.port) }}
{{- $_ := set $defaults "calls_token_file" (printf "/etc/sandwatch-secrets/%s/token" .Values.calls.tokenSecret) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
data:
  sandwatch.yaml: |
    {{- mergeOverwrite $defaults .Values.config (dict "outputs" $outputs "rules" $rules) | toYaml | nindent 4 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-rules, namespace: {{ .Release.Namespace }}}
data:
  {{- range $name, $content := .Values.rules }}
  {{ $name }}: {{ ternary $content (toYaml $content) (kindIs "string" $content) | quote }}
  {{- else }} {}
  {{- end }}
