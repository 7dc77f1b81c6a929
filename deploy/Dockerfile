# From the top of a clone: docker build -f deploy/Dockerfile -t refloat:0.1.0 .
# Any base will do that has Python 3.11 or later as python3, with venv, and CA certificates.
ARG BASE=python:3.13-slim

FROM $BASE AS build
WORKDIR /source
COPY . .
# The secret is for a package index whose certificate comes from an authority of your own.
RUN --mount=type=secret,id=certificates \
    if [ -s /run/secrets/certificates ]; then export PIP_CERT=/run/secrets/certificates; fi \
    && python3 -m venv /opt/refloat \
    && /opt/refloat/bin/pip install --quiet --no-cache-dir --constraint constraints.txt '.[postgresql,redis,oidc,mysql]'

FROM $BASE
# OpenShift runs it as a user of its own choice, in the group root.
RUN echo 'refloat:x:65532:65532::/data:/usr/sbin/nologin' >> /etc/passwd \
    && echo 'refloat:x:65532:' >> /etc/group \
    && install -d -o 65532 -g 0 -m 770 /data
COPY --from=build /opt/refloat /opt/refloat
ENV PATH=/opt/refloat/bin:/usr/local/bin:/usr/bin:/bin REFLOAT_HOME=/data
# It writes only to /data and /tmp, so the rest can be read-only. A number lets Kubernetes see that it is not root.
USER 65532:65532
VOLUME /data
EXPOSE 8470
ENTRYPOINT ["refloat"]
CMD ["serve", "--host", "*"]
