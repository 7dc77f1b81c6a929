apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "refloat.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- if .Values.rbac.create }}
{{- range uniq .Values.namespaces | default (list "") }}
{{- include "refloat.grant" (list $ . "served") }}
{{- end }}
{{- range include "refloat.controllerNamespaces" . | splitList " " | compact }}
{{- include "refloat.grant" (list $ . "controller") }}
{{- end }}
{{- if or .Values.rbac.clusterReads (empty .Values.namespaces) }}
{{- include "refloat.grant" (list $ "" "cluster") }}
{{- end }}
{{- end }}
