{{- if .Values.policy }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "refloat.metadata" . | nindent 2 }}
data:
  policy.toml: {{ toJson .Values.policy }}
{{- end }}
