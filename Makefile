PYTHON ?= python3
JOBS ?= 2
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# Through the environment, a photo's name needs no quoting.
override PHOTO := $(value PHOTO)
export PHOTO
# The tests start hundreds of processes, which would each compile the whole package.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := "$(BIN)/python" -m pytest -n $(JOBS) --dist worksteal
INTEL := $(CURDIR)/.venv/intel
ON_INTEL := OCL_ICD_VENDORS="$(INTEL)/etc/OpenCL/vendors" LD_PRELOAD="$(INTEL)/lib/libstdc++.so.6"
VULKAN := $(CURDIR)/.venv/vulkan
ON_VULKAN := VK_DRIVER_FILES="$(VULKAN)/share/vulkan/icd.d/lvp_icd.x86_64.json" \
	LD_PRELOAD="$(VULKAN)/lib/libstdc++.so.6"
KERNEL_TESTS := attention blocks devices driver_limits elementwise half_flags half_hardware \
	matrix_trial movement products projections reductions separable sorting subgroups targets transfers \
	transposed_convolution views windows
MEDIAPIPE := face_detection_short_range face_landmark hand_landmark_full palm_detection_lite \
	pose_landmark_full selfie_segmentation
MODELS ?= $(wildcard $(MEDIAPIPE:%=../shared/models/mp_%.tflite)) build/mobilenet_v2_b1.tflite

.PHONY: demo test test-slow test-intel test-google lint fuzz offline

# Cuts a person out of a photo. `make demo PHOTO=me.jpg` takes your own.
demo: .venv/has-tflgpu
	@"$(BIN)/python" examples/demo.py $${PHOTO:+"--photo=$$PHOTO"}

test: .venv/has-test
	$(PYTEST) -m "not slow"

# Random graphs, Oclgrind, each kernel under each target, the manual's commands, and real models.
test-slow: .venv/has-test
	$(PYTEST) -m slow

# The kernel tests on Intel's CPU runtime, which is strict and has half arithmetic.
test-intel: .venv/has-test .venv/has-intel
	$(ON_INTEL) "$(BIN)/gpu-run" --list-devices | grep "Intel.*the default"
	$(ON_INTEL) $(PYTEST) -m "not slow_on_pocl" $(KERNEL_TESTS:%=tests/execution/test_%.py)
	$(ON_INTEL) $(PYTEST) -m slow_on_pocl tests/execution

# What --legalize-for-delegate writes, on Google's own GPU runtime. It needs Debian's libvulkan1.
test-google: .venv/has-test .venv/has-vulkan
	$(ON_VULKAN) "$(BIN)/python" -m pytest tests/execution/test_google_delegate.py -k google_runtime

lint: .venv/has-test .venv/has-lint
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	@# Pyright can't follow an editable install, so scripts find the package through a link.
	@links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && ln -s "$(CURDIR)" "$$links/tflgpu" && \
		PYTHONPATH="$$links" "$(BIN)/pyright" --pythonpath "$(BIN)/python"

# Runs random models for a long time, and shrinks any failure to a small file.
fuzz: .venv/has-test
	"$(BIN)/python" tests/fuzz/fuzz.py --device

# Builds the mobile set's kernels with AMD's and Intel's GPU compilers, and fails if one spills.
offline: .venv/has-test $(MODELS)
	"$(BIN)/python" bench/offline.py $(MODELS)

build/mobilenet_v2_b1.tflite: | .venv/has-test
	mkdir -p build && cd build && PYTHONPATH=../tests "$(BIN)/python" -m support.benchmark_models

.venv/has-intel: | .venv/bin/pip
	micromamba create --yes --quiet --prefix "$(INTEL)" --channel conda-forge intel-opencl-rt
	@touch $@

.venv/has-vulkan: | .venv/bin/pip
	micromamba create --yes --quiet --prefix "$(VULKAN)" --channel conda-forge mesa-lavapipe libvulkan-loader
	@touch $@

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/has-tflgpu: pyproject.toml | .venv/bin/pip
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/has-test .venv/has-lint: .venv/has-%: pyproject.toml | .venv/bin/pip
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@ .venv/has-tflgpu
