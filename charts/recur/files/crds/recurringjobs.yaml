# Generated from operator/recur/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: recurringjobs.recur.dev
spec:
  group: recur.dev
  scope: Namespaced
  names:
    kind: RecurringJob
    listKind: RecurringJobList
    plural: recurringjobs
    singular: recurringjob
    shortNames:
    - rj
    categories:
    - recur
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Schedule
      type: string
      jsonPath: .status.schedule
    - name: Zone
      type: string
      jsonPath: .status.timeZone
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Last Result
      type: string
      jsonPath: .status.lastResult
    - name: Last Run
      type: date
      jsonPath: .status.lastScheduleTime
    - name: Next Run
      type: string
      jsonPath: .status.nextRunTime
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Failures
      type: integer
      jsonPath: .status.failuresSinceSuccess
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        description: Sends an HTTP request, creates a Job or any other object, or patches one, on a schedule.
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
              schedule:
                type: string
                maxLength: 1024
                description: Cron with five fields, or six with seconds first; or @daily, @every 90s, @manual.
                x-kubernetes-validations:
                - rule: '!self.contains(''TZ='')'
                  message: take CRON_TZ or TZ out of the schedule, and set timeZone
                - rule: self.matches("^ *[^ ]+( +[^ ]+){4,5} *$") || self.matches('[^ -~]') || self.contains('@')
                    || self.contains('=')
                  messageExpression: '''"'' + self + "\" must have five fields, as in \"30 9 * * 1-5\", or six with
                    seconds first"'
                - rule: '!self.startsWith(''@'') || self.trim().matches("(?i)^@(yearly|annually|monthly|weekly|daily|midnight|hourly|manual|every\\s.*)$")
                    || self.matches(''[^ -~]'')'
                  messageExpression: '''"'' + self + "\" is not one of @yearly, @monthly, @weekly, @daily, @hourly,
                    @manual, @every 90s"'
                - rule: '!self.matches("^ *([^ ]*[,-])?0*([6-9][0-9]|[1-9][0-9]{2,})([,/-][^ ]*)?( +[^ ]+){5} *$")
                    || self.matches(''[^ -~]'')'
                  messageExpression: '''"'' + self + "\" has its second out of range (0-59); a valid schedule is
                    \"30 9 * * 1-5\""'
                - rule: '!self.matches("(^| )([^ ]*[,-])?0*([6-9][0-9]|[1-9][0-9]{2,})([,/-][^ ]*)?( +[^ ]+){4}
                    *$") || self.matches(''[^ -~]'')'
                  messageExpression: '''"'' + self + "\" has its minute out of range (0-59); a valid schedule is
                    \"30 9 * * 1-5\""'
                - rule: '!self.matches("(^| )([^ ]*[,-])?0*(2[4-9]|[3-9][0-9]|[1-9][0-9]{2,})([,/-][^ ]*)?( +[^
                    ]+){3} *$") || self.matches(''[^ -~]'')'
                  messageExpression: '''"'' + self + "\" has its hour out of range (0-23); a valid schedule is \"30
                    9 * * 1-5\""'
                - rule: '!self.matches("(^| )([^ ]*(,|[0-9]-))?0*(0|3[2-9]|[4-9][0-9]|[1-9][0-9]{2,})([,/-][^ ]*)?(
                    +[^ ]+){2} *$") || self.matches(''[^ -~]'')'
                  messageExpression: '''"'' + self + "\" has its day of month out of range (1-31); a valid schedule
                    is \"30 9 * * 1-5\""'
                - rule: '!self.matches("(^| )([^ ]*[,-])?0*(0|1[3-9]|[2-9][0-9]|[1-9][0-9]{2,})([,/-][^ ]*)?( +[^
                    ]+){1} *$") || self.matches(''[^ -~]'')'
                  messageExpression: '''"'' + self + "\" has its month out of range (1-12); a valid schedule is
                    \"30 9 * * 1-5\""'
                - rule: '!self.matches("(^| )([^ ]*[,-])?0*([89]|[1-9][0-9]+)([,/-][^ ]*)?( +[^ ]+){0} *$") || self.matches(''[^
                    -~]'')'
                  messageExpression: '''"'' + self + "\" has its day of week out of range (0-7); a valid schedule
                    is \"30 9 * * 1-5\""'
                - rule: '!self.matches("/0*(6[1-9]|[7-9][0-9]|[1-9][0-9]{2,})|/0*(2[5-9]|[3-9][0-9])( +[^ ]+){3}
                    *$")'
                  messageExpression: '''"'' + self + "\" has a step that is longer than its field; use @every, as
                    in \"@every 90m\""'
              recurrence:
                type: object
                required:
                - interval
                properties:
                  interval:
                    type: string
                    maxLength: 32
                    description: Minute, Hourly, Daily, Weekly, Monthly, MonthlyFirst, MonthlyLast or Yearly.
                    x-kubernetes-validations:
                    - rule: self in ["Minute", "Hourly", "Daily", "Weekly", "Monthly", "MonthlyFirst", "MonthlyLast",
                        "Yearly", "MINUTE", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "MONTHLY_FIRST", "MONTHLY_LAST",
                        "YEARLY"]
                      messageExpression: '''"'' + self + "\" is not one of Minute, Hourly, Daily, Weekly, Monthly,
                        MonthlyFirst, MonthlyLast, Yearly"'
                  every:
                    type: integer
                    format: int64
                    minimum: 1
                    maximum: 100000
                    description: 'Runs in every Nth interval, from the one that holds startAt. Default: 1.'
                  atMinute:
                    type: integer
                    format: int64
                    minimum: 0
                    maximum: 59
                    description: 'The local minute. Minute ignores it. Default: 0.'
                  atHour:
                    type: integer
                    format: int64
                    minimum: 0
                    maximum: 23
                    description: The local hour. Daily and longer intervals need it.
                  weekdays:
                    type: array
                    items:
                      x-kubernetes-int-or-string: true
                      maxLength: 64
                      pattern: ^([Ss][Uu][Nn]|[Mm][Oo][Nn]|[Tt][Uu][Ee]|[Ww][Ee][Dd]|[Tt][Hh][Uu]|[Ff][Rr][Ii]|[Ss][Aa][Tt])[A-Za-z]*$
                    maxItems: 64
                    description: 'For Weekly: names such as Mon, or 0 (Sunday) to 6.'
                    x-kubernetes-validations:
                    - rule: self.all(day, type(day) != int || day >= 0 && day <= 6)
                      message: a weekday is a name such as Mon, or a number from 0 (Sunday) to 6
                  dayOfMonth:
                    type: integer
                    format: int64
                    minimum: 1
                    maximum: 31
                    description: For Monthly and Yearly. A month that lacks the day has no run.
                  month:
                    type: integer
                    format: int64
                    minimum: 1
                    maximum: 12
                    description: 'For Yearly: 1 is January.'
                x-kubernetes-validations:
                - rule: '!(self.interval in ["Daily", "Weekly", "Monthly", "MonthlyFirst", "MonthlyLast", "Yearly",
                    "DAILY", "WEEKLY", "MONTHLY", "MONTHLY_FIRST", "MONTHLY_LAST", "YEARLY"]) || has(self.atHour)'
                  message: atHour is required for Daily, Weekly, Monthly, MonthlyFirst, MonthlyLast, Yearly
                  fieldPath: .atHour
                - rule: '!(self.interval in ["Monthly", "Yearly", "MONTHLY", "YEARLY"]) || has(self.dayOfMonth)'
                  message: dayOfMonth is required for Monthly, Yearly
                  fieldPath: .dayOfMonth
                - rule: '!(self.interval in ["Yearly", "YEARLY"]) || has(self.month)'
                  message: month is required for Yearly
                  fieldPath: .month
                - rule: '!(self.interval in ["Weekly", "WEEKLY"]) || has(self.weekdays) && size(self.weekdays) >
                    0'
                  message: weekdays is required for Weekly
                  fieldPath: .weekdays
                description: The timing as named fields, such as every other Tuesday.
              rrule:
                type: string
                maxLength: 2048
                description: An RFC 5545 rule with FREQ=DAILY or longer. Its DTSTART is startAt.
                x-kubernetes-validations:
                - rule: self.matches("(?i)FREQ *= *(DAILY|WEEKLY|MONTHLY|YEARLY)") || self.matches('[^ -~]')
                  message: needs FREQ=DAILY, WEEKLY, MONTHLY or YEARLY; for shorter periods use schedule or recurrence
              runAt:
                type: string
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches("^[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}(:?[0-5][0-9])?)?)?$")
                  messageExpression: '''"'' + self + "\" is not a date or time; write it as 2027-03-01, 2027-03-01T09:00:00
                    or 2027-03-01T09:00:00Z"'
                description: The time of a job that runs once.
              timeZone:
                type: string
                maxLength: 64
                description: 'The IANA zone of every local time and date in this spec. Default: UTC.'
                x-kubernetes-validations:
                - rule: self.matches("^[A-Z][^:]*$") && self != 'Local' && timestamp('2027-01-01T00:00:00Z').getHours(self)
                    >= 0
                  message: must be an IANA zone such as Europe/Berlin or UTC
              missingTimePolicy:
                type: string
                enum:
                - EndOfGap
                - Shift
                - Skip
                description: 'If clocks jump from 02:00 to 03:00, 02:30 runs at 03:00, at 03:30, or not at all.
                  Default: EndOfGap.'
              startAt:
                type: string
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches("^[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}(:?[0-5][0-9])?)?)?$")
                  messageExpression: '''"'' + self + "\" is not a date or time; write it as 2027-03-01, 2027-03-01T09:00:00
                    or 2027-03-01T09:00:00Z"'
                description: Nothing runs before this. Every-N rules count from it.
              endAt:
                type: string
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches("^[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}(:?[0-5][0-9])?)?)?$")
                  messageExpression: '''"'' + self + "\" is not a date or time; write it as 2027-03-01, 2027-03-01T09:00:00
                    or 2027-03-01T09:00:00Z"'
                description: Nothing runs after this. A date includes its whole day.
              maxRuns:
                type: integer
                format: int64
                minimum: 1
                maximum: 2147483647
                description: The series ends once this many scheduled runs have started under its timing.
              skipDates:
                type: array
                items:
                  type: string
                  maxLength: 40
                  x-kubernetes-validations:
                  - rule: self.matches("^[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}(:?[0-5][0-9])?)?)?$")
                    messageExpression: '''"'' + self + "\" is not a date or time; write it as 2027-03-01, 2027-03-01T09:00:00
                      or 2027-03-01T09:00:00Z"'
                maxItems: 2000
                description: Local dates to leave out, or times of single occurrences.
              skipUntil:
                type: string
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches("^[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}(:?[0-5][0-9])?)?)?$")
                  messageExpression: '''"'' + self + "\" is not a date or time; write it as 2027-03-01, 2027-03-01T09:00:00
                    or 2027-03-01T09:00:00Z"'
                description: Leaves out occurrences before this.
              calendars:
                type: array
                items:
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      description: The Calendar's name.
                      x-kubernetes-validations:
                      - rule: self.matches("^[-.a-z0-9]+$")
                        messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits, hyphens
                          and dots"'
                    namespace:
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                      - rule: self.matches("^[-.a-z0-9]+$")
                        messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits, hyphens
                          and dots"'
                      description: Its namespace, if not the job's. It must be shared with the job's.
                    action:
                      type: string
                      enum:
                      - Next
                      - Previous
                      - Skip
                      description: 'Drops a covered occurrence, or moves it to the nearest free weekday. Default:
                        Skip.'
                maxItems: 16
                description: Holidays and freezes to keep clear of.
              jitter:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: self.matches("^(0|([0-9.]+(ns|us|\u00b5s|ms|s|m|h|d))+)$")
                  messageExpression: '''"'' + self + "\" is not a duration; write a number and a unit, as in 90s
                    or 1h30m"'
                description: Delays each run by a share of this that the job's name decides.
              suspend:
                type: boolean
                description: 'Stops scheduled runs and retries from starting. Default: false.'
              missedRunPolicy:
                type: string
                enum:
                - RunAll
                - RunOnce
                description: 'Whether only the latest missed occurrence runs, or each of them in order. Default:
                  RunOnce.'
              catchUpInterval:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: self.matches("^(0|([0-9.]+(ns|us|\u00b5s|ms|s|m|h|d))+)$")
                  messageExpression: '''"'' + self + "\" is not a duration; write a number and a unit, as in 90s
                    or 1h30m"'
                description: 'The pace of RunAll. Unset: 1m, or half the period if that is shorter.'
              startingDeadlineSeconds:
                type: integer
                format: int64
                minimum: 0
                maximum: 9007199254740992
                description: An occurrence that cannot start within this many seconds is dropped.
              http:
                type: object
                properties:
                  url:
                    type: string
                    maxLength: 8192
                    description: Where to send. A host without a dot is a Service in the job's namespace.
                    x-kubernetes-validations:
                    - rule: self.matches("(?i)^[^!-~]*https?://[^/]")
                      message: must start with http:// or https:// and a host
                  urlFrom:
                    type: object
                    required:
                    - secretKeyRef
                    properties:
                      secretKeyRef:
                        type: object
                        required:
                        - name
                        - key
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            description: A Secret in the job's namespace.
                            x-kubernetes-validations:
                            - rule: self.matches("^[-.a-z0-9]+$")
                              messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits,
                                hyphens and dots"'
                          key:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: A key of that Secret.
                        description: The Secret key that holds the value.
                    description: The URL, from a Secret.
                  method:
                    type: string
                    maxLength: 16
                    description: 'The request''s method. Default: POST.'
                    x-kubernetes-validations:
                    - rule: self.upperAscii() in ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
                      messageExpression: '''"'' + self + "\" is not one of GET, HEAD, POST, PUT, PATCH, DELETE,
                        OPTIONS"'
                  headers:
                    type: array
                    items:
                      type: object
                      required:
                      - name
                      properties:
                        name:
                          type: string
                          minLength: 1
                          maxLength: 256
                          description: The header's name.
                          x-kubernetes-validations:
                          - rule: self.matches("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
                            message: is not a header name such as Content-Type
                          - rule: '!self.matches("(?i)^(recur-.*|content-length|transfer-encoding)$")'
                            messageExpression: '''"'' + self + "\" is set by Recur; remove it"'
                        value:
                          type: string
                          maxLength: 16384
                          description: Its value, in which variables are expanded.
                        valueFrom:
                          type: object
                          required:
                          - secretKeyRef
                          properties:
                            secretKeyRef:
                              type: object
                              required:
                              - name
                              - key
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  description: A Secret in the job's namespace.
                                  x-kubernetes-validations:
                                  - rule: self.matches("^[-.a-z0-9]+$")
                                    messageExpression: '''"'' + self + "\" is not a name of lower-case letters,
                                      digits, hyphens and dots"'
                                key:
                                  type: string
                                  minLength: 1
                                  maxLength: 253
                                  description: A key of that Secret.
                              description: The Secret key that holds the value.
                          description: Its value, from a Secret.
                      x-kubernetes-validations:
                      - rule: '(has(self.value) ? 1 : 0) + (has(self.valueFrom) ? 1 : 0) == 1'
                        message: set exactly one of value, valueFrom
                    maxItems: 64
                    description: Headers to send.
                  body:
                    type: string
                    maxLength: 65536
                    description: A text body of up to 64 KiB.
                    x-kubernetes-validations:
                    - rule: size(bytes(self)) <= 65536
                      message: is larger than 64 KiB
                  json:
                    x-kubernetes-preserve-unknown-fields: true
                    description: Any value, sent as a JSON body.
                  form:
                    type: object
                    additionalProperties:
                      type: string
                    maxProperties: 256
                    description: Fields to send as a URL-encoded form.
                  auth:
                    type: object
                    properties:
                      basic:
                        type: object
                        required:
                        - secretRef
                        properties:
                          secretRef:
                            type: object
                            required:
                            - name
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                description: A Secret in the job's namespace.
                                x-kubernetes-validations:
                                - rule: self.matches("^[-.a-z0-9]+$")
                                  messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits,
                                    hyphens and dots"'
                            description: A Secret with the keys username and password.
                        description: A user name and a password.
                      oauth2:
                        type: object
                        required:
                        - tokenUrl
                        - clientSecretRef
                        properties:
                          tokenUrl:
                            type: string
                            maxLength: 8192
                            description: The authorization server's token endpoint.
                            x-kubernetes-validations:
                            - rule: self.matches("(?i)^[^!-~]*https?://[^/]")
                              message: must start with http:// or https:// and a host
                          clientSecretRef:
                            type: object
                            required:
                            - name
                            - key
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                description: A Secret in the job's namespace.
                                x-kubernetes-validations:
                                - rule: self.matches("^[-.a-z0-9]+$")
                                  messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits,
                                    hyphens and dots"'
                              key:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: A key of that Secret.
                            description: The Secret key with the client's secret.
                          clientId:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: The client's id.
                          clientIdFrom:
                            type: object
                            required:
                            - secretKeyRef
                            properties:
                              secretKeyRef:
                                type: object
                                required:
                                - name
                                - key
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    description: A Secret in the job's namespace.
                                    x-kubernetes-validations:
                                    - rule: self.matches("^[-.a-z0-9]+$")
                                      messageExpression: '''"'' + self + "\" is not a name of lower-case letters,
                                        digits, hyphens and dots"'
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    description: A key of that Secret.
                                description: The Secret key that holds the value.
                            description: The client's id, from a Secret.
                          scopes:
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 1024
                            maxItems: 64
                            description: The scopes to ask for.
                          params:
                            type: object
                            additionalProperties:
                              type: string
                            maxProperties: 256
                            description: More fields for the token request, such as audience or resource.
                        x-kubernetes-validations:
                        - rule: '(has(self.clientId) ? 1 : 0) + (has(self.clientIdFrom) ? 1 : 0) == 1'
                          message: set exactly one of clientId, clientIdFrom
                        description: A bearer token from the OAuth2 client credentials grant.
                      serviceAccountToken:
                        type: object
                        required:
                        - audience
                        properties:
                          audience:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: Whom the token is for. It cannot be the API server.
                          serviceAccountName:
                            type: string
                            maxLength: 253
                            description: 'The ServiceAccount that the token names. Default: recur-runner.'
                            x-kubernetes-validations:
                            - rule: self.matches("^[-.a-z0-9]+$")
                              messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits,
                                hyphens and dots"'
                        description: A bearer token of a ServiceAccount.
                    x-kubernetes-validations:
                    - rule: '(has(self.basic) ? 1 : 0) + (has(self.oauth2) ? 1 : 0) + (has(self.serviceAccountToken)
                        ? 1 : 0) == 1'
                      message: set exactly one of basic, oauth2, serviceAccountToken
                    description: One of basic, oauth2 and serviceAccountToken.
                  followRedirects:
                    type: boolean
                    description: 'Follows up to five redirects. Credentials stay with the first origin. Default:
                      false.'
                  expect:
                    type: object
                    properties:
                      status:
                        type: array
                        items:
                          type: integer
                          format: int64
                          minimum: 200
                          maximum: 599
                        maxItems: 400
                        description: 'The statuses that mean success. Unset: any 2xx.'
                      path:
                        type: string
                        maxLength: 512
                        description: A field of the JSON body to check, such as .ok.
                      succeeded:
                        type: array
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 64
                        description: Values of that field that mean success.
                    x-kubernetes-validations:
                    - rule: has(self.status) || has(self.path)
                      message: set status, or path and succeeded, or all three
                    description: What counts as success, in place of any 2xx.
                  poll:
                    type: object
                    properties:
                      path:
                        type: string
                        maxLength: 512
                        description: 'A field of the JSON body that tells the result. Unset: the status tells it.'
                      succeeded:
                        type: array
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 64
                        description: Values of that field that mean success.
                      failed:
                        type: array
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 64
                        description: Values of that field that mean failure.
                      interval:
                        type: string
                        maxLength: 64
                        x-kubernetes-validations:
                        - rule: self.matches("^(0|([0-9.]+(ns|us|\u00b5s|ms|s|m|h|d))+)$")
                          messageExpression: '''"'' + self + "\" is not a duration; write a number and a unit, as
                            in 90s or 1h30m"'
                        description: 'The least wait between polls. Unset: Retry-After, or else 5s.'
                      timeout:
                        type: string
                        maxLength: 64
                        description: 'The run fails if there is no result by then. Default: 24h.'
                        x-kubernetes-validations:
                        - rule: self.matches("^(0|([0-9.]+(ns|us|\u00b5s|ms|s|m|h|d))+)$")
                          messageExpression: '''"'' + self + "\" is not a duration; write a number and a unit, as
                            in 90s or 1h30m"'
                    description: Keeps the run open after a 202, and polls the answer's location.
                  timeout:
                    type: string
                    maxLength: 64
                    description: 'The time allowed for the whole exchange, 1h at most. Default: 120s.'
                    x-kubernetes-validations:
                    - rule: self.matches("^(0|([0-9.]+(ns|us|\u00b5s|ms|s|m|h|d))+)$")
                      messageExpression: '''"'' + self + "\" is not a duration; write a number and a unit, as in
                        90s or 1h30m"'
                    - rule: 'self.matches("^[0-9]{1,6}(h|m|s)([0-9]{1,6}(m|s)){0,2}$") ? duration(self) <= duration(''1h'')
                        : !self.matches("^[1-9][0-9]*d")'
                      messageExpression: '''"'' + self + "\" is too long; the limit is 1h"'
                  signingSecretRef:
                    type: object
                    required:
                    - name
                    - key
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        description: A Secret in the job's namespace.
                        x-kubernetes-validations:
                        - rule: self.matches("^[-.a-z0-9]+$")
                          messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits, hyphens
                            and dots"'
                      key:
                        type: string
                        minLength: 1
                        maxLength: 253
                        description: A key of that Secret.
                    description: A key with which to sign requests as Standard Webhooks.
                  tls:
                    type: object
                    properties:
                      caSecretRef:
                        type: object
                        required:
                        - name
                        - key
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            description: A Secret in the job's namespace.
                            x-kubernetes-validations:
                            - rule: self.matches("^[-.a-z0-9]+$")
                              messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits,
                                hyphens and dots"'
                          key:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: A key of that Secret.
                        description: PEM certificates to trust in place of the system's.
                      clientCertSecretRef:
                        type: object
                        required:
                        - name
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            description: A Secret in the job's namespace.
                            x-kubernetes-validations:
                            - rule: self.matches("^[-.a-z0-9]+$")
                              messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits,
                                hyphens and dots"'
                        description: A Secret with tls.crt and tls.key, for mutual TLS.
                      serverName:
                        type: string
                        maxLength: 253
                        x-kubernetes-validations:
                        - rule: self.matches("^[-.a-z0-9]+$")
                          messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits, hyphens
                            and dots"'
                        description: The name that the receiver's certificate has, if not the URL's host.
                    description: A private CA, a client certificate and a server name.
                x-kubernetes-validations:
                - rule: '(has(self.url) ? 1 : 0) + (has(self.urlFrom) ? 1 : 0) == 1'
                  message: set exactly one of url, urlFrom
                - rule: '!(has(self.body) && has(self.form))'
                  message: set at most one of body, json and form
                description: Each run sends this request.
              jobTemplate:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Each run creates this Job, as in a CronJob.
              resource:
                type: object
                required:
                - template
                properties:
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: The object to create. A status in it becomes its first status.
                  serviceAccountName:
                    type: string
                    maxLength: 253
                    description: 'The ServiceAccount whose rights create the object. Default: recur-runner.'
                    x-kubernetes-validations:
                    - rule: self.matches("^[-.a-z0-9]+$")
                      messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits, hyphens
                        and dots"'
                  until:
                    type: object
                    required:
                    - path
                    - succeeded
                    properties:
                      path:
                        type: string
                        maxLength: 512
                        description: The field that tells the result, such as .status.phase.
                      succeeded:
                        type: array
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        minItems: 1
                        maxItems: 64
                        description: Values of that field that mean success.
                      failed:
                        type: array
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 64
                        description: Values of that field that mean failure.
                      timeout:
                        type: string
                        maxLength: 64
                        x-kubernetes-validations:
                        - rule: self.matches("^(0|([0-9.]+(ns|us|\u00b5s|ms|s|m|h|d))+)$")
                          messageExpression: '''"'' + self + "\" is not a duration; write a number and a unit, as
                            in 90s or 1h30m"'
                        description: The run fails if there is no result by then.
                    description: Keeps the run open until a field of the object tells its result.
                  historyLimit:
                    type: integer
                    format: int64
                    minimum: 0
                    maximum: 2147483647
                    description: Finished objects to keep. Unset keeps them all.
                description: Each run creates this object.
              patch:
                type: object
                required:
                - target
                - merge
                properties:
                  target:
                    type: object
                    required:
                    - apiVersion
                    - kind
                    properties:
                      apiVersion:
                        type: string
                        maxLength: 320
                        description: Their API version, such as apps/v1.
                      kind:
                        type: string
                        maxLength: 63
                        description: Their kind, such as Deployment.
                      name:
                        type: string
                        minLength: 1
                        maxLength: 253
                        description: The name of one object.
                      selector:
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            additionalProperties:
                              type: string
                            maxProperties: 64
                            description: Labels that must all be present.
                          matchExpressions:
                            type: array
                            items:
                              type: object
                              required:
                              - key
                              - operator
                              properties:
                                key:
                                  type: string
                                  maxLength: 317
                                  description: The label's key.
                                operator:
                                  type: string
                                  enum:
                                  - DoesNotExist
                                  - Exists
                                  - In
                                  - NotIn
                                  description: How the label is compared.
                                values:
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 63
                                  maxItems: 64
                                  description: For In and NotIn.
                            maxItems: 64
                            description: Conditions that must all hold.
                        x-kubernetes-validations:
                        - rule: has(self.matchLabels) && size(self.matchLabels) > 0 || has(self.matchExpressions)
                            && size(self.matchExpressions) > 0
                          message: is empty, and would select every object; set matchLabels or matchExpressions
                        description: Selects up to 100 objects by label.
                    x-kubernetes-validations:
                    - rule: '(has(self.name) ? 1 : 0) + (has(self.selector) ? 1 : 0) == 1'
                      message: set exactly one of name, selector
                    description: What to patch, in the job's namespace.
                  merge:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A JSON merge patch, with variables. It replaces lists whole.
                  subresource:
                    type: string
                    enum:
                    - resize
                    - scale
                    - status
                    description: Patches this part of the object.
                  serviceAccountName:
                    type: string
                    maxLength: 253
                    description: 'The ServiceAccount whose rights make the patch. Default: recur-runner.'
                    x-kubernetes-validations:
                    - rule: self.matches("^[-.a-z0-9]+$")
                      messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits, hyphens
                        and dots"'
                description: Each run makes this change to existing objects.
              parameters:
                type: array
                items:
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      description: A run has customer-id as $(RECUR_PARAM_CUSTOMER_ID).
                      x-kubernetes-validations:
                      - rule: self.matches("^[A-Za-z][-A-Za-z0-9_]*$")
                        message: must be a letter, and then letters, digits, - and _
                    default:
                      type: string
                      maxLength: 4096
                      description: 'For scheduled runs, and requests that give no value. Unset: a value is required.'
                    values:
                      type: array
                      items:
                        type: string
                        maxLength: 4096
                      maxItems: 256
                      description: 'The only values allowed. Unset: any.'
                maxItems: 32
                description: Variables whose values a RunRequest may set.
              successfulJobsHistoryLimit:
                type: integer
                format: int64
                minimum: 0
                maximum: 2147483647
                description: 'Jobs to keep that succeeded. Default: 3.'
              failedJobsHistoryLimit:
                type: integer
                format: int64
                minimum: 0
                maximum: 2147483647
                description: 'Jobs to keep that failed. Default: 1.'
              keepOutput:
                type: boolean
                description: 'History keeps a failed pod''s log, and a response even if the request used a Secret.
                  Default: false.'
              retry:
                type: object
                properties:
                  maxAttempts:
                    type: integer
                    format: int64
                    minimum: 1
                    maximum: 2147483647
                    description: 'Attempts for one run, the first included. Default: 5.'
                  initialDelay:
                    type: string
                    maxLength: 64
                    description: 'The wait before the first retry; it doubles. Default: 30s.'
                    x-kubernetes-validations:
                    - rule: self.matches("^(0|([0-9.]+(ns|us|\u00b5s|ms|s|m|h|d))+)$")
                      messageExpression: '''"'' + self + "\" is not a duration; write a number and a unit, as in
                        90s or 1h30m"'
                  maxDelay:
                    type: string
                    maxLength: 64
                    description: 'The longest wait between attempts. Default: 15m.'
                    x-kubernetes-validations:
                    - rule: self.matches("^(0|([0-9.]+(ns|us|\u00b5s|ms|s|m|h|d))+)$")
                      messageExpression: '''"'' + self + "\" is not a duration; write a number and a unit, as in
                        90s or 1h30m"'
                  onStatus:
                    type: array
                    items:
                      type: integer
                      format: int64
                      minimum: 300
                      maximum: 599
                    maxItems: 300
                    description: HTTP statuses to retry besides 5xx, 408, 425 and 429.
                description: How transient failures are tried again.
              pauseAfterFailures:
                type: integer
                format: int64
                minimum: 0
                maximum: 2147483647
                description: 'This many transient failures in a row pause the job. 0: never. Default: 5.'
              resumeAfter:
                x-kubernetes-int-or-string: true
                maxLength: 64
                description: 'How long a pause lasts. Unset: 1m, doubling up to 15m. 0: until it is resumed.'
                x-kubernetes-validations:
                - rule: 'type(self) == int ? self == 0 : self.matches("^(0|([0-9.]+(ns|us|\u00b5s|ms|s|m|h|d))+)$")'
                  message: it is not a duration; write a number and a unit, as in 90s or 1h30m
              ttlSecondsAfterFinished:
                type: integer
                format: int64
                minimum: 0
                maximum: 2147483647
                description: A finished one-shot job is deleted after this many seconds.
              concurrencyPolicy:
                type: string
                enum:
                - Allow
                - Forbid
                - Queue
                - Replace
                description: 'While a run is under way, the next is skipped, waits, replaces it, or overlaps. Default:
                  Forbid.'
              concurrencyKey:
                type: string
                minLength: 1
                maxLength: 253
                description: Jobs of a namespace that share a key run one at a time, in order.
              queue:
                type: string
                maxLength: 253
                x-kubernetes-validations:
                - rule: self.matches("^[-.a-z0-9]+$")
                  messageExpression: '''"'' + self + "\" is not a name of lower-case letters, digits, hyphens and
                    dots"'
                description: A RunQueue of this namespace, whose limits the job's runs keep to.
              priority:
                type: integer
                format: int64
                minimum: -9007199254740992
                maximum: 9007199254740992
                description: 'Within a namespace, higher goes first when runs wait. Default: 0.'
            x-kubernetes-validations:
            - rule: '(has(self.schedule) ? 1 : 0) + (has(self.recurrence) ? 1 : 0) + (has(self.rrule) ? 1 : 0) +
                (has(self.runAt) ? 1 : 0) == 1'
              message: set exactly one of schedule, recurrence, rrule, runAt
            - rule: '(has(self.http) ? 1 : 0) + (has(self.jobTemplate) ? 1 : 0) + (has(self.resource) ? 1 : 0) +
                (has(self.patch) ? 1 : 0) == 1'
              message: set exactly one of http, jobTemplate, resource, patch
            - rule: '!has(self.rrule) || has(self.startAt)'
              message: rrule needs startAt, as its DTSTART
              fieldPath: .startAt
            - rule: '!has(self.recurrence) || has(self.startAt) || !has(self.recurrence.every) || self.recurrence.every
                == 1 || self.recurrence.interval in ["Minute", "Hourly", "MINUTE", "HOURLY"]'
              message: every above 1 needs startAt, to say where counting starts
              fieldPath: .startAt
            description: When to run, and what.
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
                - Active
                - Completed
                - Invalid
                - Paused
                - Suspended
                description: For display; scripts read the conditions.
              schedule:
                type: string
                description: The timing in short, for display.
              timeZone:
                type: string
                description: The zone in force, for display.
              lastResult:
                type: string
                description: The last attempt's outcome, for display.
              message:
                type: string
                description: What most needs attention, for display.
              nextRunTime:
                type: string
                description: When the next run or retry starts.
              lastScheduleTime:
                type: string
                description: The last occurrence started.
              lastSuccessfulTime:
                type: string
                description: When a run last succeeded.
              lastSuccessfulScheduleTime:
                type: string
                description: The latest occurrence that succeeded.
              runCount:
                type: integer
                format: int64
                description: Runs that succeeded.
              scheduledRunCount:
                type: integer
                format: int64
                description: Scheduled runs that started.
              seriesRunCount:
                type: integer
                format: int64
                description: 'Those since the timing last changed: what maxRuns counts.'
              consecutiveFailures:
                type: integer
                format: int64
                description: Transient failures since the last success or pause.
              failuresSinceSuccess:
                type: integer
                format: int64
                description: Attempts that failed since the last success, in any way.
              timingHash:
                type: string
                description: Changes with the job's timing.
              active:
                type: array
                items:
                  type: object
                  required:
                  - runId
                  - attempt
                  - trigger
                  - scheduledTime
                  - runningSince
                  properties:
                    runId:
                      type: string
                      description: The same for every attempt of a run.
                    attempt:
                      type: integer
                      format: int64
                      description: Counts from 1.
                    trigger:
                      type: string
                      enum:
                      - Backfill
                      - Manual
                      - Schedule
                      description: What started the run.
                    scheduledTime:
                      type: string
                      description: The occurrence.
                    runningSince:
                      type: string
                      description: When the attempt started.
                    request:
                      type: string
                      description: The request that asked for a manual run.
                    retriedBy:
                      type: string
                      description: The request that has the run tried again.
                    object:
                      type: object
                      required:
                      - apiVersion
                      - kind
                      - name
                      properties:
                        apiVersion:
                          type: string
                          description: The object's API version.
                        kind:
                          type: string
                          description: Its kind.
                        name:
                          type: string
                          description: Its name, in the job's namespace.
                      description: What the attempt created.
                description: Attempts under way.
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
                description: The last 10 records, newest first.
              runRequests:
                type: array
                items:
                  type: object
                  required:
                  - request
                  - total
                  - succeeded
                  - failed
                  - finished
                  properties:
                    request:
                      type: string
                      description: The value of the run-requested-at annotation.
                    total:
                      type: integer
                      format: int64
                      description: The runs that it asked for.
                    succeeded:
                      type: integer
                      format: int64
                      description: Those that succeeded.
                    failed:
                      type: integer
                      format: int64
                      description: Those that ended in any other way.
                    finished:
                      type: boolean
                      description: Whether nothing of it is left to run.
                    refusal:
                      type: string
                      description: Why the request was not carried out.
                description: The progress of recent requests by annotation, oldest first.
              lastHandledRunRequest:
                type: string
                description: The last run-requested-at annotation that was taken up.
              lastHandledResumeRequest:
                type: string
                description: The last resume-requested-at annotation that was taken up.
              servedBy:
                type: string
                description: 'The install that runs the job: the namespace and name of its Lease.'
              wantedBy:
                type: string
                description: Another install that selects the job. The serving one removes this.
              handover:
                type: string
                description: The job's state while it moves between installs. Not for reading.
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
                description: The job's state.
            description: What the operator last saw.
            default: {}
