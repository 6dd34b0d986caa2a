# The default image holds none of your code, so each run clones it. Set FLOWS_REPOSITORY to this repository's https://
# address before `prefect deploy`: tasks can connect out only on port 443, which rules out SSH.

build:
  # Fails now, rather than in each run, if the variable is not set or nothing has been pushed.
  - prefect.deployments.steps.run_shell_script:
      script: sh -c 'git ls-remote --exit-code "${FLOWS_REPOSITORY:?set it to the https address of this repository}" HEAD'
      stream_output: false

pull:
  - prefect.deployments.steps.git_clone:
      repository: "{{ $FLOWS_REPOSITORY }}"

deployments:
  - name: hello
    entrypoint: flows/hello.py:hello
    work_pool:
      name: standard
