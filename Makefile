PYTHON ?= python3
VENV ?= .venv
# The frameworks have an environment of their own, so that `make test` is known to need none.
FULL = $(VENV)-full

HOSTS ?= .hosts
HOST_PACKAGES ?= @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3

# Most installed modules are never imported. Python compiles the others once, if it may keep them.
INSTALL = -m pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo lint install-all test test-all test-heavy test-oldest test-litellm-proxy test-hosts

DEMO = review my pull request for security problems

demo: $(VENV)/.core
	@echo "promptkit reads a request, picks the agent (a role) and the skills (know-how) that fit it,"
	@echo "and builds a system prompt from them. Here is the prompt for this request:"
	@echo
	$(VENV)/bin/promptkit render "$(DEMO)"
	@echo
	@echo "That was the prompt for '$(DEMO)'."
	@echo "This is why. 'Likely' is the chance that the request needs a skill:"
	@echo
	@$(VENV)/bin/promptkit match --limit 4 "$(DEMO)"

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest -n 2 --part light $(PYTEST_FLAGS)

test-all: test test-heavy test-oldest test-litellm-proxy

test-heavy: $(FULL)/.installed
	$(FULL)/bin/python -m pytest -n 2 --part heavy $(PYTEST_FLAGS)

test-oldest: $(VENV)-oldest/.installed
	$(VENV)-oldest/bin/python $(INSTALL) openai==1.40.0 anthropic==0.34.0
	$(VENV)-oldest/bin/python -m pytest -n 2 -m "not newer_sdk" tests/integrations/test_sdk.py \
		tests/integrations/test_model_judge.py
	$(VENV)-oldest/bin/python $(INSTALL) openai==1.66.0 anthropic==0.52.0
	$(VENV)-oldest/bin/python -m pytest -n 2 tests/subagents

test-litellm-proxy: $(VENV)/.test $(VENV)-litellm/.installed
	PROMPTKIT_TESTS_LITELLM=$(abspath $(VENV)-litellm/bin/litellm) \
		$(VENV)/bin/python -m pytest tests/integrations/inside_litellm_proxy.py

test-hosts: $(FULL)/.installed $(HOSTS)/.installed
	tests/hosts/run $(FULL)/bin/python $(HOSTS) $(PYTEST_FLAGS)

lint: $(FULL)/.installed
	$(FULL)/bin/ruff check .
	$(FULL)/bin/ruff format --check .
	$(FULL)/bin/mypy
	$(FULL)/bin/lint-imports

install-all: $(FULL)/.installed $(VENV)-litellm/.installed $(VENV)/.test $(VENV)-oldest/.installed

%/bin/python:
	$(PYTHON) -m venv $*

$(VENV)/.core: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/python $(INSTALL) --editable .
	touch $@

$(VENV)/.test: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/python $(INSTALL) --editable ".[test]"
	touch $@

$(FULL)/.installed: pyproject.toml | $(FULL)/bin/python
	$(FULL)/bin/python $(INSTALL) --editable ".[test-all,lint]"
	touch $@

# For the lower bounds in pyproject.toml. SDKs of that age do not start with a later httpx.
$(VENV)-oldest/.installed: pyproject.toml | $(VENV)-oldest/bin/python
	$(VENV)-oldest/bin/python $(INSTALL) --editable ".[server]" hypothesis pytest pytest-xdist \
		"httpx<0.28"
	touch $@

# LiteLLM's proxy pins many packages, so it gets an environment of its own.
$(VENV)-litellm/.installed: pyproject.toml | $(VENV)-litellm/bin/python
	$(VENV)-litellm/bin/python $(INSTALL) --editable . "litellm[proxy]==1.108.22"
	touch $@

# The hosts run only in isolation, and so does the script that puts Claude Code's program in place.
$(HOSTS)/.installed: Makefile
	npm install --prefix $(HOSTS) --ignore-scripts --no-audit --no-fund $(HOST_PACKAGES)
	touch $@
