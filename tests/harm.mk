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
