# Every production cluster: the canary first, then the rest in waves of at most four.
apiVersion: placement.multicluster.dev/v1alpha1
kind: Placement
metadata: {name: storefront, namespace: shop}
spec:
  select:
  - matchLabels: {env: prod}
  tolerations: [{key: gpu, operator: Exists}]
  groups:
  - {name: canary, match: {matchLabels: {ring: canary}}}
  groupSize: 4
