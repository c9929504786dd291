VERSION := 1.0.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

PACKAGES := glib-2.0 libdw libelf libtracefs libtraceevent capstone libbpf json-c libdeflate \
	libzstd liblzma
# The checks set WERROR to -Werror. A new compiler's warning does not stop a user's build.
WARNINGS := -Wall -Wextra $(WERROR) -Wformat=2 -Wno-format-nonliteral -Wmissing-prototypes
PROBE_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DPROBE_VERSION='"$(VERSION)"' -iquote . \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
# libiberty has obstacks of its own, which do not fit glibc's <obstack.h>. So glibc comes first.
PROBE_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lc -liberty -pthread
# Loading these takes a sixth of a small query, so the program gets its own copy of each that has an
# archive. Packagers who want shared libraries set STATIC_LIBS to nothing.
STATIC_LIBS ?= capstone bpf json-c deflate zstd
ARCHIVES := $(wildcard $(foreach name,$(STATIC_LIBS),$(shell $(CC) -print-file-name=lib$(name).a)))

# capstone's tables for processors that probe does not know take a fifth of a small query to relocate.
# With their entry points defined as null, they stay in the archive.
CAPSTONE_UNUSED := $(foreach name,EVM M680X M68K Mips Sparc TMS320C64x XCore, \
	-Wl,--defsym=$(name)_global_init=0,--defsym=$(name)_option=0)

SOURCES := $(wildcard dwarf/*/*.c tracefs/*.c tracefs/*/*.c probe/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
MAIN := $(BUILD)/obj/probe/cli/main.o

.PHONY: all clean
all: $(BUILD)/probe

$(BUILD)/probe: $(MAIN) $(BUILD)/libprobe.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(if $(filter %/libcapstone.a,$(ARCHIVES)),$(CAPSTONE_UNUSED)) \
		$(ARCHIVES) -Wl,--as-needed $(PROBE_LIBS) -lz

$(BUILD)/libprobe.a: $(filter-out $(MAIN),$(OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROBE_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
-include $(wildcard scripts/*.mk tests/*.mk)
