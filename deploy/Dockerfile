# The farm with its native toolchain, for compose.yaml. Build it from the top of the checkout.
ARG BASE=python:3.11-slim-bookworm
ARG RUST=rust:1-slim-bookworm
FROM ${RUST} AS rust
FROM ${BASE}

# git, gcc and Rust are for jobs that follow a branch of the compiler, and ssh for boards.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        build-essential ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 farm \
    && install --directory --owner farm /opt/farm /opt/tools /srv/store /var/lib/calyx-farm

# The farm's user owns them, since rustup installs the version that a checkout asks for.
COPY --from=rust --chown=farm /usr/local/cargo /opt/cargo
COPY --from=rust --chown=farm /usr/local/rustup /opt/rustup

USER farm
WORKDIR /opt/farm
ENV FARM_HOME=/var/lib/calyx-farm FARM_TOOLS=/opt/tools FARM_STORE=/srv/store \
    CARGO_HOME=/opt/cargo RUSTUP_HOME=/opt/rustup PATH=/opt/farm/venv/bin:/opt/cargo/bin:$PATH

COPY requirements.lock .
RUN python3 -m venv venv && pip install --no-cache-dir --require-hashes -r requirements.lock

# Named one by one, since deploy/ holds the secrets.
COPY pyproject.toml hatch_build.py README.md LICENSE source/
COPY farm source/farm
COPY boards source/boards
COPY cocotb_tests source/cocotb_tests
COPY images source/images
COPY jobs source/jobs
COPY monitoring source/monitoring
RUN pip install --no-cache-dir --no-deps --no-build-isolation ./source \
    && farm setup --runtime native \
    && rm -rf /opt/tools/downloads

ENTRYPOINT ["farm"]
