# The service. Build it from the project's root: docker build -f docker/Dockerfile -t hybridsearch .
FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml setup.cfg README.md LICENSE ./
COPY hybridsearch hybridsearch
COPY index_templates index_templates
RUN python -m venv /opt/hybridsearch && /opt/hybridsearch/bin/pip install --no-cache-dir ".[serve]"

FROM python:3.14-slim
COPY --from=build /opt/hybridsearch /opt/hybridsearch
RUN useradd --create-home --uid 10001 search && install -d -o search /data /home/search/.cache
USER search
WORKDIR /data
ENV PATH=/opt/hybridsearch/bin:$PATH
# With the default encoder in the image, the service starts without the hub.
RUN python -c "from hybridsearch.encoders import OnnxEncoder; OnnxEncoder.load()"
EXPOSE 8080
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/ready', timeout=5)"]
# It refuses to start without HYBRIDSEARCH_SERVE_KEY.
CMD ["hybridsearch", "serve", "/data/shop", "--host", "0.0.0.0"]
