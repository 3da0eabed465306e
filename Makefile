PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0
EXTRAS := dev,docs,metadrive,ray

# Without cached bytecode, every process that a test starts would compile torch's sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint docs notebook browser engine check-install

# Train a driver on synthetic scenes, attack it, harden it, and write a report.
run: .venv/installed
	$(BIN)/python examples/quickstart.py

test: .venv/installed-dev
	$(MAKE) --jobs 3 lint browser engine
	$(BIN)/python -m pytest -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

# The tutorial's page is the source of its notebook.
notebook: .venv/installed-dev
	$(BIN)/jupytext --to notebook --update docs/tutorial.md --update-metadata \
		'{"jupytext": null, "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}'

# Compiling the engine beside mypy spares both test workers that wait.
engine: .venv/installed-dev
	$(BIN)/adv eval replay --data synthetic:1 --adversary none >/dev/null

# The report's test drives Chromium, and skips without it. Only root gets it installed.
browser:
	@if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null; fi

check-install:
	tests/check_install.sh wheel $(PYTHON)
	tests/check_install.sh git $(PYTHON)

# The CPU build of torch comes first: PyPI's build for Linux brings gigabytes of CUDA.
# A local wheel or a mirror may have it; if not, PyTorch's own index does. Other systems have only one build.
.venv/torch:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile "$(TORCH)+cpu" 2>/dev/null \
		|| $(BIN)/pip install --quiet --no-compile --retries 1 --index-url https://download.pytorch.org/whl/cpu "$(TORCH)" \
		|| $(BIN)/pip install --quiet --no-compile "$(TORCH)"
	touch $@

.venv/installed: pyproject.toml | .venv/torch
	$(BIN)/pip install --quiet --editable .
	touch $@

# uv installs ten times as fast as pip. It does not read pip's settings, so pip steps in where only a mirror is in reach.
.venv/installed-dev: pyproject.toml | .venv/torch
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[$(EXTRAS)]" \
		|| $(BIN)/pip install --quiet --no-compile --editable ".[$(EXTRAS)]"
	touch $@ .venv/installed
