{{- $node := .Values.node }}
{{- $seen := dict }}
{{- range $pool := .Values.pools }}
{{- if hasKey $seen .name }}{{ fail (printf "two pools are called %s" .name) }}{{ end }}
{{- $_ := set $seen .name true }}
{{- $labels := printf "%s\napp.kubernetes.io/component: node\ndsec/pool: %q" (include "dsec.labels" $) .name }}
{{- $stores := list }}
{{- range list $.Values.store .burstStore | compact | uniq }}
  {{- if hasPrefix "/" . }}{{ $stores = append $stores . }}{{ end }}
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $.Release.Name }}-node-{{ .name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  minReadySeconds: 10
  updateStrategy:
    # No surge: a state directory has one server at a time.
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ toJson $node.maxUnavailable }}}
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $labels | nindent 8 }}
      annotations:
        dsec/settings: {{ include "dsec.nodeToml" (dict "values" $.Values "pool" $pool) | sha256sum | quote }}
    spec:
      {{- include "dsec.podSettings" $ | nindent 6 }}
      # A pid namespace of the pod's would take every sandbox with it.
      hostPID: true
      # The gateway outlives the pod, and must keep its network.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      priorityClassName: {{ $node.priorityClassName | quote }}
      nodeSelector:
        dsec/pool: {{ .name | quote }}
      tolerations:
        - {key: dsec/pool, operator: Exists}
        {{- range $node.tolerations }}
        - {{ toJson . }}
        {{- end }}
      initContainers:
        # The kubelet makes the state directory readable by all. And the layer server outlives the
        # pod's image, so the certificates that it trusts must lie on the host.
        - name: prepare
          {{- include "dsec.image" $ | nindent 10 }}
          command:
            - /bin/sh
            - -ec
            - |
              cd "$1"
              chmod 700 .
              cp /etc/ssl/certs/ca-certificates.crt trusted.new
              mv trusted.new trusted.crt
            - prepare
            - {{ $node.stateDir | quote }}
          resources: {{ toJson $node.resources }}
          securityContext: {privileged: true, runAsUser: 0}
          volumeMounts:
            - {name: state, mountPath: {{ $node.stateDir | quote }}}
      containers:
        - name: node
          {{- include "dsec.image" $ | nindent 10 }}
          args:
            - serve
            - --role
            - node
            - --etcd
            - {{ include "dsec.etcd" $ }}
            - --listen
            - $(HOST_IP):{{ $node.port }}
            - --name
            - $(HOST_NAME)
            - --pool
            - {{ .name | quote }}
            {{- range $key, $value := .labels }}
            - --label
            - {{ printf "%s=%s" $key $value | quote }}
            {{- end }}
            {{- with .burstStore }}
            - --burst
            - --store
            - {{ quote . }}
            {{- end }}
            - --tls-dir
            - /etc/dsec/tls
            - --config
            - /etc/dsec/settings/node-{{ .name }}.toml
            - --state-dir
            - {{ $node.stateDir | quote }}
            - --cgroup-parent
            - {{ $node.cgroupParent | quote }}
          env:
            - name: HOST_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            - name: HOST_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: SSL_CERT_FILE
              value: {{ printf "%s/trusted.crt" $node.stateDir | quote }}
            # For commands that are run in the pod, such as `dsec down`.
            - name: DSEC_STATE_DIR
              value: {{ $node.stateDir | quote }}
          {{- with .envSecret | default $node.envSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: node, containerPort: {{ $node.port }}}
          # It demands a client certificate, which the kubelet has not.
          readinessProbe:
            tcpSocket: {port: node}
            periodSeconds: 5
          resources: {{ toJson $node.resources }}
          securityContext: {privileged: true, runAsUser: 0}
          volumeMounts:
            - {name: state, mountPath: {{ $node.stateDir | quote }}}
            # A privileged container's own /dev lacks the loop devices that are added later.
            - {name: dev, mountPath: /dev}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: settings, mountPath: /etc/dsec/settings, readOnly: true}
            - {name: tls, mountPath: /etc/dsec/tls, readOnly: true}
            {{- range $index, $path := $stores }}
            - {name: store-{{ $index }}, mountPath: {{ quote $path }}, mountPropagation: HostToContainer}
            {{- end }}
            {{- range $index, $path := $node.hostPaths }}
            - {name: host-{{ $index }}, mountPath: {{ quote $path }}, readOnly: true}
            {{- end }}
          # The usual place is in /dev, which is the host's.
          terminationMessagePath: /run/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
      volumes:
        - name: state
          hostPath: {path: {{ $node.stateDir | quote }}, type: DirectoryOrCreate}
        - name: dev
          hostPath: {path: /dev, type: Directory}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: settings
          configMap: {name: {{ $.Release.Name | quote }}}
        - name: tls
          secret:
            secretName: {{ required "set node.tlsSecret to a Secret with the files of the folder node of `dsec certs`" $node.tlsSecret | quote }}
            defaultMode: 0400
        {{- range $index, $path := $stores }}
        - name: store-{{ $index }}
          hostPath: {path: {{ quote $path }}, type: Directory}
        {{- end }}
        {{- range $index, $path := $node.hostPaths }}
        - name: host-{{ $index }}
          hostPath: {path: {{ quote $path }}, type: Directory}
        {{- end }}
{{- end }}
