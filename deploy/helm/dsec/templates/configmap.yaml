apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "dsec.labels" . | nindent 4 }}
data:
  api.toml: {{ include "dsec.apiToml" . | quote }}
  {{- range .Values.pools }}
  node-{{ .name }}.toml: {{ include "dsec.nodeToml" (dict "values" $.Values "pool" .) | quote }}
  {{- end }}
