{{- /* Kueue's jobs count against no quota, so a tenant must not be able to pass a Placement off as one. */}}
{{- if .Values.scheduler.enabled }}
{{- $name := printf "%s.%s-jobs" .Release.Namespace .Release.Name }}
{{- range $kind, $spec := .Files.Get "job-policy.yaml" | fromYaml }}
{{- if $spec.policyName }}{{ $_ := set $spec "policyName" $name }}{{ end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
