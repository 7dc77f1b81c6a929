{{- if eq .Values.mode "cron" }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "refloat.metadata" . | nindent 2 }}
spec:
  schedule: {{ quote .Values.cron.schedule }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300  # without one, Kubernetes gives up after 100 missed starts
  jobTemplate:
    spec:
      backoffLimit: 0  # the next pass is the retry
      activeDeadlineSeconds: {{ int .Values.cron.deadlineSeconds }}
      template:
        {{- include "refloat.pod" . | nindent 8 }}
{{- end }}
