# Each target sets up its own environment, and needs only Python 3.11 or later.
PYTHON ?= python3

.PHONY: demo test test-live reference clean

demo: .venv-demo/ready
	@.venv-demo/bin/searoom demo

test: .venv/ready
	.venv/bin/python -m pytest -n auto

# Starts a small real model on this machine, and stops it afterwards. See scripts/local-model.sh.
test-live: .venv/ready
	PYTHON="$(PYTHON)" scripts/local-model.sh .venv/bin/python -m pytest -m live tests/live

# Records what is newly public in tests/release/surface.txt, and writes docs/reference again.
reference: .venv/ready
	.venv/bin/python -m scripts.surface

.venv-demo/ready: WANTED = .
.venv/ready: WANTED = .[all,dev]
.venv-demo/ready .venv/ready: pyproject.toml .ci/constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Searoom needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	@echo "Setting up $(@D), which is only done once."
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -c .ci/constraints.txt -e "$(WANTED)"
	@touch $@

clean:
	rm -rf .venv .venv-demo
