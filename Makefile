PYTHON ?= python3
VENV ?= .venv

HOSTS ?= .hosts
HOST_PACKAGES ?= @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3

.PHONY: demo test test-hosts lint
.PHONY: test-oldest test-litellm-proxy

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
	$(VENV)/bin/python -m pytest -n 2 $(PYTEST_FLAGS)

test-hosts: $(VENV)/.test $(HOSTS)/.installed
	tests/hosts/run $(VENV)/bin/python $(HOSTS) $(PYTEST_FLAGS)

lint: $(VENV)/.lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# The hosts run only in isolation, and so does the script that puts Claude Code's program in place.
$(HOSTS)/.installed: Makefile
	npm install --prefix $(HOSTS) --ignore-scripts --no-audit --no-fund $(HOST_PACKAGES)
	touch $@

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --editable ".[test]"
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(VENV)/bin/python -m pip install --quiet --editable ".[lint]"
	touch $@

# The lower bounds in pyproject.toml. SDKs of that age do not start with a later httpx.
test-oldest:
	$(PYTHON) -m venv $(VENV)-oldest
	$(VENV)-oldest/bin/python -m pip install --quiet --editable ".[server]" hypothesis pytest regex \
		openai==1.40.0 anthropic==0.34.0 "httpx<0.28"
	$(VENV)-oldest/bin/python -m pytest tests/integrations/test_sdk.py \
		tests/integrations/test_model_judge.py
	$(VENV)-oldest/bin/python -m pip install --quiet anthropic==0.52.0 openai==1.66.0
	$(VENV)-oldest/bin/python -m pytest tests/subagents

# LiteLLM's proxy pins many packages, so it gets an environment of its own.
test-litellm-proxy: $(VENV)/.test
	$(PYTHON) -m venv $(VENV)-litellm
	$(VENV)-litellm/bin/python -m pip install --quiet --no-compile --editable . "litellm[proxy]==1.108.22"
	PROMPTKIT_TESTS_LITELLM=$(abspath $(VENV)-litellm/bin/litellm) \
		$(VENV)/bin/python -m pytest tests/integrations/test_litellm_proxy.py
