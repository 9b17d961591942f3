#include "textflag.h"

// func Block(p unsafe.Pointer)
TEXT ·Block(SB), NOSPLIT|NOFRAME, $0-8
	MOVD p+0(FP), R0
	SUB  $8, R0
	PRFM (R0), PLDL1KEEP
	PRFM 32(R0), PLDL1KEEP
	RET

// func Words(p, q unsafe.Pointer)
TEXT ·Words(SB), NOSPLIT|NOFRAME, $0-16
	MOVD p+0(FP), R0
	MOVD q+8(FP), R1
	PRFM (R0), PLDL1KEEP
	PRFM (R1), PLDL1KEEP
	RET

// func Blocks(ps []*uint64)
TEXT ·Blocks(SB), NOSPLIT|NOFRAME, $0-24
	MOVD ps_base+0(FP), R0
	MOVD ps_len+8(FP), R1
	B    test

loop:
	MOVD.P 8(R0), R2
	SUB    $8, R2
	PRFM   (R2), PLDL1KEEP
	PRFM   32(R2), PLDL1KEEP

test:
	SUBS $1, R1
	BGE  loop
	RET

// func Range(words []uint64)
TEXT ·Range(SB), NOSPLIT|NOFRAME, $0-24
	MOVD words_base+0(FP), R0
	MOVD words_len+8(FP), R1

loop:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	SUBS $8, R1
	BGT  loop
	RET
