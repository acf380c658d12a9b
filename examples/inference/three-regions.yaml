# A model server with a third of its replicas in each of three regions, however many clusters a region has.
apiVersion: placement.multicluster.dev/v1alpha1
kind: Placement
metadata: {name: assistant, namespace: shop}
spec:
  select:
  - matchLabels: {env: prod}
    matchExpressions: [{key: region, operator: In, values: [eu-north, eu-west, us-east]}]
  failover: {afterSeconds: 60}
  rebalance: {afterSeconds: 600}   # back to thirds, once a region has recovered
  demand:
    replicas: 24
    requests: {nvidia.com/gpu: 1}
    distribution: Divide
    maxPerCluster: 16
    weights:
    - {weight: 1, per: Term, match: {matchLabels: {region: eu-north}}}
    - {weight: 1, per: Term, match: {matchLabels: {region: eu-west}}}
    - {weight: 1, per: Term, match: {matchLabels: {region: us-east}}}
