{{/* The pod of the console, or of one pass. */}}
{{- define "refloat.pod" -}}
{{- $isConsole := eq .Values.mode "console" -}}
metadata:
  labels:
    {{- include "refloat.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.podAnnotations }}
spec:
  serviceAccountName: {{ include "refloat.name" . }}
  restartPolicy: {{ ternary "Always" "Never" $isConsole }}
  enableServiceLinks: false  # they would set variables that begin with REFLOAT_
  nodeSelector: {{ toJson .Values.nodeSelector }}
  tolerations: {{ toJson .Values.tolerations }}
  affinity: {{ toJson .Values.affinity }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  securityContext:
    runAsNonRoot: true
    {{- with include "refloat.user" . }}
    runAsUser: {{ . }}
    runAsGroup: {{ . }}
    fsGroup: {{ . }}
    {{- end }}
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: refloat
      args:
        {{- include "refloat.args" . | nindent 8 }}
      {{- include "refloat.container" . | nindent 6 }}
      {{- if $isConsole }}
      ports:
        - {name: http, containerPort: 8470}
        {{- if include "refloat.hasMetrics" . }}
        - {name: metrics, containerPort: 9464}
        {{- end }}
      # Not /readyz: when the cluster is in trouble, the console must stay up to say so.
      startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 300}
      readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
      livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
      {{- end }}
    {{- if and (not $isConsole) (include "refloat.hasRetention" .) }}
    # The console prunes by itself, and a pass does not. Beside the pass, pruning can hold up no repair.
    - name: prune
      args: [archive, prune]
      {{- include "refloat.container" . | nindent 6 }}
    {{- end }}
  volumes:
    - name: data
      {{- if include "refloat.hasVolume" . }}
      persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default (include "refloat.name" .) | quote }}}
      {{- else }}
      emptyDir: {}
      {{- end }}
    - {name: tmp, emptyDir: {}}
    {{- if .Values.policy }}
    - {name: policy, configMap: {name: {{ include "refloat.name" . }}}}
    {{- end }}
    {{- with .Values.kubeconfig.secret }}
    - {name: kubeconfig, secret: {secretName: {{ quote . }}}}
    {{- end }}
{{- end }}

{{- define "refloat.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
env:
  {{- include "refloat.env" . | trim | nindent 2 }}
resources: {{ toJson .Values.resources }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: data, mountPath: /data}
  - {name: tmp, mountPath: /tmp}
  {{- if .Values.policy }}
  - {name: policy, mountPath: /etc/refloat/policy, readOnly: true}
  {{- end }}
  {{- if .Values.kubeconfig.secret }}
  - {name: kubeconfig, mountPath: /etc/refloat/kube, readOnly: true}
  {{- end }}
{{- end }}

{{- define "refloat.hasRetention" -}}
{{- range list "REFLOAT_KEEP_RUNS" "REFLOAT_KEEP_FAILED_RUNS" "REFLOAT_KEEP_AUDIT" }}
{{- if or (get $.Values.settings .) (get $.Values.secretSettings .) }}true{{ end }}
{{- end }}
{{- end }}

{{- define "refloat.args" -}}
{{- if eq .Values.mode "console" -}}
- serve
- --host=*
{{- if not .Values.repairs.enabled }}
- --read-only
{{- end }}
{{- if include "refloat.hasMetrics" . }}
- --metrics-host=*
- --metrics-port=9464
{{- end }}
{{- else -}}
- reconcile
- --exit-zero
{{- end }}
{{- if .Values.repairs.unattended }}
- --apply
{{- end }}
{{- if not .Values.settings.REFLOAT_CLUSTERS }}
{{- range .Values.namespaces }}
- --namespace={{ . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "refloat.env" -}}
{{- $plain := dict "REFLOAT_HOME" "/data" "REFLOAT_LOG_FORMAT" "json" }}
{{- if not .Values.settings.REFLOAT_CLUSTERS }}
{{- $_ := set $plain "REFLOAT_CLUSTER_NAME" .Values.clusterName }}
{{- end }}
{{- if or .Values.rbac.create (kindIs "slice" .Values.controllerNamespaces) }}
{{- with include "refloat.controllerNamespaces" . }}
{{- $_ := set $plain "REFLOAT_CONTROLLER_NAMESPACES" . }}
{{- end }}
{{- end }}
{{- if .Values.ingress.enabled }}
{{- $_ := set $plain "REFLOAT_PUBLIC_URL" (include "refloat.url" .) }}
{{- end }}
{{- if .Values.policy }}
{{- $_ := set $plain "REFLOAT_POLICY" "/etc/refloat/policy/policy.toml" }}
{{- end }}
{{- if .Values.kubeconfig.secret }}
{{- $_ := set $plain "KUBECONFIG" (printf "/etc/refloat/kube/%s" .Values.kubeconfig.key) }}
{{- end }}
{{- range $name, $value := mergeOverwrite $plain .Values.settings }}
- {name: {{ quote $name }}, value: {{ toString $value | quote }}}
{{- end }}
{{- $secret := dict "REFLOAT_DATABASE_URL" .Values.database "REFLOAT_REDIS_URL" .Values.redis }}
{{- range $name, $from := merge $secret .Values.secretSettings }}
{{- if $from.secret }}
- {name: {{ quote $name }}, valueFrom: {secretKeyRef: {name: {{ quote $from.secret }}, key: {{ quote $from.key }}}}}
{{- end }}
{{- end }}
{{- end }}
