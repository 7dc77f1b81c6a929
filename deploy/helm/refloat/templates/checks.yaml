{{- with .Values }}
{{- if and .repairs.unattended (not .repairs.enabled) }}
{{- fail "repairs.unattended needs the rights to write; set repairs.enabled too." }}
{{- end }}
{{- if and .repairs.unattended (not .persistence.enabled) (not .database.secret) }}
{{- fail "repairs.unattended needs a volume or PostgreSQL, since the brakes are stored there; set persistence.enabled or database.secret." }}
{{- end }}
{{- if and (gt (int .replicas) 1) (not .database.secret) }}
{{- fail "Several replicas need PostgreSQL; set database.secret." }}
{{- end }}
{{- if and .redis.secret (not .database.secret) }}
{{- fail "Redis serves replicas on PostgreSQL; set database.secret too." }}
{{- end }}
{{- if and (eq .mode "cron") (or .ingress.enabled (include "refloat.hasMetrics" $)) }}
{{- fail "With mode: cron nothing is served; turn off ingress and metrics." }}
{{- end }}
{{- if and (eq .mode "cron") .repairs.enabled (not .repairs.unattended) }}
{{- fail "With mode: cron nobody would use the rights to write; set repairs.unattended, or turn off repairs.enabled." }}
{{- end }}
{{- if and .ingress.enabled (not .ingress.host) }}
{{- fail "The ingress needs ingress.host." }}
{{- end }}
{{- range $name, $_ := .settings }}
{{- if regexMatch "(DATABASE_URL|REDIS_URL|SECRET)(__.*)?$" $name }}
{{- fail (printf "%s would be readable in the release; give it by database, redis or secretSettings." $name) }}
{{- end }}
{{- end }}
{{- end }}
