# 80 workers of one GPU each: our own 64 GPUs first, and the rest in as few cloud clusters as will hold them.
apiVersion: placement.multicluster.dev/v1alpha1
kind: Placement
metadata: {name: inference, namespace: research}
spec:
  select:
  - matchLabels: {env: prod}
  tiers:
  - matchLabels: {provider: on-prem}
  prefer:
  - {property: gpu-hour-cost, order: Lowest}
  demand:
    replicas: 80
    requests: {nvidia.com/gpu: 1}
    distribution: Pack
  rebalance: {afterSeconds: 1800}  # replicas come home when our own GPUs have been free for half an hour
