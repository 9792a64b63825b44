# The policy in each slot. `use` is a built-in's name, or a .wasm file beside this one:
#
#   fairness: {use: mine.wasm, settings: {boost: "2"}}
#
# A slot also takes `sha256`, which the file must match, and `on-fault`, the policy that
# answers while this one is faulty (for victims also `no-evictions`).
fairness: {use: drf} # who is served next
vcores: {use: physical} # how many cores a task gets, and what it is charged
victims: {use: priority} # who is evicted first
placement: {use: none} # which node a task takes; `none` is the host's own order

# A shadow sees live input and decides nothing. A canary decides inside some subtrees only.
# shadow:
#   fairness: {use: deficit}
# canary:
#   fairness: {use: next.wasm, queues: [root.default]}

# Settings, with their defaults. One that is set here also overrides a simulated workload's.
# backfill: greedy # while the best job does not fit: none, easy, conservative or greedy
# reserve-after: 5m # under greedy, how long it waits before it holds room
# refresh: 1s # how often policies see new shares and history; 0 in a simulation
# half-life: 7d # of recent usage
# period: month # or day or week, in UTC: the span over which usage is summed
# locality: true # prefer nodes that have a task's image
