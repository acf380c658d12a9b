# KEDA runs on the hub and sets the total, which the scheduler divides. Both objects can be synced from git.
apiVersion: placement.multicluster.dev/v1alpha1
kind: Placement
metadata: {name: search, namespace: shop}
spec:
  select:
  - matchLabels: {env: prod}
  demand:
    # No replicas here: a sync would put that number back.
    requests: {nvidia.com/gpu: 1}
    distribution: Divide
    weightBy: FreeRoom
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: search, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: placement.multicluster.dev/v1alpha1, kind: Placement, name: search}
  minReplicaCount: 3
  maxReplicaCount: 48
  triggers:
  - type: prometheus
    metricType: AverageValue   # the other types count pods, and the hub has none
    metadata:
      serverAddress: http://prometheus.monitoring:9090   # one that sees every cluster
      query: sum(search_requests_in_flight)
      threshold: "20"   # for each replica
