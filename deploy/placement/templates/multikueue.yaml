{{- define "placement.multikueue.rules" }}
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads, localqueues, clusterqueues, admissionchecks, multikueueconfigs, multikueueclusters]
  verbs: [list, watch]
- {apiGroups: [kueue.x-k8s.io], resources: [workloads/status], verbs: [patch]}
- {apiGroups: [placement.multicluster.dev], resources: [placementtemplates], verbs: [list, watch]}
- {apiGroups: [placement.multicluster.dev], resources: [placements], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [multicluster.x-k8s.io], resources: [placementdecisions], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end }}

{{- define "placement.multikueue.readsWorkers" }}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [list, watch]}
- {apiGroups: [placement.multicluster.dev], resources: [members], verbs: [list, watch]}
{{- end }}

{{- with .Values.multikueue }}
{{- if .enabled }}
{{- $it := dict "root" $ "name" "multikueue" }}
{{- $args := list (printf "--kueue-namespace=%s" .kueueNamespace) (printf "--lease-seconds=%d" (int .leaseSeconds)) }}
{{- $args = concat $args (list (printf "--round-size=%d" (int .roundSize)) (printf "--round-seconds=%d" (int .roundSeconds))) }}
{{- with .defaultTemplate }}{{ $args = append $args (printf "--default-template=%s" .) }}{{ end }}
{{ include "placement.component" (merge (dict "args" $args) $it) }}
{{ include "placement.leaseGrant" $it }}
{{ include "placement.grant" (merge (dict "rules" (include "placement.multikueue.rules" .)) $it) }}
{{ include "placement.grant" (merge (dict "namespace" .kueueNamespace "suffix" ":workers" "rules" (include "placement.multikueue.readsWorkers" .)) $it) }}
{{- end }}
{{- end }}
