ARG RUST_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim
# Where /out comes from. deploy/no-registry/programs makes an image that can stand in for `build`.
ARG PROGRAMS=build

FROM ${RUST_IMAGE} AS build
WORKDIR /src
COPY . .
# The two caches keep the dependencies, so that a change to CaseOps compiles only CaseOps.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package caseops --package caseops-acceptance \
    && install -D --strip --target-directory /out/bin \
        target/release/caseops target/release/caseops-acceptance \
    && install -D --mode 644 --target-directory /out/certs /etc/ssl/certs/ca-certificates.crt \
    && for role in public owner api tools coverage document risk; do \
        mkdir -p /out/lib/caseops/keys/$role; done

FROM ${PROGRAMS} AS programs

FROM ${BASE_IMAGE} AS base
COPY --from=programs /out/certs /etc/ssl/certs
# A new volume takes its owner from the folder that it is mounted on.
COPY --from=programs --chown=10001:10001 /out/lib /var/lib
ENV CASEOPS_DATA_DIR=/var/lib/caseops
USER 10001:10001

FROM base AS acceptance
COPY --from=programs /out/bin/caseops-acceptance /usr/local/bin/
ENTRYPOINT ["caseops-acceptance"]

FROM base AS runtime
LABEL org.opencontainers.image.title=CaseOps \
      org.opencontainers.image.version=1.0.0 \
      org.opencontainers.image.licenses=MIT
COPY --from=programs /out/bin/caseops /usr/local/bin/
ENTRYPOINT ["caseops"]
