# From the top of a clone: docker build -f deploy/Dockerfile -t refloat:0.1.0 .
FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/refloat \
    && /opt/refloat/bin/pip install --no-cache-dir --constraint constraints.txt '.[postgresql,redis,oidc,mysql]'

FROM python:3.13-slim
RUN useradd --uid 65532 --user-group --no-create-home refloat && install -d -o refloat -g refloat -m 700 /data
COPY --from=build /opt/refloat /opt/refloat
ENV PATH=/opt/refloat/bin:$PATH REFLOAT_HOME=/data
# It writes only to /data and /tmp, so the rest can be read-only. A number lets Kubernetes see that it is not root.
USER 65532:65532
VOLUME /data
EXPOSE 8470
ENTRYPOINT ["refloat"]
CMD ["serve", "--host", "0.0.0.0"]
