# Generated from operator/recur/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runqueues.recur.dev
spec:
  group: recur.dev
  scope: Namespaced
  names:
    kind: RunQueue
    listKind: RunQueueList
    plural: runqueues
    singular: runqueue
    categories:
    - recur
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Concurrency
      type: integer
      jsonPath: .spec.concurrency
    - name: Runs
      type: integer
      jsonPath: .spec.rate.runs
    - name: Per
      type: string
      jsonPath: .spec.rate.per
    - name: Running
      type: integer
      jsonPath: .status.running
    - name: Waiting
      type: integer
      jsonPath: .status.waiting
    - name: Longest Wait
      type: date
      jsonPath: .status.waitingSince
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        description: Limits how many runs of its jobs are open at once, and how often one starts.
        required:
        - spec
        properties:
          apiVersion:
            type: string
            description: recur.dev/v1.
          kind:
            type: string
            description: The kind of this object.
          metadata:
            type: object
          spec:
            type: object
            properties:
              concurrency:
                type: integer
                format: int64
                minimum: 1
                maximum: 2147483647
                description: Attempts that may be open at once, Jobs and polled work included.
              rate:
                type: object
                required:
                - runs
                properties:
                  runs:
                    type: integer
                    format: int64
                    minimum: 1
                    maximum: 100000
                    description: Attempts in each period, retries included.
                  per:
                    type: string
                    maxLength: 64
                    description: 'The period, up to 1d. Default: 1s.'
                    x-kubernetes-validations:
                    - rule: self.matches("^(0|([0-9.]+(ns|us|\u00b5s|ms|s|m|h|d))+)$")
                      messageExpression: '''"'' + self + "\" is not a duration; write a number and a unit, as in
                        90s or 1h30m"'
                description: How often an attempt may start.
            x-kubernetes-validations:
            - rule: has(self.concurrency) || has(self.rate)
              message: set concurrency, rate or both
            description: The limits. Either works alone.
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status describes.
                default: -1
              waiting:
                type: integer
                format: int64
                description: 'Runs that wait: each job''s next, and RunRequests.'
              running:
                type: integer
                format: int64
                description: Attempts that are open.
              waitingSince:
                type: string
                description: When the run that has waited longest fell due.
              lastStartTime:
                type: string
                description: When an attempt last started.
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  - observedGeneration
                  properties:
                    type:
                      type: string
                      description: What it is about, such as Ready.
                    status:
                      type: string
                      description: True, False or Unknown.
                    reason:
                      type: string
                      description: Why, in one word.
                    message:
                      type: string
                      description: Why, in a sentence.
                    lastTransitionTime:
                      type: string
                      description: When the status last changed.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that was judged.
                description: Ready, and Stalled if it is invalid.
            description: What the operator last saw.
            default: {}
