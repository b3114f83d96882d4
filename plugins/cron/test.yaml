apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: every five minutes is allowed
    object: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "*/5 * * * *"}}
    expect: pass

  - name: a step of seven leaves four minutes at the end of the hour
    object: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "*/7 * * * *"}}
    expect: fail
    message: at most every 5m, but this one can run again after 240s
    action: deny
    fields: [spec.schedule]

  - name: a duration is read too
    object: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@every 1m30s"}}
    expect: fail
    message: again after 90s

  - name: the 13th or a Friday can be two days running
    set: {cron-interval.shortest: 48h}
    object: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "0 0 13 * fri"}}
    expect: fail
    message: again after 86400s

  - name: the 30th of February gets only a warning
    object: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "* * 30 2 *"}}
    expect: fail
    message: the schedule never fires
    action: warn

  - name: a broken schedule is an error
    object: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "0 24 * * *"}}
    expect: error
    message: the hour "24" is not from 0 to 23
