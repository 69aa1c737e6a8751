-- wrk script. Arguments: a file of requests, how to vary them, the first number, and text that
-- every answer holds. A request is three NUL-ended parts: a number goes after the first, in a
-- header, and twelve varying characters after the second, in the body.
local parts, count, number, vary, expected = {}, 0, 0, nil, nil
local blanks = {}
wrong = 0

local ways = {
  counter = function(n) return string.format("%012d", n) end,
  nothing = function() return "" end,
  spacing = function(n)
    return blanks[n % 256] .. blanks[math.floor(n / 256) % 256] .. blanks[math.floor(n / 65536) % 256]
  end,
}

function init(args)
  for part in io.open(args[1], "rb"):read("*a"):gmatch("(%Z*)%z") do parts[#parts + 1] = part end
  count, vary, number, expected = #parts / 3, ways[args[2]], tonumber(args[3]), args[4]
  local blank = { [0] = " ", "\t", "\n", "\r" }
  for n = 0, 255 do
    blanks[n] = ""
    for place = 0, 3 do blanks[n] = blanks[n] .. blank[math.floor(n / 4 ^ place) % 4] end
  end
end

function request()
  number = number + 1
  local at = number % count * 3
  return parts[at + 1] .. number .. parts[at + 2] .. vary(number) .. parts[at + 3]
end

function response(status, headers, body)
  local outcome = headers["x-cassette"] or "hit"
  if status ~= 200 or (outcome ~= "hit" and outcome ~= "repeat") or not body:find(expected, 1, true) then
    wrong = wrong + 1
  end
end

local worker
function setup(thread) worker = thread end

function done(summary)
  local errors = summary.errors
  local failed = worker:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  print(summary.requests, summary.duration, failed)
end
