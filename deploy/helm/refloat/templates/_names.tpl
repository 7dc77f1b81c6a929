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
