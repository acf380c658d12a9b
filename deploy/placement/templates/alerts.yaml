{{- if and .Values.monitoring.alerts .Values.scheduler.enabled }}
{{- $it := dict "root" $ "name" "scheduler" }}
{{- $job := printf "namespace=%q, job=%q" .Release.Namespace (include "placement.name" $it) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "placement.name" $it }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (include "placement.selector" $it | fromYaml) .Values.monitoring.labels | toJson }}
spec:
  groups:
  - name: placement
    rules:
    - alert: PlacementSchedulerHasNoLeader
      expr: 'absent(placement_leader{ {{- $job -}} } == 1)'
      for: 2m
      labels: {severity: critical}
      annotations: {summary: "No scheduler holds the Lease. Decisions stay as they are, and nothing fails over."}
    - alert: PlacementSchedulerIsBlind
      expr: 'min by (pod) (placement_informer_synced{ {{- $job -}} }) == 0'
      for: 5m
      labels: {severity: critical}
      annotations: {summary: "A scheduler cannot follow the hub. Its /readyz says why."}
    - alert: PlacementOutageGuardHolds
      expr: 'max(placement_guarded_placements{ {{- $job -}} }) > 0'
      for: 5m
      labels: {severity: critical}
      annotations: {summary: "Most of an inventory is missing or unhealthy. Mend its cluster manager, or run placement release."}
    - alert: PlacementEditIsSuspect
      expr: 'max(placement_held_losses{ {{- $job }}, gate="SuspectEdit"}) > 0'
      for: 5m
      labels: {severity: warning}
      annotations: {summary: "An edit looks like a typo, so what it would remove is held. Run placement status -A."}
    - alert: PlacementLastClustersAreHeld
      expr: 'max(placement_held_losses{ {{- $job }}, gate="LastClusters"}) > 0'
      for: 5m
      labels: {severity: warning}
      annotations: {summary: "A workload has nowhere else to go. If its grant is revoked, it is removed after 15 minutes. Run placement status -A."}
    - alert: PlacementQueueIsSlow
      expr: 'max(placement_queue_oldest_seconds{ {{- $job -}} } and on (pod) placement_leader{ {{- $job -}} } == 1) > 120'
      for: 10m
      labels: {severity: warning}
      annotations: {summary: "Placements wait over two minutes for a decision."}
    - alert: PlacementRequestsFail
      expr: 'sum(rate(placement_api_requests_total{ {{- $job }}, code!~"2..|404|409|410"}[5m])) > 0.1'
      for: 15m
      labels: {severity: warning}
      annotations: {summary: "The hub refuses the scheduler's requests, or does not answer. The log says why."}
    - alert: PlacementsAreUnsatisfied
      expr: 'max(placement_unsatisfied_placements{ {{- $job -}} }) > 0'
      for: 30m
      labels: {severity: warning}
      annotations: {summary: "Some Placements are not Ready. Run placement status -A."}
    - alert: PlacementRemovalsAreHeld
      expr: 'max(placement_held_losses{ {{- $job }}, gate!~"Outage|SuspectEdit|LastClusters"}) > 0'
      for: 2h
      labels: {severity: info}
      annotations: {summary: "Clusters have waited two hours to leave decisions, or shares to fall. Run placement status -A."}
{{- end }}
