{{/* Each list of rules takes the label matchers that select its component's series. */}}

{{- define "placement.alerts.scheduler" }}
- alert: PlacementSchedulerHasNoLeader
  expr: 'absent(placement_leader{ {{- . -}} } == 1)'
  for: 2m
  labels: {severity: critical}
  annotations: {summary: "No scheduler holds the Lease. Decisions stay as they are, and nothing fails over."}
- alert: PlacementSchedulerIsBlind
  expr: 'min by (pod) (placement_informer_synced{ {{- . -}} }) == 0'
  for: 5m
  labels: {severity: critical}
  annotations: {summary: "A scheduler cannot follow the hub. Its /readyz says why."}
- alert: PlacementOutageGuardHolds
  expr: 'max(placement_guarded_placements{ {{- . -}} }) > 0'
  for: 5m
  labels: {severity: critical}
  annotations: {summary: "Most of an inventory is missing or unhealthy. Mend its cluster manager, or run placement release."}
- alert: PlacementEditIsSuspect
  expr: 'max(placement_held_losses{ {{- . }}, gate="SuspectEdit"}) > 0'
  for: 5m
  labels: {severity: warning}
  annotations: {summary: "An edit looks like a typo, so what it would remove is held. Run placement status -A."}
- alert: PlacementLastClustersAreHeld
  expr: 'max(placement_held_losses{ {{- . }}, gate="LastClusters"}) > 0'
  for: 5m
  labels: {severity: warning}
  annotations: {summary: "A workload has nowhere else to go. If its grant is revoked, it is removed after 15 minutes. Run placement status -A."}
- alert: PlacementReplacementIsNotHealthy
  expr: 'max(placement_overdue_replacements{ {{- . -}} }) > 0'
  for: 5m
  labels: {severity: warning}
  annotations: {summary: "A workload does not come up on its new cluster, so the old one cannot leave. Run placement status -A."}
- alert: PlacementQueueIsSlow
  expr: 'max(placement_queue_oldest_seconds{ {{- . -}} } and on (pod) placement_leader{ {{- . -}} } == 1) > 120'
  for: 10m
  labels: {severity: warning}
  annotations: {summary: "Placements wait over two minutes for a decision."}
- alert: PlacementRequestsFail
  expr: 'sum(rate(placement_api_requests_total{ {{- . }}, code!~"2..|404|409|410"}[5m])) > 0.1'
  for: 15m
  labels: {severity: warning}
  annotations: {summary: "The hub refuses the scheduler's requests, or does not answer. The log says why."}
- alert: PlacementsAreUnsatisfied
  expr: 'max(placement_unsatisfied_placements{ {{- . -}} }) > 0'
  for: 30m
  labels: {severity: warning}
  annotations: {summary: "Some Placements are not Ready. Run placement status -A."}
- alert: PlacementQuotaIsOverdrawn
  expr: 'max by (tenant, grant, resource) ((placement_quota_used{ {{- . -}} } > placement_quota_hard{ {{- . -}} }) and on (pod) placement_leader{ {{- . -}} } == 1)'
  for: 1h
  labels: {severity: info}
  annotations: {summary: "A namespace holds more than its quota, as lowering one evicts nobody. Run placement status quota -A."}
- alert: PlacementRemovalsAreHeld
  expr: 'max(placement_held_losses{ {{- . }}, gate!~"Outage|SuspectEdit|LastClusters"}) > 0'
  for: 2h
  labels: {severity: info}
  annotations: {summary: "Clusters have waited two hours to leave decisions, or shares to fall. Run placement status -A."}
{{- end }}

{{- define "placement.alerts.multikueue" }}
- alert: PlacementDispatcherHasNoLeader
  expr: 'absent(placement_leader{ {{- . -}} } == 1)'
  for: 2m
  labels: {severity: critical}
  annotations: {summary: "No dispatcher holds the Lease. MultiKueue Workloads hold quota and go nowhere."}
- alert: PlacementWorkloadsWait
  expr: 'max by (reason) (placement_multikueue_waiting_workloads{ {{- . -}} }) > 0'
  for: 30m
  labels: {severity: warning}
  annotations: {summary: "The dispatcher cannot move some Workloads on. Their Events say why."}
{{- end }}

{{- define "placement.alerts.argocd" }}
- alert: PlacementBridgeIsDown
  expr: 'absent(up{ {{- . -}} } == 1)'
  for: 5m
  labels: {severity: critical}
  annotations: {summary: "No bridge answers Prometheus, so Applications may not follow decisions. If its pods are ready, check the chart's monitoring.namespace."}
- alert: PlacementBridgeIsBlind
  expr: 'min by (pod) (placement_informer_synced{ {{- . -}} }) == 0'
  for: 5m
  labels: {severity: critical}
  annotations: {summary: "A bridge cannot follow the hub. Its /readyz and its log say why."}
- alert: PlacementBridgeRefuses
  expr: 'sum by (code) (rate(placement_argocd_requests_total{ {{- . }}, code!="200"}[10m])) > 0'
  for: 15m
  labels: {severity: warning}
  annotations: {summary: "The bridge keeps refusing Argo CD, so an ApplicationSet is frozen. Its conditions say why."}
- alert: PlacementApplicationsAreKept
  expr: 'max(placement_argocd_kept_applications{ {{- . -}} }) > 0'
  for: 15m
  labels: {severity: warning}
  annotations: {summary: "Some Applications run outside their ApplicationSets, and follow no template or drain. They have the label placement.multicluster.dev/kept."}
{{- end }}

{{- define "placement.alerts.inventory" }}
- alert: PlacementInventoryHasNoLeader
  expr: 'absent(placement_leader{ {{- . -}} } == 1)'
  for: 2m
  labels: {severity: critical}
  annotations: {summary: "No inventory controller holds the Lease. Profiles keep their last health, so nothing fails over."}
- alert: PlacementInventoryIsBlind
  expr: 'min by (pod) (placement_informer_synced{ {{- . -}} }) == 0'
  for: 5m
  labels: {severity: critical}
  annotations: {summary: "An inventory controller cannot follow the hub. Its /readyz says why."}
- alert: PlacementInventoryQueriesFail
  expr: 'max(placement_inventory_failing_queries{ {{- . -}} }) > 0'
  for: 10m
  labels: {severity: warning}
  annotations: {summary: "A query for properties fails, so its values are not renewed. The log says why."}
{{- end }}

{{- define "placement.alerts.agent" }}
- alert: PlacementAgentHasNoLeader
  expr: 'absent(placement_leader{ {{- . -}} } == 1)'
  for: 2m
  labels: {severity: critical}
  annotations: {summary: "No agent holds the Lease. This cluster reports no capacity, and books none."}
{{- /* Not the optional kinds: the gauge of one that was uninstalled stays at 0. */}}
- alert: PlacementAgentIsBlind
  expr: 'min by (pod) (placement_informer_synced{ {{- . }}, resource=~"nodes|pods|placementdecisions"}) == 0'
  for: 5m
  labels: {severity: critical}
  annotations: {summary: "An agent cannot follow its cluster or the hub. Its /readyz says why."}
- alert: PlacementAgentDoesNotReport
  expr: 'sum(rate(placement_agent_reports_total{ {{- . -}} }[5m])) == 0'
  for: 2m
  labels: {severity: critical}
  annotations: {summary: "No report reaches the hub, so it takes this agent for silent. The log says why."}
- alert: PlacementAgentTokenExpires
  expr: 'count(0 < placement_agent_token_expiry_timestamp_seconds{ {{- . -}} } < time() + 6 * 3600)'
  for: 5m
  labels: {severity: critical}
  annotations: {summary: "The agent's hub token ends within six hours, and is not being renewed. The log says why."}
{{- /* The series is born at 1 with the first failure, which increase() alone would miss. */}}
{{- $failed := printf "placement_agent_bookings_total{%s, state=\"Failed\"}" . }}
- alert: PlacementBookingsFail
  expr: 'count(increase({{ $failed }}[15m]) > 0 or ({{ $failed }} unless {{ $failed }} offset 15m))'
  labels: {severity: warning}
  annotations: {summary: "This cluster did not get the nodes that a Placement booked. The agent's log says why."}
{{- end }}

{{- if .Values.monitoring.alerts }}
{{- range $name := list "scheduler" "multikueue" "argocd" "inventory" "agent" }}
{{- if (get $.Values $name | default dict).enabled }}
{{- $it := dict "root" $ "name" $name }}
{{- $job := include "placement.name" $it }}
{{- $rules := include (print "placement.alerts." $name) (printf "namespace=%q, job=%q" $.Release.Namespace $job) | fromYamlArray }}
{{- /* Aggregation drops these labels. Alertmanager routes by the namespace, and merges alerts with equal labels. */}}
{{- range $rules }}
{{- $_ := merge .labels (dict "namespace" $.Release.Namespace "release" $.Release.Name "job" $job) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $job }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge (include "placement.selector" $it | fromYaml) $.Values.monitoring.labels | toJson }}
spec:
  groups:
  - name: placement-{{ $name }}
    rules: {{- toYaml $rules | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
