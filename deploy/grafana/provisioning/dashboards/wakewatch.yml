apiVersion: 1
providers:
  - name: wakewatch
    folder: wakewatch
    type: file
    allowUiUpdates: false # they are generated: see tools/dashboards
    options:
      path: /etc/grafana/dashboards
