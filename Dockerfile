FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin apportion

FROM debian:bookworm-slim
COPY --from=build /source/target/release/apportion /usr/local/bin/apportion
COPY LICENSE /usr/share/doc/apportion/LICENSE
USER 65532:65532
EXPOSE 7420
ENTRYPOINT ["/usr/local/bin/apportion"]
