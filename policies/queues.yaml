# The queue tree, in YuniKorn's format. `apportion queues queues.yaml` checks and shows it;
# docs/formats.md has every key.
partitions:
  - name: default
    # nodesortpolicy: {type: binpacking} # fill nodes one by one; the default is auto
    queues:
      - name: root
        # While none is listed, a simulated workload keeps its own queues.
        queues:
          # - name: default # for jobs that name no queue
          # - name: research
          #   resources:
          #     guaranteed: {vcore: 64, memory: 256Gi}
          #     max: {vcore: 128, memory: 512Gi}
          #   properties:
          #     weight: "2"
          #     preemption.delay: 1m
