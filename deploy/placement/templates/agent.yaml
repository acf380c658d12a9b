{{- define "placement.agent.reads" }}
- {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
- {apiGroups: [kueue.x-k8s.io], resources: [clusterqueues, cohorts, localqueues, resourceflavors, workloads], verbs: [list, watch]}
{{- if .register }}
- {apiGroups: [about.k8s.io], resources: [clusterproperties], verbs: [list]}
{{- end }}
{{- if .karpenter }}
- {apiGroups: [karpenter.sh], resources: [nodepools, nodeclaims], verbs: [list, watch]}
{{- end }}
{{- end }}

{{- define "placement.agent.readsMachines" }}
- {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets, machinepools], verbs: [list, watch]}
- {apiGroups: [infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: [get]}
{{- end }}

{{- define "placement.agent.readsStatus" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ base . | quote }}], verbs: [list, watch]}
{{- end }}

{{- define "placement.agent.keepsToken" }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ .hubSecret | quote }}], verbs: [get, patch]}
{{- end }}

{{- define "placement.agent.books" }}
- {apiGroups: [""], resources: [pods, podtemplates], verbs: [list, watch, create, delete]}
- {apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests], verbs: [list, watch, create, delete]}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [placement-node-groups], verbs: [list, watch, create, patch]}
{{- end }}

{{- with .Values.agent }}
{{- if .enabled }}
{{- $it := dict "root" $ "name" "agent" }}
{{- $priorityClass := printf "%s.%s-placeholder" $.Release.Namespace $.Release.Name }}
{{- $secrets := dict "hub" .hubSecret }}
{{- $args := list
  "--hub-kubeconfig=/etc/placement/hub/kubeconfig"
  (printf "--hub-secret=%s" .hubSecret)
  (printf "--cluster=%s" (required "set agent.cluster to NAMESPACE/NAME, as given to placement join" .cluster))
  (printf "--namespace=%s" $.Release.Namespace)
  (printf "--method=%s" .method)
  (printf "--provisioning-class=%s" .provisioningClass)
  (printf "--renewals=%d" (int .renewals))
  (printf "--max-pods=%d" (int .maxPods))
  (printf "--placeholder-image=%s" .placeholderImage)
  (printf "--placeholder-priority-class=%s" $priorityClass)
  (printf "--status-configmap=%s" .statusConfigMap)
}}
{{- if .register }}{{ $args = append $args "--register" }}{{ end }}
{{- if not .karpenter }}{{ $args = append $args "--no-karpenter" }}{{ end }}
{{- range $key, $value := .parameters }}{{ $args = append $args (printf "--parameter=%s=%s" $key $value) }}{{ end }}
{{- range $name, $most := .maxResources }}{{ $args = append $args (printf "--max-resource=%s=%v" $name $most) }}{{ end }}
{{- range .nodeGroups }}{{ $args = append $args (printf "--node-group=%s" (toJson .)) }}{{ end }}
{{- range .unusableTaints }}{{ $args = append $args (printf "--unusable-taint=%s" .) }}{{ end }}

{{- with .clusterApi }}
{{- if not .enabled }}{{ $args = append $args "--no-cluster-api" }}{{ end }}
{{- with .cluster }}{{ $args = append $args (printf "--cluster-api-cluster=%s" .) }}{{ end }}
{{- with .namespace }}{{ $args = append $args (printf "--cluster-api-namespace=%s" .) }}{{ end }}
{{- if .managementSecret }}
{{- $_ := set $secrets "management" .managementSecret }}
{{- $args = append $args "--management-kubeconfig=/etc/placement/management/kubeconfig" }}
{{- else if .enabled }}
{{ include "placement.grant" (merge (dict "namespace" .namespace "suffix" ":machines" "rules" (include "placement.agent.readsMachines" .)) $it) }}
{{- end }}
{{- end }}

{{ include "placement.component" (merge (dict "args" $args "secrets" $secrets) $it) }}
{{ include "placement.leaseGrant" $it }}
{{ include "placement.grant" (merge (dict "rules" (include "placement.agent.reads" .)) $it) }}
{{ include "placement.grant" (merge (dict "namespace" $.Release.Namespace "suffix" ":book" "rules" (include "placement.agent.books" .)) $it) }}
{{ include "placement.grant" (merge (dict "namespace" $.Release.Namespace "suffix" ":token" "rules" (include "placement.agent.keepsToken" .)) $it) }}
{{- with .statusConfigMap }}
{{ include "placement.grant" (merge (dict "namespace" (dir .) "suffix" ":autoscaler" "rules" (include "placement.agent.readsStatus" .)) $it) }}
{{- end }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $priorityClass | quote }}
  labels: {{- include "placement.selector" $it | nindent 4 }}
description: Placeholders for bookings. Any ordinary pod takes their room.
value: -10  # the lowest for which Cluster Autoscaler adds nodes by default
preemptionPolicy: Never
{{- end }}
{{- end }}
