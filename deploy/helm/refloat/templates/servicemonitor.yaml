{{- if .Values.metrics.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "refloat.metadata" . | nindent 2 }}
    {{- range $name, $value := .Values.metrics.serviceMonitor.labels }}
    {{ quote $name }}: {{ toString $value | quote }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "refloat.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      honorLabels: true  # `namespace` is the workflow's, not Refloat's
{{- end }}
