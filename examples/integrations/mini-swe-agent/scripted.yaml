# Fixes the repository of ../swe-bench with a model whose replies are written out here.
run:
  task: median() is wrong for an even count of numbers.
agent:
  agent_class: default
  cost_limit: 0
  system_template: You work in a shell.
  instance_template: "{{ task }}"
environment:
  environment_class: docker
  image: median-task
  cwd: /testbed
model:
  model_class: deterministic
  model_name: scripted
  outputs:
    - role: assistant
      content: See what fails.
      extra:
        actions:
          - command: python3 -B -m unittest
    - role: assistant
      content: Average the two middle numbers, and try again.
      extra:
        actions:
          - command: sed -i 's|ordered\[middle]|(& + ordered[~middle]) / 2|' median.py
          - command: python3 -B -m unittest
    - role: assistant
      content: Hand in the patch.
      extra:
        actions:
          - command: echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff
