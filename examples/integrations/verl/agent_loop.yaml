- name: dsec
  _target_: libdsec.integrations.verl.DSecAgentLoop
  # For every row. A row's extra_info.dsec is merged over it.
  task:
    sandbox:
      container_image: debian
      workdir: /repo
      memory_limit_mb: 1024
      job: verl-example
    grade:
      timeout: 600
