PYTHON ?= python3
JOBS ?= 2
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# Through the environment, a photo's name needs no quoting.
override PHOTO := $(value PHOTO)
export PHOTO

.PHONY: demo test lint fuzz

# Cuts a person out of a photo. `make demo PHOTO=me.jpg` takes your own.
demo: .venv/has-tflgpu
	@"$(BIN)/python" examples/demo.py $${PHOTO:+"--photo=$$PHOTO"}

test: .venv/has-test
	"$(BIN)/python" -m pytest -n $(JOBS)

lint: .venv/has-test .venv/has-lint
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	@# Pyright can't follow an editable install, so scripts find the package through a link.
	@links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && ln -s "$(CURDIR)" "$$links/tflgpu" && \
		PYTHONPATH="$$links" "$(BIN)/pyright" --pythonpath "$(BIN)/python"

# Runs random models for a long time, and shrinks any failure to a small file.
fuzz: .venv/has-test
	"$(BIN)/python" tests/fuzz/fuzz.py --device

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/has-tflgpu: pyproject.toml | .venv/bin/pip
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/has-test .venv/has-lint: .venv/has-%: pyproject.toml | .venv/bin/pip
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@ .venv/has-tflgpu
