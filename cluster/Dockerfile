# docker build -f cluster/Dockerfile -t my-registry.example/gamesweep .
FROM rayproject/ray:2.61.0-py311-cpu
COPY --chown=ray . /tmp/gamesweep
RUN pip install --no-cache-dir --constraint /tmp/gamesweep/constraints.txt /tmp/gamesweep
