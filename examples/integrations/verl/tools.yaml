tools:
  - class_name: libdsec.integrations.verl.DSecShellTool
    config:
      type: native
      timeout: 120
      max_output_bytes: 4096
