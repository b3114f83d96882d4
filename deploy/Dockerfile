# From the repository's root: docker build --file deploy/Dockerfile --tag celgate:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package celgate-cli

# glibc and CA certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/celgate /usr/local/bin/celgate
COPY LICENSE /usr/share/doc/celgate/LICENSE
# A number, so that the kubelet can verify runAsNonRoot. Any other works as well.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/celgate"]
