# Every path here is relative, so the checkout's own may hold spaces.
PYTHON ?= python3
MODEL ?= vgg16
BIN := .venv/bin
INSTALLED := .venv/installed
COMPILE := $(BIN)/uv pip compile --quiet --generate-hashes --no-header --no-annotate
OPTIONAL := $(patsubst %.txt,%.lock,$(wildcard images/optional/*.txt))

.PHONY: $(OPTIONAL) setup submit nightly lint test test-full lock

setup: $(INSTALLED)
	@$(BIN)/farm setup --quiet

submit: $(INSTALLED)
	@$(BIN)/farm submit "$(MODEL)" $(ARGS)

nightly: $(INSTALLED)
	@$(BIN)/farm run nightly $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: setup lint
	$(BIN)/pytest --numprocesses auto --dist loadgroup -m 'not full' $(ARGS)

test-full: setup
	$(BIN)/pytest --numprocesses auto --dist loadgroup -m full $(ARGS)

# Keeps the locked versions that still fit. ARGS=--upgrade takes the newest from PyPI.
lock: $(OPTIONAL) | $(BIN)/uv
	$(COMPILE) --universal --python-version 3.11 --group dev pyproject.toml -o requirements.lock $(ARGS)
	$(COMPILE) --no-deps images/python.txt -o images/python.lock $(ARGS)
	$(BIN)/python scripts/lock_conda.py

# Tools that install at their first use, each in a Python of its own.
$(OPTIONAL): %.lock: | $(BIN)/uv
	$(COMPILE) --python-version 3.13 --python-platform x86_64-manylinux_2_28 $*.txt -o $@ $(ARGS)

# Standard output is left to the farm, so that ARGS=--json gives one document.
$(INSTALLED): requirements.lock pyproject.toml | $(BIN)/uv
	@echo "installing the locked Python environment in .venv" >&2
	@$(BIN)/uv pip install --python $(BIN)/python --quiet --compile-bytecode \
		--require-hashes -r requirements.lock >&2
	@$(BIN)/uv pip install --python $(BIN)/python --quiet --no-deps --no-build-isolation -e . >&2
	@$(BIN)/python -m compileall -q farm >&2
	@touch $@

$(BIN)/uv:
	@$(PYTHON) scripts/bootstrap.py >&2
