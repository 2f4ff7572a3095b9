PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.16.0
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode
# uv is several times as fast, but only pip knows a mirror that is set in pip.conf.
install-with = $(UV) $(1) || $(PIP) $(1)

.PHONY: install demo test test-slow bench format FORCE

install: .venv/installed ## Install longdoc into .venv

# Plain torch on Linux is a build for the newest CUDA, of several GB. TORCH_BACKEND chooses another, such as cpu or cu126.
# With none given, a new environment on a machine with no GPU gets the CPU build if PyTorch's own site can be reached,
# and an existing one keeps its build.
.venv/installed: pyproject.toml $(if $(TORCH_BACKEND),FORCE)
	$(PYTHON) -m venv .venv
	$(PIP) uv
	if [ -n "$(TORCH_BACKEND)" ]; then \
		$(UV) --torch-backend "$(TORCH_BACKEND)" --reinstall-package torch "$(TORCH)" \
			|| $(PIP) "$(TORCH)+$(TORCH_BACKEND)"; \
	elif [ ! -e $@ ] && [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1 \
		&& UV_HTTP_RETRIES=0 $(UV) --torch-backend cpu "$(TORCH)" 2>/dev/null; then \
		echo "No NVIDIA GPU here, so PyTorch is the CPU build. For a cluster's GPUs, set TORCH_BACKEND."; \
	fi
	$(call install-with,"$(TORCH)" --editable .)
	touch $@

.venv/installed-dev: .venv/installed
	$(call install-with,--editable ".[dev]")
	touch $@

.venv/installed-slow: .venv/installed-dev
	$(call install-with,--editable ".[slow]")
	touch $@

demo: SWEEP := multirun/demo-$(shell date +%Y%m%d-%H%M%S)
demo: install ## Compare three methods on a generated corpus, then label a new document and show why
	$(BIN)/longdoc run -m experiment=demo output=$(SWEEP)
	$(BIN)/longdoc predict $(SWEEP)/demo-auto-* docs/demo.txt --evidence 1 | $(BIN)/python -m json.tool

test: .venv/installed-dev ## Lint, types and tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

test-slow: .venv/installed-slow ## Kills, a full disk, every method under DDP, and long simulations
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 -m slow

bench: .venv/installed-slow ## Time longdoc beside its peers, and through each interface
	$(BIN)/python benchmarks/speed.py $(ARGS)

format: .venv/installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
