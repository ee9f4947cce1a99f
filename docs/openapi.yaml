openapi: 3.1.0
info:
  title: perfd
  version: "1"
  description: >-
    Call stacks and branches of every process, over HTTP/1.1 on the Unix socket /run/perfd/perfd.sock.
    api.md says what each field means. Within /v1, fields are only added.
  license: {name: MIT, identifier: MIT}
servers:
  - url: http://localhost
    description: The Unix socket, as with `curl --unix-socket`.
  - url: http://127.0.0.1:9799
    description: perfctl proxy, which serves status, processes, groups, history and metrics; and pprof, for a token.
tags:
  - {name: anyone, description: For whoever can open the socket.}
  - {name: owner, description: "For the process's owner, root and the members of admin_group."}

paths:
  /v1/status:
    get:
      operationId: getStatus
      tags: [anyone]
      summary: The source, rates, losses and limits
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Status"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/processes:
    parameters: &selection
      - $ref: "#/components/parameters/window"
      - $ref: "#/components/parameters/since"
      - $ref: "#/components/parameters/until"
      - $ref: "#/components/parameters/recording"
      - $ref: "#/components/parameters/thread"
      - $ref: "#/components/parameters/start_time_ms"
      - $ref: "#/components/parameters/run"
      - $ref: "#/components/parameters/pids"
      - $ref: "#/components/parameters/comm"
      - $ref: "#/components/parameters/uid"
      - $ref: "#/components/parameters/cgroup"
      - $ref: "#/components/parameters/unit"
      - $ref: "#/components/parameters/container"
      - $ref: "#/components/parameters/pod"
    get:
      operationId: listProcesses
      tags: [anyone]
      summary: Program runs and their totals
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/reverse"
        - name: sort
          in: query
          schema: {enum: [cpu_ns, samples, kernel_samples, branches, unpredictable, pid, start_time_ms, comm]}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Processes"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/processes/{pid}:
    parameters: &process
      - $ref: "#/components/parameters/pid"
      - $ref: "#/components/parameters/window"
      - $ref: "#/components/parameters/since"
      - $ref: "#/components/parameters/until"
      - $ref: "#/components/parameters/recording"
      - $ref: "#/components/parameters/thread"
      - $ref: "#/components/parameters/start_time_ms"
      - $ref: "#/components/parameters/run"
    get:
      operationId: getProcess
      tags: [anyone]
      summary: One process
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Process"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/groups:
    parameters: *selection
    get:
      operationId: listGroups
      tags: [anyone]
      summary: Processes added up
      parameters:
        - name: by
          in: query
          schema: {enum: [comm, uid, cgroup, unit, thread, container, pod], default: comm}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/reverse"
        - name: sort
          in: query
          schema: {enum: [cpu_ns, samples, kernel_samples, branches, unpredictable, processes, name]}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Groups"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/history:
    parameters: *selection
    get:
      operationId: getHistory
      tags: [anyone]
      summary: Totals over time
      parameters:
        - name: by
          in: query
          schema: {enum: [comm, uid, cgroup, unit, thread, container, pod]}
        - name: step
          in: query
          description: A duration of whole seconds, such as 10s, 1h30m or 1d.
          schema: {type: string}
        - name: limit
          in: query
          schema: {type: integer, minimum: 0, maximum: 100, default: 10}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/History"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/processes/{pid}/history:
    parameters: *process
    get:
      operationId: getProcessHistory
      tags: [anyone]
      summary: Totals over time, of one process
      parameters:
        - name: by
          in: query
          schema: {enum: [comm, uid, cgroup, unit, thread, container, pod]}
        - name: step
          in: query
          description: A duration of whole seconds, such as 10s, 1h30m or 1d.
          schema: {type: string}
        - name: limit
          in: query
          schema: {type: integer, minimum: 0, maximum: 100, default: 10}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/History"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/functions:
    parameters: *selection
    get:
      operationId: selectFunctions
      tags: [owner]
      summary: Functions
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/reverse"
        - name: sort
          in: query
          schema: {enum: [samples, total_samples, branches, unpredictable, name]}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Functions"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/processes/{pid}/functions:
    parameters: *process
    get:
      operationId: listFunctions
      tags: [owner]
      summary: Functions, of one process
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/reverse"
        - name: sort
          in: query
          schema: {enum: [samples, total_samples, branches, unpredictable, name]}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Functions"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/stacks:
    parameters: *selection
    get:
      operationId: selectStacks
      tags: [owner]
      summary: The call tree
      parameters:
        - name: limit
          in: query
          schema: {type: integer, minimum: 0, maximum: 1000000, default: 1000}
        - name: callers
          in: query
          schema: {type: string}
        - name: callees
          in: query
          schema: {type: string}
        - $ref: "#/components/parameters/compact"
        - $ref: "#/components/parameters/module"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Stacks"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/processes/{pid}/stacks:
    parameters: *process
    get:
      operationId: getStacks
      tags: [owner]
      summary: The call tree, of one process
      parameters:
        - name: limit
          in: query
          schema: {type: integer, minimum: 0, maximum: 1000000, default: 1000}
        - name: callers
          in: query
          schema: {type: string}
        - name: callees
          in: query
          schema: {type: string}
        - $ref: "#/components/parameters/compact"
        - $ref: "#/components/parameters/module"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Stacks"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/branches:
    parameters: *selection
    get:
      operationId: selectBranches
      tags: [owner]
      summary: Edges
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/reverse"
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/module"
        - $ref: "#/components/parameters/offset"
        - name: type
          in: query
          schema: {$ref: "#/components/schemas/BranchType"}
        - name: sort
          in: query
          schema: {enum: [count, mispredicted, cycles, from, unpredictable]}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Edges"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/processes/{pid}/branches:
    parameters: *process
    get:
      operationId: listBranches
      tags: [owner]
      summary: Edges, of one process
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/reverse"
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/module"
        - $ref: "#/components/parameters/offset"
        - name: type
          in: query
          schema: {$ref: "#/components/schemas/BranchType"}
        - name: sort
          in: query
          schema: {enum: [count, mispredicted, cycles, from, unpredictable]}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Edges"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/calls:
    parameters: *selection
    get:
      operationId: selectCalls
      tags: [owner]
      summary: Calls by caller and callee
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/module"
        - name: sort
          in: query
          schema: {enum: [count]}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Calls"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/processes/{pid}/calls:
    parameters: *process
    get:
      operationId: listCalls
      tags: [owner]
      summary: Calls by caller and callee, of one process
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/module"
        - name: sort
          in: query
          schema: {enum: [count]}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Calls"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/code:
    parameters: *selection
    get:
      operationId: selectCode
      tags: [owner]
      summary: A function's or a module's counts by address
      parameters:
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/module"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Code"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/processes/{pid}/code:
    parameters: *process
    get:
      operationId: getCode
      tags: [owner]
      summary: A function's or a module's counts by address, of one process
      parameters:
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/module"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Code"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/findings:
    parameters: *selection
    get:
      operationId: selectFindings
      tags: [anyone]
      summary: What stands out
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Findings"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/processes/{pid}/findings:
    parameters: *process
    get:
      operationId: listFindings
      tags: [anyone]
      summary: What stands out, of one process
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Findings"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/symbols:
    get:
      operationId: listStrippedFiles
      tags: [owner]
      summary: Stripped files whose code has no names
      parameters:
        - $ref: "#/components/parameters/window"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/recording"
        - $ref: "#/components/parameters/thread"
        - $ref: "#/components/parameters/start_time_ms"
        - $ref: "#/components/parameters/run"
        - $ref: "#/components/parameters/pids"
        - $ref: "#/components/parameters/comm"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/cgroup"
        - $ref: "#/components/parameters/unit"
        - $ref: "#/components/parameters/container"
        - $ref: "#/components/parameters/pod"
        - name: base
          in: query
          description: List the files of the base that /v1/diff would have with these parameters.
          schema: {type: boolean, default: false}
        - {name: base_window, in: query, schema: {type: string}}
        - {name: base_since, in: query, schema: {type: integer}}
        - {name: base_until, in: query, schema: {type: integer}}
        - {name: base_recording, in: query, schema: {type: integer}}
        - {name: base_thread, in: query, schema: {type: string}}
        - {name: base_start_time_ms, in: query, schema: {type: integer}}
        - {name: base_run, in: query, schema: {type: integer}}
        - {name: base_pid, in: query, schema: {type: string}}
        - {name: base_comm, in: query, schema: {type: string}}
        - {name: base_uid, in: query, schema: {type: string}}
        - {name: base_cgroup, in: query, schema: {type: string}}
        - {name: base_unit, in: query, schema: {type: string}}
        - {name: base_container, in: query, schema: {type: string}}
        - {name: base_pod, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Symbols"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: searchDebugFiles
      tags: [anyone]
      summary: Look for the caller's debug files now, and from now on also in a debuginfod cache
      parameters:
        - {name: cache, in: query, schema: {type: string}}
      responses:
        "200":
          description: The search has ended, or has taken 25 s.
          content:
            application/json:
              schema:
                type: object
                required: [done]
                properties:
                  done: {type: boolean}
        default: {$ref: "#/components/responses/Error"}
  /v1/diff:
    parameters: *selection
    get:
      operationId: diff
      tags: [owner]
      summary: What changed from a base, which the `base_` parameters select
      parameters:
        - {name: base_window, in: query, schema: {type: string}}
        - {name: base_since, in: query, schema: {type: integer}}
        - {name: base_until, in: query, schema: {type: integer}}
        - {name: base_recording, in: query, schema: {type: integer}}
        - {name: base_thread, in: query, schema: {type: string}}
        - {name: base_start_time_ms, in: query, schema: {type: integer}}
        - {name: base_run, in: query, schema: {type: integer}}
        - {name: base_pid, in: query, schema: {type: string}}
        - {name: base_comm, in: query, schema: {type: string}}
        - {name: base_uid, in: query, schema: {type: string}}
        - {name: base_cgroup, in: query, schema: {type: string}}
        - {name: base_unit, in: query, schema: {type: string}}
        - {name: base_container, in: query, schema: {type: string}}
        - {name: base_pod, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/reverse"
        - name: sort
          in: query
          schema: {enum: [change, total_change, name]}
        - name: nodes
          in: query
          schema: {type: integer, minimum: 0, maximum: 1000000, default: 0}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Diff"}}
        default: {$ref: "#/components/responses/Error"}
  /debug/pprof/profile:
    parameters: *selection
    get:
      operationId: pprof
      tags: [owner]
      summary: A pprof file of the selection, or of the seconds to come
      parameters:
        - name: seconds
          in: query
          schema: {type: integer, minimum: 1, maximum: 3600}
      responses:
        "200":
          description: Success.
          content:
            application/octet-stream: {}
        default: {$ref: "#/components/responses/Error"}
  /v1/export:
    parameters: *selection
    get:
      operationId: export
      tags: [owner]
      summary: A recording file
      parameters:
        - name: merged
          in: query
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: Success.
          content:
            application/octet-stream: {}
        default: {$ref: "#/components/responses/Error"}
  /v1/processes/{pid}/maps:
    get:
      operationId: listMaps
      tags: [owner]
      summary: Perf maps
      parameters:
        - $ref: "#/components/parameters/pid"
        - $ref: "#/components/parameters/start_time_ms"
        - $ref: "#/components/parameters/run"
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Maps"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: addMap
      tags: [owner]
      summary: Merge a perf map, replacing any of that name
      parameters:
        - $ref: "#/components/parameters/pid"
        - name: name
          in: query
          required: true
          schema: {type: string}
      requestBody:
        required: true
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Maps"}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeMap
      tags: [owner]
      summary: Remove a perf map
      parameters:
        - $ref: "#/components/parameters/pid"
        - name: name
          in: query
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Maps"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/processes/{pid}/regions:
    get:
      operationId: listRegions
      tags: [owner]
      summary: libperfd's timers
      parameters:
        - $ref: "#/components/parameters/pid"
        - $ref: "#/components/parameters/start_time_ms"
        - $ref: "#/components/parameters/run"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/reverse"
        - name: sort
          in: query
          schema: {enum: [total_ns, self_ns, count, max_ns, name]}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Regions"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/profiles:
    parameters: *selection
    get:
      operationId: listProfiles
      tags: [owner]
      summary: Profiles for optimizers
      parameters:
        - $ref: "#/components/parameters/limit"
        - name: after
          in: query
          schema: {type: integer, minimum: 0}
        - name: sort
          in: query
          schema: {enum: [samples, id]}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Profiles"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/profiles/{id}:
    parameters: *selection
    get:
      operationId: getProfileRows
      tags: [owner]
      summary: One page of a profile's rows
      parameters:
        - $ref: "#/components/parameters/id"
        - name: cursor
          in: query
          schema: {type: integer, minimum: 0}
        - name: limit
          in: query
          schema: {type: integer, minimum: 1, maximum: 250000, default: 250000}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/ProfileRows"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/recordings:
    get:
      operationId: listRecordings
      tags: [owner]
      summary: Recordings
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Recordings"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: startRecording
      tags: [owner]
      summary: Record a process, a cgroup, or the caller's future children
      parameters:
        - name: window_instructions
          in: query
          schema: {type: integer, minimum: 16, maximum: 1024}
        - name: frequency
          in: query
          description: Samples a second of CPU time. perfd may lower it.
          schema: {type: integer, minimum: 1, maximum: 50000, default: 4999}
        - name: pid
          in: query
          description: One pid, or several with commas. Their descendants are recorded too.
          schema: {type: string}
        - name: cgroup
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Recording"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/recordings/{id}:
    get:
      operationId: getRecording
      tags: [owner]
      summary: One recording
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Recording"}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteRecording
      tags: [owner]
      summary: Free a recording and its profiles
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Recording"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/recordings/{id}/stop:
    post:
      operationId: stopRecording
      tags: [owner]
      summary: End the sampling, and keep the profiles
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: Success.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Recording"}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: getMetrics
      tags: [anyone]
      summary: Prometheus metrics
      responses:
        "200":
          description: Success.
          content:
            text/plain: {}
        default: {$ref: "#/components/responses/Error"}

components:
  responses:
    Error:
      description: A refusal or a failure.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Error"}}

  parameters:
    pid:
      name: pid
      in: path
      required: true
      description: The newest process with this pid, alive or exited.
      schema: {type: integer, minimum: 0}
    limit:
      name: limit
      in: query
      description: How many rows to give.
      schema: {type: integer, minimum: 0, maximum: 10000, default: 50}
    window:
      name: window
      in: query
      description: The last 1s to 1h, or all for the time since perfd started.
      schema: {type: string, default: all}
    since:
      name: since
      in: query
      description: The start of the range.
      schema: {$ref: "#/components/schemas/Time"}
    until:
      name: until
      in: query
      description: The end of the range.
      schema: {$ref: "#/components/schemas/Time"}
    pids:
      name: pid
      in: query
      description: Only these processes.
      schema: {type: string, pattern: "^[0-9]+(,[0-9]+)*$"}
    start_time_ms:
      name: start_time_ms
      in: query
      description: Only the process that started then.
      schema: {$ref: "#/components/schemas/Time"}
    run:
      name: run
      in: query
      description: Only the program run whose row in /v1/processes has this `run`.
      schema: {$ref: "#/components/schemas/Time"}
    thread:
      name: thread
      in: query
      description: Only threads of this name.
      schema: {type: string}
    search:
      name: search
      in: query
      description: Only rows with this text, ignoring letter case.
      schema: {type: string}
    reverse:
      name: reverse
      in: query
      description: The opposite order.
      schema: {type: boolean, default: false}
    function:
      name: function
      in: query
      description: A function's name. A C++ name may leave out its parameters.
      schema: {type: string}
    module:
      name: module
      in: query
      description: A file's base name, or one such as [kernel].
      schema: {type: string}
    offset:
      name: offset
      in: query
      description: Tells apart functions of one name in one module.
      schema: {$ref: "#/components/schemas/Address"}
    comm:
      name: comm
      in: query
      description: Only processes with this command name.
      schema: {type: string}
    uid:
      name: uid
      in: query
      description: Only this user's processes.
      schema: {type: string, pattern: "^(all|[0-9]+)$"}
    cgroup:
      name: cgroup
      in: query
      description: Only processes in this cgroup, or below it unless it ends with "/.".
      schema: {type: string}
    unit:
      name: unit
      in: query
      description: Only processes in this systemd unit.
      schema: {type: string}
    container:
      name: container
      in: query
      description: Only processes in the container whose id starts with this.
      schema: {type: string}
    pod:
      name: pod
      in: query
      description: Only processes in the Kubernetes pod whose uid starts with this.
      schema: {type: string}
    compact:
      name: compact
      in: query
      description: Give `columns` in place of `nodes`.
      schema: {enum: ["false", "true"]}
    id:
      name: id
      in: path
      required: true
      description: A profile's or a recording's id.
      schema: {type: integer, minimum: 0}
    recording:
      name: recording
      in: query
      description: A recording's id. Without it, always-on sampling.
      schema: {type: integer, minimum: 1}

  schemas:
    Count: {type: integer, minimum: 0}
    Measure: {type: [integer, "null"], minimum: 0, description: Null if it was not measured.}
    Name: {type: [string, "null"], description: "Untrusted text, or null if unknown."}
    Address: {type: string, pattern: "^0x[0-9a-f]+$"}
    Time: {type: integer, description: Milliseconds since 1970.}
    BranchType:
      enum: [COND, UNCOND, IND, CALL, IND_CALL, RET, SYSCALL, SYSRET, COND_CALL, COND_RET, ERET,
        IRQ, SERROR, NO_TX, FAULT_ALGN, FAULT_DATA, FAULT_INST, ARCH_1, ARCH_2, ARCH_3, ARCH_4,
        ARCH_5, ARM64_FIQ, ARM64_DEBUG_HALT, ARM64_DEBUG_EXIT, ARM64_DEBUG_INST, ARM64_DEBUG_DATA]
    Partial:
      description: What is missing from a reply, and what would help. Empty if nothing is.
      type: array
      items:
        type: object
        required: [reason, message]
        properties:
          reason:
            description: >-
              folded is normal on a busy machine. The unfiltered /v1/processes reports it once
              exited processes have left the list, at the limit exited_processes.
            enum: [deleted, no_edges, folded, unreadable, waiting, no_contexts]
          message: {type: string}
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code: {type: string}
            message: {type: string}
    Branches:
      description: Counts of observed branches. All but cond_not_taken are of taken ones.
      type: object
      required: [total, unknown, types, cond_fwd, cond_bwd, cross_4k, cross_2m, cond_not_taken,
        mispredicted, cycles, miss_cost_ns, speculation]
      properties:
        total: {$ref: "#/components/schemas/Count"}
        unknown: {$ref: "#/components/schemas/Count"}
        types: {type: object, propertyNames: {$ref: "#/components/schemas/BranchType"},
          additionalProperties: {$ref: "#/components/schemas/Count"}}
        cond_fwd: {$ref: "#/components/schemas/Count"}
        cond_bwd: {$ref: "#/components/schemas/Count"}
        cross_4k: {$ref: "#/components/schemas/Count"}
        cross_2m: {$ref: "#/components/schemas/Count"}
        cond_not_taken: {$ref: "#/components/schemas/Measure"}
        mispredicted: {$ref: "#/components/schemas/Measure"}
        cycles: {$ref: "#/components/schemas/Measure"}
        miss_cost_ns: {$ref: "#/components/schemas/Measure"}
        speculation:
          type: [object, "null"]
          additionalProperties: {$ref: "#/components/schemas/Count"}
    Status:
      type: object
      required: [version, architecture, source, source_reason, frequency_hz, effective_frequency_hz,
        throttled, cpus, start_time_ms, time_ms, samples, user_samples, kernel_samples,
        lost_samples, lost_records, foreign_samples, late_map_samples, failed_allocations, reader,
        hardware, software, replay, caps]
      properties:
        version: {type: string}
        architecture: {$ref: "#/components/schemas/Name"}
        source:
          enum: [hardware, software, samples, replay]
        source_reason: {type: string}
        frequency_hz: {$ref: "#/components/schemas/Measure"}
        effective_frequency_hz: {$ref: "#/components/schemas/Measure"}
        throttled: {type: boolean}
        cpus: {$ref: "#/components/schemas/Measure"}
        start_time_ms: {$ref: "#/components/schemas/Time"}
        time_ms: {$ref: "#/components/schemas/Time"}
        samples: {$ref: "#/components/schemas/Count"}
        user_samples: {$ref: "#/components/schemas/Count"}
        kernel_samples: {$ref: "#/components/schemas/Count"}
        lost_samples: {$ref: "#/components/schemas/Count"}
        lost_records: {$ref: "#/components/schemas/Count"}
        foreign_samples: {$ref: "#/components/schemas/Count"}
        late_map_samples: {$ref: "#/components/schemas/Count"}
        failed_allocations: {$ref: "#/components/schemas/Count"}
        stacks:
          type: object
          required: [complete, ends]
          properties:
            complete: {$ref: "#/components/schemas/Count"}
            ends:
              type: object
              additionalProperties: {$ref: "#/components/schemas/Count"}
        history:
          type: object
          required: [since_ms, until_ms, path, problem, deleted_samples]
          properties:
            since_ms: {$ref: "#/components/schemas/Time"}
            until_ms: {$ref: "#/components/schemas/Time"}
            path: {$ref: "#/components/schemas/Name"}
            problem: {$ref: "#/components/schemas/Name"}
            deleted_samples: {$ref: "#/components/schemas/Count"}
        reader:
          type: object
          required: [requests, crashes, timeouts]
          properties:
            requests: {$ref: "#/components/schemas/Count"}
            crashes: {$ref: "#/components/schemas/Count"}
            timeouts: {$ref: "#/components/schemas/Count"}
        hardware:
          type: [object, "null"]
          required: [recorder, state, handovers, discarded_stacks]
          properties:
            recorder: {type: string}
            state:
              enum: [held, shared, lent, resting, lost]
            handovers: {$ref: "#/components/schemas/Count"}
            discarded_stacks: {$ref: "#/components/schemas/Count"}
        software:
          type: [object, "null"]
          required: [window_instructions, windows, instructions, ends]
          properties:
            window_instructions: {$ref: "#/components/schemas/Count"}
            windows: {$ref: "#/components/schemas/Count"}
            instructions: {$ref: "#/components/schemas/Count"}
            ends:
              type: object
              additionalProperties: {$ref: "#/components/schemas/Count"}
        replay:
          type: [object, "null"]
          required: [truncated]
          properties:
            truncated: {type: boolean}
        caps:
          type: object
          additionalProperties:
            type: object
            required: [limit, used, reached]
            properties:
              limit: {$ref: "#/components/schemas/Count"}
              used: {$ref: "#/components/schemas/Count"}
              reached: {$ref: "#/components/schemas/Count"}
    Process:
      description: The range and programs are given when one process is asked for.
      type: object
      required: [pid, start_time_ms, comm, exe, uid, cgroup, unit, exited, owner, has_regions,
        samples, kernel_samples, cpu_ns, branches]
      properties:
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        pid: {$ref: "#/components/schemas/Count"}
        start_time_ms: {type: [integer, "null"]}
        run: {$ref: "#/components/schemas/Measure"}
        end_time_ms: {$ref: "#/components/schemas/Measure"}
        programs:
          type: array
          items: {type: object, description: A Process for each of its runs.}
        comm: {$ref: "#/components/schemas/Name"}
        exe: {$ref: "#/components/schemas/Name"}
        uid: {$ref: "#/components/schemas/Measure"}
        cgroup: {$ref: "#/components/schemas/Name"}
        unit: {$ref: "#/components/schemas/Name"}
        container: {$ref: "#/components/schemas/Name"}
        pod: {$ref: "#/components/schemas/Name"}
        exited: {type: boolean}
        owner: {type: boolean}
        has_regions: {type: boolean}
        samples: {$ref: "#/components/schemas/Count"}
        kernel_samples: {$ref: "#/components/schemas/Count"}
        cpu_ns: {$ref: "#/components/schemas/Measure"}
        branches: {$ref: "#/components/schemas/Branches"}
        time_ms: {$ref: "#/components/schemas/Time"}
        window_ms: {$ref: "#/components/schemas/Measure"}
    Processes:
      type: object
      required: [time_ms, window_ms, matched, truncated, samples, kernel_samples, cpu_ns, total,
        processes]
      properties:
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        time_ms: {$ref: "#/components/schemas/Time"}
        window_ms: {$ref: "#/components/schemas/Measure"}
        matched: {$ref: "#/components/schemas/Count"}
        truncated: {type: boolean}
        samples: {$ref: "#/components/schemas/Count"}
        kernel_samples: {$ref: "#/components/schemas/Count"}
        cpu_ns: {$ref: "#/components/schemas/Measure"}
        total: {$ref: "#/components/schemas/Branches"}
        processes:
          type: array
          items: {$ref: "#/components/schemas/Process"}
    Groups:
      type: object
      required: [time_ms, window_ms, matched, truncated, samples, kernel_samples, cpu_ns, total, by,
        groups]
      properties:
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        time_ms: {$ref: "#/components/schemas/Time"}
        window_ms: {$ref: "#/components/schemas/Measure"}
        matched: {$ref: "#/components/schemas/Count"}
        truncated: {type: boolean}
        samples: {$ref: "#/components/schemas/Count"}
        kernel_samples: {$ref: "#/components/schemas/Count"}
        cpu_ns: {$ref: "#/components/schemas/Measure"}
        total: {$ref: "#/components/schemas/Branches"}
        by: {type: string}
        groups:
          type: array
          items:
            type: object
            required: [name, processes, samples, kernel_samples, cpu_ns, branches]
            properties:
              name: {$ref: "#/components/schemas/Name"}
              processes: {$ref: "#/components/schemas/Count"}
              samples: {$ref: "#/components/schemas/Count"}
              kernel_samples: {$ref: "#/components/schemas/Count"}
              cpu_ns: {$ref: "#/components/schemas/Measure"}
              branches: {$ref: "#/components/schemas/Branches"}
    History:
      type: object
      required: [time_ms, window_ms, step_ms, points]
      properties:
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        time_ms: {$ref: "#/components/schemas/Time"}
        window_ms: {$ref: "#/components/schemas/Measure"}
        step_ms: {$ref: "#/components/schemas/Count"}
        points:
          type: array
          items:
            type: object
            required: [time_ms, samples, kernel_samples, cpu_ns, branches]
            properties:
              time_ms: {$ref: "#/components/schemas/Time"}
              sampled_ms: {$ref: "#/components/schemas/Count"}
              samples: {$ref: "#/components/schemas/Measure"}
              kernel_samples: {$ref: "#/components/schemas/Measure"}
              cpu_ns: {$ref: "#/components/schemas/Measure"}
              branches: {oneOf: [{$ref: "#/components/schemas/Branches"}, {type: "null"}]}
        groups:
          type: array
          items:
            type: object
            required: [name, samples, cpu_ns]
            properties:
              name: {$ref: "#/components/schemas/Name"}
              samples: {type: array, items: {$ref: "#/components/schemas/Measure"}}
              cpu_ns: {type: array, items: {$ref: "#/components/schemas/Measure"}}
    Stacks:
      type: object
      required: [pid, since_ms, until_ms, partial, samples, kernel_samples, cpu_ns, hint, matched,
        truncated, functions]
      properties:
        pid: {$ref: "#/components/schemas/Measure"}
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        window_ms: {$ref: "#/components/schemas/Count"}
        samples: {$ref: "#/components/schemas/Count"}
        kernel_samples: {$ref: "#/components/schemas/Count"}
        cpu_ns: {$ref: "#/components/schemas/Measure"}
        hint: {$ref: "#/components/schemas/Name"}
        matched: {$ref: "#/components/schemas/Count"}
        truncated: {type: boolean}
        functions: &frames
          type: array
          items:
            type: object
            required: [name, module, jit, kernel, offset, missing]
            properties:
              name: {$ref: "#/components/schemas/Name"}
              module: {$ref: "#/components/schemas/Name"}
              jit: {type: boolean}
              kernel: {type: boolean}
              offset: {type: [string, "null"], pattern: "^0x[0-9a-f]+$"}
              missing: {type: boolean}
        nodes:
          type: array
          items:
            type: object
            required: [parent, function, samples, total_samples]
            properties:
              parent: {type: [integer, "null"], minimum: 0}
              function: {$ref: "#/components/schemas/Count"}
              samples: {$ref: "#/components/schemas/Count"}
              total_samples: {$ref: "#/components/schemas/Count"}
        columns: {$ref: "#/components/schemas/Columns"}
    Share: {type: [number, "null"], minimum: 0, description: Null for a side without samples.}
    Diff:
      type: object
      required: [since_ms, until_ms, partial, samples, kernel_samples, cpu_ns, total, base, hint,
        verdict, message, matched, truncated, functions, calls, mix]
      properties:
        <<: &side
          time_ms: {$ref: "#/components/schemas/Time"}
          since_ms: {$ref: "#/components/schemas/Time"}
          until_ms: {$ref: "#/components/schemas/Time"}
          window_ms: {$ref: "#/components/schemas/Count"}
          partial: {$ref: "#/components/schemas/Partial"}
          samples: {$ref: "#/components/schemas/Count"}
          kernel_samples: {$ref: "#/components/schemas/Count"}
          cpu_ns: {$ref: "#/components/schemas/Measure"}
          total: {$ref: "#/components/schemas/Branches"}
        base: {type: object, properties: *side}
        hint: {$ref: "#/components/schemas/Name"}
        verdict: {enum: [changed, unchanged, too_few_samples]}
        message: {type: string}
        matched: {$ref: "#/components/schemas/Count"}
        truncated: {type: boolean}
        functions:
          type: array
          items:
            type: object
            required: [name, module, share, base_share, noise, changed]
            properties:
              <<: &change
                share: {$ref: "#/components/schemas/Share"}
                base_share: {$ref: "#/components/schemas/Share"}
                noise: {$ref: "#/components/schemas/Share"}
                changed: {type: boolean}
              name: {$ref: "#/components/schemas/Name"}
              module: {$ref: "#/components/schemas/Name"}
              jit: {type: boolean}
              kernel: {type: boolean}
              offset: {type: "null"}
              samples: {$ref: "#/components/schemas/Count"}
              base_samples: {$ref: "#/components/schemas/Count"}
              total_share: {$ref: "#/components/schemas/Share"}
              base_total_share: {$ref: "#/components/schemas/Share"}
              total_noise: {$ref: "#/components/schemas/Share"}
              total_changed: {type: boolean}
        calls:
          type: array
          items:
            type: object
            properties:
              <<: *change
              caller: {$ref: "#/components/schemas/Name"}
              caller_module: {$ref: "#/components/schemas/Name"}
              callee: {$ref: "#/components/schemas/Name"}
              callee_module: {$ref: "#/components/schemas/Name"}
        mix:
          type: array
          items:
            type: object
            properties:
              <<: *change
              name: {type: string}
        tree:
          type: object
          properties:
            matched: {$ref: "#/components/schemas/Count"}
            truncated: {type: boolean}
            functions: *frames
            columns: {$ref: "#/components/schemas/Columns"}
    Columns:
      description: An array for each field of the nodes.
      type: object
      required: [parent, function, samples, total_samples]
      additionalProperties: {type: array, items: {type: [integer, "null"]}}
    Functions:
      type: object
      required: [pid, matched, truncated, samples, kernel_samples, cpu_ns, total, hint, functions]
      properties:
        pid: {$ref: "#/components/schemas/Measure"}
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        window_ms: {$ref: "#/components/schemas/Count"}
        matched: {$ref: "#/components/schemas/Count"}
        truncated: {type: boolean}
        samples: {$ref: "#/components/schemas/Count"}
        kernel_samples: {$ref: "#/components/schemas/Count"}
        cpu_ns: {$ref: "#/components/schemas/Measure"}
        total: {$ref: "#/components/schemas/Branches"}
        hint: {$ref: "#/components/schemas/Name"}
        functions:
          type: array
          items:
            type: object
            required: [name, module, jit, samples, kernel_samples, branches]
            properties:
              name: {$ref: "#/components/schemas/Name"}
              module: {$ref: "#/components/schemas/Name"}
              jit: {type: boolean}
              kernel: {type: boolean}
              offset: {type: [string, "null"], pattern: "^0x[0-9a-f]+$"}
              cpu_ns: {$ref: "#/components/schemas/Measure"}
              total_samples: {$ref: "#/components/schemas/Count"}
              total_cpu_ns: {$ref: "#/components/schemas/Measure"}
              samples: {$ref: "#/components/schemas/Count"}
              kernel_samples: {$ref: "#/components/schemas/Count"}
              branches: {$ref: "#/components/schemas/Branches"}
    Edge:
      type: object
      required: [from, to, type, count, from_function, from_offset, from_module, to_function,
        to_offset, to_module, not_taken, site_count, mispredicted, cycles, miss_estimate, miss_cost_ns]
      properties:
        from: {$ref: "#/components/schemas/Address"}
        to: {$ref: "#/components/schemas/Address"}
        type: {oneOf: [{$ref: "#/components/schemas/BranchType"}, {type: "null"}]}
        count: {$ref: "#/components/schemas/Count"}
        from_function: {$ref: "#/components/schemas/Name"}
        from_offset: {$ref: "#/components/schemas/Measure"}
        from_module: {$ref: "#/components/schemas/Name"}
        to_function: {$ref: "#/components/schemas/Name"}
        to_offset: {$ref: "#/components/schemas/Measure"}
        to_module: {$ref: "#/components/schemas/Name"}
        not_taken: {$ref: "#/components/schemas/Measure"}
        site_count: {$ref: "#/components/schemas/Count"}
        mispredicted: {$ref: "#/components/schemas/Measure"}
        cycles: {$ref: "#/components/schemas/Measure"}
        miss_estimate: {type: [number, "null"], minimum: 0, maximum: 1}
        miss_cost_ns: {$ref: "#/components/schemas/Measure"}
    Edges:
      type: object
      required: [pid, matched, truncated, total, dropped, branches]
      properties:
        pid: {$ref: "#/components/schemas/Measure"}
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        window_ms: {$ref: "#/components/schemas/Count"}
        matched: {$ref: "#/components/schemas/Count"}
        truncated: {type: boolean}
        total: {$ref: "#/components/schemas/Branches"}
        dropped: {$ref: "#/components/schemas/Count"}
        branches:
          type: array
          items: {$ref: "#/components/schemas/Edge"}
    Calls:
      type: object
      required: [pid, matched, truncated, calls]
      properties:
        pid: {$ref: "#/components/schemas/Measure"}
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        window_ms: {$ref: "#/components/schemas/Count"}
        matched: {$ref: "#/components/schemas/Count"}
        truncated: {type: boolean}
        calls:
          type: array
          items:
            type: object
            required: [caller, caller_module, callee, callee_module, count]
            properties:
              caller: {$ref: "#/components/schemas/Name"}
              caller_module: {$ref: "#/components/schemas/Name"}
              callee: {$ref: "#/components/schemas/Name"}
              callee_module: {$ref: "#/components/schemas/Name"}
              count: {$ref: "#/components/schemas/Count"}
    AddressCount:
      type: object
      required: [address, count]
      properties:
        address: {$ref: "#/components/schemas/Address"}
        count: {$ref: "#/components/schemas/Count"}
    Symbols:
      type: object
      required: [pid, samples, stripped]
      properties:
        pid: {$ref: "#/components/schemas/Measure"}
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        window_ms: {$ref: "#/components/schemas/Count"}
        samples: {$ref: "#/components/schemas/Count"}
        stripped:
          type: array
          items:
            type: object
            required: [path, build_id, samples, total_samples, debug_path, refused_path, refused]
            properties:
              path: {type: string}
              build_id: {$ref: "#/components/schemas/Name"}
              samples: {$ref: "#/components/schemas/Count"}
              total_samples: {$ref: "#/components/schemas/Count"}
              debug_path: {$ref: "#/components/schemas/Name"}
              refused_path: {$ref: "#/components/schemas/Name"}
              refused: {$ref: "#/components/schemas/Name"}
    Code:
      type: object
      required: [pid, function, module, jit, path, build_id, architecture, start, size, file_offset,
        samples, ranges, branches, not_taken]
      properties:
        pid: {$ref: "#/components/schemas/Measure"}
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        window_ms: {$ref: "#/components/schemas/Count"}
        function: {$ref: "#/components/schemas/Name"}
        module: {$ref: "#/components/schemas/Name"}
        jit: {type: boolean}
        jit_pid: {$ref: "#/components/schemas/Measure"}
        path: {$ref: "#/components/schemas/Name"}
        build_id: {$ref: "#/components/schemas/Name"}
        architecture: {$ref: "#/components/schemas/Name"}
        start: {$ref: "#/components/schemas/Address"}
        size: {$ref: "#/components/schemas/Count"}
        file_offset: {type: [string, "null"], pattern: "^0x[0-9a-f]+$"}
        jitdump: {$ref: "#/components/schemas/Name"}
        jitdump_position: {$ref: "#/components/schemas/Measure"}
        samples:
          type: array
          items: {$ref: "#/components/schemas/AddressCount"}
        ranges:
          type: array
          items:
            type: object
            required: [start, end, count]
            properties:
              start: {$ref: "#/components/schemas/Address"}
              end: {$ref: "#/components/schemas/Address"}
              count: {$ref: "#/components/schemas/Count"}
        branches:
          type: array
          items: {$ref: "#/components/schemas/Edge"}
        not_taken:
          type: [array, "null"]
          items: {$ref: "#/components/schemas/AddressCount"}
    Findings:
      type: object
      required: [pid, findings]
      properties:
        pid: {$ref: "#/components/schemas/Measure"}
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        window_ms: {$ref: "#/components/schemas/Count"}
        findings:
          type: array
          items:
            type: object
            required: [kind, estimate, cost_share, text, next_step, command, place]
            properties:
              kind: {type: string}
              estimate: {type: boolean}
              text: {type: string}
              next_step: {type: string}
              command: {type: string}
              cost_share: {type: number, minimum: 0}
              place:
                type: [object, "null"]
                required: [function, module, path, build_id, file_offset]
                properties:
                  function: {$ref: "#/components/schemas/Name"}
                  module: {$ref: "#/components/schemas/Name"}
                  path: {$ref: "#/components/schemas/Name"}
                  build_id: {$ref: "#/components/schemas/Name"}
                  file_offset: {type: [string, "null"], pattern: "^0x[0-9a-f]+$"}
    Maps:
      type: object
      required: [pid, maps]
      properties:
        pid: {$ref: "#/components/schemas/Count"}
        maps:
          type: array
          items:
            type: object
            required: [name, origin, age_ms, lines, bad_lines, refused]
            properties:
              name: {type: string}
              origin:
                enum: [file, inherited, added]
              age_ms: {$ref: "#/components/schemas/Measure"}
              lines: {$ref: "#/components/schemas/Count"}
              bad_lines: {$ref: "#/components/schemas/Count"}
              refused: {$ref: "#/components/schemas/Name"}
    Regions:
      type: object
      required: [pid, matched, truncated, dropped, incomplete, regions]
      properties:
        pid: {$ref: "#/components/schemas/Count"}
        matched: {$ref: "#/components/schemas/Count"}
        truncated: {type: boolean}
        dropped: {$ref: "#/components/schemas/Count"}
        incomplete: {type: boolean}
        regions:
          type: array
          items:
            type: object
            required: [name, location, count, total_ns, self_ns, min_ns, mean_ns, p50_ns, p90_ns,
              p99_ns, max_ns, counters]
            properties:
              name: {type: string}
              location: {$ref: "#/components/schemas/Name"}
              count: {$ref: "#/components/schemas/Count"}
              total_ns: {$ref: "#/components/schemas/Count"}
              self_ns: {$ref: "#/components/schemas/Count"}
              min_ns: {$ref: "#/components/schemas/Measure"}
              mean_ns: {$ref: "#/components/schemas/Measure"}
              p50_ns: {$ref: "#/components/schemas/Measure"}
              p90_ns: {$ref: "#/components/schemas/Measure"}
              p99_ns: {$ref: "#/components/schemas/Measure"}
              max_ns: {$ref: "#/components/schemas/Measure"}
              counters:
                type: array
                items:
                  type: object
                  required: [name, count, total]
                  properties:
                    name: {type: string}
                    count: {$ref: "#/components/schemas/Count"}
                    total: {$ref: "#/components/schemas/Measure"}
    Profiles:
      type: object
      required: [matched, truncated, replay, mispredictions, dropped_samples, dropped_branches,
        profiles]
      properties:
        time_ms: {$ref: "#/components/schemas/Time"}
        since_ms: {$ref: "#/components/schemas/Time"}
        until_ms: {$ref: "#/components/schemas/Time"}
        partial: {$ref: "#/components/schemas/Partial"}
        window_ms: {$ref: "#/components/schemas/Count"}
        matched: {$ref: "#/components/schemas/Count"}
        truncated: {type: boolean}
        replay: {type: boolean}
        mispredictions: {type: boolean}
        dropped_samples: {$ref: "#/components/schemas/Count"}
        dropped_branches: {$ref: "#/components/schemas/Count"}
        profiles:
          type: array
          items:
            type: object
            required: [id, uid, kind, path, function, program, build_id, file, samples, cpu_ns,
              branches, dropped_samples, dropped_branches]
            properties:
              id: {$ref: "#/components/schemas/Count"}
              uid: {$ref: "#/components/schemas/Measure"}
              kind:
                enum: [file, jit, other]
              path: {$ref: "#/components/schemas/Name"}
              function: {$ref: "#/components/schemas/Name"}
              program: {type: boolean}
              build_id: {$ref: "#/components/schemas/Name"}
              file:
                type: [object, "null"]
                required: [device, inode, ctime_ns]
                properties:
                  device: {$ref: "#/components/schemas/Address"}
                  inode: {$ref: "#/components/schemas/Address"}
                  ctime_ns: {$ref: "#/components/schemas/Address"}
              samples: {$ref: "#/components/schemas/Count"}
              cpu_ns: {$ref: "#/components/schemas/Measure"}
              branches: {$ref: "#/components/schemas/Count"}
              dropped_samples: {$ref: "#/components/schemas/Measure"}
              dropped_branches: {$ref: "#/components/schemas/Measure"}
    ProfileRows:
      description: Addresses are file offsets. next is the cursor of the next page.
      type: object
      required: [branches, samples, next]
      properties:
        branches:
          type: array
          items:
            type: object
            required: [from, to, end, type, count, mispredicted]
            properties:
              from: {type: [string, "null"], pattern: "^0x[0-9a-f]+$"}
              to: {type: [string, "null"], pattern: "^0x[0-9a-f]+$"}
              end: {type: [string, "null"], pattern: "^0x[0-9a-f]+$"}
              type: {oneOf: [{$ref: "#/components/schemas/BranchType"}, {type: "null"}]}
              count: {$ref: "#/components/schemas/Count"}
              mispredicted: {$ref: "#/components/schemas/Measure"}
        samples:
          type: array
          items:
            type: object
            required: [offset, count]
            properties:
              offset: {$ref: "#/components/schemas/Address"}
              count: {$ref: "#/components/schemas/Count"}
        next: {type: [integer, "null"]}
    Recording:
      type: object
      required: [id, uid, client_pid, running, target_exited, elapsed_ms, frequency_hz, throttled,
        samples, lost_samples]
      properties:
        id: {$ref: "#/components/schemas/Count"}
        uid: {$ref: "#/components/schemas/Count"}
        client_pid: {$ref: "#/components/schemas/Count"}
        running: {type: boolean}
        target_exited: {type: boolean}
        elapsed_ms: {$ref: "#/components/schemas/Count"}
        frequency_hz: {$ref: "#/components/schemas/Count"}
        throttled: {type: boolean}
        samples: {$ref: "#/components/schemas/Count"}
        lost_samples: {$ref: "#/components/schemas/Count"}
    Recordings:
      type: object
      required: [recordings]
      properties:
        recordings:
          type: array
          items: {$ref: "#/components/schemas/Recording"}
