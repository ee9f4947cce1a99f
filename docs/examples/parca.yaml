# For Parca's configuration. This has not been run. List one target for each machine.
scrape_configs:
  - job_name: perfd
    scrape_interval: 10s
    authorization:
      credentials_file: /etc/parca/perfd.token
    static_configs:
      - targets:
          - 127.0.0.1:9799
    # perfd has only the CPU profile.
    profiling_config:
      pprof_config:
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
