# Harbor's oracle agent on DSec. From the repository's root:
#   harbor run --config examples/integrations/harbor/job.yaml
environment:
  import_path: libdsec.integrations.harbor:DSecEnvironment
  kwargs:
    run_args:
      job: harbor-example

agents:
  - name: oracle
datasets:
  - path: examples/integrations/harbor/tasks

# A trial that met a platform fault has no reward, so run it again.
retry:
  max_retries: 2
  include_exceptions:
    [PlatformFault, SandboxGone, Overloaded, AddTestsDirError, DownloadVerifierDirError]
