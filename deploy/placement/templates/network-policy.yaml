{{/* `dig` supplies the defaults, because `helm upgrade --reuse-values` hides values that are newer than the release. */}}
{{- if and .Values.argocd.enabled (dig "networkPolicy" "enabled" true .Values.argocd) }}
{{- $it := dict "root" $ "name" "argocd" }}
{{- $namespaces := list .Values.argocd.namespace }}
{{- with .Values.monitoring }}
{{- if or .serviceMonitor .alerts }}{{ $namespaces = append $namespaces (dig "namespace" "monitoring" .) }}{{ end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "placement.metadata" $it | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "placement.selector" $it | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{protocol: TCP, port: 8080}]
    from:
    {{- range uniq $namespaces }}
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}}
    {{- end }}
    {{- range dig "networkPolicy" "alsoFrom" list .Values.argocd }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
