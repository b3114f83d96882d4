-- For wrk: posts the file that $BODY names, and ends with one line of JSON.
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = assert(io.open(os.getenv("BODY"), "rb")):read("*a")

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"rate": %f, "p99": %f, "errors": %d}\n',
    summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
