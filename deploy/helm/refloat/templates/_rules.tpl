{{/* docs/deploy/rights.md says what each right is for. */}}
{{- define "refloat.rules.served" -}}
- {apiGroups: [argoproj.io], resources: [workflows, workflowtemplates, cronworkflows], verbs: [get, list, watch]}
- {apiGroups: [argoproj.io], resources: [workflowtaskresults, workflowartifactgctasks], verbs: [list, watch]}
- {apiGroups: [argoproj.io], resources: [workflowtasksets], verbs: [get]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/log, configmaps], verbs: [get]}
- {apiGroups: [""], resources: [events], verbs: [list]}
- {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [get]}
{{- if .Values.repairs.enabled }}
- {apiGroups: [argoproj.io], resources: [workflows], verbs: [create, patch, delete]}
- {apiGroups: [argoproj.io], resources: [cronworkflows], verbs: [patch]}
- {apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [patch, delete]}
- {apiGroups: [argoproj.io], resources: [workflowartifactgctasks], verbs: [delete]}
- {apiGroups: [""], resources: [pods], verbs: [patch, delete]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- end }}

{{- define "refloat.rules.controller" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list]}
{{- end }}

{{- define "refloat.rules.cluster" -}}
- {apiGroups: [argoproj.io], resources: [clusterworkflowtemplates], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [nodes, namespaces], verbs: [get]}
# A review only asks. Nothing is stored.
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{/* A role and its binding, from (list root namespace rules). With no namespace they are cluster-wide. */}}
{{- define "refloat.grant" -}}
{{- $root := index . 0 }}{{ $namespace := index . 1 }}{{ $rules := index . 2 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $name := printf "%s:%s:%s" $root.Release.Namespace (include "refloat.name" $root) $rules }}
{{- $metadata := dict "name" $name "labels" (include "refloat.labels" $root | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $metadata }}
rules:
  {{- include (print "refloat.rules." $rules) $root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "refloat.name" $root }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}
