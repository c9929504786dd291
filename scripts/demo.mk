# The programs that scripts/demo probes.
.PHONY: demo-sample
demo-sample: build/demo/orders build/demo/flow build/demo/tills

build/demo/orders build/demo/tills: OPTIMISE := -O2
build/demo/%: tests/fixtures/%.c tests/fixtures/fixture.h
	@mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && gcc -g $(OPTIMISE) $*.c -o $*
