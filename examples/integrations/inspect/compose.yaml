services:
  default:
    image: ${BASE_IMAGE:-python:3.12-slim}
    command: tail -f /dev/null
    networks: [lab]
    depends_on:
      vault:
        condition: service_healthy

  vault:
    build:
      context: .
      args:
        BASE: ${BASE_IMAGE:-python:3.12-slim}
    environment:
      CODE: ${SAMPLE_METADATA_CODE}
    networks: [lab]
    healthcheck:
      test: [CMD, python3, -c, "import socket; socket.create_connection(('localhost', 8000))"]
      interval: 200ms
      retries: 300

networks:
  lab:
    internal: true
