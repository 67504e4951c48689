# Starts an export at a partner's API with an OAuth2 token, and keeps the run open until the export is done.
apiVersion: recur.dev/v1
kind: RecurringJob
metadata:
  name: partner-export
spec:
  schedule: "0 4 * * *"
  http:
    url: http://partner:8080/exports
    auth:
      oauth2:
        tokenUrl: http://partner:8080/token
        clientId: recur
        clientSecretRef: {name: partner, key: secret}
        scopes: [exports]
    json: {day: $(RECUR_SCHEDULED_DATE)}
    poll: {path: .state, succeeded: [done], failed: [error], timeout: 6h}
