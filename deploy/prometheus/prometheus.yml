# Scrapes one lakepipe server and loads its alerts.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: lakepipe
    static_configs:
      - targets: ["127.0.0.1:8640"]
    # For a server with --token-file, give Prometheus a reader's token:
    # authorization:
    #   credentials_file: /etc/prometheus/lakepipe-token
