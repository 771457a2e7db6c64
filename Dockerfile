FROM python:3.11-slim AS build
# The clouds' SDKs add over 100 MB. Build with fewer extras to leave some out.
ARG EXTRAS=msk,aws,gcp,azure,delta
WORKDIR /source
COPY . .
RUN python -m venv /opt/whypending \
    && /opt/whypending/bin/pip install --no-cache-dir --constraint constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim
COPY --from=build /opt/whypending /opt/whypending
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp whypending \
    && install -d -o whypending -g whypending /data /provisioning /reports
ENV PATH=/opt/whypending/bin:$PATH HOME=/tmp
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["whypending"]
CMD ["--help"]
