# A stage of its own, so that only a change to this list or to the pins reinstalls the dependencies.
FROM python:3.11-slim AS requirements
COPY pyproject.toml /
RUN python -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
    < /pyproject.toml > /requirements.txt

FROM python:3.11-slim AS build
COPY --from=requirements /requirements.txt /
COPY constraints.txt /
RUN python -m venv /opt/beamchat \
    && /opt/beamchat/bin/pip install --no-cache-dir --constraint /constraints.txt --requirement /requirements.txt
COPY . /source
RUN /opt/beamchat/bin/pip install --no-cache-dir --no-deps --constraint /constraints.txt /source

FROM python:3.11-slim
COPY --from=build /opt/beamchat /opt/beamchat
RUN useradd --uid 10001 --user-group --create-home beamchat \
    && install -d -m 700 -o beamchat -g beamchat /data /key /cache

# These move the defaults. BEAMCHAT_DATA_DIR and its like would not do: an empty one in an --env-file would replace
# them, and put the database outside its volume.
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/key XDG_CACHE_HOME=/cache HF_HOME=/cache/huggingface
ENV PATH=/opt/beamchat/bin:$PATH
# Give each a name, as deploy/compose.yaml does, or the next container starts with empty ones.
VOLUME ["/data", "/key", "/cache"]
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["beamchat"]
CMD ["run"]
