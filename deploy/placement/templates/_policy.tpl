{{/* An admission policy and its binding, from a generated file. */}}
{{- define "placement.policy" }}
{{- $name := printf "%s.%s-%s" .root.Release.Namespace .root.Release.Name .name }}
{{- range $kind, $spec := .root.Files.Get .file | fromYaml }}
{{- if $spec.policyName }}{{ $_ := set $spec "policyName" $name }}{{ end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  labels: {placement.multicluster.dev/policy: {{ $.name | quote }}}
  {{- with $.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
