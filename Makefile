PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# The tests that depend on the version of Kubernetes.
VERSION_TESTS := e2e/test_crd_rules.py e2e/test_helm.py

.PHONY: test versions-test node-test lint tools demo bench chaos simulate release generate lock

test: lint tools ## Lint, unit tests, and end-to-end tests on real servers
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)
ifndef ARGS
	TEST_KUBERNETES=oldest $(BIN)/pytest -n 2 --dist loadfile $(VERSION_TESTS)
endif

versions-test: tools ## Install and fire on every supported version of Kubernetes
	for minor in $$($(BIN)/python -c 'from e2e.harness.tools import KUBERNETES; print(*KUBERNETES)'); do \
		echo "Kubernetes $$minor" && TEST_KUBERNETES=$$minor $(BIN)/pytest -q -n 3 --dist loadfile $(VERSION_TESTS) \
			e2e/test_chart_rights.py e2e/test_examples.py e2e/test_jobs.py -k "not demo" $(ARGS) || exit; \
	done

node-test: tools ## As root: the image and the chart on a node with a real kubelet
	@exec $(BIN)/python -m e2e.node $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: $(READY) ## Install the servers of the local cluster into a cache
	@$(BIN)/python -m e2e.harness.tools

demo: $(READY) ## A local cluster with one job firing
	@exec $(BIN)/python -m e2e.demo

bench: tools ## Recur beside its peers; ARGS="--size 1000 burst" for a quick look
	$(BIN)/python -m e2e.bench $(ARGS)

chaos: tools ## Half an hour of faults; ARGS="--seed N" repeats a run
	$(BIN)/python -m e2e.chaos $(ARGS)

simulate: $(READY) ## 1,000 faults and a million runs in virtual time; a seed repeats exactly
	$(BIN)/python -m e2e.simulation $(ARGS)

release: $(READY) ## Build what users install into dist; ARGS="--image REPOSITORY" names the image
	rm -rf dist
	$(BIN)/python -m release.build $(ARGS)

generate: $(READY) ## Rewrite the CRDs and schemas from the models
	$(BIN)/python -m recur.api.generate

lock: $(READY) ## Pin dependencies again after a change to pyproject.toml
	$(BIN)/uv pip compile $(ARGS) -q --universal --python-version 3.15 --generate-hashes --no-header \
		pyproject.toml -o requirements/runtime.txt
	$(BIN)/uv pip compile $(ARGS) -q --universal --python-version 3.15 --generate-hashes --no-header \
		pyproject.toml --group dev -c requirements/runtime.txt -o requirements/dev.txt
	echo hatchling | $(BIN)/uv pip compile $(ARGS) -q --universal --python-version 3.15 --generate-hashes --no-header \
		- -c requirements/dev.txt -o requirements/build.txt

$(READY): requirements/dev.txt pyproject.toml
	@echo "Installing Python dependencies into .venv"
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -q --require-hashes -r requirements/dev.txt
	$(BIN)/pip install -q --no-deps --no-build-isolation -e .
	@touch $@
