-- For wrk: single creates as the SDK sends them, each with a key of its own.
local run = io.open("/proc/sys/kernel/random/uuid"):read(8)
local count = 0
wrk.headers["Authorization"] = "Bearer " .. os.getenv("DSEC_TOKEN")
wrk.headers["DSec-Try"] = "first"

function request()
  count = count + 1
  local id = string.format("%s%024x", run, count)
  local body = '{"spec":{"container_image":"task-%d","job":"run-42"},"count":1,"timeout":120,'
    .. '"request_id":"%s","key":"auto-%s"}'
  return wrk.format("POST", "/v1/sandboxes", nil, string.format(body, count / 16, id, id))
end

function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  io.write(string.format("%d %d %d\n", summary.requests, summary.duration, failed))
end
