# From the root of the repository: docker build --file examples/13-job/Dockerfile .
FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /fleetkeel/
COPY src /fleetkeel/src
RUN pip install --no-cache-dir /fleetkeel
USER 65532
ENTRYPOINT ["fleetkeel"]
