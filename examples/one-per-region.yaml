# One production cluster in each region, our own where we have one. A new region gets one by itself.
apiVersion: placement.multicluster.dev/v1alpha1
kind: Placement
metadata: {name: edge-cache, namespace: shop}
spec:
  select:
  - matchLabels: {env: prod}
  tolerations: [{key: gpu, operator: Exists}]
  spread:
  - {key: region, maxPerDomain: 1}
  prefer:
  - match: {matchLabels: {provider: on-prem}}
