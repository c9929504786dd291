# Programs that a probe can break. Each checks itself. The rules are in fixtures.mk.
# The first source is the program, and the second a library or object in plain C.
second = '$(CURDIR)/$(word 2,$^)'
variant.with-library = gcc -g -O2 -shared -fPIC $(library_flags.$(out)) $(second) -o lib$(out).so && \
	$(gcc) -g -O2 '$(CURDIR)/$<' -L. -l$(out) -Wl,-rpath,"$$PWD" -o $(out)
variant.with-object = gcc -g -O2 -c $(second) -o second.o && \
	$(gcc) -g -O2 '$(CURDIR)/$<' second.o $(unwinder) -o $(out)
# glibc loads this when it first unwinds, and a guest has only the libraries that are linked.
unwinder := -Wl,--no-as-needed -lgcc_s

flags.backtrace := $(unwinder)
flags.cancel := -fexceptions
flags.startup := -Wl,-z,lazy
$(call fixture,altstack,altstack.c,gcc-O2)
$(call fixture,backtrace,backtrace.c,gcc-O2)
$(call fixture,caller,caller.c,gcc-O0 gcc-O2 symtab)
$(call fixture,cancel,cancel.c cancel_wait.c,with-object)
$(call fixture,deep,deep.c,gcc-O2)
$(call fixture,fibers,fibers.c,gcc-O2)
$(call fixture,next,next.c,gcc-O2)
$(call fixture,sleepers,sleepers.c,gcc-O2)
$(call fixture,startup,startup.c,gcc-O2 stripped)
$(call fixture,tails,tails.c fixture.h,gcc-O2 clang-O2)
$(call fixture,tasks,tasks.c tasks_lib.c,with-library)
$(call fixture,visitor,visitor.cc visitor_lib.c,with-library)

variant.clang-O0-blocks = $(variant.clang-blocks) -O0
variant.symtab-blocks = $(variant.clang-blocks) -g0
$(call fixture,blocks,blocks.c,clang-O0-blocks symtab-blocks)
$(call fixture,inlines,inlines.c fixture.h,clang-blocks clang-O0-blocks)
$(call fixture,frames,frames.c fixture.h,clang-blocks clang-O0-blocks)

# BOLT moves the code, and brings the DWARF up to date only if it is asked to.
BOLT ?= $(lastword llvm-bolt $(wildcard /usr/lib/llvm-*/bin/llvm-bolt))
relocatable = $(gcc) -gdwarf-4 -O2 -fno-reorder-blocks-and-partition -Wl,-q,--build-id=none $(in) -o plain
split_off = objcopy --only-keep-debug plain $(out).debug && objcopy -g --add-gnu-debuglink=$(out).debug plain
bolt = $(BOLT) plain -o $(out) --lite=0 $(1) >log 2>&1 && rm plain
variant.bolt-stale = $(relocatable) && $(split_off) && $(call bolt)
variant.bolt-updated = $(relocatable) && $(call bolt,--update-debug-sections)
$(call fixture,bolted,bolted.c,bolt-stale bolt-updated)

library_flags.textrel := -Wl,-z,notext
$(call fixture,textrel,textrel.c textrel_lib.c,with-library)
$(call fixture,vfork,vfork.c,gcc-O2)
$(call fixture,redzone,redzone.c,gcc-O2)
$(call fixture,exclusive,exclusive.c,aarch64)
$(call fixture,leaderless,leaderless.c,gcc-O2)
$(call fixture,confined,confined.c fixture.h,gcc-O2)
$(call fixture,remap,remap.c,gcc-O2)

variant.with-plugin = gcc -g -O2 -shared -fPIC $(second) -o lib$(out).so && \
	gcc -g -O2 -fexceptions -pthread '$(CURDIR)/$<' $(unwinder) -Wl,-z,lazy,-rpath,'$$ORIGIN' -o $(out)
$(call fixture,busy,busy.c busy_lib.c,with-plugin)

variant.gcc-no-plt = $(variant.gcc-O2) -fno-plt
variant.gcc-asan = $(variant.gcc-O2) -fsanitize=address
variant.gcc-shstk = $(variant.gcc-O2) -fcf-protection -Wl,-z,shstk
$(call fixture,farewells,farewells.c fixture.h,gcc-O2 clang-O2 gcc-no-plt gcc-shstk library-whole)
$(call fixture,unproved,unproved.c fixture.h,gcc-O2 gcc-no-plt gcc-asan)
$(call fixture,pager,pager.c fixture.h,gcc-O2)
$(call fixture,tariff,tariff.c fixture.h,gcc-O2 release-2)
$(call fixture,shadowed,shadowed.c fixture.h,gcc-O2 gcc-shstk)
