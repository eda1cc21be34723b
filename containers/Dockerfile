# The BIDS App with FreeSurfer 7.4.1. This recipe has NOT been built or tested by the project.
#
#   docker build -f containers/Dockerfile -t orgp .     # from the top of the repository
#
# It holds no FreeSurfer licence: mount yours, as docs/bids.md shows.
FROM freesurfer/freesurfer:7.4.1 AS freesurfer

FROM python:3.12-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends bc binutils libglu1-mesa libgomp1 libquadmath0 libxmu6 libxt6 perl tcsh \
    && rm -rf /var/lib/apt/lists/*
COPY --from=freesurfer /usr/local/freesurfer /usr/local/freesurfer

COPY pyproject.toml README.md LICENSE /src/
COPY nipype_orgp /src/nipype_orgp
RUN pip install --no-cache-dir /src && rm -r /src

COPY --chmod=755 containers/entrypoint /usr/local/bin/entrypoint
ENTRYPOINT ["/usr/local/bin/entrypoint"]
