{{- define "dsec.labels" -}}
app.kubernetes.io/name: dsec
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dsec.apiLabels" -}}
{{ include "dsec.labels" . }}
app.kubernetes.io/component: api
{{- end }}

{{- define "dsec.image" -}}
{{- $repository := required "set image.repository to where you have pushed DSec's image" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "dsec.podSettings" -}}
automountServiceAccountToken: false
# A Service called dsec would set variables that begin with DSEC_.
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "dsec.etcd" -}}
{{ required "set etcd to a list of your etcd's URLs" (join "," .Values.etcd) | quote }}
{{- end }}

{{/* Helm's own toToml would write a number from a values file as 100.0, which is no integer. */}}
{{- define "dsec.tomlValue" -}}
{{- $parts := list -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- $parts = append $parts (printf "%s = %s" (toJson $key) (include "dsec.tomlValue" $value)) -}}
  {{- end -}}
  {{- printf "{%s}" (join ", " $parts) -}}
{{- else if kindIs "slice" . -}}
  {{- range . }}{{ $parts = append $parts (include "dsec.tomlValue" .) }}{{ end -}}
  {{- printf "[%s]" (join ", " $parts) -}}
{{- else -}}
  {{- toJson . -}}
{{- end -}}
{{- end }}

{{/* A file from a list of tables, of which the later win. */}}
{{- define "dsec.toml" -}}
{{- $merged := dict -}}
{{- range . }}{{ $merged = mergeOverwrite $merged (deepCopy (. | default dict)) }}{{ end -}}
{{- range $key, $value := $merged -}}
{{ toJson $key }} = {{ include "dsec.tomlValue" $value }}
{{ end -}}
{{- end }}

{{- define "dsec.apiToml" -}}
{{- $token := dict -}}
{{- if .Values.api.adminTokenSecret -}}
  {{- $token = dict "cluster" (dict "admin_token_file" "/etc/dsec/admin/token") -}}
{{- end -}}
{{- include "dsec.toml" (list .Values.settings .Values.api.settings $token) -}}
{{- end }}

{{/* Takes the values and a pool. */}}
{{- define "dsec.nodeToml" -}}
{{- include "dsec.toml" (list .values.settings .values.node.settings .pool.settings) -}}
{{- end }}
