# From the repository's root: docker build --file deploy/Dockerfile --tag celgate:0.1.0 .
# It gives the same files and settings as deploy/build-image.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package celgate-cli && deploy/image-root target/release/celgate /image

FROM scratch
COPY --from=build /image /
# A number, so that the kubelet can verify runAsNonRoot. Any other works as well.
USER 65532:65532
ENV PATH=/usr/local/bin
ENTRYPOINT ["/usr/local/bin/celgate"]
