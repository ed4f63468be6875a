# SkyRL's `harbor_trial_config`, for rollouts on DSec. SkyRL fills in the task and the model.
trials_dir: trials

environment:
  import_path: libdsec.integrations.harbor:DSecEnvironment
  override_cpus: 1
  override_memory_mb: 1024
  override_storage_mb: 1024
  kwargs:
    # SkyRL does not pass DSEC_URL or DSEC_TOKEN to Ray's workers. Without these two, each worker
    # looks in its own environment, and then for a server on its own machine.
    # url: https://dsec.example:7480
    # token_file: /shared/dsec.token
    run_args:
      job: skyrl

agent:
  name: terminus-2
  override_timeout_sec: 1200
  kwargs:
    max_turns: 32
    suppress_max_turns_warning: true
    # SkyRL trains on each turn's own tokens.
    collect_rollout_details: true
    enable_summarize: false
    # A recording would install asciinema in every sandbox.
    record_terminal_session: false
    model_info:
      max_input_tokens: 32768
      max_output_tokens: 4096
      input_cost_per_token: 0
      output_cost_per_token: 0
