# Proves who calls with a ServiceAccount token, so there is no Secret to keep. The Service's certificate is
# for reports.example.com. The namespace needs the ServiceAccount recur-runner.
apiVersion: recur.dev/v1
kind: RecurringJob
metadata:
  name: internal-report
spec:
  schedule: "0 7 * * MON"
  http:
    url: https://reports:8443/weekly
    auth:
      serviceAccountToken: {audience: reports}
    tls:
      serverName: reports.example.com
      caSecretRef: {name: reports-ca, key: ca.crt}
