{{- define "placement.argocd.rules" }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles, placementdecisions], verbs: [list, watch]}
- {apiGroups: [placement.multicluster.dev], resources: [placements, members, inventorygrants], verbs: [list, watch]}
{{- if .refresh }}
- {apiGroups: [placement.multicluster.dev], resources: [workloadreports], verbs: [list, watch, create, patch, delete]}
{{- end }}
{{- end }}

{{- define "placement.argocd.refreshes" }}
- {apiGroups: [argoproj.io], resources: [applicationsets, applications], verbs: [list, watch, patch]}
{{- end }}

{{- with .Values.argocd }}
{{- $it := dict "root" $ "name" "argocd" }}

{{- if .enabled }}
{{- $args := list "--token-dir=/etc/placement/tokens" (printf "--cluster-name-format=%s" .clusterNameFormat) }}
{{- $secrets := dict "tokens" .tokenSecret }}
{{- with .tlsSecret }}
  {{- $_ := set $secrets "tls" . }}
  {{- $args = concat $args (list "--tls-cert-file=/etc/placement/tls/tls.crt" "--tls-key-file=/etc/placement/tls/tls.key") }}
{{- end }}
{{- if .refresh }}
{{- $args = append $args "--report" }}
{{- with .kubeconfigSecret }}
  {{- $_ := set $secrets "argocd" . }}
  {{- $args = append $args "--argocd-kubeconfig=/etc/placement/argocd/kubeconfig" }}
{{- end }}
{{- range prepend .applicationSetNamespaces .namespace | uniq }}
{{- $args = append $args (printf "--applicationset-namespace=%s" .) }}
{{- if not $.Values.argocd.kubeconfigSecret }}
{{ include "placement.grant" (merge (dict "namespace" . "suffix" ":refresh" "rules" (include "placement.argocd.refreshes" .)) $it) }}
{{- end }}
{{- end }}
{{- else if .kubeconfigSecret }}
{{- fail "argocd.kubeconfigSecret needs argocd.refresh" }}
{{- else }}
{{- $args = append $args "--no-refresh" }}
{{- end }}
{{ include "placement.component" (merge (dict "args" $args "secrets" $secrets "tls" .tlsSecret) $it) }}
{{ include "placement.grant" (merge (dict "rules" (include "placement.argocd.rules" .)) $it) }}
{{- end }}
{{- end }}
