# Searoom's command line, with what servers and workers need. Build on it to add your agents:
#   FROM searoom
#   COPY agent.py policy.yaml ./
FROM python:3.12-slim AS build
ARG EXTRAS=postgres,serve,temporal
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/searoom && /opt/searoom/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.12-slim
COPY --from=build /opt/searoom /opt/searoom
RUN useradd --uid 10001 --create-home --home-dir /app searoom
ENV PATH=/opt/searoom/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /app
EXPOSE 8000
ENTRYPOINT ["searoom"]
CMD ["--help"]
