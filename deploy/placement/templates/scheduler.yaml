{{- define "placement.scheduler.reads" }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [list, watch]}
- {apiGroups: [placement.multicluster.dev], resources: [members, inventorygrants], verbs: [list, watch]}
- {apiGroups: [placement.multicluster.dev], resources: [members/status, inventorygrants/status], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end }}

{{/* To mark the profile of a silent agent Unknown. */}}
{{- define "placement.scheduler.marks" }}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles/status], verbs: [patch]}
{{- end }}

{{- define "placement.scheduler.decides" }}
- {apiGroups: [placement.multicluster.dev], resources: [placements], verbs: [get, list, watch]}
- {apiGroups: [placement.multicluster.dev], resources: [placements/status], verbs: [update]}
- {apiGroups: [placement.multicluster.dev], resources: [workloadreports], verbs: [list, watch]}
- {apiGroups: [multicluster.x-k8s.io], resources: [placementdecisions], verbs: [get, list, watch, create, update, delete]}
{{- end }}

{{- with .Values.scheduler }}
{{- if .enabled }}
{{- $it := dict "root" $ "name" "scheduler" }}
{{- $args := list (printf "--lease-seconds=%d" (int .leaseSeconds)) }}
{{- range .namespaces }}{{ $args = append $args (printf "--namespace=%s" .) }}{{ end }}
{{- with .selector }}{{ $args = append $args (printf "--selector=%s" .) }}{{ end }}
{{ include "placement.component" (merge (dict "args" $args) $it) }}
{{ include "placement.leaseGrant" $it }}
{{ include "placement.grant" (merge (dict "rules" (include "placement.scheduler.reads" .)) $it) }}
{{- range .registeredInventories }}
{{ include "placement.grant" (merge (dict "namespace" (trimAll "*" .) "suffix" ":silence" "rules" (include "placement.scheduler.marks" .)) $it) }}
{{- end }}
{{- range .namespaces | default (list "") }}
{{ include "placement.grant" (merge (dict "namespace" . "suffix" ":decide" "rules" (include "placement.scheduler.decides" .)) $it) }}
{{- end }}
{{- end }}
{{- end }}
