# make fixtures: builds each sample program in each of its variants, as
# build/fixtures/PROGRAM/VARIANT/PROGRAM. The user's CC and CFLAGS play no part.
FIXTURES := build/fixtures
FIXTURE_SOURCES := $(CURDIR)/tests/fixtures
RUSTC ?= rustc
rustc = MAKEFLAGS= $(RUSTC)

# A variant is a command, run in the output folder, that turns $(in) into $(out).
in = $(patsubst tests/fixtures/%,'$(FIXTURE_SOURCES)/%',$(filter-out %.h %.map,$^))
out = $(@F)
objs = $(addsuffix .o,$(basename $(notdir $(filter-out %.h,$^))))
cxx = $(filter %.cc,$^)
gcc = $(if $(cxx),g++,gcc) $(flags.$(out))
clang = $(if $(cxx),clang++,clang) $(flags.$(out))

$(foreach level,O0 Og O1 O2 O3 Os, \
	$(eval variant.gcc-$(level) = $$(gcc) -g -$(level) $$(in) -o $$(out)) \
	$(eval variant.clang-$(level) = $$(clang) -gdwarf-5 -$(level) $$(in) -o $$(out)))
variant.gcc-cet = $(gcc) -g -O2 -fcf-protection -fstack-protector-all $(in) -o $(out)
variant.gcc-O0-guard = $(gcc) -g -O0 -fcf-protection -fstack-protector-all $(in) -o $(out)
variant.gcc-padded = $(gcc) -g -O2 -fpatchable-function-entry=7,2 $(in) -o $(out)
variant.gcc-dwarf4 = $(gcc) -gdwarf-4 -O2 -fno-pie -no-pie $(in) -o $(out)
variant.gcc-lto = $(gcc) -g -O2 -flto $(in) -o $(out)
variant.gcc-gc = $(gcc) -g -O2 -ffunction-sections -Wl,--gc-sections $(in) -o $(out)
variant.clang-dwarf4 = $(clang) -gdwarf-4 -O2 -fno-pie -no-pie $(in) -o $(out)
variant.clang-lld = $(clang) -gdwarf-5 -O2 -fuse-ld=lld $(in) -o $(out)
variant.clang-lto = $(clang) -gdwarf-5 -O2 -flto -fuse-ld=lld $(in) -o $(out)
variant.clang-thinlto = $(clang) -gdwarf-5 -O2 -flto=thin -fuse-ld=lld $(in) -o $(out)
variant.clang-gc = $(variant.clang-lld) -ffunction-sections -Wl,--gc-sections
variant.clang-icf = $(variant.clang-lld) -ffunction-sections -Wl,--icf=all
variant.clang-blocks = $(variant.clang-lld) -fbasic-block-sections=all
variant.gcc-gold = $(variant.gcc-O2) -fuse-ld=gold
variant.gcc-lld = $(variant.gcc-O2) -fuse-ld=lld
variant.gcc-O0-lld = $(variant.gcc-O0) -fuse-ld=lld
variant.gcov = $(variant.gcc-O0) --coverage && ./$(out) && gcov -t *.gcda >counts
variant.release-2 = $(variant.gcc-O2) -DRELEASE=2
variant.release-2-no-build-id = $(variant.no-build-id) -DRELEASE=2
# The first source is the program, the second its library, and the third the library's versions.
library = gcc -g -O2 -shared -fPIC $(1) -Wl,--version-script='$(CURDIR)/$(word 3,$^)' \
	'$(CURDIR)/$(word 2,$^)' -o lib$(out).so && \
	gcc -g -O2 $(1) '$(CURDIR)/$<' -L. -l$(out) -Wl,-rpath,"$$PWD" -o $(out)
variant.library = $(call library)
variant.library-lld = $(call library,-fuse-ld=lld)
variant.library-stripped = $(call library,-s)
variant.assembled = gcc $(in) -o $(out)
variant.symtab = $(gcc) -O2 $(in) -o $(out)
variant.stripped = $(variant.gcc-O2) && strip $(out)
variant.no-build-id = $(variant.gcc-O2) -Wl,--build-id=none

# The forms that debug info comes in.
variant.zlib = $(variant.gcc-O2) -gz=zlib
variant.zdebug = $(variant.gcc-O2) && objcopy --compress-debug-sections=zlib-gnu $(out)
variant.zstd = $(variant.gcc-O2) && objcopy --compress-debug-sections=zstd $(out)
variant.dwarf2 = $(gcc) -gdwarf-2 -O2 $(in) -o $(out)
variant.dwarf64-gcc = $(variant.gcc-O2) -gdwarf64
variant.dwarf64-clang = $(variant.clang-lld) -gdwarf64
variant.types4 = $(variant.gcc-dwarf4) -fdebug-types-section
variant.types5 = $(variant.gcc-O2) -fdebug-types-section
variant.types-clang = $(variant.clang-O2) -fdebug-types-section
variant.dwo-gcc = $(gcc) -g -O2 -gsplit-dwarf -c $(in) && $(gcc) $(objs) -o $(out)
variant.dwo4-gcc = $(gcc) -gdwarf-4 -O2 -gsplit-dwarf -c $(in) && $(gcc) $(objs) -o $(out)
variant.dwo-clang = $(clang) -gdwarf-5 -O2 -gsplit-dwarf -c $(in) && $(clang) $(objs) -o $(out)
variant.dwp = $(variant.dwo-clang) && llvm-dwp *.dwo -o $(out).dwp && rm *.dwo
variant.dwp4 = $(variant.dwo4-gcc) && llvm-dwp *.dwo -o $(out).dwp && rm *.dwo
variant.dwp-types = $(subst -gsplit-dwarf,-gsplit-dwarf -fdebug-types-section,$(variant.dwp))
variant.dwp4-types = $(subst -gsplit-dwarf,-gsplit-dwarf -fdebug-types-section,$(variant.dwp4))
variant.dwz-single = $(variant.gcc-O2) && dwz $(out)
variant.dwz = $(variant.gcc-O2) && cp $(out) twin && dwz -m "$$PWD/common.debug" $(out) twin && rm twin
variant.dwz5 = $(subst dwz -m,dwz --dwarf-5 -m,$(variant.dwz))
variant.debuglink = $(variant.gcc-O2) && objcopy --only-keep-debug $(out) $(out).debug && \
	strip $(out) && objcopy --add-gnu-debuglink=$(out).debug $(out)
variant.minidebuginfo = $(variant.symtab) && objcopy --only-keep-debug $(out) mini && xz mini && \
	strip $(out) && objcopy --add-section .gnu_debugdata=mini.xz $(out) && rm mini.xz
# clang names the main source only as file 0 when it is given by a relative path.
variant.clang-file0 = cp $(in) . && $(clang) -gdwarf-5 -O2 -I'$(FIXTURE_SOURCES)' \
	$(notdir $(filter-out %.h,$^)) -o $(out)

$(foreach level,0 1 3, \
	$(eval variant.rust-O$(level) = $$(rustc) -g -C opt-level=$(level) $$(in) -o $$(out)))
variant.rust-units = $(variant.rust-O3) -C codegen-units=4
variant.rust-v0 = $(variant.rust-O1) -C symbol-mangling-version=v0
go = CGO_ENABLED=0 GOFLAGS= GOCACHE='$(CURDIR)/build/go-cache' go build -o $(out)
variant.go = $(go) $(in)
variant.go-noopt = $(go) -gcflags='-N -l' $(in)
variant.go-package = cp $(in) . && echo "module $(out)" >go.mod && $(go) -buildvcs=false .
variant.go-pie = $(go) -buildmode=pie $(in)
variant.go-aarch64 = GOARCH=arm64 $(go) $(in)
# Beside each of these is `full`, the same code with its DWARF.
go_twins = $(1) -o full $(in) && $(1) -ldflags='-s -w' $(in)
variant.go-stripped = $(call go_twins,$(go))
variant.go-stripped-pie = $(call go_twins,$(go) -buildmode=pie)
variant.go-stripped-aarch64 = $(call go_twins,GOARCH=arm64 $(go))
# Stripped as Debian does it. lld leaves pointers to their relocations.
variant.go-stripped-cgo = $(subst CGO_ENABLED=0,CGO_ENABLED=1 CC=gcc,$(go)) -buildmode=pie \
	-ldflags='-linkmode=external -extldflags "-fuse-ld=lld -Wl,--export-dynamic-symbol=x_cgo_init"' \
	$(in) && cp $(out) full && strip $(out)
by_hand = gcc -nostdlib -s -fuse-ld=lld -Wl,-z,norelro,--build-id=none $(in) -o $(out)
variant.go1.18 = $(by_hand) -static
variant.go1.20 = $(by_hand) -static-pie -Wa,--defsym,NEW=1

variant.gfortran-O0 = gfortran -g -O0 $(in) -o $(out)
variant.gfortran-O2 = gfortran -g -O2 -fno-inline -fno-ipa-sra -fno-ipa-cp $(in) -o $(out)

# Other architectures: freestanding, since no C library for them is at hand.
cross = clang -gdwarf-5 -O2 -fomit-frame-pointer -ffreestanding -nostdlib -static -fno-pic \
	-fuse-ld=lld -Wl,--build-id $(in) -o $(out) --target=$(1)
variant.aarch64 = $(call cross,aarch64-linux-gnu)
variant.aarch64-O0 = $(variant.aarch64) -O0 -fno-omit-frame-pointer
variant.ppc64le = $(call cross,powerpc64le-linux-gnu)
variant.i386 = $(call cross,i386-linux-gnu)
variant.arm = $(call cross,armv7a-linux-gnueabihf) -marm
variant.thumb = $(call cross,armv7a-linux-gnueabihf) -mthumb
variant.riscv64 = $(call cross,riscv64-linux-gnu) -mno-relax
# lld 14 links neither ELFv1 nor s390x.
gnu_cross = clang -gdwarf-5 -O2 -fomit-frame-pointer -ffreestanding -fno-pic --target=$(1) -c $(in) && \
	$(1)-ld --build-id -static $(objs) -o $(out)
variant.ppc64 = $(call gnu_cross,powerpc64-linux-gnu)
variant.s390x = $(call gnu_cross,s390x-linux-gnu)

# $(call fixture,PROGRAM,SOURCES,VARIANTS)
define fixture_rule
fixtures: $(3:%=$(FIXTURES)/$(1)/%/$(1))
$(3:%=$(FIXTURES)/$(1)/%/$(1)): $(FIXTURES)/$(1)/%/$(1): $(2:%=tests/fixtures/%)
	@rm -rf $$(@D) && mkdir -p $$(@D)
	cd $$(@D) && { $$(or $$(variant.$$*),$$(error no variant $$*)); } || { rm -f $$(out); false; }
endef
fixture = $(eval $(call fixture_rule,$(1),$(2),$(3)))
.PHONY: fixtures

UNOPTIMISED := gcc-O0 clang-O0
OPTIMISED := gcc-O1 gcc-O2 gcc-O3 gcc-Os gcc-lto clang-O1 clang-O2 clang-O3 clang-thinlto
COMPILERS := $(UNOPTIMISED) $(OPTIMISED) gcc-dwarf4 clang-dwarf4
FORMS := zlib zdebug zstd dwarf2 dwarf64-gcc dwarf64-clang types4 types5 types-clang dwo-gcc \
	dwo4-gcc dwo-clang dwp dwp4 dwp4-types dwz dwz5 dwz-single debuglink clang-file0 clang-lto no-build-id
WITHOUT_DWARF := symtab stripped minidebuginfo
HARDENED := gcc-cet gcc-O0-guard gcc-padded
ARCHITECTURES := aarch64 aarch64-O0 ppc64 ppc64le i386 arm thumb riscv64 s390x

$(call fixture,orders,orders.c,$(COMPILERS) $(FORMS) $(HARDENED) gcc-Og clang-lld)
$(call fixture,units,units_a.c units_b.c units.h,$(COMPILERS) $(FORMS) $(WITHOUT_DWARF))
$(call fixture,tables,tables_a.c tables_b.c tables.h,gcc-O2 gcc-lto dwz clang-file0 clang-lto \
	clang-thinlto)
$(call fixture,scopes,scopes_a.c scopes_b.c,$(UNOPTIMISED) gcc-O2 gcc-lto clang-lto dwz dwo-gcc \
	dwo-clang types4)
$(call fixture,dropped,dropped.c,gcc-gc clang-gc)
$(call fixture,crowded,crowded.c,gcc-O2)
$(call fixture,throng,throng.c,gcc-O2)
$(call fixture,portable,portable.c,$(ARCHITECTURES))

flags.clones := -fipa-cp-clone
$(call fixture,clones,clones.c,gcc-O2 gcc-O3 gcc-lto gcc-dwarf4 dwo-gcc symtab)
$(call fixture,splits,splits.c fixture.h,$(COMPILERS) dwo-gcc)
$(call fixture,halves,halves.c fixture.h,gcc-O0 gcc-O2 gcc-O3 gcc-Os gcc-lto gcc-cet)
$(call fixture,joins,joins.c fixture.h,gcc-Og gcc-O2 gcc-Os gcc-lto gcc-dwarf4 clang-O2 clang-dwarf4)
$(call fixture,inlines,inlines.c fixture.h,$(COMPILERS) dwo-gcc dwo-clang)
# C23 has no old-style definitions, and clang warns of them.
flags.entries := -std=gnu17 -w
$(call fixture,entries,entries.c fixture.h,$(COMPILERS) $(HARDENED))
$(call fixture,twins,twins.c,gcc-O0 gcc-O2 clang-icf)
$(call fixture,loops,loops.c,$(UNOPTIMISED) gcc-O2)
$(call fixture,flow,flow.c fixture.h,$(UNOPTIMISED) gcov)
$(call fixture,values,values.c,gcc-O2 gcc-O3 gcc-dwarf4 dwo-gcc)
$(call fixture,frames,frames.c fixture.h,$(COMPILERS) $(HARDENED) dwo-clang)
$(call fixture,locals,locals.c fixture.h,$(COMPILERS) gcc-Og dwo-gcc dwo4-gcc dwo-clang)
$(call fixture,steps,steps.c fixture.h,$(UNOPTIMISED) gcc-Og gcc-O1 gcc-O2 gcc-dwarf4)
$(call fixture,types,types.c fixture.h,$(UNOPTIMISED) gcc-O2 gcc-lto clang-O2 gcc-dwarf4 \
	clang-dwarf4 dwarf2 types5 dwo-clang)
$(call fixture,evidence,evidence.c fixture.h,$(UNOPTIMISED) gcc-O2 gcc-lto clang-O2 symtab)
$(call fixture,namesakes,namesakes.c fixture.h,gcc-O2)
$(call fixture,misplaced,misplaced.s,assembled)
flags.blocks := -fno-unroll-loops
$(call fixture,blocks,blocks.c,clang-blocks)
$(call fixture,opcodes,opcodes.c,gcc-O2 symtab)

$(call fixture,shop,shop.cc,$(UNOPTIMISED) gcc-O1 gcc-lto clang-O1 types4 types5 types-clang dwz \
	dwo-gcc dwp-types symtab)
$(call fixture,zoo,zoo.cc fixture.h,$(UNOPTIMISED) gcc-O2 gcc-lto gcc-dwarf4 clang-O2 types-clang)
$(call fixture,throws,throws.cc fixture.h,$(UNOPTIMISED) gcc-O2 clang-O2 symtab)
$(call fixture,ledger,ledger.rs,rust-O1 rust-v0)
$(call fixture,depot,depot.rs,rust-O0 rust-O3 rust-v0)
flags.spellings := -fipa-cp-clone
$(call fixture,spellings,spellings.cc,gcc-O2 symtab)
$(call fixture,promoted,promoted.rs,rust-units)
$(call fixture,generated,generated.go,go)
$(call fixture,pallets,pallets.rs,rust-O0)
$(call fixture,racks,racks.go,go)
$(call fixture,reslices,reslices.go,go)
$(call fixture,grids,grids.f90,gfortran-O0 gfortran-O2)
$(call fixture,packets,packets.c,gcc-O0 gcc-O2 gcc-dwarf4)
$(call fixture,diamond,diamond.cc,gcc-O0 clang-O0)
flags.coroutine := -std=c++20
$(call fixture,coroutine,coroutine.cc,$(UNOPTIMISED) gcc-O2 clang-O2 symtab)
$(call fixture,wrapper,wrapper.go wrapper_amd64.s,go-package)
$(call fixture,tank,tank.go,go)
$(call fixture,closures,closures.go closures_range.go,go-package)
$(call fixture,harbour,harbour.go,go go-noopt go-pie)
$(call fixture,quay,harbour.go,go-stripped go-stripped-pie go-stripped-cgo go-stripped-aarch64)
$(call fixture,results,results.go,go go-noopt go-aarch64 go-stripped)
$(call fixture,pclntab,pclntab.s,go1.18 go1.20)

flags.names := -Wl,--section-start=.far=0x800000
$(call fixture,names,names.c,gcc-dwarf4)
$(call fixture,shared,shared.c shared_lib.c shared.map,library library-lld library-stripped)
$(call fixture,markers,markers.c,gcc-O2 gcc-lld gcc-O0-lld)
$(call fixture,beacons,beacons.c fixture.h,gcc-O0 gcc-gc gcc-gold gcc-lld gcc-dwarf4 clang-gc stripped)
$(call fixture,reader,reader.c,gcc-O2)
$(call fixture,service,service.c,gcc-O2 release-2 no-build-id release-2-no-build-id debuglink)
$(call fixture,traps,traps.c fixture.h,gcc-O2 clang-O2)
flags.lookups := -std=gnu++17
$(call fixture,lookups,lookups.cc fixture.h,$(UNOPTIMISED) gcc-O2)
$(call fixture,checked,checked.rs,rust-O0)

variant.libcxx-O0 = $(variant.clang-O0) -stdlib=libc++
variant.libcxx-O2 = $(variant.clang-O2) -stdlib=libc++
flags.pantry := -std=c++20
$(call fixture,pantry,pantry.cc,gcc-O0 gcc-O2 dwz dwz5 libcxx-O0 libcxx-O2)
variant.rust-2021-O0 = $(variant.rust-O0) --edition=2021
variant.rust-2021-O2 = $(rustc) -g -C opt-level=2 --edition=2021 $(in) -o $(out)
$(call fixture,larder,larder.rs,rust-2021-O0 rust-2021-O2)
$(call fixture,cellar,cellar.go,go go-noopt go-pie)
flags.labels := -std=c++14
$(call fixture,labels,labels.cc,clang-O0)
flags.shelves := -std=c++17
variant.gcc-old-abi = $(variant.gcc-O2) -D_GLIBCXX_USE_CXX11_ABI=0
$(call fixture,shelves,shelves.cc fixture.h,gcc-O2 gcc-old-abi libcxx-O0)
$(call fixture,crates,crates.go,go go-noopt)
$(call fixture,errands,errands.rs,rust-2021-O0 rust-2021-O2)
$(call fixture,conventions,conventions.cc fixture.h,gcc-O0 gcc-O2 clang-O2)
variant.gcc-g1 = $(gcc) -g1 -O2 $(in) -o $(out)
$(call fixture,sketchy,orders.c,gcc-g1)
variant.clang-mold = $(variant.clang-O2) -ffunction-sections -fuse-ld=mold -Wl,--icf=all,--gc-sections
flags.mergers := -Dstatic=
$(call fixture,mergers,twins.c,clang-mold)
variant.gcc-avx = $(variant.gcc-O2) -mavx2
$(call fixture,tides,tides.c fixture.h,gcc-O0 gcc-O2 gcc-avx clang-O2)
$(call fixture,tides_rs,tides_rs.rs,rust-2021-O0 rust-2021-O2)
$(call fixture,tides_go,tides_go.go,go)
$(call fixture,tides_f,tides_f.f90,gfortran-O2)
$(call fixture,dials,dials.c fixture.h,gcc-O2 gcc-dwarf4 clang-lld)
flags.dials_cxx := -std=c++17
$(call fixture,dials_cxx,dials_cxx.cc,gcc-O2)
$(call fixture,unranked,unranked.c,gcc-O2)
