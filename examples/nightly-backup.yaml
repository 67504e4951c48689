# Starts a Job every night, also on the night when 02:30 does not exist.
apiVersion: recur.dev/v1
kind: RecurringJob
metadata:
  name: nightly-backup
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Berlin
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: dump
              image: docker.io/library/postgres:17
              args: [pg_dump, --format=custom, "--file=/backups/$(RECUR_SCHEDULED_DATE).dump"]
              envFrom:
                - secretRef: {name: postgres-login}
              volumeMounts:
                - {name: backups, mountPath: /backups}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: backups}
