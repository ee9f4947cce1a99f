# Scrapes perfd-proxy.service. List one target for each machine.
scrape_configs:
  - job_name: perfd
    scrape_interval: 15s
    static_configs:
      - targets:
          - 127.0.0.1:9799
