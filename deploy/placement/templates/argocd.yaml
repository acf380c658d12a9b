{{- define "placement.argocd.reads" }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles, placementdecisions], verbs: [list, watch]}
- {apiGroups: [placement.multicluster.dev], resources: [placements, members, inventorygrants, workloadreports], verbs: [list, watch]}
{{- end }}

{{- define "placement.argocd.refreshes" }}
- {apiGroups: [argoproj.io], resources: [applicationsets], verbs: [list, watch, patch]}
{{- end }}

{{- with .Values.argocd }}
{{- $it := dict "root" $ "name" "argocd" }}

{{- if .enabled }}
{{- $args := list "--token-dir=/etc/placement/tokens" (printf "--cluster-name-format=%s" .clusterNameFormat) (printf "--argocd-namespace=%s" .namespace) }}
{{- $secrets := dict "tokens" .tokenSecret }}
{{- with .tlsSecret }}
  {{- $_ := set $secrets "tls" . }}
  {{- $args = concat $args (list "--tls-cert-file=/etc/placement/tls/tls.crt" "--tls-key-file=/etc/placement/tls/tls.key") }}
{{- end }}
{{- if .refresh }}
{{- range prepend .applicationSetNamespaces .namespace | uniq }}
{{- $args = append $args (printf "--applicationset-namespace=%s" .) }}
{{ include "placement.grant" (merge (dict "namespace" . "suffix" ":refresh" "rules" (include "placement.argocd.refreshes" .)) $it) }}
{{- end }}
{{- else }}
{{- $args = append $args "--no-refresh" }}
{{- end }}
{{ include "placement.component" (merge (dict "args" $args "secrets" $secrets "tls" .tlsSecret) $it) }}
{{ include "placement.grant" (merge (dict "rules" (include "placement.argocd.reads" .)) $it) }}
{{- end }}

{{- if .statusRoute.enabled }}
{{- $name := printf "%s:status" (include "placement.globalName" $it) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: placement-status, namespace: {{ .namespace | quote }}}
data:
  apiVersion: placement.multicluster.dev/v1alpha1
  kind: placements
  statusListKey: decisions
  matchKey: clusterName
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name | quote }}, namespace: {{ .namespace | quote }}}
rules:
- {apiGroups: [placement.multicluster.dev], resources: [placements], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name | quote }}, namespace: {{ .namespace | quote }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name | quote }}}
subjects:
- {kind: ServiceAccount, name: {{ .statusRoute.serviceAccount | quote }}, namespace: {{ .namespace | quote }}}
{{- end }}
{{- end }}
