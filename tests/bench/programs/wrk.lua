-- Posts each request that wrk.mjs has prepared once. It prints "started" with the first, and "finished"
-- when all have been answered 2xx. Any other answer ends wrk with status 1.

local templates, ids = {}, {}
local answered = 0
-- wrk asks for one request before it connects, only to check its syntax.
local sent = -1

local function announce(line)
  io.stdout:write(line, "\n")
  io.stdout:flush()
end

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for before, after in file:read("*a"):gmatch("(%Z+)%z(%Z+)%z") do
    templates[#templates + 1] = { before = before, after = after }
  end
  file:close()
  for id in io.lines(args[2]) do
    ids[#ids + 1] = id
  end
end

function request()
  -- wrk stops only by the clock. An empty request leaves its connection idle.
  if sent == #ids then return "" end
  sent = sent + 1
  if sent == 1 then announce("started") end
  local number = math.max(sent, 1)
  local template = templates[(number - 1) % #templates + 1]
  return template.before .. ids[number] .. template.after
end

function response(status, _, body)
  if status < 200 or status > 299 then
    io.stderr:write("a webhook was answered ", status, ": ", body, "\n")
    os.exit(1)
  end
  answered = answered + 1
  if answered == #ids then announce("finished") end
end
