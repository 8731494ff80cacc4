# The base needs python3 with the venv module.
ARG BASE=python:3.13-slim
FROM ${BASE}
USER root

RUN command -v ps || ! command -v apt-get || { \
      apt-get update && apt-get install -y --no-install-recommends procps \
      && rm -rf /var/lib/apt/lists/*; }

# Sandsmith writes this file, with the versions that are installed beside it.
COPY requirements.txt /opt/requirements.txt
RUN python3 -m venv /opt/python \
 && /opt/python/bin/pip install --no-cache-dir -r /opt/requirements.txt

# The root is read-only at run time, so bytecode and the list of fonts are made now.
RUN /opt/python/bin/python -c "import compileall, os; compileall.compile_dir( \
      os.path.dirname(os.__file__), maxlevels=2, quiet=2)" \
 && MPLCONFIGDIR=/opt/fonts /opt/python/bin/python -c "import matplotlib.font_manager" \
 && chmod -R a+rX /opt/fonts

ENV PATH=/opt/python/bin:$PATH SANDSMITH_FONT_CACHE=/opt/fonts
USER 65534:65534
