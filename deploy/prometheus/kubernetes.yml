# For a Prometheus in the namespace of deploy/kubernetes.yaml, with the Secret `wakewatch` mounted
# at /run/secrets/wakewatch. Each name is a headless Service, so every pod is a target.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: wakewatch-worker
    dns_sd_configs:
      - {names: [wakewatch-worker], type: A, port: 9470}

  - job_name: wakewatch-deliver
    dns_sd_configs:
      - {names: [wakewatch-deliver], type: A, port: 9471}

  - job_name: wakewatch-board
    authorization:
      credentials_file: /run/secrets/wakewatch/WAKEWATCH_WEB__TOKEN
    dns_sd_configs:
      - {names: [wakewatch-board-pods], type: A, port: 8470}

  - job_name: wakewatch-ingest
    authorization:
      credentials_file: /run/secrets/wakewatch/WAKEWATCH_INGEST__TOKEN
    dns_sd_configs:
      - {names: [wakewatch-ingest-pods], type: A, port: 4318}
