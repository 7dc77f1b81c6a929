{{- define "refloat.name" -}}
{{ ternary .Release.Name (printf "%s-refloat" .Release.Name) (contains "refloat" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "refloat.selector" -}}
app.kubernetes.io/name: refloat
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "refloat.labels" -}}
{{ include "refloat.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "refloat.metadata" -}}
name: {{ include "refloat.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "refloat.labels" . | nindent 2 }}
{{- end }}

{{/* These two are empty for "no". */}}
{{- define "refloat.hasVolume" -}}
{{ if and .Values.persistence.enabled (not .Values.database.secret) }}yes{{ end }}
{{- end }}

{{- define "refloat.hasMetrics" -}}
{{ if or .Values.metrics.enabled .Values.metrics.serviceMonitor.enabled }}yes{{ end }}
{{- end }}

{{- define "refloat.url" -}}
{{ ternary "https" "http" .Values.ingress.https }}://{{ .Values.ingress.host }}{{ trimSuffix "/" .Values.ingress.path }}
{{- end }}

{{/* With spaces between them. */}}
{{- define "refloat.controllerNamespaces" -}}
{{- if kindIs "slice" .Values.controllerNamespaces -}}
{{ uniq .Values.controllerNamespaces | join " " }}
{{- else if and (empty .Values.namespaces) .Values.rbac.create (lookup "v1" "Namespace" "" "kube-system") -}}
{{- $found := list -}}
{{- range (lookup "apps/v1" "Deployment" "" "").items -}}
{{- if contains "workflow-controller" .metadata.name }}{{ $found = append $found .metadata.namespace }}{{ end -}}
{{- end -}}
{{- if lookup "v1" "Namespace" "" "argo" }}{{ $found = prepend $found "argo" }}{{ end -}}
{{ uniq $found | join " " }}
{{- else -}}
argo
{{- end }}
{{- end }}

{{/* Empty when the platform is to choose. */}}
{{- define "refloat.user" -}}
{{- if kindIs "invalid" .Values.runAsUser -}}
{{ if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}65532{{ end }}
{{- else if .Values.runAsUser -}}
{{ int64 .Values.runAsUser }}
{{- end }}
{{- end }}
