# The programs that scripts/demo probes.
.PHONY: demo-sample
demo-sample: $(addprefix build/demo/,orders flow tills relay kitchen)

$(addprefix build/demo/,orders tills relay kitchen): OPTIMISE := -O2
build/demo/%: tests/fixtures/%.c tests/fixtures/fixture.h
	@mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && gcc -g $(OPTIMISE) $*.c -o $*
