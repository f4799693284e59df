# Entry points only. Meson builds.

PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600

# These reach the scripts as variables, exactly as typed.
override REPO := $(value REPO)
override TASK := $(value TASK)
override PREFIX := $(value PREFIX)
override HARNESS := $(value HARNESS)
export REPO TASK PREFIX HARNESS

AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)

MAKEFLAGS += --no-print-directory
# The targets share their build folders.
.NOTPARALLEL:

.PHONY: all web screenshots run test test-providers test-packages test-live test-full test-online \
	test-faults test-threads test-vm soak fuzz lint format bench install guest-arm64 deb wheel clean

all:
	@tools/setup build web-if-node
	@tools/build release

web:
	@tools/setup build web
	@tools/build release

run:
	@tools/setup build web-if-node example $(if $(filter claude-code,$(HARNESS)),agent)
	@tools/build release
	@examples/run

test:
	@tools/setup build web example agent test
	@tools/build test
	@tests/run

test-providers:
	@tools/setup build web example agent test providers
	@tools/build test
	@$(AS_ROOT) tests/run --providers

test-packages: deb wheel
	@tools/setup example packages
	@$(AS_ROOT) tests/packages/run

test-vm: deb guest-arm64
	@tools/setup example vm
	@tests/vm/run

test-live:
	@tools/setup build web example agent test
	@tools/build test
	@tests/run --live="$${PROVIDER:?name one, as in PROVIDER=e2b}"

test-full: deb wheel
	@tools/setup build web example agent test providers packages full
	@tools/build test
	@tests/run --full
	@$(AS_ROOT) tests/run --providers --full
	@$(AS_ROOT) tests/packages/run --full
	@$(MAKE) test-threads
	@$(MAKE) test-online

test-faults:
	@tools/setup build web example agent test
	@tools/build test
	@tests/run --full --faults="$${FAULTS:-all}" -rP test_faults.py

test-threads:
	@tools/setup build web example agent test
	@tools/build threads
	@tests/run --threads

soak:
	@tools/setup build web-if-node example soak
	@tools/build release
	@tests/soak/run $(SANDBOXES)

test-online:
	@tools/setup build example agent online
	@tools/build release
	@tools/as-user tests/online ./registries

fuzz:
	@tools/setup build example fuzz
	@tools/build fuzz
	@tools/offline /usr/bin/python3 tests/fuzz/run.py '$(FUZZ_SECONDS)' $(FUZZ_TARGETS)

lint:
	@tools/setup build web lint
	@tools/build test
	@tools/lint

format:
	@tools/setup web lint
	@tools/lint --fix

bench:
	@tools/setup build web bench
	@tools/build release
	@$(AS_ROOT) bench/run

screenshots:
	@tools/setup build web example agent test
	@tools/build test
	@tests/run --full --screenshots=$(CURDIR)/build/screenshots -k "test_web and rootless"
	cp build/screenshots/story-light.png docs/web.png

install:
	@tools/setup build web-if-node
	@tools/build release --install

deb:
	@tools/setup build web deb
	@tools/build release
	@packaging/build-deb

guest-arm64:
	@tools/setup build arm64
	@tools/build arm64
	@echo Built build/arm64/src/paddock-guest-aarch64

wheel:
	@tools/setup build web wheel
	@tools/build release
	@rm -f build/dist/*.whl
	@/usr/bin/python3 -m pip wheel --quiet --no-index --no-build-isolation --wheel-dir build/dist .
	@echo Built build/dist/*.whl

clean:
	rm -rf build web/node_modules
