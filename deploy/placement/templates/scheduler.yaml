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

{{/* Schedulers that split the Placements count each other's promises, and take turns to make them. */}}
{{- define "placement.scheduler.shares" }}
- {apiGroups: [multicluster.x-k8s.io], resources: [placementdecisions], verbs: [list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [placement-capacity], verbs: [get, list, watch, create, update]}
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
{{- if or .namespaces .selector }}
{{ include "placement.grant" (merge (dict "suffix" ":share" "rules" (include "placement.scheduler.shares" .)) $it) }}
{{- end }}
{{- range .registeredInventories }}
{{ include "placement.grant" (merge (dict "namespace" (trimAll "*" .) "suffix" ":silence" "rules" (include "placement.scheduler.marks" .)) $it) }}
{{- end }}
{{- range .namespaces | default (list "") }}
{{ include "placement.grant" (merge (dict "namespace" . "suffix" ":decide" "rules" (include "placement.scheduler.decides" .)) $it) }}
{{- end }}
{{- end }}
{{- end }}
