# verl's settings for rollouts in DSec. Give the model and the engine on the command line.
hydra:
  searchpath:
    - pkg://verl.trainer.config

defaults:
  - ppo_trainer
  - _self_

algorithm:
  adv_estimator: grpo

data:
  train_files: tasks.jsonl
  val_files: tasks.jsonl
  train_batch_size: 1
  max_prompt_length: 2048
  max_response_length: 8192

actor_rollout_ref:
  actor:
    ppo_mini_batch_size: 1
  rollout:
    n: 4
    agent:
      default_agent_loop: dsec
      agent_loop_config_path: agent_loop.yaml
    multi_turn:
      enable: true
      format: hermes
      tool_config_path: tools.yaml
      max_assistant_turns: 20
      max_parallel_calls: 4
      # verl's default, 256 characters, would cut most output.
      max_tool_response_length: 5000
