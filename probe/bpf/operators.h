/* The operations of a value tree as instructions. None of them branches: see compute.h. */
#pragma once

#include "dwarf/values/operation.h"
#include "probe/bpf/assembler.h"

/*
 * R0 = R0 `operation` R1, as operation_compute() has it, for those on integers. Changes R1 to R4,
 * and may set FAULT.
 */
void operators_apply(struct assembler *code, enum value_operation operation);
void operators_apply_constant(struct assembler *code, enum value_operation operation,
			      uint64_t right);
/* Leaves `width` bits from bit `shift` up. */
void operators_cut_bits(struct assembler *code, enum bpf_register number, unsigned shift,
			unsigned width, bool is_signed);
void operators_extend(struct assembler *code, enum bpf_register number, unsigned size,
		      bool is_signed);
/* Makes it 1 unless it is 0. Changes `spare`. */
void operators_truth(struct assembler *code, enum bpf_register number, enum bpf_register spare);
/* Leaves the magnitude in `number`, and in `sign` all ones if it was negative. */
void operators_split_sign(struct assembler *code, enum bpf_register number, enum bpf_register sign);
/* R0 by R1, with BPF_LSH or the like. Changes R1 to R3. */
void operators_shift(struct assembler *code, unsigned operation);
