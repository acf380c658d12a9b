# Argo CD's health checks for this project's kinds. This is a patch: applying it would drop argocd-cm's other keys.
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd-health.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.placement.multicluster.dev_Placement: |
    local status = obj.status or {}
    local ready
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then ready = condition end
    end
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the scheduler to decide"}
    end
    local health = "Degraded"
    if ready.status == "True" then
      -- A suspended Placement too: Argo CD's own Suspended would hold up later sync waves.
      health = "Healthy"
    elseif ready.reason == "Provisioning" or ready.reason == "Preempting" then
      health = "Progressing"
    end
    return {status = health, message = ready.reason .. ": " .. ready.message}
  resource.customizations.health.placement.multicluster.dev_Member: &valid |
    for _, condition in ipairs((obj.status or {}).conditions or {}) do
      if condition.type == "Valid" and condition.status == "False" then
        if (condition.observedGeneration or obj.metadata.generation) ~= obj.metadata.generation then
          return {status = "Progressing", message = "Waiting for the scheduler to check the edit"}
        end
        return {status = "Degraded", message = condition.message}
      end
    end
    -- A valid object may have no condition at all.
    return {status = "Healthy"}
  resource.customizations.health.placement.multicluster.dev_InventoryGrant: *valid
