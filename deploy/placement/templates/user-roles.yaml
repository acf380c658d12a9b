{{- if and .Values.scheduler.enabled .Values.userRoles }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "placement.globalName" (dict "root" $ "name" "view") | quote }}
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- {apiGroups: [placement.multicluster.dev], resources: [placements, placementtemplates, workloadreports], verbs: [get, list, watch]}
- {apiGroups: [placement.multicluster.dev], resources: [placements/scale], verbs: [get]}
- {apiGroups: [multicluster.x-k8s.io], resources: [placementdecisions], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "placement.globalName" (dict "root" $ "name" "edit") | quote }}
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
- {apiGroups: [placement.multicluster.dev], resources: [placements, placementtemplates, workloadreports], verbs: [create, update, patch, delete, deletecollection]}
- {apiGroups: [placement.multicluster.dev], resources: [placements/scale], verbs: [update, patch]}
{{- /* Not aggregated: a grant in any namespace offers clusters to the others. */}}
{{- range $role, $writes := dict "inventory-view" false "inventory-admin" true }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "placement.globalName" (dict "root" $ "name" $role) | quote }}
rules:
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [get, list, watch]}
{{- if $writes }}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [placement.multicluster.dev], resources: [placements, workloadreports], verbs: [get, list, watch]}
- {apiGroups: [multicluster.x-k8s.io], resources: [placementdecisions], verbs: [get, list, watch]}
{{- end }}
- apiGroups: [placement.multicluster.dev]
  resources: [members, inventorygrants]
  verbs: [get, list, watch{{ if $writes }}, create, update, patch, delete, deletecollection{{ end }}]
{{- end }}
{{- end }}
