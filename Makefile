PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: install demo test test-slow bench format

install: .venv/installed ## Install longdoc into .venv

# Plain torch on Linux is a CUDA build of several GB. With no GPU, take the CPU build: from pip's own sources if they
# have it, else through uv, which knows where PyTorch publishes it.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(PIP) "$(TORCH)+cpu" 2>/dev/null || \
		{ $(PIP) uv && $(BIN)/uv pip install --python $(BIN)/python --torch-backend cpu "$(TORCH)"; }; \
	else $(PIP) "$(TORCH)"; fi
	$(PIP) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable ".[dev]"
	touch $@

demo: install ## Compare three methods on a generated corpus, and write a report
	$(BIN)/longdoc run -m experiment=demo

test: .venv/installed-dev ## Lint, types and tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

test-slow: .venv/installed-dev ## Kills, a full disk, every method under DDP, and long simulations
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 -m slow

bench: .venv/installed-dev ## Time longdoc beside its peers, and through each interface
	$(BIN)/python benchmarks/speed.py $(ARGS)

format: .venv/installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
