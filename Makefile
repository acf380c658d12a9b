PYTHON ?= python3
MINUTES ?= 10
SEEDS ?= 100000
FIRST ?= 0
WORKERS ?= 2
BIN := .venv/bin

.PHONY: setup demo test lint generate simulate bench bench-engine bench-growth soak bench-argocd check-argocd bench-multikueue bench-kueue bench-agent bench-page pins

setup: .venv/ready ## Make .venv from the pinned versions

.venv/ready: pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "Python 3.11 to 3.14 is needed; set PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements/dev.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation -e .
	@touch $@

demo: setup ## Schedule the examples on a real local hub
	$(BIN)/placement demo

# The tests start dozens of Python and Go programs: let those share bytecode, and collect garbage less often.
test: setup ## Run all but the slow tests, in WORKERS processes; ARGS go to pytest
	PYTHONDONTWRITEBYTECODE= GOGC=400 $(BIN)/pytest -q -n $(WORKERS) $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: setup ## Rewrite the CRDs and the reference pages from the code
	$(BIN)/python -m tools.generate

simulate: setup ## Random histories against the manual's promises; SEEDS of them, from FIRST
	$(BIN)/python -m tests.simulation.run $(SEEDS) $(FIRST)

bench: setup ## The scheduler beside a bare client; ARGS such as --runs 3 --workload plain
	$(BIN)/python -m benchmarks.hub $(ARGS)

bench-engine: setup ## The engine offline; redraws the chart. ARGS such as --placements 300 --rounds 1
	$(BIN)/python -m benchmarks.engine docs/cost.svg $(ARGS)

bench-growth: setup ## How the costliest uses grow, offline; ARGS name some
	$(BIN)/python -m benchmarks.growth $(ARGS)

soak: setup ## Faults under churn, for MINUTES
	$(BIN)/python -m benchmarks.soak $(MINUTES)

bench-argocd: setup ## From a cluster's failure to its Application's move, with the real controller
	$(BIN)/python -m benchmarks.argocd

check-argocd: setup ## A drain, a bad canary and a restore, with all of Argo CD's controllers; Linux only
	$(BIN)/python -m benchmarks.argocd_scenes

bench-agent: setup ## The agent's memory and CPU; ARGS such as --nodes 100 --pods 3000
	$(BIN)/python -m benchmarks.agent $(ARGS)

bench-multikueue: setup ## Nominate Workloads at once, beside a bare client; ARGS is how many
	$(BIN)/python -m benchmarks.multikueue $(ARGS)

bench-kueue: setup ## A queue of GPU jobs under our dispatcher and under Kueue's; KUEUE is its binary, KUEUE_CRDS a folder
	$(BIN)/python -m benchmarks.kueue_queue "$(KUEUE)" "$(KUEUE_CRDS)" $(ARGS)

bench-page: setup ## The page's what-ifs on a live hub, in Chromium; ARGS such as --workload mixed
	$(BIN)/python -m benchmarks.page $(ARGS)

pins: ## Pin the newest versions; needs uv
	uv pip compile -q --upgrade --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -o requirements/runtime.txt
	uv pip compile -q --upgrade --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra sandbox --group dev -o requirements/dev.txt
