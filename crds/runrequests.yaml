# Generated from operator/recur/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runrequests.recur.dev
spec:
  group: recur.dev
  scope: Namespaced
  names:
    kind: RunRequest
    listKind: RunRequestList
    plural: runrequests
    singular: runrequest
    categories:
    - recur
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Job
      type: string
      jsonPath: .spec.job
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
    - name: Run Id
      type: string
      jsonPath: .status.runId
      priority: 1
    - name: Reason
      type: string
      jsonPath: .spec.reason
      priority: 1
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        description: Asks once for a RecurringJob to be run, or for one of its runs to be retried or cancelled.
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
            required:
            - job
            properties:
              job:
                type: string
                maxLength: 253
                description: The RecurringJob, in this namespace.
                x-kubernetes-validations:
                - rule: self.matches("^[-.a-z0-9]+$")
                  messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits, hyphens and
                    dots"'
              parameters:
                type: object
                additionalProperties:
                  type: string
                maxProperties: 32
                description: 'Values for the job''s parameters: 4 KiB of text in all.'
              reason:
                type: string
                maxLength: 512
                description: Why, for history.
              occurrence:
                type: string
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches("^[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}(:?[0-5][0-9])?)?)?$")
                  messageExpression: '''"'' + self + "\" is not a date or time; write it as 2027-03-01, 2027-03-01T09:00:00
                    or 2027-03-01T09:00:00Z"'
                description: Runs this past occurrence again, under a new run id.
              range:
                type: object
                required:
                - from
                - to
                properties:
                  from:
                    type: string
                    maxLength: 40
                    description: The first time included. Without an offset, in the job's zone.
                    x-kubernetes-validations:
                    - rule: self.matches("^[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}(:?[0-5][0-9])?)?)?$")
                      messageExpression: '''"'' + self + "\" is not a date or time; write it as 2027-03-01, 2027-03-01T09:00:00
                        or 2027-03-01T09:00:00Z"'
                  to:
                    type: string
                    maxLength: 40
                    description: The last time included. A date includes its whole day.
                    x-kubernetes-validations:
                    - rule: self.matches("^[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}(:?[0-5][0-9])?)?)?$")
                      messageExpression: '''"'' + self + "\" is not a date or time; write it as 2027-03-01, 2027-03-01T09:00:00
                        or 2027-03-01T09:00:00Z"'
                description: Runs each past occurrence in the range, in order, under new run ids.
              retry:
                type: string
                maxLength: 64
                description: The id of a failed or missed run, to try it again under that id.
                x-kubernetes-validations:
                - rule: self.matches("^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
                  messageExpression: '''"'' + self + "\" is not a run id"'
              cancel:
                type: string
                maxLength: 64
                description: The id of an open run to stop, or "all".
                x-kubernetes-validations:
                - rule: self.matches("^(all|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$")
                  messageExpression: '''"'' + self + "\" is neither a run id nor all"'
            x-kubernetes-validations:
            - rule: '(has(self.occurrence) ? 1 : 0) + (has(self.range) ? 1 : 0) + (has(self.retry) ? 1 : 0) + (has(self.cancel)
                ? 1 : 0) <= 1'
              message: set at most one of occurrence, range, retry, cancel
            - rule: self == oldSelf
              message: cannot be changed; create another RunRequest
            description: What is asked for. Only `job` is required.
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status describes.
                default: -1
              phase:
                type: string
                enum:
                - Cancelled
                - Failed
                - Pending
                - Refused
                - Running
                - Succeeded
                description: How the request stands.
                default: Pending
              reason:
                type: string
                description: Why, in one word.
              message:
                type: string
                description: Why, in a sentence.
              jobUid:
                type: string
                description: The UID of the job that has taken it up.
              total:
                type: integer
                format: int64
                description: The runs that it is about.
              succeeded:
                type: integer
                format: int64
                description: Those that succeeded; for cancel, that were stopped.
              failed:
                type: integer
                format: int64
                description: Those that ended in any other way.
              runId:
                type: string
                description: The id of its run, if it asks for one only.
              completionTime:
                type: string
                description: When it finished. It is deleted a day later.
              recentRuns:
                type: array
                items:
                  type: object
                  required:
                  - id
                  - outcome
                  - reason
                  - trigger
                  - scheduledTime
                  - completionTime
                  properties:
                    id:
                      type: string
                      description: The record's id in history.
                    outcome:
                      type: string
                      enum:
                      - Cancelled
                      - Deferred
                      - Failed
                      - Interrupted
                      - Replaced
                      - Skipped
                      - StateLost
                      - Succeeded
                      description: How it ended.
                    reason:
                      type: string
                      description: Why, in one word.
                    trigger:
                      type: string
                      enum:
                      - Backfill
                      - Manual
                      - Schedule
                      description: What started the run.
                    scheduledTime:
                      type: string
                      description: The occurrence, or the first of a stretch.
                    completionTime:
                      type: string
                      description: When it ended.
                    message:
                      type: string
                      description: Why, in a sentence.
                    runId:
                      type: string
                      description: The same for every attempt of a run.
                    attempt:
                      type: integer
                      format: int64
                      description: Counts from 1.
                    request:
                      type: string
                      description: The request that asked for a manual run.
                    retriedBy:
                      type: string
                      description: The request that has the run tried again.
                    startTime:
                      type: string
                      description: When the attempt started.
                    durationMs:
                      type: integer
                      format: int64
                      description: How long the attempt took.
                    httpStatus:
                      type: integer
                      format: int64
                      description: The status of the response.
                    objectName:
                      type: string
                      description: The object that the attempt created.
                    final:
                      type: boolean
                      description: Whether the run ended with this record.
                    count:
                      type: integer
                      format: int64
                      description: Occurrences in a stretch of skips.
                    lastScheduledTime:
                      type: string
                      description: The end of that stretch.
                description: Its last 10 records, newest first.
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
                description: Finished, and then also Succeeded.
            description: What the operator last saw.
            default: {}
