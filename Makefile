PYTHON ?= python3
BIN := .venv/bin
SOURCE := darknet_py weights_tools converters tests benchmarks

.PHONY: install demo test test-slow lint bench papers cfgs demo-weights opencv4 clean

# An editable install is not compiled, and where Python may not write bytecode it never would be.
install: .venv/installed
	@$(BIN)/python -m compileall -q darknet_py weights_tools converters

demo: install
	$(BIN)/dnpy demo -o build/demo

test: install opencv4
	$(BIN)/pytest -q -n auto

test-slow: install opencv4
	$(BIN)/pytest -q -m slow

lint: install
	$(BIN)/ruff check $(SOURCE)
	$(BIN)/ruff format --check $(SOURCE)
	$(BIN)/mypy

bench: install opencv4
	$(BIN)/python -m benchmarks

papers: install
	$(BIN)/python -m benchmarks.papers

cfgs: install
	$(BIN)/python -m darknet_py.cfg.zoo cfg

demo-weights: install
	$(BIN)/python -m benchmarks.demo_weights

opencv4: build/opencv4/installed

clean:
	rm -rf build dist

# Torch goes first so that pip keeps this version. Where OpenCV cannot load for want of libGL, its
# headless build takes its place, which is safe in an environment of our own.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q torch==2.13.0
	$(BIN)/python -m pip install -q -e '.[train,fast,report,dev]'
	$(BIN)/python -c 'import cv2' 2>/dev/null || { \
		$(BIN)/python -m pip uninstall -q -y opencv-python opencv-python-headless && \
		$(BIN)/python -m pip install -q opencv-python-headless; }
	touch $@

# The last OpenCV that reads Darknet files: the reference for darknet_py.dnn, and a benchmark peer.
build/opencv4/installed:
	$(PYTHON) -m venv build/opencv4
	build/opencv4/bin/python -m pip install -q 'opencv-python-headless==4.14.*'
	touch $@
