# For docker-compose.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# Until an Alertmanager is named, alerts show at /alerts and reach nobody.
#alerting:
#  alertmanagers:
#    - static_configs:
#        - targets: ["alertmanager.example.com:9093"]

scrape_configs:
  # `wakewatch up` is one process, so the worker's port has every part's metrics.
  # Scraping another of its ports as well would count everything twice.
  - job_name: wakewatch
    static_configs:
      - targets: ["wakewatch:9470"]
