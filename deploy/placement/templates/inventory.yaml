{{- define "placement.inventory.keeps" }}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles/status], verbs: [patch]}
{{- end }}

{{/* RBAC cannot select Secrets by label. */}}
{{- define "placement.inventory.argocd" }}
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [argocd-cm], verbs: [list, watch]}
{{- end }}

{{- define "placement.inventory.cluster-api" }}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list, watch]}
{{- end }}

{{- with .Values.inventory }}
{{- if .enabled }}
{{- $it := dict "root" $ "name" "inventory" }}
{{- $_ := required "--reuse-values hides the defaults of inventory: use --reset-then-reuse-values" .leaseSeconds }}
{{- $args := list (printf "--from=%s" .from) (printf "--into=%s" .into) (printf "--lease-seconds=%d" (int .leaseSeconds)) }}
{{- $source := "" }}
{{- if eq .from "argocd" }}
  {{- $source = $.Values.argocd.namespace }}
  {{- $args = append $args (printf "--argocd-namespace=%s" $source) }}
  {{- if not .probe }}{{ $args = append $args "--no-probe" }}{{ end }}
{{- end }}
{{- $secrets := dict }}
{{- with .properties }}
{{- /* Named after its content, so that a change restarts the pods. */}}
{{- $name := printf "%s-%s" (include "placement.name" $it) (toJson . | sha256sum | trunc 8) }}
{{- $_ := set $secrets "properties" $name }}
{{- $args = append $args "--properties=/etc/placement/properties/properties.json" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "placement.selector" $it | nindent 4 }}
data:
  properties.json: {{ toJson . | b64enc }}
{{- end }}
{{ include "placement.component" (merge (dict "args" $args "secrets" $secrets) $it) }}
{{ include "placement.leaseGrant" $it }}
{{ include "placement.grant" (merge (dict "namespace" .into "suffix" ":keep" "rules" (include "placement.inventory.keeps" .)) $it) }}
{{ include "placement.grant" (merge (dict "namespace" $source "suffix" ":source" "rules" (include (print "placement.inventory." .from) .)) $it) }}
{{- end }}
{{- end }}
