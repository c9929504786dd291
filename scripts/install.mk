# make install, uninstall and deb.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
INSTALL ?= install

.PHONY: install uninstall deb
install: $(BUILD)/probe
	$(INSTALL) -D -m 755 $(BUILD)/probe '$(DESTDIR)$(BINDIR)/probe'
	$(INSTALL) -D -m 644 man/probe.1 '$(DESTDIR)$(MANDIR)/man1/probe.1'
	$(INSTALL) -D -m 644 -t '$(DESTDIR)$(MANDIR)/man7' man/probe-spec.7 man/probe-cookbook.7
	$(INSTALL) -D -m 644 scripts/completion.bash '$(DESTDIR)$(COMPLETIONDIR)/probe'

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/probe' '$(DESTDIR)$(MANDIR)/man1/probe.1' \
		'$(DESTDIR)$(MANDIR)/man7/probe-spec.7' '$(DESTDIR)$(MANDIR)/man7/probe-cookbook.7' \
		'$(DESTDIR)$(COMPLETIONDIR)/probe'

debian_flag = $(1)='$(shell DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --get $(1))'

deb:
	rm -rf $(BUILD)/deb/debian
	$(MAKE) install BUILD=$(BUILD)/deb/build DESTDIR=$(BUILD)/deb/debian/probe PREFIX=/usr \
		STATIC_LIBS= $(foreach flags,CPPFLAGS CFLAGS LDFLAGS,$(call debian_flag,$(flags)))
	scripts/make-deb $(BUILD)/deb $(VERSION) $(BUILD)
