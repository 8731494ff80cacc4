# Needs only Python 3.11 or later, and make. Everything is installed in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint setup thorough kubernetes soak

demo: .venv/.embedded
	$(BIN)/sandsmith ask "Run an ANOVA of body mass by species, with Tukey HSD and effect sizes" examples/data/penguins.csv --model embedded

# Many tests start a new Python, which would compile the package each time if it may not save bytecode.
test: .venv/.dev
	@$(BIN)/python -m compileall -q sandsmith
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/.dev

# These need root on Debian, and the last two need micromamba.
thorough: .venv/.dev
	.ci/docker.sh -q -m thorough

kubernetes: .venv/.dev
	.ci/kubernetes.sh

soak: .venv/.dev
	$(BIN)/uv pip install -q -p $(BIN)/python "atheris>=3,<4"
	$(BIN)/python -m benchmarks.soak

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Python 3.11 or later is needed. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# uv is much quicker, but only pip knows about a mirror that is set in pip.conf.
.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Sandsmith with its '$*' extra in .venv"
	@$(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt uv
	@$(BIN)/uv pip install -q -p $(BIN)/python --compile-bytecode -c constraints.txt -e '.[$*]' || \
		$(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt -e '.[$*]'
	@touch $@
