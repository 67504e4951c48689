-- Argo CD's health of a RunRequest. As a sync hook, it holds the sync up until its result is known.
local status = obj.status or {}
if status.completionTime == nil then
  return { status = "Progressing", message = status.message or "Waiting for its turn" }
elseif status.phase == "Succeeded" then
  return { status = "Healthy", message = status.message }
end
return { status = "Degraded", message = status.reason .. ": " .. status.message }
