-- Argo CD's health of a RunQueue. Runs that wait are what it is for, so they leave it Healthy.
local status = obj.status or {}
if (status.observedGeneration or -1) < (obj.metadata.generation or 0) then
  return { status = "Progressing", message = "Waiting for Recur to read this spec" }
end
for _, condition in ipairs(status.conditions or {}) do
  if condition.type == "Ready" and condition.status == "False" then
    return { status = "Degraded", message = condition.reason .. ": " .. condition.message }
  end
end
return { status = "Healthy", message = (status.running or 0) .. " running, " .. (status.waiting or 0) .. " waiting" }
