FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/referee && /opt/referee/bin/pip install --no-cache-dir --constraint constraints.txt .
# The providers' extras, as in `--build-arg EXTRAS=bedrock,google`. xAI's SDK needs a version below the constraints.
ARG EXTRAS=""
RUN [ -z "$EXTRAS" ] || /opt/referee/bin/pip install --no-cache-dir ".[$EXTRAS]"

FROM python:3.15-slim
# jq is for skills' own scripts. tini reaps what a killed git or sandbox leaves behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git jq tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home referee \
    && install --directory --owner referee --group referee --mode 700 /data
COPY --from=build /opt/referee /opt/referee
RUN ln --symbolic /opt/referee/bin/referee /usr/local/bin/referee

USER 10001
WORKDIR /home/referee
ENV REFEREE_DATA_DIR=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "referee"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
