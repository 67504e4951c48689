# Calls a Service in the job's own namespace every ten seconds. No pod is started.
apiVersion: recur.dev/v1
kind: RecurringJob
metadata:
  name: cache-warmer
spec:
  schedule: "*/10 * * * * *"
  startingDeadlineSeconds: 5   # a late warm-up is no use
  resumeAfter: 1m              # if five failures pause it, never wait longer than this
  http:
    url: http://storefront:8080/cache/warm
    method: GET
    timeout: 8s
