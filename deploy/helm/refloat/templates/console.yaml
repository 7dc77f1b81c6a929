{{- if eq .Values.mode "console" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "refloat.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: {{ if .Values.database.secret }}RollingUpdate{{ else }}Recreate{{ end }}
  selector:
    matchLabels:
      {{- include "refloat.selector" . | nindent 6 }}
  template:
    {{- include "refloat.pod" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "refloat.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "refloat.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8470, targetPort: http}
    {{- if include "refloat.hasMetrics" . }}
    - {name: metrics, port: 9464, targetPort: metrics}
    {{- end }}
{{- end }}
