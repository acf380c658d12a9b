# Each of two teams may be promised 56 of the fleet's GPUs, and can hold up a drain for an hour.
apiVersion: placement.multicluster.dev/v1alpha1
kind: InventoryGrant
metadata: {name: gpu-teams, namespace: fleet}
spec:
  namespaces: [speech, vision]
  quota: {nvidia.com/gpu: 56}
  maxHoldSeconds: 3600
---
# It takes the team's whole quota. Scaled up, it stays as it is and is told QuotaExceeded.
apiVersion: placement.multicluster.dev/v1alpha1
kind: Placement
metadata: {name: sweep, namespace: vision}
spec:
  demand: {replicas: 7, requests: {nvidia.com/gpu: 8}, distribution: Pack}
---
# Half a transcription service is of no use.
apiVersion: placement.multicluster.dev/v1alpha1
kind: Placement
metadata: {name: transcriber, namespace: speech}
spec:
  demand:
    replicas: 24
    requests: {nvidia.com/gpu: 2}
    distribution: Divide
    weightBy: FreeRoom
    allOrNothing: true
