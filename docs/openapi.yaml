openapi: 3.1.0
info:
  title: DSec native API
  version: "1"
  description: |
    Sandboxes, their processes and files, and images. docs/api.md has the conventions, the limits
    and the stream protocols.

    A request with an unknown field or query parameter is refused. Replies may gain fields.
    A dropped connection never cancels a call, except a build.
servers:
  - url: http://127.0.0.1:7480
security:
  - token: []

paths:
  /v1/health:
    get:
      operationId: health
      summary: Check that the server accepts calls
      security: []
      responses:
        "200":
          description: It does.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/ready:
    get:
      operationId: ready
      summary: Check that a create could be admitted
      security: []
      responses:
        "200":
          description: One could. Otherwise the error is overloaded, and says why.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/metrics:
    get:
      operationId: metrics
      summary: Get this server's own metrics, for Prometheus
      responses:
        "200":
          description: The text format. docs/operations.md lists them.
          content: {"text/plain; version=0.0.4; charset=utf-8": {}}
        default: {$ref: "#/components/responses/Error"}

  /v1/stats:
    get:
      operationId: stats
      summary: Get what the nodes have done and hold, with the last hour's samples
      parameters:
        - {name: since, in: query, description: Unix seconds. Leaves out earlier samples., schema: {type: integer, default: 0}}
      responses:
        "200":
          description: The sums over all nodes and projects.
          content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/summaries:
    get:
      operationId: listSummaries
      summary: Look through the sandboxes that are there, and those that ended lately
      parameters:
        - {name: job, in: query, schema: {type: string}}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/SandboxState"}}
        - name: flag
          in: query
          description: Only those with such an event.
          schema: {enum: [any, grade_flag, lookup_denied, connection_denied, package_denied, wrecked]}
        - name: search
          in: query
          description: The start of an id, or part of a job, an image, a workspace or a label's NAME=VALUE.
          schema: {type: string}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: after, in: query, description: The last page's next., schema: {type: string}}
      responses:
        "200":
          description: A page, newest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/SummaryPage"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs:
    get:
      operationId: listJobs
      summary: Count those sandboxes by job
      responses:
        "200":
          description: The 1,000 jobs that made a sandbox last, in that order.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobList"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/dashboard:
    get:
      operationId: findDashboard
      summary: Get the dashboard's addresses, as its own host reaches them
      responses:
        "200":
          description: There are none if it is switched off.
          content: {application/json: {schema: {$ref: "#/components/schemas/DashboardUrls"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/openapi.yaml:
    get:
      operationId: openapi
      summary: Get this file
      security: []
      responses:
        "200":
          description: The description of this server's API.
          content: {application/yaml: {}}
        default: {$ref: "#/components/responses/Error"}

  /v1/status:
    get:
      operationId: status
      summary: Get the version and the load, of a cluster's nodes together
      responses:
        "200":
          description: The status.
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeStatus"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes:
    post:
      operationId: createSandboxes
      summary: Create `count` sandboxes, or none
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CreateRequest"}}}
      responses:
        "201": {$ref: "#/components/responses/Sandboxes"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listSandboxes
      summary: List the sandboxes that match every filter
      description: With no `limit` all come at once, oldest first. Pages are in no order of age.
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000}}
        - {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
        - {name: usage, in: query, schema: {type: boolean, default: false}}
        - {name: job, in: query, schema: {type: string}}
        - name: state
          in: query
          description: Without it, all but the removed.
          schema: {$ref: "#/components/schemas/SandboxState"}
        - name: label
          in: query
          description: NAME=VALUE, once for each name.
          schema: {type: array, items: {type: string}}
      responses:
        "200":
          description: The sandboxes.
          content: {application/json: {schema: {$ref: "#/components/schemas/SandboxPage"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/creates/{request_id}:
    delete:
      operationId: cancelCreate
      summary: End a create or a fork and what it made, even if it has yet to arrive
      parameters:
        - {name: request_id, in: path, required: true, schema: {type: string}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    get:
      operationId: getSandbox
      summary: Describe a sandbox, running or ended
      responses:
        "200":
          description: The sandbox.
          content: {application/json: {schema: {$ref: "#/components/schemas/SandboxInfo"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: stopSandbox
      summary: Stop and remove a sandbox
      description: Returns once nothing of it is left. Succeeds if it has ended.
      parameters:
        - {name: keep_for, in: query, description: Seconds to keep its disk., schema: {type: number}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/pack:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: packSandbox
      summary: Make an image of the disk as it is at one instant
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PackRequest"}}}
      responses:
        "201":
          description: The image. The sandbox runs on.
          content: {application/json: {schema: {$ref: "#/components/schemas/ImageInfo"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/fork:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: forkSandbox
      summary: Create `count` sandboxes with copies of this one's disk, or none
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ForkRequest"}}}
      responses:
        "201": {$ref: "#/components/responses/Sandboxes"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/network:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    put:
      operationId: setNetwork
      summary: Replace the network rules, and cut the connections that they do not allow
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NetworkRules"}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job}:
    parameters:
      - $ref: "#/components/parameters/Job"
    get:
      operationId: getJob
      summary: Count its sandboxes, workers and results
      responses:
        "200":
          description: The job.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobInfo"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job}/pause:
    parameters:
      - $ref: "#/components/parameters/Job"
    post:
      operationId: pauseJob
      summary: Pause all of its sandboxes
      responses:
        "200":
          description: All have followed.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobActionResult"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job}/resume:
    parameters:
      - $ref: "#/components/parameters/Job"
    post:
      operationId: resumeJob
      summary: Resume all of its sandboxes
      responses:
        "200":
          description: All have followed.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobActionResult"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job}/stop:
    parameters:
      - $ref: "#/components/parameters/Job"
    post:
      operationId: stopJob
      summary: Remove all of its sandboxes
      responses:
        "200":
          description: All have followed.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobActionResult"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job}/lease:
    parameters:
      - $ref: "#/components/parameters/Job"
    put:
      operationId: takeLease
      summary: Hold the job, and end any other holder's lease
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/LeaseRequest"}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: releaseLease
      summary: Let the job run on with no lease
      parameters:
        - {name: holder, in: query, required: true, schema: {type: string}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job}/lease/renew:
    parameters:
      - $ref: "#/components/parameters/Job"
    post:
      operationId: renewLease
      summary: Start the lease's ttl again
      description: 403 if another holder has the job, and 404 if it has no lease.
      parameters:
        - {name: holder, in: query, required: true, schema: {type: string}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job}/workers:
    parameters:
      - $ref: "#/components/parameters/Job"
    post:
      operationId: startWorker
      summary: Run a rollout worker's program in one of the job's sandboxes
      description: It gets DSEC_URL, DSEC_TOKEN, DSEC_JOB and DSEC_WORKER. A repeat starts nothing.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/WorkerRequest"}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job}/results:
    parameters:
      - $ref: "#/components/parameters/Job"
    get:
      operationId: listResults
      summary: Get the first results that are not acknowledged
      parameters:
        - {name: after, in: query, schema: {type: integer, default: 0}}
      responses:
        "200":
          description: Oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/RolloutResults"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: acknowledgeResults
      summary: Let go of the results up to a cursor
      parameters:
        - {name: through, in: query, required: true, schema: {type: integer}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/trajectory:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    get:
      operationId: getTrajectory
      summary: Get a page of its steps, even after it has ended
      parameters:
        - {name: after, in: query, schema: {type: integer, default: 0}}
        - {name: omit_content, in: query, schema: {type: boolean, default: false}}
      responses:
        "200":
          description: The steps numbered above `after`.
          content: {application/json: {schema: {$ref: "#/components/schemas/TrajectoryPage"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/annotations:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    get:
      operationId: getAnnotations
      summary: Get its annotations, even after it has ended
      responses:
        "200":
          description: The annotations.
          content: {application/json: {schema: {$ref: "#/components/schemas/Annotations"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/annotations/{name}:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - {name: name, in: path, required: true, schema: {type: string}}
    put:
      operationId: annotate
      summary: Keep a JSON value outside the sandbox
      requestBody:
        required: true
        content: {application/json: {schema: {description: Any JSON value.}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/extend:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: extendSandbox
      summary: Put off its lifetime and its idle time
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ExtendRequest"}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job}/endpoints/{name}:
    parameters:
      - $ref: "#/components/parameters/Job"
      - {name: name, in: path, required: true, schema: {type: string}}
    put:
      operationId: setEndpoint
      summary: Repoint one of the operator's named endpoints, for this job's sandboxes
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/EndpointRequest"}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/lifetime:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    put:
      operationId: setLifetime
      summary: Say how much longer it may run, whether that is more or less than before
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/LifetimeRequest"}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/main:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: startMain
      summary: Start the main command of a sandbox with `spec.main`. Succeeds if it is running
      responses:
        "200":
          description: The sandbox.
          content: {application/json: {schema: {$ref: "#/components/schemas/SandboxInfo"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: awaitMain
      summary: Wait for the main command to start or exit
      description: Answers for an ended sandbox too, leaves a paused one paused, and measures no usage.
      parameters:
        - name: phase
          in: query
          description: |
            Twice `main.run`, less one while it runs. The reply waits until the phase is another or
            the sandbox has gone, for up to 20 seconds.
          schema: {type: integer, minimum: 0}
      responses:
        "200":
          description: The sandbox.
          content: {application/json: {schema: {$ref: "#/components/schemas/SandboxInfo"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/pause:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: pauseSandbox
      summary: Freeze it and reclaim its memory
      description: A later call that needs its processes or its disk resumes it.
      responses:
        "200":
          description: It is paused, and what could be reclaimed has been.
          content: {application/json: {schema: {$ref: "#/components/schemas/PauseResult"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/resume:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: resumeSandbox
      summary: Let it run. Succeeds if it is running
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/baseline:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: setBaseline
      summary: Mark the end of set-up
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/BaselineRequest"}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/changes:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: listChanges
      summary: Compare the disk with the baseline
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ChangesRequest"}}}
      responses:
        "200":
          description: The changes, sorted by path.
          content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/grade:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: grade
      summary: Run a verifier in a new sandbox, on the changes that are let in
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/GradeRequest"}}}
      responses:
        "200":
          description: How the verifier ended. A failed verifier is a result, not an error.
          content: {application/json: {schema: {$ref: "#/components/schemas/GradeResult"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/events:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    get:
      operationId: listEvents
      summary: What the sandbox tried, and the limits that it met
      description: Answers for an ended sandbox too.
      parameters:
        - {name: after, in: query, description: Only events with a higher number., schema: {type: integer}}
      responses:
        "200":
          description: The events.
          content: {application/json: {schema: {$ref: "#/components/schemas/EventLog"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/exec:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: exec
      summary: Run a program, or a script in a lasting shell, and wait for it
      requestBody: {$ref: "#/components/requestBodies/Command"}
      responses:
        "200": {$ref: "#/components/responses/CommandResult"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/processes:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: spawn
      summary: Start a program or a terminal in the background
      description: Takes `argv`, not `script`.
      requestBody: {$ref: "#/components/requestBodies/Command"}
      responses:
        "201":
          description: The process.
          content: {application/json: {schema: {$ref: "#/components/schemas/ProcessInfo"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listProcesses
      summary: List the spawned processes, running and ended
      responses:
        "200":
          description: The processes.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/ProcessInfo"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/processes/{process}:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Process"
    get:
      operationId: getProcess
      summary: Describe one process
      responses:
        "200":
          description: The process.
          content: {application/json: {schema: {$ref: "#/components/schemas/ProcessInfo"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: killProcess
      summary: Kill a process and its whole tree
      description: Also cancels the exec that has this `id`, even if it has yet to arrive.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/processes/{process}/result:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Process"
    get:
      operationId: waitForProcess
      summary: Wait for a process to end
      description: Hanging up ends the wait, and leaves the process running.
      responses:
        "200": {$ref: "#/components/responses/CommandResult"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/processes/{process}/stdin:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Process"
    post:
      operationId: feedProcess
      summary: Write to a process's input
      parameters:
        - name: close
          in: query
          description: Close the input after the body.
          schema: {type: boolean, default: false}
      requestBody:
        content: {application/octet-stream: {}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/processes/{process}/signal:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Process"
    post:
      operationId: signalProcess
      summary: Signal a process's group
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SignalRequest"}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/processes/{process}/resize:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Process"
    post:
      operationId: resizeTerminal
      summary: Resize a terminal
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TerminalSize"}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/processes/{process}/stream:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Process"
    get:
      operationId: streamProcess
      summary: Follow a process's output and feed its input, over a WebSocket
      description: |
        From the server, a binary message is 1 byte of channel (1 stdout, 2 stderr), 8 bytes of
        big-endian offset, and the data. The last message is text, a `StreamEnd`.
        From the client, a binary message is input and a text message is a `StreamControl`.
      parameters:
        - name: stdout_offset
          in: query
          description: The count of bytes already seen.
          schema: {type: integer, minimum: 0, default: 0}
        - {name: stderr_offset, in: query, schema: {type: integer, minimum: 0, default: 0}}
      responses:
        "101": {description: The WebSocket is open.}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/files:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Path"
      - $ref: "#/components/parameters/User"
    get:
      operationId: readFile
      summary: Read a file
      responses:
        "200":
          description: |
            Its bytes, chunked. After a failure the last chunk is missing or, if the request had
            `TE: trailers`, is followed by the trailer `DSec-Error`, which holds the error's JSON.
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: writeFile
      summary: Replace a file, whole or not at all, and make its parents
      parameters:
        - name: mode
          in: query
          description: Permission bits, in octal.
          schema: {type: string, pattern: "^[0-7]+$", default: "644"}
      requestBody:
        content: {application/octet-stream: {}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeFile
      summary: Remove a file or a directory
      parameters:
        - {name: recursive, in: query, schema: {type: boolean, default: false}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/files/stat:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Path"
      - $ref: "#/components/parameters/User"
    get:
      operationId: statFile
      summary: Describe a file
      responses:
        "200":
          description: The file.
          content: {application/json: {schema: {$ref: "#/components/schemas/FileInfo"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/files/list:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Path"
      - $ref: "#/components/parameters/User"
    get:
      operationId: listDirectory
      summary: List a directory
      responses:
        "200":
          description: Its entries.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/FileInfo"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/files/move:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Path"
      - $ref: "#/components/parameters/User"
    post:
      operationId: moveFile
      summary: Move a file or a directory
      parameters:
        - {name: destination, in: query, required: true, schema: {type: string}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/archive:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Path"
      - $ref: "#/components/parameters/User"
    get:
      operationId: download
      summary: Get a file or a tree as a tar
      parameters:
        - name: name
          in: query
          description: For the first entry. With it, a symbolic link at the path is given as it is.
          schema: {type: string}
      responses:
        "200":
          description: |
            A tar whose first entry, ".", is the path itself. It is chunked, and a failure shows
            as it does in `readFile`.
          content: {application/x-tar: {}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: upload
      summary: Merge a tar into a directory, and make that if it is missing
      description: A bad tar changes nothing.
      requestBody:
        required: true
        content: {application/x-tar: {}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/ports/{port}:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Port"
    get:
      operationId: getPortPath
      summary: Get the signed path under which this server proxies HTTP to a port
      responses:
        "200":
          description: The path, which ends with a slash.
          content:
            application/json:
              schema: {type: object, properties: {path: {type: string}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/ports/{port}/tcp:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Port"
    get:
      operationId: connectToPort
      summary: Open TCP to a port, over a WebSocket
      description: A binary message is bytes. An empty one says that its direction has ended.
      responses:
        "101": {description: The WebSocket is open.}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/screen:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    get:
      operationId: takeScreenshot
      summary: Take a picture of a full VM's screen
      parameters:
        - name: unrecorded
          in: query
          description: Leave it out of the trajectory.
          schema: {type: boolean, default: false}
      responses:
        "200": {description: The screen., content: {image/png: {}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/input:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    post:
      operationId: sendInput
      summary: Use a full VM's keyboard, mouse or serial console
      description: The actions follow each other, with no other input between them.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/InputRequest"}
      responses:
        "204": {description: The machine's devices have it all.}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/console:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    get:
      operationId: readConsole
      summary: Read a full VM's serial console
      parameters:
        - name: after
          in: query
          description: The `end` of the last reply.
          schema: {type: integer, default: 0}
        - name: wait
          in: query
          description: Seconds to wait if there is nothing yet.
          schema: {type: number, default: 0, maximum: 60}
      responses:
        "200":
          description: What is kept of the output past that offset.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ConsoleOutput"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/vnc:
    parameters:
      - $ref: "#/components/parameters/Sandbox"
    get:
      operationId: connectToVnc
      summary: Open VNC to a full VM, over a WebSocket
      description: Its messages are as those to a port.
      responses:
        "101": {description: The WebSocket is open.}
        default: {$ref: "#/components/responses/Error"}

  /v1/proxy/{id}/{port}/{signature}/{rest}:
    description: |
      HTTP to a port, with any method, and upgrades. The signature stands in for the token.
    parameters:
      - $ref: "#/components/parameters/Sandbox"
      - $ref: "#/components/parameters/Port"
      - {name: signature, in: path, required: true, schema: {type: string}}
      - name: rest
        in: path
        required: true
        description: The path and query that the port gets, as they are. May be empty.
        schema: {type: string}
    get: &proxied
      summary: Send a request to a port
      security: []
      responses:
        default: {description: "The port's own answer, or an error if it gave none."}
    head: *proxied
    post: *proxied
    put: *proxied
    patch: *proxied
    delete: *proxied
    options: *proxied

  /v1/fncalls:
    post:
      operationId: runFnCall
      summary: Compile and run a program in a sandbox of its own
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/FnCallRequest"}}}
      responses:
        "200":
          description: How it ended. A failed compile or run is a result, not an error.
          content: {application/json: {schema: {$ref: "#/components/schemas/FnCallResult"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/fncalls/{request_id}:
    delete:
      operationId: cancelFnCall
      summary: End a call or a judging, even if it has yet to arrive
      parameters:
        - {name: request_id, in: path, required: true, schema: {type: string}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/cases:
    post:
      operationId: storeCases
      summary: Store a list of cases under the SHA-256 of this body
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CaseList"}}}
      responses:
        "201":
          description: Their digest.
          content: {application/json: {schema: {$ref: "#/components/schemas/StoredCases"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/judge:
    post:
      operationId: judge
      summary: Run a program against stored cases
      description: A 404 that names a digest asks for those cases to be stored again.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/JudgeRequest"}}}
      responses:
        "200":
          description: The verdicts.
          content: {application/json: {schema: {$ref: "#/components/schemas/JudgeResult"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/run-code-path:
    get:
      operationId: getRunCodePath
      summary: The secret path of SandboxFusion's /run_code, which docs/fncall.md describes
      responses:
        "200":
          description: The path.
          content: {application/json: {schema: {type: object, properties: {path: {type: string}}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/docker-proofs/{key}:
    parameters:
      - name: key
        in: path
        required: true
        description: The SHA-256 of a P-256 public key's point, in hex.
        schema: {type: string}
    get:
      operationId: getDockerProof
      summary: What makes Docker's API take the holder of that key for the caller
      description: A certificate of the key carries it as its one name, the URI `dsec:PROOF`.
      responses:
        "200":
          description: The proof.
          content: {application/json: {schema: {type: object, properties: {proof: {type: string}}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/loads:
    post:
      operationId: loadImages
      summary: Import every image in the output of `docker save`, under the names that it gives
      description: One with no name gets one that begins with `untagged/`. The limit is 256 GiB.
      requestBody:
        required: true
        content: {application/x-tar: {}}
      responses:
        "201":
          description: An item for each name.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/ImageInfo"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/images:
    get:
      operationId: listImages
      summary: List the images
      responses:
        "200":
          description: The images.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/ImageInfo"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: importImage
      summary: Import an image from a registry or the server's file system
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ImportRequest"}}}
      responses:
        "200":
          description: One object a line. Any number have `progress`; the last has `image` or `error`.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/ImportLine"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/images/{name}:
    parameters:
      - $ref: "#/components/parameters/Image"
    get:
      operationId: getImage
      summary: Describe an image
      responses:
        "200":
          description: The image.
          content: {application/json: {schema: {$ref: "#/components/schemas/ImageInfo"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeImage
      summary: Remove an image; sandboxes that use it run on
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/tags:
    post:
      operationId: tagImage
      summary: Give an image another name
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TagRequest"}}}
      responses:
        "201":
          description: The image, under its new name.
          content: {application/json: {schema: {$ref: "#/components/schemas/ImageInfo"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/exports/{name}:
    parameters:
      - $ref: "#/components/parameters/Image"
    get:
      operationId: exportImage
      summary: Get an image as an OCI archive that `docker load` reads
      responses:
        "200":
          description: A tar. It is chunked, and a failure shows as it does in `readFile`.
          content: {application/x-tar: {}}
        default: {$ref: "#/components/responses/Error"}

  /v1/audits:
    post:
      operationId: auditImage
      summary: Find what an image may give away
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/AuditRequest"}}}
      responses:
        "200":
          description: The findings.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Leak"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/scrubs:
    post:
      operationId: scrubImage
      summary: Make an image whose audit finds nothing
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ScrubRequest"}}}
      responses:
        "201":
          description: The image, and what was removed.
          content: {application/json: {schema: {$ref: "#/components/schemas/ScrubResult"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/gc:
    post:
      operationId: collectGarbage
      summary: Remove from the store what no name, sandbox or import uses, on any node
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/GcRequest"}}}
      responses:
        "200":
          description: What was removed, or would be.
          content: {application/json: {schema: {$ref: "#/components/schemas/GcReport"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/imports:
    post:
      operationId: startBatch
      summary: Start to import many images
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ImportBatchRequest"}}}
      responses:
        "202":
          description: The batch, which runs on whatever becomes of the client.
          content: {application/json: {schema: {$ref: "#/components/schemas/ImportBatch"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listBatches
      summary: List the batches, oldest first and without their reports
      responses:
        "200":
          description: The batches.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/ImportBatch"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/imports/{batch}:
    parameters:
      - {name: batch, in: path, required: true, schema: {type: string}}
    get:
      operationId: followBatch
      summary: Get a batch's next reports, waiting a few seconds for one if there is none yet
      parameters:
        - name: after
          in: query
          description: The count of reports already seen.
          schema: {type: integer, minimum: 0, default: 0}
      responses:
        "200":
          description: The batch.
          content: {application/json: {schema: {$ref: "#/components/schemas/ImportBatch"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: cancelBatch
      summary: Make a batch's unfinished imports fail as cancelled
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/builds:
    post:
      operationId: buildImage
      summary: Build a Dockerfile
      description: Hanging up ends the build. An error before the first line is a plain HTTP error.
      requestBody:
        required: true
        description: A `BuildRequest` as one line of JSON, a line feed, and the context as a tar.
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: One object a line. Any number have `progress`; the last has `image` or `error`.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/BuildLine"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/identity:
    get:
      operationId: describeCaller
      summary: Show the token's principal, project and rights
      responses:
        "200":
          description: The caller.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Identity"}
        default: {$ref: "#/components/responses/Error"}

  /v1/projects:
    get:
      operationId: listProjects
      summary: List the caller's project and those within it
      responses:
        "200":
          description: By name.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/ProjectInfo"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/projects/{project}:
    parameters:
      - {name: project, in: path, required: true, description: Write a slash as %2F., schema: {type: string}}
    put:
      operationId: setProject
      summary: Make a project, or change it
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ProjectRequest"}
      responses:
        "200":
          description: The project.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ProjectInfo"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeProject
      summary: Remove an empty project, with its principals
      responses:
        "204": {description: It is gone.}
        default: {$ref: "#/components/responses/Error"}

  /v1/principals:
    get:
      operationId: listPrincipals
      summary: List principals
      responses:
        "200":
          description: By name.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/PrincipalInfo"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/principals/{principal}:
    parameters:
      - {name: principal, in: path, required: true, description: "PROJECT:NAME", schema: {type: string}}
    put:
      operationId: setPrincipal
      summary: Make a principal, or change its rights
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PrincipalRequest"}
      responses:
        "200":
          description: The principal.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/PrincipalInfo"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removePrincipal
      summary: Remove a principal, with its tokens
      responses:
        "204": {description: It is gone.}
        default: {$ref: "#/components/responses/Error"}

  /v1/tokens:
    get:
      operationId: listTokens
      summary: List tokens
      responses:
        "200":
          description: Oldest first, and without their secrets.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/TokenInfo"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: issueToken
      summary: Issue a token
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TokenRequest"}
      responses:
        "201":
          description: With its secret.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TokenInfo"}
        default: {$ref: "#/components/responses/Error"}

  /v1/tokens/{token}:
    parameters:
      - {name: token, in: path, required: true, description: Its id., schema: {type: string}}
    delete:
      operationId: revokeToken
      summary: Revoke a token, and those that it issued
      responses:
        "204": {description: It is void.}
        default: {$ref: "#/components/responses/Error"}

  /v1/nodes:
    get:
      operationId: listNodes
      summary: List a cluster's nodes, or the one machine
      responses:
        "200":
          description: The nodes.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/NodeInfo"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/nodes/{node}:
    parameters:
      - $ref: "#/components/parameters/Node"
    delete:
      operationId: removeNode
      summary: Declare a stopped node lost, with its sandboxes
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/nodes/{node}/cordon:
    parameters:
      - $ref: "#/components/parameters/Node"
    put:
      operationId: cordonNode
      summary: Give a node no new work
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: uncordonNode
      summary: Give it work again
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/nodes/{node}/evict:
    parameters:
      - $ref: "#/components/parameters/Node"
    post:
      operationId: evictNode
      summary: End a node's sandboxes, as evicted
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/audit-log:
    get:
      operationId: readAuditLog
      summary: Read the changes to projects, principals and tokens
      parameters:
        - {name: after, in: query, schema: {type: integer, default: 0}}
      responses:
        "200":
          description: A page, which may be empty though there is more.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/AuditPage"}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    Node: {name: node, in: path, required: true, description: Its id or its name., schema: {type: string}}
    Sandbox: {name: id, in: path, required: true, schema: {type: string}}
    Job: {name: job, in: path, required: true, schema: {type: string}}
    Process:
      name: process
      in: path
      required: true
      description: A process's id. The entrypoint's is "main".
      schema: {type: string}
    Image:
      name: name
      in: path
      required: true
      description: A name, with its slashes percent-encoded, or a digest. No tag means ":latest".
      schema: {type: string}
    Port:
      name: port
      in: path
      required: true
      description: A TCP port on the sandbox's loopback.
      schema: {type: integer, minimum: 1, maximum: 65535}
    Path:
      name: path
      in: query
      required: true
      description: A relative path starts at the sandbox's workdir.
      schema: {type: string}
    User:
      name: user
      in: query
      description: Who acts. Without it, root's rights apply and new files are the sandbox user's.
      schema: {type: string}

  requestBodies:
    Command:
      required: true
      content: {application/json: {schema: {$ref: "#/components/schemas/CommandSpec"}}}

  responses:
    Done: {description: Done.}
    Error:
      description: |
        400, 405, 413 and 431 invalid_request; 401 unauthenticated; 403 permission_denied;
        404 not_found; 409 quota_exceeded; 410 sandbox_gone; 500 and 502 platform_fault;
        503 overloaded. When an API server loses a node, the status is 502 and `outage` stands beside
        `error`, with `was_sent`: whether the call may have taken effect.
      content:
        application/json:
          schema:
            type: object
            properties:
              error: {$ref: "#/components/schemas/Error"}
    Sandboxes:
      description: The sandboxes.
      content:
        application/json:
          schema:
            type: object
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/SandboxInfo"}}
    CommandResult:
      description: How the command ended. A failed command is a result, not an error.
      content: {application/json: {schema: {$ref: "#/components/schemas/CommandResult"}}}

  schemas:
    Strings: {type: array, items: {type: string}}
    StringMap: {type: object, additionalProperties: {type: string}}
    Base64:
      type: string
      contentEncoding: base64
      description: Takes the place of the field without "_base64" when the data is not UTF-8.
    SandboxState:
      description: A stopped sandbox has no processes and still has its disk.
      enum: [created, running, paused, stopped, removed]
    EndReason:
      enum: [stopped, idle, lifetime, lease_expired, wrecked, evicted, node_lost, kernel_panic, null]

    Error:
      type: object
      properties:
        code:
          enum:
            - platform_fault
            - invalid_request
            - not_found
            - unauthenticated
            - permission_denied
            - quota_exceeded
            - overloaded
            - sandbox_gone
        message: {type: string}
        cause: {enum: [platform, sandbox, caller], description: Who is to blame.}
        retryable: {type: boolean, description: This same call is safe to repeat.}
        reason: {$ref: "#/components/schemas/EndReason", description: Set with sandbox_gone.}

    Rights:
      type: array
      items: {enum: [run, images, network, manage]}

    Quota:
      type: object
      description: For a project and all within it together.
      properties:
        sandboxes: {type: [integer, "null"]}
        cpu_cores: {type: [number, "null"]}
        memory_mb: {type: [integer, "null"]}
        creates_per_second: {type: [number, "null"]}

    ProjectUsage:
      type: object
      properties:
        sandboxes: {type: integer}
        cpu_cores: {type: number}
        memory_mb: {type: integer}

    ProjectInfo:
      type: object
      properties:
        name: {type: string}
        rights: {$ref: "#/components/schemas/Rights"}
        quota: {$ref: "#/components/schemas/Quota"}
        usage: {$ref: "#/components/schemas/ProjectUsage"}
        pools: {$ref: "#/components/schemas/Strings", description: "Of nodes. Empty: those of the project around it."}

    ProjectRequest:
      type: object
      description: What is null stays as it is. A new project gets the caller's rights.
      properties:
        rights: {oneOf: [{$ref: "#/components/schemas/Rights"}, {type: "null"}]}
        quota: {oneOf: [{$ref: "#/components/schemas/Quota"}, {type: "null"}]}
        pools: {type: [array, "null"], items: {type: string}, description: The operator's to set.}

    PrincipalInfo:
      type: object
      properties:
        name: {type: string}
        rights: {$ref: "#/components/schemas/Rights"}

    PrincipalRequest:
      type: object
      description: With null the rights stay as they are, and a new principal gets `run`.
      properties:
        rights: {oneOf: [{$ref: "#/components/schemas/Rights"}, {type: "null"}]}

    TokenInfo:
      type: object
      properties:
        id: {type: string}
        principal: {type: string}
        issued_by: {type: [string, "null"], description: Null for the admin token.}
        created_at: {type: number}
        expires_at: {type: [number, "null"]}
        secret: {type: [string, "null"]}

    TokenRequest:
      type: object
      properties:
        principal: {type: string}
        ttl: {type: [number, "null"], default: 2592000, description: It ends with the caller's at the latest.}

    Identity:
      type: object
      properties:
        principal: {type: string}
        project: {type: string}
        rights: {$ref: "#/components/schemas/Rights"}
        token: {type: [string, "null"]}
        expires_at: {type: [number, "null"]}

    AuditEntry:
      type: object
      properties:
        number: {type: integer}
        at: {type: number}
        principal: {type: string}
        token: {type: [string, "null"]}
        action: {type: string}
        project: {type: string}
        subject: {type: string}
        detail: {type: string, description: "What it became, as JSON."}
        refusal: {type: [string, "null"]}

    AuditPage:
      type: object
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
        next: {type: integer, description: To pass as `after`.}
        more: {type: boolean}

    NodeStatus:
      type: object
      properties:
        version: {type: string}
        node: {type: string}
        sandboxes: {type: integer, description: Admitted and not yet cleaned up.}
        queued: {type: integer}
        capacity: {type: integer}
        memory_bytes: {type: integer, description: "The host's, or a tighter cgroup's."}
        available_bytes: {type: integer}
        short_of: {type: [string, "null"], description: Why it admits nothing now.}

    NodeInfo:
      type: object
      description: Its counts are from when it last answered.
      properties:
        id: {type: string}
        name: {type: string}
        url: {type: string}
        pool: {type: string}
        burst: {type: boolean}
        labels: {type: object, additionalProperties: {type: string}}
        state: {enum: [ready, unreachable, lost]}
        cordoned: {type: boolean}
        version: {type: string}
        sandboxes: {type: integer}
        queued: {type: integer}
        capacity: {type: integer}
        memory_bytes: {type: integer}
        available_bytes: {type: integer}
        gpus: {type: integer}
        backends: {$ref: "#/components/schemas/Strings"}
        short_of: {type: [string, "null"]}

    SandboxPage:
      type: object
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/SandboxInfo"}}
        next: {type: [string, "null"], description: Null after the last page.}
        unanswered: {$ref: "#/components/schemas/Strings", description: The nodes whose sandboxes it lacks.}

    PauseResult:
      type: object
      properties:
        memory_bytes_before: {type: integer, description: Page cache included.}
        memory_bytes_after: {type: integer}
        swapped_bytes: {type: integer, description: "All that it now has in swap, before any compression."}
        warnings: {type: array, items: {type: string}}

    SandboxSpec:
      type: object
      required: [container_image]
      properties:
        container_image: {type: string, description: "For a full VM, a disk image."}
        backend: {enum: [container, microvm, fullvm], default: container}
        fullvm: {oneOf: [{$ref: "#/components/schemas/FullVmSpec"}, {type: "null"}]}
        node_labels: {type: object, additionalProperties: {type: string}, description: "In a cluster, its node has all of these."}
        workspace: {type: [string, "null"], description: An image that lies on the base.}
        toolkits: {$ref: "#/components/schemas/Strings", description: Images that lie on those.}
        memory_limit_mb: {type: integer, default: 2048}
        cpu_cores_limit: {type: number, default: 2}
        disk_limit_mb: {type: integer, default: 8192}
        pids_limit: {type: integer, default: 1024}
        shm_size_mb:
          type: [integer, "null"]
          description: If null, 64, or half the memory limit if that is less.
        ttl_running_stop:
          type: [number, "null"]
          default: 1800
          description: Idle seconds after which it is removed. If null, never.
        max_lifetime: {type: [number, "null"], description: Seconds.}
        network_rules:
          type: object
          additionalProperties: {type: boolean}
          description: Services by name. The short form of `network`; give one or the other.
        network:
          oneOf: [{$ref: "#/components/schemas/NetworkRules"}, {type: "null"}]
        protected_paths: {$ref: "#/components/schemas/ProtectedPaths"}
        init_user: {type: [string, "null"], description: "If null, the image's USER."}
        workdir: {type: [string, "null"], description: "If null, the image's WORKDIR."}
        env: {$ref: "#/components/schemas/StringMap", description: Merged over the image's.}
        labels: {$ref: "#/components/schemas/StringMap"}
        job: {type: [string, "null"]}
        qos: {enum: [best_effort, latency_sensitive], default: best_effort}
        entrypoint:
          type: boolean
          default: false
          description: Run the image's ENTRYPOINT and CMD as the process "main".
        main_command: {$ref: "#/components/schemas/Strings", description: Run this as "main".}
        ready_command:
          $ref: "#/components/schemas/Strings"
          description: The create returns once this exits with 0.
        record_trajectory: {type: boolean, default: true}
        mounts: {type: array, items: {$ref: "#/components/schemas/BindMount"}}
        group: {oneOf: [{$ref: "#/components/schemas/GroupSpec"}, {type: "null"}]}
        main: {oneOf: [{$ref: "#/components/schemas/MainOptions"}, {type: "null"}]}
        pause_at_lifetime:
          type: [number, "null"]
          description: At `max_lifetime` it is paused and not ended, and then has this many seconds more.
        gpus: {oneOf: [{$ref: "#/components/schemas/GpuRequest"}, {type: "null"}]}

    BindMount:
      type: object
      properties:
        source: {type: string, description: "On the node, within one of its `bind_dirs`."}
        target: {type: string}
        writable: {type: boolean, default: false}

    GroupSpec:
      type: object
      description: The members of a group are on one node, reach each other by name, and end together.
      properties:
        beside: {type: [string, "null"], description: "Any member's id. If null, it founds a group."}
        names: {$ref: "#/components/schemas/Strings"}
        networks: {$ref: "#/components/schemas/Strings", description: 'If empty, "default".'}

    GroupPlace:
      type: object
      properties:
        id: {type: string}
        address: {type: string}

    MainOptions:
      type: object
      description: |
        Makes `main_command` run as a Docker container's does: it waits to be started, every other
        process ends with it, and it can be started again. Its runs are the processes "main",
        "main-2" and so on, and the next of those can be followed before it starts.
      properties:
        terminal: {oneOf: [{$ref: "#/components/schemas/TerminalSize"}, {type: "null"}]}
        open_stdin: {type: boolean, default: false}
        remove_on_exit: {type: boolean, default: false}

    MainProcess:
      type: object
      properties:
        run: {type: integer, description: 0 until it is first started.}
        running: {type: boolean}
        started_at: {type: number, description: Unix seconds.}
        ended_at: {type: [number, "null"]}
        outcome: {enum: [exited, signaled, timed_out, out_of_memory, null]}
        exit_code: {type: [integer, "null"]}
        error: {oneOf: [{$ref: "#/components/schemas/Error"}, {type: "null"}]}

    LifetimeRequest:
      type: object
      properties:
        seconds: {type: number, description: From now.}

    FullVmSpec:
      type: object
      properties:
        firmware: {enum: [auto, bios, uefi], default: auto}
        display: {enum: [vga, virtio_gpu], default: vga}
        screen_width: {type: integer, default: 1280}
        screen_height: {type: integer, default: 800}
        virtio: {type: boolean, default: true, description: Or else SATA and an Intel network card.}
        disk_size_mb: {type: [integer, "null"], description: By default the image's.}
        cloud_init:
          type: [string, "null"]
          description: User data, which may be empty. With it cloud-init also adds dsec-guest.

    InputAction:
      type: object
      description: docs/fullvms.md says which fields each kind takes.
      properties:
        kind:
          enum: [press, key_down, key_up, type, move, click, button_down, button_up, scroll, console]
          default: press
        keys: {type: string, description: As "ctrl+alt+t".}
        text: {type: string}
        text_base64: {$ref: "#/components/schemas/Base64"}
        x: {type: [integer, "null"]}
        "y": {type: [integer, "null"]}
        button: {enum: [left, middle, right], default: left}
        count: {type: integer, default: 1}

    InputRequest:
      type: object
      required: [actions]
      properties:
        actions: {type: array, items: {$ref: "#/components/schemas/InputAction"}}
        delay: {type: number, default: 0.012, description: Seconds between strokes.}

    ConsoleOutput:
      type: object
      properties:
        data: {type: string}
        data_base64: {$ref: "#/components/schemas/Base64"}
        start: {type: integer, description: In bytes since the machine was made.}
        end: {type: integer}

    CreateRequest:
      type: object
      required: [spec]
      properties:
        spec: {$ref: "#/components/schemas/SandboxSpec"}
        count: {type: integer, default: 1}
        timeout:
          type: number
          default: 120
          description: Seconds, for admission and the ready check together.
        request_id: {type: [string, "null"], description: A name to cancel this call by.}
        key: {type: [string, "null"], description: A repeat gives the same sandboxes.}

    ForkRequest:
      type: object
      properties:
        count: {type: integer, default: 1}
        timeout: {type: number, default: 120, description: Seconds.}
        request_id: {type: [string, "null"], description: A name to cancel this call by.}
        key: {type: [string, "null"], description: A repeat gives the same sandboxes.}
        bare:
          type: boolean
          default: false
          description: With no job, labels, lifetime, entrypoint or ready check.

    PackRequest:
      type: object
      required: [name]
      properties:
        name: {type: string}
        exclude:
          $ref: "#/components/schemas/Strings"
          description: Globs of absolute paths, whose changes are left out.
        scrub: {type: boolean, default: false, description: Clean the image of leaks.}
        keep: {$ref: "#/components/schemas/Keep"}

    NetworkRules:
      type: object
      description: All that is not named here is denied.
      properties:
        services: {type: object, additionalProperties: {$ref: "#/components/schemas/ServiceRule"}}
        domains: {$ref: "#/components/schemas/Strings"}
        cidrs: {$ref: "#/components/schemas/Strings"}
        internet: {type: boolean, default: false}

    ServiceRule:
      type: object
      properties:
        allow: {type: boolean, default: true, description: False denies its names in any case.}
        deny_packages: {$ref: "#/components/schemas/Strings", description: For pypi and npm.}
        before:
          type: [string, "null"]
          description: For pypi and npm. Releases after this date or time are hidden.

    EndpointRequest:
      type: object
      properties:
        address: {type: [string, "null"], description: "IP:PORT. If null, the operator's own."}

    ProtectedPaths:
      type: object
      description: By absolute path.
      additionalProperties: {enum: [read_only, hidden]}

    BaselineRequest:
      type: object
      properties:
        scrub: {type: boolean, default: false, description: First clean the sandbox of leaks.}
        keep: {$ref: "#/components/schemas/Keep"}

    ChangesRequest:
      type: object
      properties:
        include: {$ref: "#/components/schemas/Strings", description: "Globs. If empty, every path."}
        exclude: {$ref: "#/components/schemas/Strings"}
        patch: {type: boolean, default: false}
        relative_to: {type: string, default: /, description: Where the patch applies.}

    ChangeKind:
      enum: [added, changed, deleted]

    Change:
      type: object
      description: Describes the file as it is now, or as it was if it is deleted.
      properties:
        path: {type: string}
        path_base64: {$ref: "#/components/schemas/Base64"}
        kind: {$ref: "#/components/schemas/ChangeKind"}
        file_kind: {enum: [file, directory, symlink, other]}
        mode: {type: integer}
        size: {type: integer}

    Changes:
      type: object
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Change"}}
        patch: {type: string, description: For `git apply`. Empty unless asked for.}
        patch_base64: {$ref: "#/components/schemas/Base64"}

    PlacedFile:
      type: object
      properties:
        path: {type: string}
        content: {type: string}
        content_base64: {$ref: "#/components/schemas/Base64"}

    GradeRequest:
      type: object
      required: [command]
      properties:
        command: {$ref: "#/components/schemas/CommandSpec"}
        include:
          $ref: "#/components/schemas/Strings"
          description: Globs of what may be let in. If empty, the workdir.
        exclude: {$ref: "#/components/schemas/Strings"}
        trust: {$ref: "#/components/schemas/Strings", description: Let in although flagged.}
        files: {type: array, items: {$ref: "#/components/schemas/PlacedFile"}, description: Placed last.}
        fetch: {$ref: "#/components/schemas/Strings", description: Files to read afterwards.}
        network: {$ref: "#/components/schemas/NetworkRules"}
        protected_paths: {$ref: "#/components/schemas/ProtectedPaths"}
        fork: {type: boolean, default: false, description: Let in the whole disk.}
        request_id: {type: [string, "null"], description: Cancels it as it would a create.}

    GradeFlag:
      type: object
      properties:
        path: {type: string}
        path_base64: {$ref: "#/components/schemas/Base64"}
        kind: {enum: [test, test_config, startup_hook, interpreter, reward_file]}
        change: {$ref: "#/components/schemas/ChangeKind"}
        let_in: {type: boolean}

    GradeResult:
      type: object
      properties:
        result: {$ref: "#/components/schemas/CommandResult"}
        files: {type: array, items: {$ref: "#/components/schemas/PlacedFile"}}
        left_out: {type: array, items: {$ref: "#/components/schemas/Change"}}
        flags: {type: array, items: {$ref: "#/components/schemas/GradeFlag"}}

    Event:
      type: object
      properties:
        number: {type: integer, description: Counts from 1.}
        time: {type: number, description: Unix seconds.}
        kind: {type: string}
        subject: {type: string, description: The sandbox may have chosen it.}
        detail: {type: string}

    EventLog:
      type: object
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Event"}}
        counts:
          type: object
          additionalProperties: {type: integer}
          description: By kind, with those that were not stored.
        not_stored: {type: integer}

    SandboxInfo:
      type: object
      properties:
        id: {type: string}
        node: {type: string}
        backend: {type: string}
        state: {$ref: "#/components/schemas/SandboxState"}
        end_reason: {$ref: "#/components/schemas/EndReason"}
        created_at: {type: number, description: Unix seconds.}
        ended_at: {type: [number, "null"]}
        image_digests:
          $ref: "#/components/schemas/Strings"
          description: Of the base, the workspace and the toolkits.
        spec: {$ref: "#/components/schemas/SandboxSpec", description: With the defaults filled in.}
        warnings: {$ref: "#/components/schemas/Strings"}
        forked_from: {type: [string, "null"], description: A sandbox's id.}
        extended_seconds: {type: number, description: Added to max_lifetime.}
        usage:
          description: Measured for a GET of one sandbox, and for a listing with `usage`.
          oneOf: [{$ref: "#/components/schemas/SandboxUsage"}, {type: "null"}]
        gpus: {$ref: "#/components/schemas/Strings", description: Those that it was given.}
        accelerator: {enum: [kvm, tcg, null], description: Of a VM. With tcg it is emulated.}
        console_log:
          type: [string, "null"]
          description: Its last 16 KiB, if a VM ended by its own doing.
        ends_at:
          type: [number, "null"]
          description: When its lifetime is over, unless it is paused meanwhile.
        group: {oneOf: [{$ref: "#/components/schemas/GroupPlace"}, {type: "null"}]}
        main: {oneOf: [{$ref: "#/components/schemas/MainProcess"}, {type: "null"}]}

    SandboxUsage:
      type: object
      properties:
        cpu_seconds: {type: number}
        memory_bytes: {type: integer, description: Page cache included.}
        cache_bytes: {type: integer}
        swapped_bytes: {type: integer}
        disk_bytes: {type: integer}
        pids: {type: integer}

    ExtendRequest:
      type: object
      properties:
        seconds: {type: number}

    Annotations:
      type: object
      properties:
        items: {$ref: "#/components/schemas/StringMap", description: Each value is a JSON text.}

    FileRequest:
      type: object
      properties:
        path: {type: string}
        user: {type: [string, "null"]}
        mode: {type: integer}
        destination: {type: string}
        recursive: {type: boolean}

    Step:
      type: object
      description: docs/trajectories.md says which fields each kind has.
      properties:
        number: {type: integer, description: Counts from 1.}
        kind:
          enum: [run, spawn, wait, feed, signal, kill, write_file, upload, move, remove,
                 set_network, set_baseline, fork, grade, input, screenshot]
        started_at: {type: number, description: Unix seconds.}
        command: {oneOf: [{$ref: "#/components/schemas/CommandSpec"}, {type: "null"}]}
        process: {type: [string, "null"]}
        file: {oneOf: [{$ref: "#/components/schemas/FileRequest"}, {type: "null"}]}
        network: {oneOf: [{$ref: "#/components/schemas/NetworkRules"}, {type: "null"}]}
        grade: {oneOf: [{$ref: "#/components/schemas/GradeRequest"}, {type: "null"}]}
        signal: {type: [integer, "null"]}
        close_stdin: {type: boolean}
        input: {oneOf: [{$ref: "#/components/schemas/InputRequest"}, {type: "null"}]}
        content: {type: string}
        content_base64: {$ref: "#/components/schemas/Base64"}
        ended_at: {type: [number, "null"]}
        error: {oneOf: [{$ref: "#/components/schemas/Error"}, {type: "null"}]}
        result: {oneOf: [{$ref: "#/components/schemas/CommandResult"}, {type: "null"}]}
        spawned: {oneOf: [{$ref: "#/components/schemas/ProcessInfo"}, {type: "null"}]}
        graded: {oneOf: [{$ref: "#/components/schemas/GradeResult"}, {type: "null"}]}
        patch: {type: string}
        patch_base64: {$ref: "#/components/schemas/Base64"}
        forks: {$ref: "#/components/schemas/Strings"}
        content_size: {type: integer}
        abridged: {type: boolean}

    TrajectoryPage:
      type: object
      properties:
        sandbox: {$ref: "#/components/schemas/SandboxInfo"}
        items: {type: array, items: {$ref: "#/components/schemas/Step"}}
        more: {type: boolean}

    LeaseRequest:
      type: object
      properties:
        holder: {type: string, description: The caller's name for itself.}
        ttl: {type: number, default: 60, description: Seconds with no renewal until the job is paused.}
        grace: {type: [number, "null"], default: 86400, description: Seconds from then until it is stopped.}

    JobInfo:
      type: object
      properties:
        name: {type: string}
        sandboxes: {type: object, additionalProperties: {type: integer}, description: By state.}
        lease: {enum: [held, lapsed, expired, null]}
        stops_at: {type: [number, "null"], description: Unix seconds.}
        workers: {type: integer, description: Those that have yet to give a result.}
        results: {type: integer, description: Those that are not acknowledged.}
        unanswered: {$ref: "#/components/schemas/Strings", description: The nodes that these counts lack.}

    JobActionResult:
      type: object
      properties:
        sandboxes: {type: integer}
        warnings: {$ref: "#/components/schemas/Strings"}

    WorkerRequest:
      type: object
      properties:
        sandbox: {type: string}
        command: {$ref: "#/components/schemas/CommandSpec"}

    RolloutResult:
      type: object
      description: Has the `result` of the worker's program, or else an `error`.
      properties:
        cursor: {type: integer}
        worker: {type: string}
        sandboxes: {$ref: "#/components/schemas/Strings", description: Those that it made.}
        ended_at: {type: number, description: Unix seconds.}
        result: {oneOf: [{$ref: "#/components/schemas/CommandResult"}, {type: "null"}]}
        error: {oneOf: [{$ref: "#/components/schemas/Error"}, {type: "null"}]}
        annotations: {$ref: "#/components/schemas/StringMap", description: "The worker's, as JSON texts."}

    RolloutResults:
      type: object
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/RolloutResult"}}

    TerminalSize:
      type: object
      properties:
        rows: {type: integer, default: 24}
        cols: {type: integer, default: 80}

    CommandSpec:
      type: object
      description: |
        Has `argv` or `script`. `cwd`, `env`, `user` and `stdin` go with `argv` only.
        `open_stdin`, `lossless`, `terminal`, `held` and `watch` are for a spawned process.
      properties:
        argv: {$ref: "#/components/schemas/Strings"}
        script: {type: [string, "null"]}
        session: {type: string, default: default, description: Names the shell that runs `script`.}
        cwd: {type: [string, "null"]}
        env: {$ref: "#/components/schemas/StringMap", description: Merged over the sandbox's.}
        user: {type: [string, "null"]}
        stdin: {type: string}
        stdin_base64: {$ref: "#/components/schemas/Base64"}
        timeout: {type: [number, "null"], description: Seconds. It ends the whole process tree.}
        merge_stderr: {type: boolean, default: false}
        max_output_bytes: {type: integer, default: 4194304, description: For each stream.}
        id: {type: [string, "null"], description: A name to kill the process by.}
        key: {type: [string, "null"], description: A repeat joins the run or gets its result.}
        open_stdin: {type: boolean, default: false}
        lossless:
          type: boolean
          default: false
          description: The process waits rather than have unread output dropped.
        terminal:
          description: Its input is always open, and all of its output is stdout.
          oneOf: [{$ref: "#/components/schemas/TerminalSize"}, {type: "null"}]
        held:
          type: boolean
          default: false
          description: It starts when it is first followed or waited for. Up to 256 can be held.
        watch:
          type: [object, "null"]
          description: For E2B's API. The guest reports changes to the directory `cwd`, and runs no program.
          properties: {recursive: {type: boolean, default: false}}

    CommandResult:
      type: object
      properties:
        outcome: {enum: [exited, signaled, timed_out, out_of_memory]}
        exit_code:
          type: [integer, "null"]
          description: 128+N after signal N, and null after a timeout.
        signal: {type: [integer, "null"]}
        stdout: {type: string}
        stdout_base64: {$ref: "#/components/schemas/Base64"}
        stderr: {type: string}
        stderr_base64: {$ref: "#/components/schemas/Base64"}
        stdout_size: {type: integer, description: The true count of bytes.}
        stderr_size: {type: integer}
        truncated: {type: boolean, description: A stream kept only its head and its tail.}
        shell_ended: {type: boolean, description: The session's next script gets a new shell.}
        started_at: {type: number, description: Unix seconds; 0 if the sandbox is too old to say.}
        wall_seconds: {type: number}
        cpu_seconds: {type: number}
        stalled_seconds: {type: number, description: Waits that the platform caused.}

    ProcessInfo:
      type: object
      properties:
        id: {type: string}
        pid: {type: integer, description: Inside the sandbox. 0 while it is held.}
        stdout_size: {type: integer, description: So far.}
        stderr_size: {type: integer}
        argv: {$ref: "#/components/schemas/Strings", description: "Its first 4 KiB, once it has ended."}
        terminal: {type: boolean}
        running: {type: boolean}
        outcome: {enum: [exited, signaled, timed_out, out_of_memory, null]}
        exit_code: {type: [integer, "null"]}

    SignalRequest:
      type: object
      properties:
        signal: {type: integer, default: 15}

    StreamControl:
      type: object
      properties:
        resize: {$ref: "#/components/schemas/TerminalSize"}
        close_stdin: {type: boolean}

    StreamEnd:
      type: object
      description: Has one of these. The result's output fields are empty.
      maxProperties: 1
      properties:
        result: {$ref: "#/components/schemas/CommandResult"}
        error: {$ref: "#/components/schemas/Error"}

    FileInfo:
      type: object
      description: Describes a symbolic link itself, not its target.
      properties:
        name: {type: string}
        name_base64: {$ref: "#/components/schemas/Base64"}
        kind: {enum: [file, directory, symlink, other]}
        size: {type: integer}
        mode: {type: integer, description: Permission bits.}
        uid: {type: integer}
        gid: {type: integer}
        modified_at: {type: number, description: Unix seconds.}
        link_target: {type: string}
        link_target_base64: {$ref: "#/components/schemas/Base64"}

    GpuRequest:
      type: object
      description: Has a `count` or `devices`.
      properties:
        count: {type: integer, default: 0}
        devices: {$ref: "#/components/schemas/Strings"}
        shared: {type: boolean, default: false}

    FnCallSpec:
      type: object
      description: Has a `language` and `code`, or a `command`. docs/fncall.md has the limits.
      properties:
        language: {type: [string, "null"]}
        code: {type: string}
        code_base64: {$ref: "#/components/schemas/Base64"}
        command: {$ref: "#/components/schemas/Strings"}
        container_image: {type: [string, "null"], description: "If null, the language's or the server's."}
        workspace: {type: [string, "null"]}
        toolkits: {$ref: "#/components/schemas/Strings"}
        stdin: {type: string}
        stdin_base64: {$ref: "#/components/schemas/Base64"}
        files: {type: array, items: {$ref: "#/components/schemas/PlacedFile"}}
        fetch_files: {$ref: "#/components/schemas/Strings"}
        env: {$ref: "#/components/schemas/StringMap"}
        compile_timeout: {type: number, default: 30}
        run_timeout: {type: number, default: 10}
        cpu_time_limit: {type: [number, "null"], description: Seconds.}
        cpu_cores_limit: {type: number, default: 1}
        memory_limit_mb: {type: integer, default: 1024}
        compile_memory_limit_mb: {type: integer, default: 2048}
        stack_limit_mb: {type: integer, default: 8}
        pids_limit: {type: integer, default: 256}
        max_output_bytes: {type: integer, default: 4194304, description: For each stream.}
        gpus: {oneOf: [{$ref: "#/components/schemas/GpuRequest"}, {type: "null"}]}
        compile_only: {type: boolean, default: false}
        warm: {type: boolean, default: true}

    FnCallRequest:
      type: object
      required: [spec]
      properties:
        spec: {$ref: "#/components/schemas/FnCallSpec"}
        queue_timeout: {type: [number, "null"], description: For each wait for a turn.}
        total_timeout: {type: [number, "null"], description: "For the whole call, even while it runs."}
        request_id: {type: [string, "null"], description: A name to cancel it by.}

    RunResult:
      type: object
      properties:
        outcome: {enum: [exited, signaled, timed_out, out_of_memory]}
        exit_code:
          type: [integer, "null"]
          description: 128+N after signal N, and null after a timeout.
        signal: {type: [integer, "null"]}
        stdout: {type: string}
        stdout_base64: {$ref: "#/components/schemas/Base64"}
        stderr: {type: string}
        stderr_base64: {$ref: "#/components/schemas/Base64"}
        stdout_size: {type: integer, description: The true count of bytes.}
        stderr_size: {type: integer}
        truncated: {type: boolean, description: A stream kept only its head and its tail.}
        shell_ended: {const: false}
        started_at: {type: number, description: Unix seconds.}
        wall_seconds: {type: number}
        cpu_seconds: {type: number}
        stalled_seconds: {type: number, description: Waits that the platform caused.}
        peak_memory_bytes: {type: integer, description: "Resident, of its largest process."}
        cached: {type: boolean, description: The result of an earlier compile of the same code.}

    FnCallResult:
      type: object
      properties:
        compile: {oneOf: [{$ref: "#/components/schemas/RunResult"}, {type: "null"}]}
        run: {oneOf: [{$ref: "#/components/schemas/RunResult"}, {type: "null"}]}
        files: {type: array, items: {$ref: "#/components/schemas/PlacedFile"}}

    CaseList:
      type: object
      properties:
        items:
          type: array
          items:
            type: object
            description: For a function, a JSON list of arguments and a JSON value, each as text.
            properties:
              input: {type: string}
              input_base64: {$ref: "#/components/schemas/Base64"}
              expected: {type: string}
              expected_base64: {$ref: "#/components/schemas/Base64"}

    StoredCases:
      type: object
      properties:
        digest: {type: string}

    JudgeRequest:
      type: object
      required: [spec, cases]
      properties:
        spec: {$ref: "#/components/schemas/FnCallSpec"}
        cases: {$ref: "#/components/schemas/Strings", description: "Digests of lists, taken in order."}
        compare: {enum: [tokens, exact, float], default: tokens}
        tolerance: {type: number, default: 0.000001}
        checker: {oneOf: [{$ref: "#/components/schemas/FnCallSpec"}, {type: "null"}]}
        function: {type: [string, "null"]}
        stop_on_failure: {type: boolean, default: false}
        keep_output_bytes: {type: integer, default: 4096, description: Of each stream of each case.}
        queue_timeout: {type: [number, "null"]}
        request_id: {type: [string, "null"]}

    Verdict:
      enum: [accepted, wrong_answer, time_limit_exceeded, memory_limit_exceeded,
             output_limit_exceeded, runtime_error, compile_error, checker_error, skipped]

    CaseResult:
      type: object
      properties:
        verdict: {$ref: "#/components/schemas/Verdict"}
        run: {oneOf: [{$ref: "#/components/schemas/RunResult"}, {type: "null"}]}
        message: {type: string}

    JudgeResult:
      type: object
      properties:
        verdict: {$ref: "#/components/schemas/Verdict"}
        compile: {oneOf: [{$ref: "#/components/schemas/RunResult"}, {type: "null"}]}
        cases: {type: array, items: {$ref: "#/components/schemas/CaseResult"}}

    ImageConfig:
      type: object
      properties:
        env: {$ref: "#/components/schemas/StringMap"}
        workdir: {type: string}
        user: {type: string}
        entrypoint: {$ref: "#/components/schemas/Strings"}
        cmd: {$ref: "#/components/schemas/Strings"}
        labels: {$ref: "#/components/schemas/StringMap"}
        exposed_ports: {$ref: "#/components/schemas/Strings", description: 'As "80/tcp".'}
        volumes: {$ref: "#/components/schemas/Strings"}
        shell: {$ref: "#/components/schemas/Strings"}
        stop_signal: {type: string}

    LayerInfo:
      type: object
      properties:
        digest: {type: string}
        diff_id: {type: string, description: Of the tar that it came from; empty for a directory.}
        size: {type: integer, description: "Bytes, uncompressed."}
        stored_size: {type: integer}
        merged_into:
          type: string
          description: The layer that is mounted for it and its small neighbours, if any.
        shared_count:
          type: integer
          description: How many other images have the layer. Only `getImage` counts them.
        shared_with: {$ref: "#/components/schemas/Strings", description: The first few of those.}

    ImageInfo:
      type: object
      properties:
        name: {type: string}
        digest: {type: string, description: Covers the layers and the config.}
        created_at: {type: number, description: Unix seconds.}
        size: {type: integer}
        config: {$ref: "#/components/schemas/ImageConfig"}
        layers:
          type: array
          description: Lowest first.
          items: {$ref: "#/components/schemas/LayerInfo"}

    ImportRequest:
      type: object
      required: [source]
      properties:
        source:
          type: string
          description: |
            docker://REF, or on the server oci:DIR[:TAG], docker-archive:FILE[:TAG], a tar or a
            directory.
        name: {type: string, description: "If empty, REF."}
        path: {type: string, description: "Where a tar's or a directory's files go. If empty, /."}
        scrub: {type: boolean, default: false, description: Clean it of leaks. Not in a batch.}
        keep: {$ref: "#/components/schemas/Keep"}

    ImportProgress:
      type: object
      properties:
        layer: {type: integer, description: Counts from 1.}
        layer_count: {type: integer}
        bytes_done: {type: integer, description: Of this layer's source.}
        bytes_total: {type: integer, description: 0 when unknown.}
        shared: {type: boolean, description: The store already has this layer.}

    ImportLine:
      type: object
      description: Has one of these.
      maxProperties: 1
      properties:
        progress: {$ref: "#/components/schemas/ImportProgress"}
        image: {$ref: "#/components/schemas/ImageInfo"}
        error: {$ref: "#/components/schemas/Error"}

    ImportBatchRequest:
      type: object
      required: [images]
      properties:
        images: {type: array, items: {$ref: "#/components/schemas/ImportRequest"}}
        dry_run: {type: boolean, default: false, description: Only estimate the space.}
        refresh: {type: boolean, default: false, description: Import even those whose names exist.}
        key:
          type: [string, "null"]
          description: A repeat with the same key gets the same batch, for as long as that is kept.

    ImportReport:
      type: object
      properties:
        index: {type: integer, description: In the request.}
        source: {type: string}
        name: {type: string}
        status:
          enum: [imported, skipped, estimated, failed]
          description: It is skipped if its name existed, and estimated in a dry run.
        digest: {type: [string, "null"]}
        error: {oneOf: [{$ref: "#/components/schemas/Error"}, {type: "null"}]}
        download_size:
          type: integer
          description: Of the layers that neither the store nor another image of the batch had.
        stored_size: {type: integer, description: Of the same layers; an estimate in a dry run.}

    ImportBatch:
      type: object
      properties:
        id: {type: string}
        created_at: {type: number, description: Unix seconds.}
        dry_run: {type: boolean}
        done: {type: boolean}
        cancelled: {type: boolean}
        total: {type: integer}
        finished: {type: integer}
        failed: {type: integer}
        waiting: {type: integer, description: Unfinished images that an error has put off.}
        waiting_for:
          type: [string, "null"]
          description: The error that last put an image off, while any are waiting.
        download_size: {type: integer, description: The sum over the finished.}
        stored_size: {type: integer, description: The sum over the finished.}
        reports:
          type: array
          description: In the order in which they finished.
          items: {$ref: "#/components/schemas/ImportReport"}

    TagRequest:
      type: object
      required: [name]
      properties:
        source:
          type: [string, "null"]
          description: A name or a digest. If null, an image with no files.
        source_project: {type: [string, "null"], description: Any that the token is for.}
        name: {type: string}
        config:
          description: Replaces the configuration.
          oneOf: [{$ref: "#/components/schemas/ImageConfig"}, {type: "null"}]

    Keep:
      $ref: "#/components/schemas/Strings"
      description: What is no leak. Globs of absolute paths, and $NAME for a variable.

    Leak:
      type: object
      properties:
        kind:
          enum:
            - git_objects
            - git_refs
            - git_reflog
            - git_stash
            - git_worktree
            - git_alternates
            - git_copy
            - git_unchecked
            - solution
            - patch
            - history
            - credential
            - lower_layer
        path: {type: string, description: Or $NAME for a variable of the image.}
        path_base64: {$ref: "#/components/schemas/Base64"}
        detail: {type: string}

    AuditRequest:
      type: object
      required: [image]
      properties:
        image: {type: string}
        keep: {$ref: "#/components/schemas/Keep"}
        workdir: {type: string, description: "Where the task's files are. If empty, the image's."}

    ScrubRequest:
      type: object
      required: [source, name]
      properties:
        source: {type: string}
        name: {type: string}
        keep: {$ref: "#/components/schemas/Keep"}
        workdir: {type: string, description: "Where the task's files are. If empty, the image's."}

    ScrubResult:
      type: object
      properties:
        image: {$ref: "#/components/schemas/ImageInfo"}
        removed: {type: array, items: {$ref: "#/components/schemas/Leak"}}

    GcRequest:
      type: object
      properties:
        dry_run: {type: boolean, default: false}
        build_cache_age:
          type: number
          default: 86400
          description: Build steps that went unused for this many seconds are dropped.
        forget_nodes:
          $ref: "#/components/schemas/Strings"
          description: Nodes that are gone for good, and so use nothing.

    GcReport:
      type: object
      properties:
        dry_run: {type: boolean}
        layers_removed: {type: integer}
        bytes_freed: {type: integer}
        layers_kept: {type: integer}
        bytes_kept: {type: integer}
        holding_nodes:
          $ref: "#/components/schemas/Strings"
          description: Those whose sandboxes or imports keep layers that have no name.

    BuildRequest:
      type: object
      description: The limits are for each step.
      required: [name]
      properties:
        name: {type: string}
        dockerfile: {type: string, default: Dockerfile, description: Its path in the context.}
        build_args: {$ref: "#/components/schemas/StringMap"}
        target: {type: [string, "null"], description: The stage to stop at.}
        no_cache: {type: boolean, default: false}
        memory_limit_mb: {type: integer, default: 4096}
        cpu_cores_limit: {type: number, default: 4}
        disk_limit_mb: {type: integer, default: 32768}
        network: {$ref: "#/components/schemas/NetworkRules"}
        step_timeout: {type: number, default: 3600, description: Seconds.}

    BuildProgress:
      type: object
      description: The start of a step, more of its output or, with neither, a heartbeat.
      properties:
        step: {type: integer, description: Counts from 1.}
        step_count: {type: integer}
        line: {type: integer, description: In the Dockerfile.}
        instruction: {type: string, description: Set at the start only.}
        cached: {type: boolean}
        output: {type: string}

    BuildLine:
      type: object
      description: Has one of these.
      maxProperties: 1
      properties:
        progress: {$ref: "#/components/schemas/BuildProgress"}
        image: {$ref: "#/components/schemas/ImageInfo"}
        error: {$ref: "#/components/schemas/Error"}

    Counts: {type: object, additionalProperties: {type: integer}}
    Unanswered:
      description: The nodes whose part it lacks.
      $ref: "#/components/schemas/Strings"
    Latencies:
      type: object
      properties:
        counts:
          type: array
          items: {type: integer}
          description: |
            By bucket, without the zeros at its end. The first reaches to 0.25 ms, each later one twice as
            far, and the 21st has no bound.
        seconds: {type: number, description: Of all together.}
    Activity:
      type: object
      description: Since each node's server started. docs/operations.md says what each counts.
      properties:
        creates: {$ref: "#/components/schemas/Counts"}
        failed_creates: {$ref: "#/components/schemas/Counts"}
        ends: {$ref: "#/components/schemas/Counts"}
        commands: {$ref: "#/components/schemas/Counts"}
        fncalls: {$ref: "#/components/schemas/Counts"}
        grades: {$ref: "#/components/schemas/Counts"}
        faults: {type: integer}
        reclaimed_bytes: {type: integer}
        create_latency: {$ref: "#/components/schemas/Latencies"}
        command_delay: {$ref: "#/components/schemas/Latencies"}
        fncall_delay: {$ref: "#/components/schemas/Latencies"}
    MemoryUse:
      type: object
      properties:
        used_bytes: {type: integer}
        shared_bytes: {type: integer, description: Saved by sharing pages.}
        reclaimed_bytes: {type: integer, description: Saved by pauses and idle reclaim.}
    CacheUse:
      type: object
      properties:
        bytes: {type: integer}
        limit_bytes: {type: integer}
        layer_hits: {type: integer}
        layer_misses: {type: integer}
        read_hits: {type: integer}
        read_misses: {type: integer}
        fetched_bytes: {type: integer}
    Sample:
      type: object
      description: What happened in ten seconds, and the state at their end.
      properties:
        time: {type: integer, description: "Unix seconds, of its beginning."}
        seconds: {type: number, description: The latest is still growing.}
        creates: {type: integer}
        commands: {type: integer}
        fncalls: {type: integer}
        faults: {type: integer}
        create_latency: {$ref: "#/components/schemas/Latencies"}
        command_delay: {$ref: "#/components/schemas/Latencies"}
        sandboxes: {type: integer}
        paused: {type: integer}
        memory: {$ref: "#/components/schemas/MemoryUse"}
    Stats:
      type: object
      properties:
        sandboxes: {$ref: "#/components/schemas/Counts"}
        activity: {$ref: "#/components/schemas/Activity"}
        memory: {$ref: "#/components/schemas/MemoryUse"}
        cache: {$ref: "#/components/schemas/CacheUse"}
        history: {type: array, items: {$ref: "#/components/schemas/Sample"}}
        unanswered: {$ref: "#/components/schemas/Unanswered"}
    SandboxSummary:
      type: object
      properties:
        id: {type: string}
        node: {type: string}
        backend: {type: string}
        state: {$ref: "#/components/schemas/SandboxState"}
        end_reason: {$ref: "#/components/schemas/EndReason"}
        created_at: {type: number}
        ended_at: {type: [number, "null"]}
        image: {type: string}
        workspace: {type: [string, "null"]}
        job: {type: [string, "null"]}
        labels:
          description: Those of at most 160 bytes, by name, until they fill 1 KiB. Only these are searched.
          $ref: "#/components/schemas/StringMap"
        flags:
          description: The counts of its events of the kinds that the parameter flag takes.
          $ref: "#/components/schemas/Counts"
    SummaryPage:
      type: object
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/SandboxSummary"}}
        total: {type: integer, description: Of all pages.}
        next: {type: [string, "null"]}
        unanswered: {$ref: "#/components/schemas/Unanswered"}
    JobSummary:
      type: object
      properties:
        name: {type: string}
        sandboxes: {$ref: "#/components/schemas/Counts"}
        flagged: {type: integer}
        lease: {enum: [held, lapsed, expired, null]}
        last_created_at: {type: number}
    JobList:
      type: object
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/JobSummary"}}
        unanswered: {$ref: "#/components/schemas/Unanswered"}
    DashboardUrls:
      type: object
      properties:
        urls: {$ref: "#/components/schemas/Strings"}
