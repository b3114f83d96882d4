-- For wrk: posts the file that $BODY names, and ends with one line of JSON. If its lines start with a
-- path and a space, each is a request to that path, and they take turns.
local body = assert(io.open(os.getenv("BODY"), "rb")):read("*a")
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = body

if body:sub(1, 1) == "/" then
  local requests, sent = {}, 0

  function init()
    for path, review in body:gmatch("(%S+) ([^\n]+)") do
      table.insert(requests, wrk.format(nil, path, nil, review))
    end
  end

  function request()
    sent = sent % #requests + 1
    return requests[sent]
  end
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"requests": %d, "rate": %f, "p99": %f, "errors": %d}\n',
    summary.requests, summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
