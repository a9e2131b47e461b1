# Every target makes the virtual environment it needs. CONTRIBUTING.md describes them.

PYTHON ?= python3
# More arguments for pytest, the benchmarks or the fuzzer, such as ARGS="-k mask".
ARGS ?=
# How many compilers test-arm, test-windows and cross-compile run at once. The default is one for each core.
export JOBS

.PHONY: demo build test test-browser test-integrations test-arm test-windows cross-compile wheel lint lint-docstrings docs sanitize fuzz bench bench-masks bench-video clean
.NOTPARALLEL:

demo: build
	.venv/bin/python -m hotcoco eval examples/instances.json examples/boxes.json

# pip would compile the bytecode too. Without it, PYTHONDONTWRITEBYTECODE slows each process of a test or a benchmark.
build: .venv/build.ok
	@echo "Compiling the kernels that changed. The first build takes a minute or two."
	.venv/bin/python setup.py --quiet build_ext --inplace
	.venv/bin/python -m compileall -q hotcoco

test: build .venv/test.ok
	.venv/bin/python -m pytest --strict-skips --numprocesses=auto --dist=worksteal $(ARGS)

# Needs Debian's chromium, or the path of another in $CHROMIUM.
test-browser: build .venv/test.ok .venv/browser.ok
	.venv/bin/python -m pytest --strict-skips tests/browser $(ARGS)

test-integrations: build .venv-torch/test.ok
	.venv-torch/bin/python -m pytest --strict-skips --numprocesses=2 --dist=loadfile tests/integrations $(ARGS)

lint: build .venv/lint.ok lint-docstrings
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	find . -name '.?*' -prune -o -name build -prune -o \( -name '*.pyx' -o -name '*.pxd' \) -print \
		| PATH="$(CURDIR)/.venv/bin:$$PATH" xargs .venv/bin/cython-lint
	.venv/bin/mypy --strict
	.venv/bin/python -m mypy.stubtest --mypy-config-file pyproject.toml --allowlist .ci/stubtest-allowlist.txt hotcoco._kernels hotcoco.capi

lint-docstrings: build .venv/lint.ok
	.venv/bin/python -m tests.manual.check_docstrings $(ARGS)

# A warning or a broken link fails it. The site starts at build/site/index.html.
docs: build .venv/docs.ok
	.venv/bin/zensical build --strict --clean
	.venv/bin/python -m tests.manual.check_site build/site

# Needs micromamba, and Debian's g++-aarch64-linux-gnu and qemu-user.
ARM_PYTHON := build/cross/linux-aarch64/python
ARM_TESTS := io/test_column_reader.py kernels/test_fuzz_targets.py metrics primitives rle vos/test_vos.py \
	protocols/test_youtube_vis.py tracking/test_masks.py tracking/test_tracking_files.py tracking/test_video_tracks.py
test-arm: build .venv/test.ok
	.ci/cross linux-aarch64
	.venv/bin/python -m tests.kernels.test_portable_loops > build/cross/digests-native.txt
	$(ARM_PYTHON) -m tests.kernels.test_portable_loops > build/cross/digests-arm.txt
	diff build/cross/digests-native.txt build/cross/digests-arm.txt
	$(ARM_PYTHON) -m pytest $(ARM_TESTS:%=tests/%) $(ARGS)

# Needs micromamba, and Debian's wine, wine64 and g++-mingw-w64-x86-64-posix.
WINDOWS_TESTS ?= @.ci/portable-tests.txt
test-windows: .venv/build.ok
	.ci/cross win-64
	build/cross/win-64/python -m pytest --strict-skips --numprocesses=auto --dist=worksteal $(WINDOWS_TESTS) $(ARGS)

# Compiles, but neither links nor runs. Needs micromamba.
CROSS_PLATFORMS ?= osx-arm64 osx-64
cross-compile: .venv/build.ok .venv/cross.ok
	for platform in $(CROSS_PLATFORMS); do .ci/cross $$platform || exit; done

# Sanitized kernels are built in a copy of the tree, so that those in place stay fast.
SANITIZERS := -O1 -g1 -fno-omit-frame-pointer -fno-wrapv -D_GLIBCXX_ASSERTIONS \
	-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
# Python itself is not sanitized, so the runtimes are preloaded, and its leaks at exit are no news.
RUNTIMES = $(shell $(CXX) -print-file-name=libasan.so) $(shell $(CXX) -print-file-name=libstdc++.so)
SANITIZED := PYTHONMALLOC=malloc UBSAN_OPTIONS=print_stacktrace=1 \
	ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0:allocator_may_return_null=1:malloc_context_size=4

# $(call copy_tree,FOLDER) keeps the files' times and FOLDER/build, so that only what changed is compiled again.
define copy_tree
	mkdir -p $1 && find $1 -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
	cp -Rp $(filter-out build dist,$(wildcard *)) $1
endef

sanitize: .venv/build.ok .venv/test.ok
	$(call copy_tree,build/sanitize)
	find build/sanitize/hotcoco -name '*.so' -delete
	ln -s $(CURDIR)/.venv build/sanitize/.venv
	cd build/sanitize && CXXFLAGS="$(SANITIZERS)" $(CURDIR)/.venv/bin/python setup.py --quiet build_ext --inplace
	cd build/sanitize && $(SANITIZED) LD_PRELOAD="$(RUNTIMES)" HOTCOCO_DATA="$(abspath $(HOTCOCO_DATA))" \
		$(CURDIR)/.venv/bin/python -m pytest --numprocesses=auto --dist=worksteal --capture=sys $(ARGS)

# auditwheel refuses a wheel that needs a newer system than WHEEL_PLATFORM.
WHEEL_PLATFORM ?= manylinux_2_34_$(shell uname -m)
wheel: .venv/build.ok .venv/wheel.ok
	$(call copy_tree,build/wheel)
	rm -rf build/wheel/build/lib.* build/wheel/*.egg-info dist/*.whl
	cd build/wheel && LDFLAGS=-s $(CURDIR)/.venv/bin/python -m build --quiet --wheel --no-isolation
	PATH="$(CURDIR)/.venv/bin:$$PATH" auditwheel repair --plat $(WHEEL_PLATFORM) --wheel-dir dist build/wheel/dist/*.whl
	.venv/bin/auditwheel show dist/*.whl
	.ci/check-install build/wheel/try .venv/bin/python dist/*.whl

FUZZ_TARGETS ?= columns masks rle
FUZZ_SECONDS ?= 600
# These kernels are built again, with sanitizers and coverage. The others are copied as they are.
FUZZED_KERNELS := bitmaps coco_json columns logits mask_iou mask_ops masks outlines overlaps parts pixels polygons rle \
	stacks tracing transforms
LIBFUZZER = $(shell .venv/bin/python -c "import atheris; print(atheris.path())")/libclang_rt.fuzzer_no_main.a

fuzz: build .venv/fuzz.ok
	$(call copy_tree,build/fuzz)
	cd build/fuzz && find hotcoco -name '*.pyx' $(FUZZED_KERNELS:%=! -name %.pyx) -delete
	cd build/fuzz && find hotcoco \( $(FUZZED_KERNELS:%=-name '%.*.so' -o) -name '_cython_runtime.*.so' \) -delete
	cd build/fuzz && CXXFLAGS="$(SANITIZERS) -fsanitize-coverage=trace-pc,trace-cmp" \
		$(CURDIR)/.venv/bin/python setup.py --quiet build_ext --inplace
	$(CXX) -O2 -shared -fPIC -o build/fuzz/coverage.so fuzz/coverage.cpp
	$(CXX) -shared -pthread -o build/fuzz/libfuzzer.so -Wl,--whole-archive $(LIBFUZZER) -Wl,--no-whole-archive
	mkdir -p build/fuzz-finds
	cd build/fuzz && for target in $(FUZZ_TARGETS); do \
		$(SANITIZED) HOTCOCO_NUM_THREADS=1 LD_PRELOAD="./coverage.so ./libfuzzer.so $(RUNTIMES)" \
		$(CURDIR)/.venv/bin/python -m fuzz $$target ../fuzz-corpus/$$target -artifact_prefix=../fuzz-finds/$$target- \
		-max_total_time=$(FUZZ_SECONDS) -max_len=1024 -timeout=10 -print_final_stats=1 $(ARGS) || exit; done

# The streaming row needs PyTorch, which is gigabytes, so it runs only with TORCH=1.
# One row races the previous release. PREVIOUS may name a copy of it that is built already.
PREVIOUS_RELEASE := 0aeaf9a
PREVIOUS ?= build/previous
bench: build .venv-bench/peers.ok .venv-rust/peer.ok $(if $(TORCH),.venv-torch/bench.ok) | $(PREVIOUS)
	.venv-bench/bin/python -m benchmarks build/workloads --rust .venv-rust/bin/python --previous $(PREVIOUS) \
		$(if $(TORCH),--torch .venv-torch/bin/python) $(ARGS)

bench-masks: build .venv-torch/bench.ok
	.venv-torch/bin/python -m benchmarks.race_masks $(HOTCOCO_DATA) $(ARGS)

bench-video: build .venv/test.ok
	.venv/bin/python -m benchmarks.race_video_instances
	.venv/bin/python -m benchmarks.race_video_instances --hota
	.venv/bin/python -m benchmarks.race_vos $(HOTCOCO_DATA)

build/previous: | .venv/build.ok
	rm -rf $@.partial && mkdir -p $@.partial && git archive $(PREVIOUS_RELEASE) | tar -x -C $@.partial
	cd $@.partial && $(CURDIR)/.venv/bin/python setup.py --quiet build_ext --inplace
	mv $@.partial $@

clean:
	rm -rf build dist *.egg-info
	find hotcoco \( -name '*.so' -o -name '*.pyd' \) -delete

# Environments. Each .ok file marks one set of requirements as installed. The kernels are built once, from .venv,
# and the other environments import them from the clone.

define install
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(foreach file,$(filter %.txt,$^),$(@D)/bin/pip install --quiet $(if $(findstring no-deps,$(file)),--no-deps) -r $(file) &&) touch $@
endef

.venv/build.ok: requirements/build.txt
	$(install)
.venv/test.ok: requirements/test.txt requirements/references-no-deps.txt | .venv/references.ok
	$(install)
# Each of these gets a folder of its own, since three are versions of one package.
.venv/references.ok: requirements/references-apart.txt | .venv/build.ok
	for each in $$(grep == $<); do \
		.venv/bin/pip install --quiet --no-deps --no-compile --upgrade --target .venv/references/$$each $$each || exit; done
	touch $@
.venv/browser.ok: requirements/browser.txt
	$(install)
.venv/fuzz.ok: requirements/fuzz.txt
	$(install)
.venv/lint.ok: requirements/lint.txt
	$(install)
.venv/docs.ok: requirements/docs.txt
	$(install)
.venv/cross.ok: requirements/cross.txt
	$(install)
.venv/wheel.ok: requirements/wheel.txt
	$(install)
.venv-torch/test.ok: requirements/build.txt tests/integrations/requirements.txt tests/integrations/requirements-no-deps.txt
	$(install)
.venv-torch/bench.ok: requirements/build.txt benchmarks/requirements-torch.txt
	$(install)
.venv-bench/peers.ok: requirements/build.txt benchmarks/requirements.txt benchmarks/requirements-no-deps.txt | .venv/references.ok
	$(install)
# PyPI's hotcoco is another library with our import name, so it lives apart.
.venv-rust/peer.ok: benchmarks/requirements-rust.txt
	$(install)
