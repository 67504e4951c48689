# Posts a form with a password, follows redirects, and fails unless the answer says {"ok": true}.
apiVersion: recur.dev/v1
kind: RecurringJob
metadata:
  name: legacy-cleanup
spec:
  schedule: "@hourly"
  http:
    url: http://storefront:8080/cleanup
    auth:
      basic: {secretRef: {name: storefront-login}}
    form: {olderThan: "30", day: $(RECUR_SCHEDULED_DATE)}
    followRedirects: true
    expect: {path: .ok, succeeded: [true]}
