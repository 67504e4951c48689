# A back end asks for one customer's statement at a time, with a RunRequest or with
#   kubectl recur run customer-statement -p customer=1234
# The partner allows five requests a second, so the runs go through a queue.
apiVersion: recur.dev/v1
kind: RunQueue
metadata:
  name: statements
spec:
  concurrency: 10
  rate: {runs: 5, per: 1s}
---
apiVersion: recur.dev/v1
kind: RecurringJob
metadata:
  name: customer-statement
spec:
  schedule: "@manual"
  concurrencyPolicy: Allow
  queue: statements
  parameters:
    - name: customer
    - {name: format, default: pdf, values: [pdf, csv]}
  http:
    url: http://partner:8080/customers/$(RECUR_PARAM_CUSTOMER)/statements
    json: {format: $(RECUR_PARAM_FORMAT)}
