{{- $api := .Values.api -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-api
  labels:
    {{- include "dsec.apiLabels" . | nindent 4 }}
spec:
  replicas: {{ $api.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "dsec.apiLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "dsec.apiLabels" . | nindent 8 }}
      annotations:
        dsec/settings: {{ include "dsec.apiToml" . | sha256sum | quote }}
    spec:
      {{- include "dsec.podSettings" . | nindent 6 }}
      nodeSelector: {{ toJson $api.nodeSelector }}
      tolerations: {{ toJson $api.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "dsec.apiLabels" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          {{- include "dsec.image" . | nindent 10 }}
          args:
            - serve
            - --role
            - api
            - --etcd
            - {{ include "dsec.etcd" . }}
            - --store
            - {{ required "set store to s3://..., or to a directory that every node's host mounts" .Values.store | quote }}
            - --listen
            - 0.0.0.0:{{ $api.port }}
            - --tls-dir
            - /etc/dsec/tls
            - --config
            - /etc/dsec/settings/api.toml
            - --state-dir
            - /var/lib/dsec
          ports:
            - {name: https, containerPort: {{ $api.port }}}
          # No liveness probe: it listens only once it has read etcd, and a restart would not help.
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /v1/health}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Until the Service has stopped sending it new connections.
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson $api.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/dsec}
            - {name: settings, mountPath: /etc/dsec/settings, readOnly: true}
            - {name: tls, mountPath: /etc/dsec/tls, readOnly: true}
            {{- if $api.adminTokenSecret }}
            - {name: admin, mountPath: /etc/dsec/admin, readOnly: true}
            {{- end }}
      volumes:
        - name: state
          emptyDir: {}
        - name: settings
          configMap: {name: {{ .Release.Name | quote }}}
        - name: tls
          secret:
            secretName: {{ required "set api.tlsSecret to a Secret with the files of the folder api of `dsec certs`" $api.tlsSecret | quote }}
            defaultMode: 0440
        {{- with $api.adminTokenSecret }}
        - name: admin
          secret:
            secretName: {{ quote . }}
            defaultMode: 0440
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "dsec.apiLabels" . | nindent 4 }}
  {{- with $api.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $api.service.type }}
  selector:
    {{- include "dsec.apiLabels" . | nindent 4 }}
  ports:
    - {name: https, port: {{ $api.port }}, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-api
  labels:
    {{- include "dsec.apiLabels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "dsec.apiLabels" . | nindent 6 }}
