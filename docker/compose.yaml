# A Flink cluster of two TaskManagers, each with its Python workers. See docs/clusters.md.
name: fodder

x-flink: &flink
  image: flink:1.20.3-java17
  environment:
    FLINK_PROPERTIES: |
      jobmanager.rpc.address: jobmanager
      restart-strategy.type: exponential-delay
      restart-strategy.exponential-delay.attempts-before-reset-backoff: 8
      taskmanager.numberOfTaskSlots: ${FODDER_SLOTS:-2}
      taskmanager.memory.process.size: 4g
      taskmanager.memory.task.off-heap.size: 512m

x-taskmanager: &taskmanager
  <<: *flink
  command: taskmanager
  depends_on: [jobmanager]

x-workers: &workers
  build:
    context: ..
    dockerfile: docker/worker.Dockerfile
    args:
      PYTHON_VERSION: ${PYTHON_VERSION:-3.11}
  entrypoint: [python, -P, -m, pipelines.runners.flink.workers]
  # The work folder is private to whoever runs `fodder`, who must also be able to move what the workers write.
  user: ${FODDER_USER:?Set FODDER_USER to the output of id -u, a colon and the output of id -g}
  environment: [HOME=/tmp, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_ENDPOINT_URL]
  volumes:
    # Workers must find inputs, output and the work folder at the paths that the driver knows.
    - type: bind
      source: ${FODDER_DATA:?Set FODDER_DATA to the absolute path of the folder with your inputs, output and work}
      target: ${FODDER_DATA}

# Flink's own ports listen only inside the containers, whose one network is this file's.
services:
  jobmanager:
    <<: *flink
    command: jobmanager
    ports: ["127.0.0.1:8081:8081"]  # Whoever reaches this port can run code.
  taskmanager-1: *taskmanager
  taskmanager-2: *taskmanager
  # A TaskManager and its workers talk over loopback.
  workers-1:
    <<: *workers
    network_mode: service:taskmanager-1
  workers-2:
    <<: *workers
    network_mode: service:taskmanager-2
