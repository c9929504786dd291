# make arm64: a static aarch64 build, build/arm64/probe-static, for the tests in the arm64 guest.
# clang compiles it, as Debian's cross gcc cannot be installed beside gcc-multilib.
ARM64_PACKAGES := libc6 libc6-dev linux-libc-dev libgcc-12-dev libgcc-s1 libglib2.0-dev libpcre2-dev \
	libdw-dev libelf-dev libdebuginfod-dev libtracefs-dev libtraceevent-dev libcapstone-dev \
	libbpf-dev libjson-c-dev libdeflate-dev libzstd-dev liblzma-dev libiberty-dev zlib1g-dev libbz2-dev
ARM64_SYSROOT := $(CURDIR)/build/arm64/sysroot
ARM64_CC := clang --target=aarch64-linux-gnu --sysroot='$(ARM64_SYSROOT)'

.PHONY: arm64 arm64-sysroot
arm64: arm64-sysroot
	PKG_CONFIG_SYSROOT_DIR=build/arm64/sysroot \
	PKG_CONFIG_LIBDIR=build/arm64/sysroot/usr/lib/aarch64-linux-gnu/pkgconfig \
		$(MAKE) BUILD=build/arm64 CC="$(ARM64_CC)" AR=llvm-ar CFLAGS=-O0 LDFLAGS=-fuse-ld=lld \
		WERROR= static

arm64-sysroot:
	@mkdir -p build/arm64
	folder=$$(scripts/unpack "$$(echo $(ARM64_PACKAGES) | tr ' ' ,):arm64") && \
		ln -sfn "$$folder" '$(ARM64_SYSROOT)'
