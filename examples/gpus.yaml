# Training gangs and notebooks share two models of GPU in four racks. Vision may hold 32 H100s, and
# speech is guaranteed as many. Each gang keeps to one rack, and a notebook takes a part of one GPU.
#   apportion compare examples/gpus.yaml --set nodesort=auto --set nodesort=fair
#   apportion compare examples/gpus.yaml --topology none --topology given
flavors: {gpu: model}
nodes:
  - {name: a, count: 6, resources: {cpu: 96, gpu: 8}, labels: {model: A100, rack: a}}
  - {name: b, count: 6, resources: {cpu: 96, gpu: 8}, labels: {model: A100, rack: b}}
  - {name: c, count: 4, resources: {cpu: 192, gpu: 8}, labels: {model: H100, rack: c}}
  - {name: d, count: 4, resources: {cpu: 192, gpu: 8}, labels: {model: H100, rack: d}}
queues:
  - {name: vision, resources: {max: {gpu@H100: 32}}}
  - {name: speech, resources: {guaranteed: {gpu@H100: 32}}}
  - {name: notebooks}
jobs:
  - name: pretrain
    queue: speech
    count: 16
    every: 6h
    tasks: 3
    gang: true
    topology: {required: rack}
    selector: {model: H100}
    resources: {cpu: 64, gpu: 8}
    duration: 5h
  - name: detect
    queue: vision
    count: 32
    every: 3h
    tasks: 4
    gang: true
    topology: {preferred: rack}
    resources: {cpu: 48, gpu: 8}
    duration: 5h
  - {name: tune, queue: vision, count: 280, every: 20m, resources: {cpu: 12, gpu: 1}, duration: 7h}
  - {name: explore, queue: notebooks, count: 190, every: 30m, resources: {cpu: 4, gpu: 0.3}, duration: 8h}
  - {name: infer, queue: notebooks, count: 120, every: 47m, resources: {cpu: 8, gpu: 0.6}, duration: 6h}
