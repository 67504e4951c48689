-- Argo CD's health of a RecurringJob. A failed run is not a failed deploy, so only a job that has
-- stopped running for want of attention is Degraded.
local status = obj.status or {}
if (status.observedGeneration or -1) < (obj.metadata.generation or 0) then
  return { status = "Progressing", message = "Waiting for Recur to read this spec" }
end

local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local function is(kind, value)
  return conditions[kind] ~= nil and conditions[kind].status == value
end

local function because(health, kind)
  return { status = health, message = conditions[kind].reason .. ": " .. conditions[kind].message }
end

if is("Stalled", "True") then
  return because("Degraded", "Stalled")
elseif is("Ready", "False") then
  -- Its calendar or queue may come later in the same sync.
  return because("Progressing", "Ready")
elseif is("Completed", "True") then
  return because("Healthy", "Completed")
elseif obj.spec.suspend then
  -- Argo CD's own Suspended would hold up the sync waves after this one.
  return { status = "Healthy", message = "Suspended" }
elseif is("Paused", "True") then
  return because("Degraded", "Paused")
elseif is("Healthy", "False") then
  return because("Healthy", "Healthy")
end
return { status = "Healthy", message = status.nextRunTime and "Next run at " .. status.nextRunTime or "Ready" }
