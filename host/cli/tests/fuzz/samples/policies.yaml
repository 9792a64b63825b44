fairness:
  use: mine.wasm
  settings: {boost: 2, other: "1"}
vcores:
  use: threaded
victims: {use: least-work, on-fault: no-evictions}
shadow:
  vcores: {use: physical}
canary:
  fairness: {use: next.wasm, queues: [root.dev]}
nodesort: auto
flavors: {nvidia.com/gpu: nvidia.com/gpu.product, cpu: arch}
