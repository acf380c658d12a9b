# Europe while it has room. If no worker admits the job within two minutes, one more gets a copy.
apiVersion: placement.multicluster.dev/v1alpha1
kind: PlacementTemplate
metadata: {name: eu-first, namespace: analytics}
spec:
  tiers:
  - matchLabels: {region: eu}
  demand: {}  # the Workload's own
  rounds: {afterSeconds: 120, add: 1}
