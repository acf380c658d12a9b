{{- if .Values.monitoring.dashboard }}
{{- $it := dict "root" $ "name" "dashboard" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "placement.name" $it }}
  namespace: {{ .Release.Namespace | quote }}
  {{- /* Grafana's sidecar looks for this label. */}}
  labels: {{ merge (include "placement.selector" $it | fromYaml) .Values.monitoring.labels (dict "grafana_dashboard" "1") | toJson }}
data:
  placement.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
