{{- /* Kueue's jobs count against no quota, so a tenant must not be able to pass a Placement off as one. */}}
{{- if .Values.scheduler.enabled }}
{{ include "placement.policy" (dict "root" $ "name" "jobs" "file" "job-policy.yaml") }}
{{- end }}
